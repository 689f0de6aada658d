//! Output outside a run. Like the rest of the display, these escape control characters and survive a closed pipe.

use anstream::ColorChoice;
use windlass_engine::Stream;
use windlass_model::{Map, Value};

use super::style::{ERROR, HINT, WARNING, message, printable_lines};
use super::{json, terminal, yaml};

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

pub fn print_json(value: &serde_json::Value) {
    print(Stream::Stdout, &json::pretty(value));
}

/// In YAML's shape.
pub fn print_value(value: &Value, show_secrets: bool) {
    print(Stream::Stdout, &(yaml::lines(yaml::Slot::Root, value, show_secrets).join("\n") + "\n"));
}

pub fn print_outputs(outputs: &Map, show_secrets: bool) {
    if outputs.is_empty() {
        print_note("The stack has no outputs.");
    } else {
        print_value(&Value::Object(outputs.clone()), show_secrets);
    }
}

fn print(stream: Stream, text: &str) {
    terminal::write(stream, ColorChoice::Auto, text);
}
