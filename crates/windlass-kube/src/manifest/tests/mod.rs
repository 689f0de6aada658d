//! The expected values are what kubectl 1.34 reads (`kubectl label --local -o json`), unless a test says otherwise.

mod files;
mod objects;
mod values;

use serde_json::Value;

use super::*;

fn value(text: &str) -> Value {
    let mut documents = parse(text, "in.yaml").unwrap();
    assert_eq!(documents.len(), 1, "{text}");
    documents.remove(0).value
}

fn refusal(text: &str) -> String {
    parse(text, "in.yaml").and_then(objects).unwrap_err().to_string()
}
