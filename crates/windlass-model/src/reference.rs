//! Resource references. They are plain objects that carry Pulumi's signature, as assets and archives are.

use crate::{Map, Urn, Value};

/// The key whose value says what special thing an object stands for.
pub const SIGNATURE_KEY: &str = "4dabf18193072939515e22adb298388d";
pub const REFERENCE_SIGNATURE: &str = "5cf8f73096256a8f31e491e813e4eb8e";
pub const ASSET_SIGNATURE: &str = "c44067f5952c0a294b673a41bacd8c17";
pub const ARCHIVE_SIGNATURE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";

/// A component has no `id`. That of a resource which is not created yet is unknown.
pub fn reference(urn: &Urn, id: Option<Value>) -> Value {
    let members = [(SIGNATURE_KEY, REFERENCE_SIGNATURE.into()), ("urn", urn.as_str().into())];
    Value::Object(
        members.into_iter().chain(id.map(|id| ("id", id))).map(|(key, value)| (key.to_owned(), value)).collect(),
    )
}

/// Puts its id, or for a component its URN, in place of each reference, for a provider that knows nothing of them.
pub fn flatten_references(properties: &mut Map) {
    properties.values_mut().for_each(flatten);
}

fn flatten(value: &mut Value) {
    let value = value.reveal_mut();
    match value {
        Value::Array(items) => items.iter_mut().for_each(flatten),
        Value::Object(members) if members.get(SIGNATURE_KEY).and_then(Value::as_str) == Some(REFERENCE_SIGNATURE) => {
            *value = match members.remove("id") {
                Some(id) if id.as_str() == Some("") => Value::Unknown,
                Some(id) if id != Value::Null => id,
                _ => members.remove("urn").unwrap_or_default(),
            };
        }
        Value::Object(members) => flatten_references(members),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_flattens_to_its_id_or_else_its_urn() {
        let urn = "urn:pulumi:s::p::t::n".parse().unwrap();
        let references = [Some("id".into()), Some("".into()), None].map(|id| reference(&urn, id));
        let mut properties = Map::from([("all".into(), Value::Array(references.into()))]);
        flatten_references(&mut properties);
        assert_eq!(properties["all"].to_string(), r#"["id", [unknown], "urn:pulumi:s::p::t::n"]"#);
    }
}
