//! Finds a secret that YAML no longer reads as one, because a web page or a chat program has changed its spaces.

use serde_json::Value as Json;

use super::{Document, ProjectError};

const PROBLEM: &str = "this is written like a secret, but `secure` has a no-break or invisible space beside it, or no \
                       space after its colon, so it would reach the program as plain text; type the spaces again";

pub fn refuse_mangled_secrets(document: &Document) -> Result<(), ProjectError> {
    let found = document.root.iter().find_map(|(key, value)| find_in_member(key, value));
    found.map_or(Ok(()), |keys| Err(document.error(&keys, PROBLEM)))
}

/// The keys that lead to it.
fn find_in_member<'a>(key: &'a str, value: &'a Json) -> Option<Vec<&'a str>> {
    let is_mangled = (key != "secure" && visible(key) == "secure") || is_whole_entry(key);
    Some([vec![key], if is_mangled { Vec::new() } else { find(value)? }].concat())
}

fn find(value: &Json) -> Option<Vec<&str>> {
    match value {
        Json::String(text) => is_whole_entry(text).then(Vec::new),
        Json::Array(items) => items.iter().find_map(find),
        Json::Object(members) => members.iter().find_map(|(key, member)| find_in_member(key, member)),
        _ => None,
    }
}

/// `secure: CIPHERTEXT`, read as one scalar.
fn is_whole_entry(text: &str) -> bool {
    let rest = text.trim_start_matches(is_blank).strip_prefix("secure");
    let rest = rest.and_then(|rest| rest.trim_start_matches(is_blank).strip_prefix(':'));
    rest.is_some_and(|rest| {
        rest.starts_with(|c: char| is_blank(c) && !c.is_ascii()) || rest.trim_start_matches(is_blank).starts_with("v1:")
    })
}

fn visible(text: &str) -> &str {
    text.trim_matches(is_blank)
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn check(entry: &str) -> Result<(), ProjectError> {
        let text = format!("config:\n  shop:key:\n{}\n", entry.replace('~', "\u{a0}").replace('^', "\u{200b}"));
        refuse_mangled_secrets(&Document::parse(Path::new("Pulumi.dev.yaml"), text).unwrap())
    }

    #[test]
    fn odd_spaces_around_secure_are_an_error_wherever_they_stand() {
        let entries = [
            "    secure:~v1:a:b",
            "    secure:^v1:a:b",
            "    secure:v1:a:b",
            "    secure:~AAAB",
            "    secure~: v1:a:b",
            "~~~~secure: v1:a:b",
            "  ~~secure: v1:a:b",
            "    - secure:~v1:a:b",
            "    {secure:~v1:a:b}",
            "    inner:\n      secure:~v1:a:b",
        ];
        for entry in entries {
            assert!(check(entry).is_err_and(|error| error.to_string().contains("no-break")), "{entry}");
        }
    }

    #[test]
    fn secrets_and_ordinary_text_pass() {
        for entry in ["    secure: v1:a:b", "    secure: true", "    'secure: yes'", "    secure:443", "    a~b"] {
            check(entry).unwrap();
        }
    }
}
