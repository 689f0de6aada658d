//! Colours, and the escaping that keeps others' text from commanding a terminal.

use std::borrow::Cow;
use std::time::Duration;

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ADDED: Style = AnsiColor::Green.on_default();
pub const CHANGED: Style = AnsiColor::Yellow.on_default();
pub const REPLACED: Style = AnsiColor::Magenta.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const ERROR: Style = REMOVED.bold();
pub const WARNING: Style = CHANGED.bold();
pub const HINT: Style = AnsiColor::Cyan.on_default().bold();

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn unstyled(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// Control characters, and those that break a line, reorder the text around them or cannot be seen.
pub fn is_unprintable(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
}

/// One line, with what is unprintable spelt out as in JSON.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            _ if is_unprintable(character) => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => escaped.push(character),
        }
    }
    escaped.into()
}

/// Keeps the line breaks, and ends with one.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n") + "\n"
}

/// `label: subject: text`. Further lines are indented, so that none can pass for a message of ours.
pub fn message(style: Style, label: &str, subject: Option<&str>, text: &str) -> String {
    let mut message = paint(style, format_args!("{label}:"));
    if let Some(subject) = subject {
        message += &format!(" {subject}:");
    }
    for (index, line) in text.trim_end().lines().enumerate() {
        message += match index {
            0 => " ",
            _ if line.is_empty() => "\n",
            _ => "\n    ",
        };
        message += &printable(line);
    }
    message + "\n"
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m{:02}s", seconds / 60, seconds % 60),
    }
}

/// `1 step`, `2 steps`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many more there are.
pub fn some_of(items: impl ExactSizeIterator<Item = String>, limit: usize) -> String {
    let more = items.len().saturating_sub(limit);
    let listed = items.take(limit).collect::<Vec<_>>().join(", ");
    if more == 0 { listed } else { format!("{listed} and {more} more") }
}

/// Lines of at most `columns`, apart from a word that is longer.
pub fn wrapped(words: impl Iterator<Item = impl AsRef<str>>, columns: usize) -> Vec<String> {
    let (mut lines, mut used) = (Vec::<String>::new(), 0);
    for word in words {
        let (word, width) = (word.as_ref(), console::measure_text_width(word.as_ref()));
        match lines.last_mut() {
            Some(line) if used + 1 + width <= columns => {
                line.extend([" ", word]);
                used += 1 + width;
            }
            _ => {
                lines.push(word.to_owned());
                used = width;
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}é"), r"a\u001b[2J\r\n\u009b\u202eé");
        assert_eq!(printable("\u{200f}\u{61c}\u{2067}\u{200b}\x7f"), r"\u200f\u061c\u2067\u200b\u007f");
        assert_eq!(printable_lines("a\r\n\x07b"), "a\n\\u0007b\n");
        assert_eq!(printable_lines(""), "\n");
    }

    #[test]
    fn a_message_indents_its_further_lines() {
        let text = message(PLAIN, "error", Some("Job seed"), "failed\r\n\nerror: from the log\n");
        assert_eq!(text, "error: Job seed: failed\n\n    error: from the log\n");
    }
}
