//! Plans for other people to read: Markdown for a pull request, and a page for a browser.

mod html;
mod markdown;
mod report;
#[cfg(test)]
mod tests;

use std::time::Duration;

use windlass_engine::{Event, Outcome, Stream};

use self::report::Gathered;
use super::text::Text;
use super::{Options, Output, Renderer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal or a log
    #[default]
    Text,
    /// For a comment on a pull request
    Markdown,
    /// One self-contained page, with search and a dependency graph
    Html,
}

/// Leaves progress and errors to `text`, and prints a document in place of its plan.
pub struct Document {
    text: Text,
    options: Options,
    write: fn(&report::Report) -> String,
    gathered: Gathered,
}

impl Document {
    /// `None` if the format is no document.
    pub(super) fn new(options: &Options, live: bool) -> Option<Self> {
        let write = match options.format {
            Format::Text => return None,
            Format::Markdown => markdown::write,
            Format::Html => html::write,
        };
        // A document travels further than a terminal's text.
        let options = Options { show_secrets: false, ..options.clone() };
        Some(Self { text: Text::new(options.clone(), live), options, write, gathered: Gathered::default() })
    }
}

impl Renderer for Document {
    fn begin(&mut self, out: &mut Output) {
        self.text.begin(out);
    }

    fn event(&mut self, event: Event, now: Duration, out: &mut Output) {
        self.gathered.note(&event);
        self.text.event(event, now, out);
    }

    fn tick(&mut self, now: Duration, out: &mut Output) -> Vec<String> {
        self.text.tick(now, out)
    }

    fn end(&mut self, outcome: Option<&Outcome>, now: Duration, out: &mut Output) {
        self.text.end(outcome, now, out);
        out.0.retain(|(stream, _)| *stream == Stream::Stderr);
        *out.stdout() += &(self.write)(&std::mem::take(&mut self.gathered).report(outcome, &self.options));
    }
}

/// Text for the content of an HTML element, or for an attribute in double quotes.
fn escape_html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
