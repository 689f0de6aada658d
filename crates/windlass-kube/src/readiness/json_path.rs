//! JSONPath as people write it for Kubernetes: RFC 9535, plus kubectl's `.my-key` and `.a\.b`.

use std::iter::Peekable;
use std::str::Chars;

use jsonpath_rust::parser::model::{JpQuery, Segment, Selector};
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path_process;
use serde_json::Value;

/// The parser recurses and backtracks at each level, so its time is exponential in the depth.
const MAX_DEPTH: usize = 6;
/// Each `..` multiplies the number of matches by the depth of the object.
const MAX_DESCENTS: usize = 2;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct JsonPath(JpQuery);

impl JsonPath {
    /// Parses the path at the start of `source`, up to its closing brace, and returns what follows the brace.
    pub(super) fn parse_to_brace(source: &str) -> Result<(Self, String), String> {
        let source = source.trim_start();
        let source = source.strip_prefix('$').unwrap_or(source);
        let rooted = if source.starts_with(is_key_char) { format!(".{source}") } else { source.to_owned() };
        let mut chars = rooted.chars().peekable();
        let standard = standardise(&mut chars)?;
        let query = parse_json_path(standard.trim_end()).map_err(|_| "the path is not valid JSONPath")?;
        if query.segments.is_empty() {
            return Err("the path names no field".to_owned());
        }
        Ok((Self(query), chars.collect()))
    }

    pub(super) fn first_match<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        js_path_process(&self.0, object).ok()?.first().map(|found| found.val)
    }

    /// The keys before the first index, wildcard or filter.
    pub(super) fn leading_keys(&self) -> Vec<String> {
        let key = |segment: &Segment| match segment {
            Segment::Selector(Selector::Name(key)) => Some(key.clone()),
            _ => None,
        };
        self.0.segments.iter().map_while(key).collect()
    }
}

/// Consumes a path and its closing brace, and rewrites each dotted key in brackets.
fn standardise(chars: &mut Peekable<Chars>) -> Result<String, String> {
    let mut path = String::from("$");
    let (mut depth, mut descents) = (0_usize, 0);
    loop {
        match chars.next().ok_or("the closing brace is missing")? {
            '}' => return Ok(path),
            quote @ ('\'' | '"') => copy_string(quote, chars, &mut path)?,
            // Keys are consumed whole, so a digit here belongs to a number.
            '.' if path.ends_with(|last: char| last.is_ascii_digit()) => path.push('.'),
            '.' => {
                let descends = chars.next_if_eq(&'.').is_some();
                descents += usize::from(descends);
                push_key(descends, chars, &mut path);
            }
            other => {
                match other {
                    '[' | '(' => depth += 1,
                    ']' | ')' => depth = depth.saturating_sub(1),
                    _ => {}
                }
                path.push(other);
            }
        }
        if depth > MAX_DEPTH {
            return Err(format!("brackets are nested more than {MAX_DEPTH} deep"));
        }
        if descents > MAX_DESCENTS {
            return Err(format!("`..` is used more than {MAX_DESCENTS} times"));
        }
    }
}

fn push_key(descends: bool, chars: &mut Peekable<Chars>, path: &mut String) {
    let mut key = String::new();
    while let Some(next) = chars.next_if(|&next| is_key_char(next)) {
        key.extend(if next == '\\' { chars.next() } else { Some(next) });
    }
    if descends {
        path.push_str("..");
    } else if key.is_empty() && chars.peek() != Some(&'[') {
        path.push('.');
    }
    if !key.is_empty() {
        path.push_str(&format!("[{}]", Value::String(key)));
    }
}

fn is_key_char(candidate: char) -> bool {
    !candidate.is_whitespace() && !".[](){}=!<>&|,*'\"".contains(candidate)
}

fn copy_string(quote: char, chars: &mut Peekable<Chars>, path: &mut String) -> Result<(), String> {
    path.push(quote);
    while let Some(next) = chars.next() {
        // kubectl wants dots escaped inside quotes too, which the standard forbids.
        if next == '\\' && chars.peek() == Some(&'.') {
            continue;
        }
        path.push(next);
        if next == '\\' {
            path.extend(chars.next());
        } else if next == quote {
            return Ok(());
        }
    }
    Err(format!("a {quote} is never closed"))
}
