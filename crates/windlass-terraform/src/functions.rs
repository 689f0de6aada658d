//! `manifest_decode`, `manifest_decode_multi` and `manifest_encode`.

use serde_json::Value as Json;
use windlass_kube::manifest;

use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Type, Value};

/// A function of one argument.
pub struct Function {
    pub name: &'static str,
    pub summary: &'static str,
    pub takes: Type,
    pub returns: Type,
    pub call: fn(&Value) -> Result<Value>,
}

pub static FUNCTIONS: [Function; 3] = [
    Function {
        name: "manifest_decode",
        summary: "Reads one Kubernetes object from YAML, as kubectl does",
        takes: Type::String,
        returns: Type::Dynamic,
        call: decode_one,
    },
    Function {
        name: "manifest_decode_multi",
        summary: "Reads any number of Kubernetes objects from YAML, as kubectl does",
        takes: Type::String,
        returns: Type::Dynamic,
        call: |text| decode_all(text).map(Value::List),
    },
    Function {
        name: "manifest_encode",
        summary: "Writes a Kubernetes object, or a list of them, as YAML",
        takes: Type::Dynamic,
        returns: Type::String,
        call: encode,
    },
];

fn invalid(cause: impl ToString) -> Diagnostic {
    Diagnostic::error("Invalid manifest", cause)
}

fn decode_all(text: &Value) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for document in manifest::parse(text.as_str().unwrap_or_default(), "manifest").map_err(invalid)? {
        // Upstream skips the `{}` that a template leaves of an object that is turned off.
        if document.value.as_object().is_some_and(|members| members.is_empty()) {
            continue;
        }
        // The caller may mean to add the name.
        if document.value.get("items").is_none() && is_object(&document.value) {
            objects.push(Value::from(&document.value));
        } else {
            objects.extend(manifest::objects(vec![document]).map_err(invalid)?.iter().map(|it| Value::from(it.body())));
        }
    }
    Ok(objects)
}

fn is_object(document: &Json) -> bool {
    let has_metadata = matches!(document.get("metadata"), Some(Json::Object(_) | Json::Null));
    document["apiVersion"].is_string() && document["kind"].is_string() && has_metadata
}

fn decode_one(text: &Value) -> Result<Value> {
    match <[Value; 1]>::try_from(decode_all(text)?) {
        Ok([object]) => Ok(object),
        Err(objects) => {
            Err(invalid(format!("it holds {} objects, and not one; use manifest_decode_multi", objects.len())))
        }
    }
}

fn encode(value: &Value) -> Result<Value> {
    let json = value.to_json().ok_or_else(|| invalid("it holds an infinite number"))?;
    let document = |object: &Json| match is_object(object) {
        true => serde_saphyr::to_string(object).map_err(invalid),
        false => Err(invalid("an object must have `apiVersion`, `kind` and `metadata`")),
    };
    Ok(Value::from(match &json {
        Json::Array(objects) => {
            objects.iter().map(|it| Ok(format!("---\n{}", document(it)?))).collect::<Result<_>>()?
        }
        object => document(object)?,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_may_be_empty_but_not_missing() {
        let decoded = decode_one(&"apiVersion: v1\nkind: Secret\nmetadata:\n".into()).unwrap();
        assert_eq!(decode_one(&encode(&decoded).unwrap()).unwrap(), decoded);
        assert!(decode_one(&"apiVersion: v1\nkind: Secret\n".into()).is_err());
    }
}
