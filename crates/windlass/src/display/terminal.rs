//! Writes to stdout and stderr, and draws the live view below what was written.

use std::io::{Write, stderr, stdout};

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use windlass_engine::Stream;

use super::Output;
use super::style::unstyled;

pub struct Terminal {
    color: ColorChoice,
    live: bool,
    /// The live view and its text, while one is on the screen.
    view: Option<(ProgressBar, String)>,
}

impl Terminal {
    pub fn new(color: ColorChoice, interactive: bool) -> Self {
        Self { color, live: interactive && !ProgressDrawTarget::stderr().is_hidden(), view: None }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    pub(super) fn show(&mut self, out: &Output, live: &[String]) {
        if !out.is_empty() || live.is_empty() {
            self.clear();
        }
        for (stream, text) in &out.0 {
            write(*stream, self.color, text);
        }
        if !live.is_empty() {
            self.draw(live);
        }
    }

    pub fn clear(&mut self) {
        if let Some((bar, _)) = self.view.take() {
            bar.finish_and_clear();
        }
    }

    fn draw(&mut self, lines: &[String]) {
        let (rows, columns) = console::Term::stderr().size();
        let mut text = fit(lines, rows.into(), columns.into());
        if !has_color(Stream::Stderr, self.color) {
            text = unstyled(&text);
        }
        let (bar, shown) = self.view.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
            (ProgressBar::new_spinner().with_style(style), String::new())
        });
        if *shown != text {
            bar.set_message(text.clone());
            *shown = text;
        }
    }
}

/// A view that wraps or scrolls cannot be erased again.
fn fit(lines: &[String], rows: usize, columns: usize) -> String {
    let lines = lines.iter().take(rows.saturating_sub(1));
    lines.map(|line| console::truncate_str(line, columns.saturating_sub(1), "…")).collect::<Vec<_>>().join("\n")
}

fn has_color(stream: Stream, color: ColorChoice) -> bool {
    let choice = match (color, stream) {
        (ColorChoice::Auto, Stream::Stdout) => AutoStream::choice(&stdout()),
        (ColorChoice::Auto, Stream::Stderr) => AutoStream::choice(&stderr()),
        (chosen, _) => chosen,
    };
    choice != ColorChoice::Never
}

/// One write for all of `text`. A reader that has gone away is no reason to stop halfway through an update.
pub fn write(stream: Stream, color: ColorChoice, text: &str) {
    let plain = (text.contains('\x1b') && !has_color(stream, color)).then(|| unstyled(text));
    let bytes = plain.as_deref().unwrap_or(text).as_bytes();
    let _ = match stream {
        Stream::Stdout => stdout().write_all(bytes),
        Stream::Stderr => stderr().write_all(bytes),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_live_view_is_cut_to_the_window_by_display_width() {
        let lines = ["short", "a line that is too long", "日本語の名前です", "below the window"].map(String::from);
        assert_eq!(fit(&lines, 4, 10), "short\na line t…\n日本語の…");
    }
}
