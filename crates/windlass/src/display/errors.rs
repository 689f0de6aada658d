//! Errors, held back so that they stand last, beside the verdict.

use std::collections::HashMap;

use windlass_model::Urn;

use super::label;
use super::style::{ERROR, message, some_of};

const LISTED_RESOURCES: usize = 10;

#[derive(Default)]
pub struct Errors {
    /// In the order that they came, since the first is most often the cause of the rest.
    messages: Vec<String>,
    resources: HashMap<String, Vec<String>>,
}

impl Errors {
    /// One cause, such as a lost connection, can fail a thousand resources. It is told once.
    pub fn add(&mut self, urn: Option<&Urn>, text: String) {
        let subject = urn.and_then(|urn| label::subject(urn, &text));
        let resources = self.resources.entry(text).or_insert_with_key(|text| {
            self.messages.push(text.clone());
            Vec::new()
        });
        resources.extend(subject);
    }

    /// For text that must not depend on which request was answered first.
    pub fn sort(&mut self) {
        self.messages.sort();
    }

    pub fn render(&self) -> String {
        let report = |text: &String| {
            let mut resources = self.resources[text].clone();
            resources.sort();
            resources.dedup();
            let subject = (!resources.is_empty()).then(|| some_of(resources.into_iter(), LISTED_RESOURCES));
            message(ERROR, "error", subject.as_deref(), text)
        };
        self.messages.iter().map(report).collect()
    }
}
