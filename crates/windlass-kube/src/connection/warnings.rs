//! The server's `Warning` headers, and notices of long retries.

use std::cell::RefCell;
use std::collections::HashSet;
use std::mem::{Discriminant, discriminant};
use std::sync::{Mutex, PoisonError};

use http::HeaderMap;

use super::WarningHandler;
use crate::Error;

tokio::task_local! {
    static COLLECTED: RefCell<Vec<String>>;
}

/// Returns the server's warnings about the requests that `work` makes. The connection's handler then hears none of
/// them, even from later requests.
pub async fn with_warnings<T>(work: impl Future<Output = T>) -> (T, Vec<String>) {
    COLLECTED.scope(RefCell::default(), async { (work.await, COLLECTED.with(RefCell::take)) }).await
}

pub(super) struct Warnings {
    handler: Option<WarningHandler>,
    seen: Mutex<HashSet<String>>,
    retried: Mutex<HashSet<Discriminant<Error>>>,
}

impl Warnings {
    pub(super) fn new(handler: Option<WarningHandler>) -> Self {
        Self { handler, seen: Mutex::default(), retried: Mutex::default() }
    }

    /// Once for each sort of failure, since its text may differ from one object to the next.
    pub(super) fn report_retry(&self, error: &Error) {
        let is_new = self.retried.lock().unwrap_or_else(PoisonError::into_inner).insert(discriminant(error));
        if let Some(handler) = self.handler.as_ref().filter(|_| is_new) {
            handler(&format!("trying again: {error}"));
        }
    }

    pub(super) fn report(&self, headers: &HeaderMap) {
        let Some(handler) = &self.handler else { return };
        for header in headers.get_all(http::header::WARNING) {
            for text in texts(&String::from_utf8_lossy(header.as_bytes())) {
                let is_new = self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone());
                let is_collected = COLLECTED.try_with(|texts| texts.borrow_mut().push(text.clone())).is_ok();
                if is_new && !is_collected {
                    handler(&text);
                }
            }
        }
    }
}

/// The texts of `299 - "text"`. A proxy may have joined several with commas, and other codes are about caching.
fn texts(header: &str) -> Vec<String> {
    let mut texts = Vec::new();
    let mut characters = header.chars();
    while !characters.as_str().is_empty() {
        let lead: String = characters.by_ref().take_while(|character| *character != '"').collect();
        let mut text = String::new();
        while let Some(character) = characters.next().filter(|character| *character != '"') {
            text.extend(if character == '\\' { characters.next() } else { Some(character) });
        }
        if lead.trim_start_matches([',', ' ']).starts_with("299 ") && !text.is_empty() {
            texts.push(text);
        }
    }
    texts
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn texts_are_unquoted_and_other_codes_are_dropped() {
        let header = r#"299 - "unknown field \"a, b\"", 110 cache "stale", 299 - "second""#;
        assert_eq!(texts(header), [r#"unknown field "a, b""#, "second"]);
        assert!(texts("nonsense").is_empty());
    }

    #[test]
    fn each_text_is_reported_once() {
        let (sender, reported) = std::sync::mpsc::channel();
        let warnings = Warnings::new(Some(Arc::new(move |text| sender.send(text.to_owned()).unwrap())));
        for text in ["old", "old", "older"] {
            let header = format!("299 - \"{text}\"").parse().unwrap();
            warnings.report(&HeaderMap::from_iter([(http::header::WARNING, header)]));
        }
        assert_eq!(reported.try_iter().collect::<Vec<_>>(), ["old", "older"]);
    }
}
