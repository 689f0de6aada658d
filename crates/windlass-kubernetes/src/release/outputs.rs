//! A Release's outputs: its inputs, with what Helm has recorded.

use std::collections::BTreeMap;

use serde_json::json;
use windlass_charts::Record;
use windlass_model::{Map, Resource, Value, carry_secrets, map_from_json};

use super::inputs::{DEFAULT_TIMEOUT, FLAGS, REPOSITORY, TEXTS, essentials, flag};
use super::key;
use crate::outputs::{CLUSTER, SERVER};

/// Of a local chart, as it was when it was last deployed.
pub const DIGEST: &str = "__chartDigest";
/// Pulumi's provider takes the old inputs from this output.
const INPUTS: &str = "__inputs";

pub fn uid(record: &Record) -> String {
    format!("{}/{}@{}", record.namespace, record.name, record.info.first_deployed)
}

/// The SDKs promise a value for each input, so the unset ones are spelled out, as Pulumi does.
fn spelled_out(inputs: &Map) -> Map {
    let mut all: Map = FLAGS.iter().map(|key| ((*key).to_owned(), Value::Bool(false))).collect();
    all.extend(TEXTS.map(|key| (key.to_owned(), "".into())));
    all.insert("timeout".into(), json!(if flag(inputs, "skipAwait") { 0 } else { DEFAULT_TIMEOUT }).into());
    all.insert("values".into(), Value::Object(Map::new()));
    all.extend(essentials(inputs));
    if let Some(options) = all.get_mut("repositoryOpts").and_then(Value::as_object_mut) {
        for key in REPOSITORY {
            options.get_or_insert_with(key, || "".into());
        }
    }
    all
}

/// All of `status` is unknown, since programs use it to put off reading a release's objects.
pub fn predicted(inputs: &Map) -> Map {
    let mut outputs = spelled_out(inputs);
    outputs.extend(["status", "resourceNames"].map(|key| (key.to_owned(), Value::Unknown)));
    outputs
}

/// The record's version and values, as secret as they are in any of `like`.
pub fn recorded(record: &Record, like: &[&Map]) -> Map {
    let values = Value::Object(map_from_json(record.values.clone()));
    let version = record.chart.metadata.version.as_str().into();
    let mut recorded = Map::from([("values".to_owned(), values), ("version".to_owned(), version)]);
    like.iter().for_each(|like| carry_secrets(like, &mut recorded));
    let declared: Vec<&Value> = like.iter().filter_map(|like| like.get("values")).collect();
    if let Some(values) = recorded.get_mut("values") {
        hide_undeclared(values, &declared);
    }
    recorded
}

/// Helm keeps values in a Secret, and only a declaration can say that one is not secret.
fn hide_undeclared(value: &mut Value, declared: &[&Value]) {
    let Value::Object(members) = value else { return };
    for (key, member) in members {
        let twins: Vec<&Value> = declared.iter().filter_map(|it| it.get(key)).collect();
        if twins.is_empty() {
            *member = std::mem::take(member).into_secret();
        } else {
            hide_undeclared(member, &twins);
        }
    }
}

/// `earlier` are the last outputs. A value that was secret there may have been kept by Helm.
pub fn of(record: &Record, inputs: &Map, earlier: &Map) -> Map {
    let metadata = &record.chart.metadata;
    let status = json!({
        "name": record.name, "namespace": record.namespace, "revision": record.revision,
        "status": record.info.status.as_str(),
        "chart": metadata.name, "version": metadata.version, "appVersion": metadata.app_version,
    });
    let mut outputs = spelled_out(inputs);
    outputs.extend(recorded(record, &[inputs, earlier]));
    outputs.extend([("status".to_owned(), status.into()), ("resourceNames".to_owned(), resource_names(record))]);
    outputs.extend([DIGEST, SERVER].iter().filter_map(|key| Some(((*key).to_owned(), earlier.get(key)?.clone()))));
    outputs
}

fn resource_names(record: &Record) -> Value {
    let mut names = BTreeMap::<String, Vec<String>>::new();
    for object in record.manifests().into_iter().flat_map(|manifests| manifests.objects) {
        let (kind, version) = (object.kind(), object.version());
        let key = match object.group() {
            "" => format!("{kind}/{version}"),
            group => format!("{kind}.{group}/{group}/{version}"),
        };
        let prefix = object.namespace().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        names.entry(key).or_default().push(format!("{prefix}{}", object.name()));
    }
    names.values_mut().for_each(|names| names.sort());
    json!(names).into()
}

/// Completes a Release from a deployment. `home` stands for its cluster, unless the deployment was one of ours.
pub fn from_pulumi(resource: &mut Resource, home: &str) {
    resource.outputs.remove(INPUTS);
    let exported = resource.outputs.remove(CLUSTER);
    resource.inputs = essentials(&resource.inputs);
    resource.key = key(exported.as_ref().and_then(Value::as_str).unwrap_or(home), &resource.inputs);
}

/// Pulumi takes `__inputs` only as one secret, which an export cannot make. Without it, it compares with the outputs.
pub fn to_pulumi(Resource { outputs, key, .. }: &mut Resource) {
    outputs.extend(key.as_ref().map(|key| (CLUSTER.to_owned(), key.cluster.as_str().into())));
}
