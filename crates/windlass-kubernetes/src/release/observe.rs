//! Reads releases: drift, imports, and what an interrupted install left. None of it runs Helm.

use windlass_charts::{Record, Status};
use windlass_engine::{Found, Observation, Written};
use windlass_model::{FieldDrift, Map, Resource, Role, Value, diff};

use super::inputs::{essentials, reuses_values, values};
use super::{OnCluster, Result, key, outputs};
use crate::components::rejected;
use crate::outputs::SERVER;

pub fn trouble(record: &Record) -> Option<String> {
    let Record { revision, info, .. } = record;
    (info.status != Status::Deployed)
        .then(|| format!("revision {revision} is {}: {}", info.status.as_str(), info.description))
}

/// `inputs` with the version and the values that the release really has.
fn as_recorded(inputs: &Map, record: &Record) -> Map {
    let mut live = inputs.clone();
    live.extend(outputs::recorded(record, &[inputs]));
    if reuses_values(inputs) {
        live.insert("values".into(), Value::Object(values(inputs)));
    }
    essentials(&live)
}

impl<'a> OnCluster<'a> {
    /// One that was uninstalled with its history kept is gone too.
    pub(super) async fn installed(&self, inputs: &'a Map) -> Result<Option<Record>> {
        Ok(self.latest(inputs).await?.filter(|record| record.info.status != Status::Uninstalled))
    }

    pub async fn observe(&self, resource: &'a Resource) -> Result<Option<Observation>> {
        let place = if resource.role == Role::External { &resource.outputs } else { &resource.inputs };
        let Some(record) = self.installed(place).await? else { return Ok(None) };
        if resource.role == Role::External {
            let found = Found { inputs: resource.inputs.clone(), ..self.found(&record, None) };
            return Ok(Some(Observation { refreshed: Some(found), ..Observation::default() }));
        }
        let inputs = as_recorded(&resource.inputs, &record);
        let outputs = outputs::of(&record, &inputs, &resource.outputs);
        let state = |inputs: &Map, outputs: &Map| {
            let mut state = essentials(inputs);
            state.extend(
                outputs.get("status").and_then(|status| Some(("status".to_owned(), status.get("status")?.clone()))),
            );
            state
        };
        let changes = diff(&state(&resource.inputs, &resource.outputs), &state(&inputs, &outputs));
        let drift = changes.into_iter().map(|change| FieldDrift {
            field: change.path.to_string(),
            // The next update takes away a value that was added, so it does not count as a field of someone else's.
            recorded: change.old.or(Some(Value::Null)),
            live: change.new,
            manager: Some(format!("helm, revision {}", record.revision)),
            time: None,
        });
        Ok(Some(Observation {
            drift: drift.collect(),
            unready: trouble(&record),
            terminating: record.info.status == Status::Uninstalling,
            refreshed: Some(Found {
                id: None,
                key: resource.key.clone(),
                uid: Some(outputs::uid(&record)),
                inputs,
                outputs,
            }),
        }))
    }

    /// `id` is `<namespace>/<name>`, or a name in `namespace`.
    pub async fn read(&self, id: &str, namespace: &str, declared: Option<&Map>) -> Result<Option<Found>> {
        let (namespace, name) = id.split_once('/').unwrap_or((namespace, id));
        if namespace.is_empty() {
            return Err(rejected(format!("the id of a release is <namespace>/<name>, not {id:?}")));
        }
        let place = Map::from([("namespace".into(), namespace.into()), ("name".into(), name.into())]);
        Ok(self.installed(&place).await?.map(|record| self.found(&record, declared)))
    }

    fn found(&self, record: &Record, declared: Option<&Map>) -> Found {
        let mut inputs = declared.map(essentials).unwrap_or_default();
        inputs.remove("valueYamlFiles");
        inputs.get_or_insert_with("chart", || record.chart.metadata.name.as_str().into());
        inputs.extend(
            [("name", &record.name), ("namespace", &record.namespace)]
                .map(|(key, text)| (key.to_owned(), Value::from(text.as_str()))),
        );
        inputs.extend(outputs::recorded(record, &[&inputs]));
        let outputs = outputs::of(record, &inputs, &Map::new());
        Found {
            id: None,
            key: key(self.identity, &inputs),
            uid: Some(outputs::uid(record)),
            inputs: essentials(&inputs),
            outputs,
        }
    }

    pub async fn recover(&self, intent: &'a Resource) -> Result<Option<Written>> {
        let record = self.installed(&intent.inputs).await?.filter(|record| self.made(record));
        Ok(record.map(|record| self.written(&record, &intent.inputs, &Map::new())))
    }

    /// Whether this cluster has the release, which proves it to be the stack's cluster.
    pub async fn holds(&self, resource: &'a Resource) -> bool {
        let Ok(Some(record)) = self.latest(&resource.inputs).await else { return false };
        // Pulumi's state has nothing better to tell it by.
        let revision = resource.outputs.get("status").and_then(|status| status.get("revision")?.to_json()?.as_u64());
        self.is_recorded(resource, &record) && (resource.uid.is_some() || revision == Some(record.revision))
    }

    pub(super) fn written(&self, record: &Record, inputs: &Map, earlier: &Map) -> Written {
        let mut outputs = outputs::of(record, inputs, earlier);
        outputs.insert(SERVER.into(), self.cluster.server().into());
        let id = format!("{}/{}", record.namespace, record.name);
        Written { id, uid: Some(outputs::uid(record)), outputs, ready: record.info.status == Status::Deployed }
    }
}
