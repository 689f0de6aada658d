//! The server's `Warning` headers.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use http::HeaderMap;

use super::WarningHandler;

pub(super) struct Warnings {
    handler: Option<WarningHandler>,
    seen: Mutex<HashSet<String>>,
}

impl Warnings {
    pub(super) fn new(handler: Option<WarningHandler>) -> Self {
        Self { handler, seen: Mutex::default() }
    }

    pub(super) fn report(&self, headers: &HeaderMap) {
        let Some(handler) = &self.handler else { return };
        for header in headers.get_all(http::header::WARNING) {
            for text in texts(&String::from_utf8_lossy(header.as_bytes())) {
                let is_new = self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(text.clone());
                if is_new {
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
