//! Carries the secrecy of a component's inputs over to its objects. No I/O.
//!
//! A template can do anything to a value, so a chart is rendered a second time with decoys in place of its secrets, and
//! whatever comes out differently is secret.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use windlass_model::{Map, Urn, Value};

use super::{Member, Result, rejected};
use crate::inputs::{metadata_text, text};

/// A shorter secret is not searched for, since it would be found in ordinary words.
const MIN_LENGTH: usize = 4;
const SDK_CHART: &str = "kubernetes:helm.sh/v3:Chart";

/// Calls `visit` with all but what identifies the object, which is in its URN anyway, and with the path to each.
fn for_each_field(object: &mut Map, mut visit: impl FnMut(&[&str], &mut Value)) {
    for (key, value) in object {
        match (key.as_str(), value) {
            ("apiVersion" | "kind", _) => {}
            ("metadata", Value::Object(metadata)) => {
                let fields = metadata.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace"));
                fields.for_each(|(key, value)| visit(&["metadata", key], value));
            }
            (key, value) => visit(&[key], value),
        }
    }
}

fn hide(value: &mut Value) {
    *value = std::mem::take(value).into_secret();
}

pub fn hide_object(object: &mut Map) {
    for_each_field(object, |_, value| hide(value));
}

/// Makes each string that passes `test` a secret.
pub fn hide_strings(value: &mut Value, test: &impl Fn(&str) -> bool) {
    match value {
        Value::String(text) if test(text) => hide(value),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_strings(item, test)),
        Value::Object(members) => members.values_mut().for_each(|member| hide_strings(member, test)),
        _ => {}
    }
}

/// The values with every letter, digit and truth in a secret changed. The shape stays, so that a schema still passes.
pub fn with_decoys(values: &Map) -> Map {
    values.iter().map(|(key, value)| (key.clone(), decoy(value, false))).collect()
}

fn decoy(value: &Value, in_secret: bool) -> Value {
    let other = |character: char| match character {
        '1' => '2',
        'a' => 'b',
        'A' => 'B',
        _ if character.is_ascii_digit() => '1',
        _ if character.is_ascii_uppercase() => 'A',
        _ if character.is_ascii_punctuation() || character.is_whitespace() => character,
        _ => 'a',
    };
    match value {
        Value::Secret(inner) => decoy(inner, true),
        Value::Array(items) => Value::Array(items.iter().map(|item| decoy(item, in_secret)).collect()),
        Value::Object(members) => {
            Value::Object(members.iter().map(|(key, member)| (key.clone(), decoy(member, in_secret))).collect())
        }
        _ if !in_secret => value.clone(),
        Value::Bool(flag) => Value::Bool(!flag),
        Value::Number(number) => {
            let digits: String = number.to_string().chars().map(other).collect();
            Value::from_f64(digits.parse().unwrap_or(1.0)).unwrap_or_default()
        }
        Value::String(text) if text.chars().all(|it| other(it) == it) => "a".repeat(text.len()).into(),
        Value::String(text) => text.chars().map(other).collect::<String>().into(),
        Value::Null | Value::Unknown => value.clone(),
    }
}

/// Marks what the secrets in `values` were rendered into. `decoyed` is `None` if the chart would not take the decoys.
pub fn carry(values: &Map, members: &mut [Member], decoyed: Option<&[Member]>) {
    let mut spellings = Vec::new();
    for value in values.values() {
        value.for_each_secret_string(&mut |secret| {
            if secret.len() >= MIN_LENGTH {
                spellings.extend([secret.to_owned(), STANDARD.encode(secret)]);
            }
        });
    }
    // Both renderings agree on what `lookup` fetches, which may be the very secret.
    let spells_a_secret = |text: &str| spellings.iter().any(|spelling| text.contains(spelling));
    let twins = by_identity(decoyed.unwrap_or_default());
    for Member { inputs, .. } in members {
        let Some(twin) = twins.get(&identity(inputs)) else {
            hide_object(inputs);
            continue;
        };
        for_each_field(inputs, |path, value| {
            let counterpart = path[1..].iter().fold(twin.get(path[0]), |parent, key| parent?.get(key));
            hide_differences(value, counterpart);
            hide_strings(value, &spells_a_secret);
        });
    }
}

fn identity(object: &Map) -> [String; 4] {
    let [name, namespace] = ["name", "namespace"].map(|key| metadata_text(object, key));
    [text(object, "apiVersion"), text(object, "kind"), namespace, name].map(|part| part.unwrap_or_default().to_owned())
}

fn by_identity(members: &[Member]) -> HashMap<[String; 4], &Map> {
    members.iter().map(|member| (identity(&member.inputs), &member.inputs)).collect()
}

fn hide_differences(value: &mut Value, twin: Option<&Value>) {
    match (&mut *value, twin) {
        (Value::Object(members), Some(Value::Object(twins))) if members.keys().eq(twins.keys()) => {
            members.values_mut().zip(twins.values()).for_each(|(member, twin)| hide_differences(member, Some(twin)));
        }
        (Value::Array(items), Some(Value::Array(twins))) if items.len() == twins.len() => {
            items.iter_mut().zip(twins).for_each(|(item, twin)| hide_differences(item, Some(twin)));
        }
        (same, Some(twin)) if same == twin => {}
        _ => hide(value),
    }
}

