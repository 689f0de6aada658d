//! Masks known secrets in free text, such as a server's error or a program's log.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

/// Shorter secrets would match ordinary words, which garbles messages and gives the secret away.
const MIN_LENGTH: usize = 4;
/// A line of a multi-line secret is masked on its own if it is too long to be mere syntax.
const MIN_LINE_LENGTH: usize = 16;
const MASK: &str = "[secret]";

#[derive(Default)]
pub struct Redactor {
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    secrets: HashSet<String>,
    spellings: HashSet<String>,
}

impl Redactor {
    pub fn add(&self, secret: &str) {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if secret.len() < MIN_LENGTH || known.secrets.contains(secret) {
            return;
        }
        known.secrets.insert(secret.to_owned());
        // A Kubernetes Secret holds base64, and a message may quote either form.
        let decoded = STANDARD.decode(secret).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        known.spellings.insert(STANDARD.encode(secret));
        for text in [Some(secret), decoded.as_deref()].into_iter().flatten() {
            let quoted = format!("{text:?}");
            let lines = text.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_LENGTH);
            let spellings = [text.trim(), &quoted[1..quoted.len() - 1]].into_iter().chain(lines);
            known.spellings.extend(spellings.filter(|text| text.len() >= MIN_LENGTH).map(str::to_owned));
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let spellings = known.spellings.iter().filter(|spelling| spelling.len() <= text.len());
        let matches = spellings.flat_map(|spelling| text.match_indices(spelling.as_str()));
        let mut spans: Vec<_> = matches.map(|(start, found)| (start, start + found.len())).collect();
        spans.sort_unstable();

        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for (start, end) in spans {
            if start >= done {
                masked.push_str(&text[done..start]);
                masked.push_str(MASK);
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(secrets: &[&str], text: &str) -> String {
        let redactor = Redactor::default();
        secrets.iter().for_each(|secret| redactor.add(secret));
        redactor.mask(text)
    }

    #[test]
    fn masks_a_secret_plain_encoded_decoded_and_quoted() {
        assert_eq!(mask(&["hunter2"], "hunter2 is aHVudGVyMg=="), "[secret] is [secret]");
        assert_eq!(mask(&["aHVudGVyMg=="], "bad value hunter2"), "bad value [secret]");
        assert_eq!(mask(&["say \"hi\"\n"], r#"got "say \"hi\"\n""#), r#"got "[secret]""#);
    }

    #[test]
    fn overlapping_secrets_leave_no_remainder() {
        assert_eq!(mask(&["abcdef", "defghi"], "<abcdefghi>"), "<[secret]>");
    }

    #[test]
    fn masks_one_line_of_a_multi_line_secret() {
        assert_eq!(mask(&["key:\n  0123456789abcdef\n"], "key: 0123456789abcdef"), "key: [secret]");
    }
}
