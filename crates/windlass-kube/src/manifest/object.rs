//! From documents to Kubernetes objects.

use std::fmt;

use serde_json::Value;

use super::{Document, ManifestError, Source};

/// A document that has an `apiVersion`, a `kind` and a `metadata.name`.
#[derive(Clone)]
pub struct Object {
    body: Value,
    source: Source,
}

impl Object {
    pub fn body(&self) -> &Value {
        &self.body
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        text(&self.body["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        text(&self.body["apiVersion"]).rsplit('/').next().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        text(&self.body["kind"])
    }

    pub fn name(&self) -> &str {
        text(&self.body["metadata"]["name"])
    }

    /// As written, whatever the kind's scope.
    pub fn namespace(&self) -> Option<&str> {
        self.body["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }
}

/// `Kind namespace/name`.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind(), self.name()),
            None => write!(f, "{} {}", self.kind(), self.name()),
        }
    }
}

/// Leaves out the body, which may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.source)
    }
}

/// Flattens lists, and checks that everything else is an object.
pub fn objects(documents: Vec<Document>) -> Result<Vec<Object>, ManifestError> {
    let mut found = Vec::with_capacity(documents.len());
    documents.into_iter().try_for_each(|document| collect(document.value, document.source, &mut found))?;
    Ok(found)
}

fn collect(mut body: Value, source: Source, found: &mut Vec<Object>) -> Result<(), ManifestError> {
    check_type(&body, &source)?;
    if body["apiVersion"] == "core/v1" {
        body["apiVersion"] = "v1".into();
    }
    let Some(items) = take_items(&mut body) else {
        check_metadata(&body["metadata"], &source)?;
        found.push(Object { body, source });
        return Ok(());
    };
    for (index, mut item) in items.into_iter().enumerate() {
        // The API server leaves the type out of the items of a typed list.
        if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
            item["kind"] = text(&body["kind"]).strip_suffix("List").into();
            item["apiVersion"] = body["apiVersion"].clone();
        }
        collect(item, Source { item: source.item.or(Some(index + 1)), ..source.clone() }, found)?;
    }
    Ok(())
}

/// It is `items` that makes a list. A custom kind's name may end in `List` too.
fn take_items(body: &mut Value) -> Option<Vec<Value>> {
    let named_list = text(&body["kind"]).ends_with("List");
    match body.get_mut("items")? {
        Value::Array(items) => Some(std::mem::take(items)),
        Value::Null if named_list => Some(Vec::new()),
        _ => None,
    }
}

fn check_type(body: &Value, at: &Source) -> Result<(), ManifestError> {
    let found = match body {
        Value::Object(_) => None,
        Value::Array(_) => Some("a sequence"),
        Value::Null => Some("nothing"),
        _ => Some("a single value"),
    };
    if let Some(found) = found {
        return Err(ManifestError::NotAnObject { at: at.clone(), found });
    }
    let bad = |field, expected| Err(ManifestError::BadField { at: at.clone(), field, expected });
    let api_version = required(&body["apiVersion"], "apiVersion", at)?;
    if !api_version.splitn(2, '/').all(is_type_name) {
        return bad("apiVersion", "a version such as `v1`, or a group and version such as `apps/v1`");
    }
    if !is_type_name(required(&body["kind"], "kind", at)?) {
        return bad("kind", "one word, such as `Deployment`");
    }
    Ok(())
}

fn is_type_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-'))
}

fn check_metadata(metadata: &Value, at: &Source) -> Result<(), ManifestError> {
    if metadata["name"].is_null() && metadata["generateName"].is_string() {
        return Err(ManifestError::GeneratedName { at: at.clone() });
    }
    required(&metadata["name"], "metadata.name", at)?;
    optional(&metadata["namespace"], "metadata.namespace", at).map(drop)
}

fn required<'a>(value: &'a Value, field: &'static str, at: &Source) -> Result<&'a str, ManifestError> {
    optional(value, field, at)?.ok_or_else(|| ManifestError::MissingField { at: at.clone(), field })
}

fn optional<'a>(value: &'a Value, field: &'static str, at: &Source) -> Result<Option<&'a str>, ManifestError> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        _ => Err(ManifestError::BadField { at: at.clone(), field, expected: "a string; put it in quotes" }),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
