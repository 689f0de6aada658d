//! Errors, held back so that they stand last, beside the verdict.

use std::collections::HashMap;

use windlass_engine::SourcePosition;
use windlass_model::Urn;

use super::label;
use super::style::{ERROR, message, some_of};

const LISTED_RESOURCES: usize = 10;

#[derive(Default)]
pub struct Errors {
    /// In the order that they came, since the first is most often the cause of the rest.
    messages: Vec<String>,
    victims: HashMap<String, Victims>,
}

#[derive(Default)]
struct Victims {
    resources: Vec<String>,
    sources: Vec<SourcePosition>,
}

impl Errors {
    /// One cause, such as a lost connection, can fail a thousand resources. It is told once.
    pub fn add(&mut self, urn: Option<&Urn>, text: String, source: Option<SourcePosition>) {
        let subject = urn.and_then(|urn| label::subject(urn, &text));
        let victims = self.victims.entry(text).or_insert_with_key(|text| {
            self.messages.push(text.clone());
            Victims::default()
        });
        victims.resources.extend(subject);
        victims.sources.extend(source);
    }

    /// For text that must not depend on which request was answered first.
    pub fn sort(&mut self) {
        self.messages.sort();
    }

    pub fn render(&self) -> String {
        let report = |text: &String| {
            let mut resources = self.victims[text].resources.clone();
            resources.sort();
            resources.dedup();
            let subject = (!resources.is_empty()).then(|| some_of(resources.into_iter(), LISTED_RESOURCES));
            // What many resources share is not the fault of their declarations.
            let place =
                if let [source] = &self.victims[text].sources[..] { format!("at {source}") } else { String::new() };
            message(ERROR, "error", subject.as_deref(), &format!("{}\n{place}", text.trim_end()))
        };
        self.messages.iter().map(report).collect()
    }
}
