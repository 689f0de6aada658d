//! Output outside a run. Like the rest of the display, these escape control characters and survive a closed pipe.

use anstream::ColorChoice;
use windlass_engine::{Event, Severity, Stream};

use super::style::{ERROR, HINT, WARNING, message, printable_lines};
use super::{label, terminal};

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

/// What a run says in words, all on stderr, for a command whose stdout is data.
pub fn print_remark(event: &Event) {
    let (urn, severity, text) = match event {
        Event::Diagnostic { urn, severity, message, .. } => (urn, severity, message),
        Event::ProgramOutput { line, .. } => return print_note(line),
        _ => return,
    };
    let (style, kind) = match severity {
        Severity::Debug => return,
        Severity::Info => (HINT, "note"),
        Severity::Warning => (WARNING, "warning"),
        Severity::Error => (ERROR, "error"),
    };
    let subject = urn.as_ref().and_then(|urn| label::subject(urn, text));
    print(Stream::Stderr, &message(style, kind, subject.as_deref(), text));
}

fn print(stream: Stream, text: &str) {
    terminal::write(stream, ColorChoice::Auto, text);
}
