//! Turns a run's events and outcome into text or JSON.
//!
//! A [`Renderer`] is pure: events in, strings out. Only [`terminal`] writes.

mod diff;
mod drift;
mod errors;
mod event_log;
#[cfg(test)]
mod fixtures;
mod graph;
mod json;
mod label;
mod plan;
mod print;
mod rehearsal;
mod running;
mod session;
mod share;
mod style;
mod summary;
mod terminal;
mod text;
mod yaml;

use std::time::Duration;

pub use anstream::ColorChoice;
pub use drift::DriftReport;
pub use graph::{Edge, Graph};
pub use json::op_name;
pub use print::{print_error, print_line, print_note, print_remark, print_warning};
pub use rehearsal::RehearsalReport;
pub use session::{Display, Suspender};
pub use share::Format;
pub use style::{duration, printable};
pub use terminal::exit;
use windlass_engine::{Config, Event, Outcome, Stream};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// The preview of an update.
    Preview,
    #[default]
    Update,
    Refresh {
        preview: bool,
    },
    Destroy {
        preview: bool,
    },
}

impl Kind {
    fn is_preview(self) -> bool {
        matches!(self, Self::Preview | Self::Refresh { preview: true } | Self::Destroy { preview: true })
    }

    fn is_refresh(self) -> bool {
        matches!(self, Self::Refresh { .. })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub kind: Kind,
    /// What the heading calls the stack. Work that concerns none, such as an install, has no heading.
    pub stack: Option<String>,
    /// One object for a preview of any kind, and otherwise an event per line.
    pub json: bool,
    /// How a preview prints its plan, unless that is JSON.
    pub format: Format,
    /// The Automation API passes only stdout to `onOutput`, and looks there for why a program failed.
    pub all_on_stdout: bool,
    pub diff: bool,
    /// A preview has just shown the drift, so text does not repeat it.
    pub follows_preview: bool,
    pub show_sames: bool,
    /// In text. JSON never shows them.
    pub show_secrets: bool,
    pub suppress_outputs: bool,
    pub debug: bool,
    /// The `print_` functions have no options, and follow [`ColorChoice::write_global`] instead.
    pub color: ColorChoice,
    /// Allows the live view, which also needs stderr to be a terminal.
    pub interactive: bool,
    pub config: Config,
}

/// Every `now` is the time since the display started.
trait Renderer: Send {
    fn begin(&mut self, out: &mut Output);

    fn event(&mut self, event: Event, now: Duration, out: &mut Output);

    /// Called regularly. Returns the lines of the live view.
    fn tick(&mut self, _now: Duration, _out: &mut Output) -> Vec<String> {
        Vec::new()
    }

    fn end(&mut self, outcome: Option<&Outcome>, now: Duration, out: &mut Output);
}

/// Styled text in the order that it is to be written, with neighbours for one stream joined into one write.
#[derive(Default)]
struct Output(Vec<(Stream, String)>);

impl Output {
    fn to(&mut self, stream: Stream) -> &mut String {
        if self.0.last().is_none_or(|(last, _)| *last != stream) {
            self.0.push((stream, String::new()));
        }
        let last = self.0.len() - 1;
        &mut self.0[last].1
    }

    fn stdout(&mut self) -> &mut String {
        self.to(Stream::Stdout)
    }

    fn stderr(&mut self) -> &mut String {
        self.to(Stream::Stderr)
    }

    fn move_to_stdout(&mut self) {
        self.0.iter_mut().for_each(|(stream, _)| *stream = Stream::Stdout);
    }

    fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, text)| text.is_empty())
    }
}
