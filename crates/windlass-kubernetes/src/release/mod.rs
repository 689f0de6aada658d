//! `helm.sh/v3:Release`: a real release, which Helm installs, upgrades and uninstalls.

mod cascade;
mod contents;
mod inputs;
mod objects;
mod observe;
mod outputs;
mod plan;
mod write;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use windlass_charts::{Chart, ChartSource, Helm, History, Record};
use windlass_engine::ProviderError;
use windlass_kube::Cluster;
use windlass_model::{Map, ObjectKey, Resource, Urn};

pub use contents::Contents;
pub use outputs::{from_pulumi, predicted, to_pulumi};
pub use plan::compare;

use crate::components::{Components, rejected};
use crate::inputs::text;

type Result<T, E = ProviderError> = std::result::Result<T, E>;

/// On each revision that we make, as `<stack>.<revision>`. Helm copies labels to the next revision, whoever makes it.
const LABEL: &str = "windlass";

pub fn is_release(urn: &Urn) -> bool {
    urn.type_token() == "kubernetes:helm.sh/v3:Release"
}

pub fn key(cluster: &str, inputs: &Map) -> Option<ObjectKey> {
    Some(ObjectKey {
        cluster: cluster.to_owned(),
        group: "helm.sh".to_owned(),
        kind: "Release".to_owned(),
        namespace: Some(text(inputs, "namespace")?.to_owned()),
        name: text(inputs, "name")?.to_owned(),
    })
}

/// What one provider needs for its releases, with or without a cluster.
pub struct Releases {
    components: Arc<Components>,
    /// So that what is deployed is the chart that was checked.
    charts: Mutex<Vec<(ChartSource, Arc<Chart>)>>,
    /// What Helm said of a write that left a release failed, until the engine asks whether it is ready.
    failures: Mutex<HashMap<Urn, String>>,
    /// The namespace and name of each release that is declared with `takeOwnership`.
    adopters: Mutex<HashSet<[String; 2]>>,
}

/// The releases on one cluster.
#[derive(Clone, Copy)]
pub struct OnCluster<'a> {
    pub releases: &'a Releases,
    pub cluster: &'a Cluster,
    pub identity: &'a str,
    /// Names the stack.
    pub manager: &'a str,
    pub preview: bool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Releases {
    pub fn new(components: Arc<Components>) -> Self {
        Self { components, charts: Mutex::default(), failures: Mutex::default(), adopters: Mutex::default() }
    }

    pub fn note_adopter(&self, checked: &Map) {
        if inputs::flag(checked, "takeOwnership") {
            let release = ["namespace", "name"].map(|key| text(checked, key).unwrap_or_default().to_owned());
            locked(&self.adopters).insert(release);
        }
    }

    pub fn has_adopters(&self) -> bool {
        !locked(&self.adopters).is_empty()
    }

    pub fn has_adopted(&self, live: &serde_json::Value) -> bool {
        let annotation = |key| live["metadata"]["annotations"][key].as_str().unwrap_or_default().to_owned();
        locked(&self.adopters)
            .contains(&["meta.helm.sh/release-namespace", "meta.helm.sh/release-name"].map(annotation))
    }

    async fn helm(&self) -> Result<Helm> {
        self.components.tools.helm(self.components.helm_settings.clone()).await.map_err(rejected)
    }

    async fn chart(&self, source: &ChartSource) -> Result<Arc<Chart>> {
        let known = locked(&self.charts).iter().find(|(known, _)| known == source).map(|(_, chart)| chart.clone());
        if let Some(chart) = known {
            return Ok(chart);
        }
        let chart = Arc::new(self.helm().await?.fetch(source).await.map_err(rejected)?);
        locked(&self.charts).push((source.clone(), chart.clone()));
        Ok(chart)
    }

    /// The chart, if it is on this machine and so can be edited.
    async fn local_chart(&self, source: &ChartSource) -> Result<Option<Arc<Chart>>> {
        match source.local_path(&self.components.folder) {
            Some(_) => self.chart(source).await.map(Some),
            None => Ok(None),
        }
    }
}

impl<'a> OnCluster<'a> {
    fn history(&self, inputs: &'a Map) -> Result<History<'a>> {
        let [namespace, name] = ["namespace", "name"].map(|key| text(inputs, key).unwrap_or_default());
        History::new(self.cluster, &self.releases.components.helm_settings, namespace, name).map_err(rejected)
    }

    async fn latest(&self, inputs: &'a Map) -> Result<Option<Record>> {
        self.history(inputs)?.latest().await.map_err(rejected)
    }

    fn label(&self, revision: u64) -> String {
        format!("{}.{revision}", self.manager)
    }

    /// Whether this stack made this very revision.
    fn made(&self, record: &Record) -> bool {
        record.labels.get(LABEL) == Some(&self.label(record.revision))
    }

    /// Whether it is the release that `resource` recorded, and not a later one of the same name.
    fn is_recorded(&self, resource: &Resource, record: &Record) -> bool {
        let is_labelled = record.labels.get(LABEL).is_some_and(|label| label.starts_with(self.manager));
        is_labelled || resource.uid.as_ref().is_none_or(|uid| *uid == outputs::uid(record))
    }
}
