//! Follows the pods, events and logs that may explain a wait. Whatever cannot be read is left out.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::OptionFuture;
use serde_json::Value;
use tokio::task::JoinSet;

use super::diagnosis::{LogSource, Problem, Related, diagnose, is_owned_by};
use crate::readiness::fields::{group_kind, items, name, text, uid};
use crate::watch::{Collection, Matches, Selection, Subscription, Watches};
use crate::{ApiKind, Cluster, Scope};

const LOG_LINES: u32 = 10;
/// Names derived from a long one are cut to fit, but never to less than this.
const SHARED_NAME_LENGTH: usize = 40;

pub(super) struct Investigation {
    cluster: Cluster,
    namespace: String,
    replica_sets: Option<Subscription<Matches>>,
    pods: Option<Subscription<Matches>>,
    events: Subscription<Matches>,
    /// Empty while being fetched, and if there is none to be had.
    logs: HashMap<LogSource, String>,
    fetches: JoinSet<(LogSource, String)>,
}

#[derive(Default)]
pub(super) struct Findings {
    pub problems: Vec<String>,
    /// One of the problems cannot pass.
    pub fatal: bool,
}

impl Investigation {
    pub fn start(watches: &Watches, object: &Value) -> Self {
        // Events about cluster-scoped objects are filed under `default`.
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default").to_owned();
        let select = |group: &str, kind: &str, plural: &str, selection| {
            let (group, version, scope) = (group.to_owned(), "v1".to_owned(), Scope::Namespaced);
            let kind = Arc::new(ApiKind { group, version, kind: kind.to_owned(), plural: plural.to_owned(), scope });
            watches.select(Collection { kind, namespace: Some(namespace.clone()) }, selection)
        };
        let is_deployment = group_kind(object) == ("apps", "Deployment");
        let runs_pods = matches!(
            group_kind(object),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
                | ("batch", "Job")
                | ("", "ReplicationController")
        );
        Self {
            replica_sets: is_deployment.then(|| select("apps", "ReplicaSet", "replicasets", descendants(object))),
            pods: runs_pods.then(|| select("", "Pod", "pods", descendants(object))),
            events: select("", "Event", "events", warnings(object)),
            cluster: watches.cluster().clone(),
            namespace,
            logs: HashMap::new(),
            fetches: JoinSet::new(),
        }
    }

    /// Returns when there may be something new to find. Safe to cancel.
    pub async fn changed(&mut self) {
        tokio::select! {
            Some(()) = OptionFuture::from(self.replica_sets.as_mut().map(Subscription::changed)) => {}
            Some(()) = OptionFuture::from(self.pods.as_mut().map(Subscription::changed)) => {}
            () = self.events.changed() => {}
            Some(Ok((source, log))) = self.fetches.join_next() => {
                self.logs.insert(source, log);
            }
        }
    }

    /// Whether every read that was started has been answered.
    pub fn is_complete(&self) -> bool {
        let mut subscriptions = self.replica_sets.iter().chain(&self.pods).chain([&self.events]);
        self.fetches.is_empty() && subscriptions.all(|subscription| subscription.current().answered)
    }

    /// What is known now. It also asks for the log of the first container that has exited.
    pub fn findings(&mut self, object: &Value) -> Findings {
        let objects = |from: Option<&Subscription<Matches>>| from.map(|it| it.current().objects()).unwrap_or_default();
        let related = Related {
            replica_sets: objects(self.replica_sets.as_ref()),
            pods: objects(self.pods.as_ref()),
            events: objects(Some(&self.events)),
        };
        let found = diagnose(object, &related);
        let log = found.iter().find_map(|problem| problem.log.as_ref()).and_then(|source| self.log(source));
        let fatal = found.iter().any(|problem| problem.fatal);
        let problems = found.into_iter().map(|Problem { text, .. }| text).chain(log).collect();
        Findings { problems, fatal }
    }

    fn log(&mut self, source: &LogSource) -> Option<String> {
        let log = self.logs.entry(source.clone()).or_insert_with(|| {
            let (cluster, namespace, source) = (self.cluster.clone(), self.namespace.clone(), source.clone());
            self.fetches.spawn(async move {
                let log = cluster.pod_log_tail(&namespace, &source.pod, &source.container, source.previous, LOG_LINES);
                let log = log.await.unwrap_or_default();
                (source, log)
            });
            String::new()
        });
        let lines: String = log.trim_end().lines().flat_map(|line| ["\n  ", line]).collect();
        (!lines.is_empty())
            .then(|| format!("last log lines of pod {}, container {}:{lines}", source.pod, source.container))
    }
}

fn shared_name(object: &Value) -> String {
    name(object).chars().take(SHARED_NAME_LENGTH).collect()
}

/// What a workload owns, and what may be owned by its ReplicaSets, whose UIDs are not known yet.
fn descendants(workload: &Value) -> Selection {
    // A ReplicationController's selector is a plain map. Leaving out expressions only widens the list.
    let selector = &workload["spec"]["selector"];
    let labels = selector.get("matchLabels").unwrap_or(selector).as_object().into_iter().flatten();
    let labels: Vec<_> = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
    let (owner, prefix) = (uid(workload).to_owned(), shared_name(workload));
    let keeps = move |object: &Value| {
        let may_be_ours = |owner: &Value| owner["kind"] == "ReplicaSet" && text(&owner["name"]).starts_with(&prefix);
        is_owned_by(object, &owner) || items(&object["metadata"]["ownerReferences"]).iter().any(may_be_ours)
    };
    Selection { labels: (!labels.is_empty()).then(|| labels.join(",")), fields: None, keeps: Box::new(keeps) }
}

/// Warnings about the object and about whatever is named after it.
fn warnings(object: &Value) -> Selection {
    let prefix = shared_name(object);
    let keeps =
        move |event: &Value| event["type"] == "Warning" && text(&event["involvedObject"]["name"]).starts_with(&prefix);
    Selection { labels: None, fields: Some("type=Warning".to_owned()), keeps: Box::new(keeps) }
}
