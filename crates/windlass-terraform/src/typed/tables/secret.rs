//! Secrets. The API has one map of base64, which Terraform splits into text, binary and write-only values.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value as Json};
use windlass_kube::fields::LAST_APPLIED;

use super::common::{BASE64, from_base64, namespaced_metadata};
use super::config::was_immutable;
use crate::diagnostic::Diagnostic;
use crate::typed::field::*;
use crate::typed::kind::{Kind, Write, minutes};
use crate::value::Value;

/// Each map, its write-only twin, and the number whose change has that one written.
const WRITE_ONLY: [[&str; 3]; 2] =
    [["data", "data_wo", "data_wo_revision"], ["binary_data", "binary_data_wo", "binary_data_wo_revision"]];

pub fn secret() -> Kind {
    let revision = |name| int(name).at_least(1).local().replaces_if(was_immutable);
    let fields = vec![
        namespaced_metadata(),
        string("type").default("Opaque").replaces(),
        string("data").map().or_computed().sensitive().replaces_if(was_immutable),
        string("binary_data").map().check(BASE64).sensitive().replaces_if(was_immutable),
        string("data_wo").map().write_only(),
        string("binary_data_wo").map().check(BASE64).write_only(),
        revision("data_wo_revision"),
        revision("binary_data_wo_revision"),
        flag("immutable").replaces_if(was_immutable),
    ];
    Kind {
        create_timeout: minutes(1),
        validate,
        planned: forget_text,
        shown: split,
        published,
        sent: join,
        ..Kind::new("v1", "Secret", fields)
    }
    .awaited_once(flag("wait_for_service_account_token").default(true))
}

fn validate(config: &Value) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for [plain, hidden, revision] in WRITE_ONLY {
        let is_set = |name: &str| !config[name].is_null() && !config[name].is_unknown();
        if is_set(plain) && is_set(hidden) {
            found.push(
                Diagnostic::error("Conflicting arguments", format!("Set `{plain}` or `{hidden}`, not both."))
                    .at([hidden]),
            );
        } else if is_set(revision) && config[hidden].is_null() {
            found.push(Diagnostic::error("Missing argument", format!("`{revision}` needs `{hidden}`.")).at([revision]));
        } else if is_set(hidden) && (config[revision].is_null() || config[revision].as_i64() == Some(0)) {
            let detail = format!("`{hidden}` is not written until `{revision}` is 1 or more.");
            found.push(Diagnostic::warning("Unused argument", detail).at([hidden]));
        }
    }
    found
}

fn revision(state: &Value, name: &str) -> i64 {
    state[name].as_i64().unwrap_or_default()
}

fn has_write_only(state: &Value) -> bool {
    WRITE_ONLY.iter().any(|[.., name]| revision(state, name) > 0)
}

/// Values that have become write-only must leave the state.
fn forget_text(planned: &mut Value, _prior: &Value, config: &Value) {
    let is_text = |key: &str| {
        !config["data"][key].is_null()
            || (!config["data"].is_null() && WRITE_ONLY.iter().all(|[_, hidden, _]| config[*hidden][key].is_null()))
    };
    if has_write_only(planned) && planned["data"].entries().any(|(key, _)| !is_text(key)) {
        let text = planned["data"].entries().filter(|(key, _)| is_text(key));
        planned.set("data", Value::object(text.map(|(key, value)| (key, value.clone()))));
    }
}

/// Beside write-only values, only keys that the state already has are read.
fn split(secret: &mut Json, known: &Value) {
    let (mut text, mut binary) = (Map::new(), Map::new());
    for (key, encoded) in secret["data"].as_object().into_iter().flatten() {
        if let Some(spelling) = known["binary_data"][key.as_str()].as_str() {
            let is_same = from_base64(spelling) == encoded.as_str().and_then(from_base64);
            binary.insert(key.clone(), if is_same { spelling.into() } else { encoded.clone() });
        } else if !has_write_only(known) || known["data"][key.as_str()].as_str().is_some() {
            text.insert(key.clone(), as_text(encoded));
        }
    }
    secret["data"] = text.into();
    secret["binaryData"] = binary.into();
}

/// As upstream, a binary key that was asked for is there even if the Secret lacks it.
fn published(secret: &mut Json, config: &Value) {
    for (key, _) in config["binary_data"].entries() {
        secret["binaryData"][key] = secret["binaryData"][key].as_str().unwrap_or_default().into();
    }
    if let Some(Json::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
    }
}

fn as_text(encoded: &Json) -> Json {
    String::from_utf8_lossy(&encoded.as_str().and_then(from_base64).unwrap_or_default()).into()
}

fn join(body: &mut Json, write: &Write<'_>) {
    let Some(body) = body.as_object_mut() else { return };
    let live = &write.live["data"];
    let mut data = if is_revised(write) { Map::new() } else { stored_write_only(write) };
    for (key, text) in body.remove("data").iter().filter_map(Json::as_object).flatten() {
        // Bytes that are no text have lost something on their way into the state.
        let unchanged = live.get(key).filter(|encoded| as_text(encoded) == *text).cloned();
        data.insert(
            key.clone(),
            unchanged.unwrap_or_else(|| STANDARD.encode(text.as_str().unwrap_or_default()).into()),
        );
    }
    if let Some(Json::Object(binary)) = body.remove("binaryData") {
        data.extend(binary);
    }
    if is_revised(write) {
        data.extend(configured_write_only(write));
    }
    if !data.is_empty() {
        body.insert("data".to_owned(), data.into());
    }
}

fn is_revised(Write { prior, planned, .. }: &Write<'_>) -> bool {
    WRITE_ONLY.iter().any(|[.., name]| revision(prior, name) != revision(planned, name))
}

fn stored_write_only(Write { live, prior, planned, .. }: &Write<'_>) -> Map<String, Json> {
    let mut values = live["data"].as_object().filter(|_| has_write_only(planned)).cloned().unwrap_or_default();
    values.retain(|key, _| WRITE_ONLY.iter().all(|[plain, ..]| prior[*plain][key.as_str()].is_null()));
    values
}

fn configured_write_only(Write { planned, config, .. }: &Write<'_>) -> Map<String, Json> {
    let mut values = Map::new();
    for [plain, hidden, _] in WRITE_ONLY.into_iter().filter(|[.., name]| revision(planned, name) > 0) {
        for (key, value) in config[hidden].entries() {
            let encoded =
                value.as_str().map(|text| if plain == "data" { STANDARD.encode(text) } else { text.to_owned() });
            values.extend(encoded.map(|encoded| (key.to_owned(), encoded.into())));
        }
    }
    values
}
