//! Parts that many kinds share.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::typed::field::*;

pub const PORT: Check = Check::Between(1, 65535);
pub const IP_ADDRESS: Check = Check::Text(|text| text.parse::<IpAddr>().is_ok(), "an IP address");
pub const BASE64: Check = Check::Text(|text| from_base64(text).is_some(), "in base64");
const NAME: Check =
    Check::Text(is_name, "at most 253 lower-case letters, digits, `-` and `.`, with neither sign at an end");

/// Line breaks do not count, as in the API server.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
}

fn is_name(text: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        !label.is_empty() && label.trim_matches('-') == label && label.bytes().all(is_allowed)
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

/// The fields of `metadata`, but for the namespace.
pub fn metadata_fields() -> Vec<Field> {
    vec![
        string("name").or_computed().replaces().check(NAME),
        string("generate_name").replaces(),
        string("labels").map(),
        string("annotations").map(),
        string("uid").computed(),
        int("generation").computed(),
        string("resource_version").computed(),
    ]
}

pub fn namespace() -> Field {
    string("namespace").default("default").replaces()
}

pub fn metadata(fields: Vec<Field>) -> Field {
    block("metadata", fields).required()
}

pub fn cluster_metadata() -> Field {
    metadata(metadata_fields())
}

pub fn namespaced_metadata() -> Field {
    metadata([metadata_fields(), vec![namespace()]].concat())
}

pub fn template_metadata() -> Field {
    metadata(updatable([metadata_fields(), vec![string("namespace")]].concat()))
}

pub fn requirement() -> Vec<Field> {
    vec![string("key"), string("operator"), string("values").set()]
}

pub fn label_selector() -> Vec<Field> {
    vec![string("match_labels").map(), blocks("match_expressions", requirement())]
}
