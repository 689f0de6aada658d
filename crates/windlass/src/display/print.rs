//! Output outside a run. Like the rest of the display, these escape control characters and survive a closed pipe.

use anstream::ColorChoice;
use windlass_engine::Stream;

use super::style::{ERROR, HINT, WARNING, message, printable_lines};
use super::terminal;

/// Data, on stdout. It may have several lines.
pub fn print_line(text: impl AsRef<str>) {
    print(Stream::Stdout, &printable_lines(text.as_ref()));
}

/// A remark, on stderr.
pub fn print_note(text: impl AsRef<str>) {
    print(Stream::Stderr, &printable_lines(text.as_ref()));
}

pub fn print_warning(text: impl AsRef<str>) {
    print(Stream::Stderr, &message(WARNING, "warning", None, text.as_ref()));
}

pub fn print_error(text: impl AsRef<str>, hints: &[String]) {
    let mut report = message(ERROR, "error", None, text.as_ref());
    report.extend(hints.iter().map(|hint| message(HINT, "hint", None, hint)));
    print(Stream::Stderr, &report);
}

fn print(stream: Stream, text: &str) {
    terminal::write(stream, ColorChoice::Auto, text);
}
