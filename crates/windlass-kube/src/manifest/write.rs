//! Writes YAML that means the same to kubectl, to this reader and to one of YAML 1.2.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::scalar::Scalar;

/// A longer key must be marked with `?`.
const LONGEST_SIMPLE_KEY: usize = 1000;
/// An object's own fields lead, as people write them.
const LEADING: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// One document, with its final line end and no `---`.
pub fn to_yaml(object: &Map<String, Value>) -> String {
    let mut fields: Vec<_> = object.iter().collect();
    fields.sort_by_key(|(key, _)| LEADING.iter().position(|leading| leading == key).unwrap_or(LEADING.len()));
    let mut out = String::new();
    mapping(&mut out, fields, 0);
    if out.is_empty() { "{}\n".to_owned() } else { out }
}

/// Goes on from where `out` ends, which is at column `indent`.
fn mapping<'a>(out: &mut String, members: impl IntoIterator<Item = (&'a String, &'a Value)>, indent: usize) {
    for (index, (key, member)) in members.into_iter().enumerate() {
        pad(out, if index == 0 { 0 } else { indent });
        match one_line(key) {
            key if key.len() > LONGEST_SIMPLE_KEY => out.push_str(&format!("? {key}\n{:indent$}:", "")),
            key => out.push_str(&(key + ":")),
        }
        if is_collection(member) {
            out.push('\n');
            pad(out, indent + 2);
        } else {
            out.push(' ');
        }
        node(out, member, indent + 2);
    }
}

fn node(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(members) if is_collection(value) => mapping(out, members, indent),
        Value::Array(items) if is_collection(value) => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                node(out, item, indent + 2);
            }
        }
        Value::String(text) if suits_a_block(text) => block(out, text, indent),
        Value::String(text) => out.push_str(&(one_line(text) + "\n")),
        other => out.push_str(&format!("{other}\n")),
    }
}

fn is_collection(value: &Value) -> bool {
    value.as_object().is_some_and(|members| !members.is_empty()) || value.as_array().is_some_and(|all| !all.is_empty())
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

/// Lines with no space at the start of the first or at the end of any, and no more than one line end after them.
fn suits_a_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n')
        && !body.is_empty()
        && body.trim() == body
        && body.split('\n').all(|line| line.trim_end() == line)
        && !body.contains(|character| needs_escape(character) && !matches!(character, '\n' | '\t'))
}

fn block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.push_str(line);
        out.push('\n');
    }
}

fn one_line(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            _ if needs_escape(character) => _ = write!(quoted, "\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// What YAML forbids, or YAML 1.1 takes for a line break.
fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn is_plain(text: &str) -> bool {
    let is_flag =
        text.strip_prefix('-').is_some_and(|rest| rest.trim_start_matches('-').starts_with(char::is_alphabetic));
    // Other readers know dates, times and larger numbers.
    let may_be_typed = text.starts_with(|first: char| first.is_ascii_digit())
        && (text.starts_with("0x") || text.chars().all(|next| next.is_ascii_digit() || "_+-.:eETZ ".contains(next)));
    (is_flag || text.starts_with(|first: char| first.is_alphanumeric() || "/_$".contains(first)))
        && !(may_be_typed || text.starts_with("---") || text.ends_with([' ', ':']) || text.contains(needs_escape))
        && !(text.contains(": ") || text.contains(" #"))
        && matches!(Scalar::plain(text.into()), Scalar::Text(_))
}