/// A name is part of a URN, which is never encrypted. Only a string that is secret in its own right counts: one secret
/// in an `apply` makes all the values secret, the chart's name overrides among them.
pub fn refuse_secret_names(values: &Value, members: &[Member], decoyed: &[Member]) -> Result<()> {
    fn collect<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        match value {
            Value::Secret(_) => found.extend(value.as_str().filter(|secret| secret.len() >= MIN_LENGTH)),
            Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
            Value::Object(members) => members.values().for_each(|member| collect(member, found)),
            _ => {}
        }
    }
    let mut secrets = Vec::new();
    collect(values, &mut secrets);
    let twins = by_identity(decoyed);
    for identity in members.iter().map(|member| identity(&member.inputs)).filter(|it| !twins.contains_key(it)) {
        let [_, kind, namespace, name] = identity;
        let place = format!("{namespace}/{name}").to_lowercase();
        if secrets.iter().any(|secret| place.contains(&secret.to_lowercase())) {
            return Err(rejected(format!(
                "the chart puts a secret value into the name or namespace of a {kind}, and those cannot be encrypted. \
                 If the value is no secret, pass it through `unsecret`"
            )));
        }
    }
    Ok(())
}

/// The secret strings in what the SDKs' Chart has been given. It drops their marks before it registers the objects.
#[derive(Default)]
pub struct RenderedSecrets(Mutex<HashSet<String>>);

impl RenderedSecrets {
    fn known(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, object: &Map) {
        let mut known = self.known();
        let mut note = |secret: &str| known.extend((!secret.is_empty()).then(|| secret.to_owned()));
        object.values().for_each(|value| value.for_each_secret_string(&mut note));
    }

    pub fn restore(&self, urn: &Urn, object: &mut Map) {
        if urn.qualified_type().contains(SDK_CHART) {
            let known = self.known();
            for_each_field(object, |_, value| hide_strings(value, &|text| known.contains(text)));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    fn secret(value: impl Into<Value>) -> Map {
        Map::from([("open".into(), "nginx".into()), ("key".into(), value.into().into_secret())])
    }

    /// Renders `template` with the value `key`, and with its decoy.
    fn render(values: &Map, template: impl Fn(Json) -> Json) -> [Vec<Member>; 2] {
        [values.clone(), with_decoys(values)].map(|values| {
            let mut object = template(values["key"].to_json().unwrap());
            (object["apiVersion"], object["kind"]) = ("v1".into(), "Pod".into());
            Member::parse(&object.to_string(), "test").unwrap()
        })
    }

    fn shown(values: &Map, template: impl Fn(Json) -> Json) -> String {
        let [mut real, decoyed] = render(values, template);
        carry(values, &mut real, Some(&decoyed));
        real[0].inputs["spec"].to_string()
    }

    fn pod(spec: Json) -> Json {
        json!({"metadata": {"name": "web"}, "spec": spec})
    }

    #[test]
    fn whatever_a_secret_becomes_is_secret_and_its_neighbours_are_not() {
        for text in ["hunter2", "aA1", "!?", "пароль"] {
            let mangled = |key: Json| pod(json!([{"env": format!("<{}>", key.to_string().to_uppercase()), "x": 1}]));
            assert_eq!(shown(&secret(text), mangled), r#"[{"env": [secret], "x": 1}]"#, "{text}");
        }
        for value in [json!(1), json!(0), json!(-2.5), json!(true), json!({"deep": ["pin"]})] {
            let shown = shown(&secret(value), |key| pod(json!({"a": key.to_string(), "b": "open"})));
            assert_eq!(shown, r#"{"a": [secret], "b": "open"}"#);
        }
    }

    #[test]
    fn a_secret_that_is_a_key_or_was_looked_up_is_hidden_too() {
        let template = |key: Json| pod(json!({"keyed": {key.as_str().unwrap(): 1}, "found": "aHVudGVyMg==", "x": 1}));
        assert_eq!(shown(&secret("hunter2"), template), r#"{"found": [secret], "keyed": [secret], "x": 1}"#);
    }

    #[test]
    fn without_a_second_rendering_all_but_the_identity_is_secret() {
        let [mut real, _] = render(&secret("x"), |_| json!({"metadata": {"name": "a", "labels": {}}, "spec": 1}));
        carry(&secret("x"), &mut real, None);
        let expected =
            r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": [secret], "name": "a"}, "spec": [secret]}"#;
        assert_eq!(Value::Object(real.remove(0).inputs).to_string(), expected);
    }

    #[test]
    fn a_secret_in_a_name_is_refused_but_a_coincidence_is_not() {
        let values = secret("postgres");
        let [real, decoyed] = render(&values, |key| json!({"metadata": {"name": key}}));
        let declared = Value::Object(values.clone());
        refuse_secret_names(&declared.clone().into_secret(), &real, &decoyed).unwrap();
        assert!(!refuse_secret_names(&declared, &real, &decoyed).unwrap_err().message.contains("postgres"));
        let [real, decoyed] = render(&values, |_| json!({"metadata": {"name": "db-postgres"}}));
        refuse_secret_names(&declared, &real, &decoyed).unwrap();
    }
}
