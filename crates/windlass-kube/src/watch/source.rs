//! The requests behind a feed, with their outcomes put in the terms of its state machine.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Collection;
use super::machine::{Input, State};
use super::view::{Change, resource_version};
use crate::{Cluster, Error, ListOptions, ObjectRef, Result, WatchEvent, WatchOptions};

/// A quiet stream and a dead one look alike, so we have the server end each stream after this long.
const STREAM_LIFE: Duration = Duration::from_secs(20);
/// A stream that outlasts its life by this much was ended by our side, having heard nothing from the server.
const LEEWAY: Duration = Duration::from_secs(1);
/// How long a list or the start of a watch may take before reads stand in for it.
const PATIENCE: Duration = Duration::from_secs(2);
const BUFFERED_REPORTS: usize = 256;
const PAGE_SIZE: u32 = 500;

pub(super) struct Report {
    pub input: Input,
    pub change: Option<Change>,
}

/// The request of one state. It runs as a task, so that it never sits on a request slot while the feed is busy.
pub(super) struct Source {
    pub reports: mpsc::Receiver<Report>,
    _task: AbortOnDropHandle<()>,
}

impl Source {
    pub fn start(cluster: &Cluster, collection: &Collection, state: &State) -> Self {
        let (sender, reports) = mpsc::channel(BUFFERED_REPORTS);
        let request = Request { cluster: cluster.clone(), collection: collection.clone(), reports: sender };
        Self { reports, _task: AbortOnDropHandle::new(tokio::spawn(request.run(state.clone()))) }
    }
}

struct Request {
    cluster: Cluster,
    collection: Collection,
    reports: mpsc::Sender<Report>,
}

impl Request {
    async fn run(self, state: State) {
        if !state.pause().is_zero() {
            sleep(state.pause()).await;
        }
        let outcome = match state {
            State::Listing { .. } => self.list().await,
            State::Watching { position, .. } => self.watch(position).await,
            State::Polling => return,
        };
        let input = outcome.unwrap_or_else(|error| match error {
            Error::Forbidden { .. } | Error::Rejected { code: 405, .. } | Error::Gateway { code: 403, .. } => {
                Input::Refused
            }
            _ => Input::Failed,
        });
        let _ = self.reports.send(Report { input, change: None }).await;
    }

    /// Only the list's resource version is wanted.
    async fn list(&self) -> Result<Input> {
        let Collection { kind, namespace } = &self.collection;
        let options = ListOptions { limit: Some(1), ..ListOptions::default() };
        let page = self.reporting_delay(self.cluster.list(kind, namespace.as_deref(), &options)).await?;
        // An aggregated API that keeps no versions has nothing to watch from.
        Ok(if page.resource_version.is_empty() { Input::Refused } else { Input::Listed(page.resource_version) })
    }

    async fn watch(&self, position: String) -> Result<Input> {
        let Collection { kind, namespace } = &self.collection;
        let options = WatchOptions {
            label_selector: None,
            field_selector: None,
            resource_version: Some(position),
            timeout: STREAM_LIFE,
        };
        let mut events = self.reporting_delay(self.cluster.watch(kind, namespace.as_deref(), &options)).await?;
        let opened = Instant::now();
        while let Some(event) = events.next().await {
            let report = match event {
                Ok(WatchEvent::Added(object) | WatchEvent::Modified(object)) => changed(object, false),
                Ok(WatchEvent::Deleted(object)) => changed(object, true),
                Ok(WatchEvent::Bookmark { resource_version }) => {
                    Report { input: Input::Heard(resource_version), change: None }
                }
                Err(Error::Interrupted { .. }) => break,
                Err(error) => return Err(error),
            };
            let _ = self.reports.send(report).await;
        }
        Ok(match opened.elapsed() {
            lasted if lasted < STREAM_LIFE - LEEWAY => Input::Cut,
            lasted if lasted < STREAM_LIFE + LEEWAY => Input::Closed,
            _ => Input::Silent,
        })
    }

    async fn reporting_delay<T>(&self, request: impl Future<Output = T>) -> T {
        let mut request = pin!(request);
        loop {
            if let Ok(outcome) = timeout(PATIENCE, &mut request).await {
                return outcome;
            }
            let _ = self.reports.try_send(Report { input: Input::Delayed, change: None });
        }
    }
}

fn changed(object: Value, deleted: bool) -> Report {
    let input = Input::Heard(resource_version(&object).to_owned());
    Report { input, change: Some(Change { object: Arc::new(object), deleted }) }
}

/// A read that brings a subscriber up to date. Subscribers with equal queries share it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Query {
    Get(ObjectRef),
    List { labels: Option<String>, fields: Option<String> },
}

#[derive(Default)]
pub(super) struct Answer {
    pub objects: Vec<Arc<Value>>,
    /// Of a list.
    pub resource_version: String,
}

impl Query {
    pub async fn run(self, cluster: &Cluster, collection: &Collection) -> Result<Answer> {
        let mut answer = Answer::default();
        match self {
            Self::Get(target) => answer.objects.extend(read_object(cluster, &target).await?.map(Arc::new)),
            Self::List { labels: label_selector, fields: field_selector } => {
                let mut options =
                    ListOptions { label_selector, field_selector, limit: Some(PAGE_SIZE), continue_token: None };
                loop {
                    let page = cluster.list(&collection.kind, collection.namespace.as_deref(), &options).await?;
                    answer.objects.extend(page.items.into_iter().map(Arc::new));
                    answer.resource_version = page.resource_version;
                    options.continue_token = page.continue_token;
                    if options.continue_token.is_none() {
                        break;
                    }
                }
            }
        }
        Ok(answer)
    }
}

/// The whole collection, if it can be listed and has at most `limit` objects.
pub(super) async fn read_all(cluster: &Cluster, collection: &Collection, limit: usize) -> Option<Answer> {
    let options = ListOptions { limit: u32::try_from(limit).ok(), ..ListOptions::default() };
    let page = cluster.list(&collection.kind, collection.namespace.as_deref(), &options).await.ok()?;
    let objects = page.items.into_iter().map(Arc::new).collect();
    page.continue_token.is_none().then_some(Answer { objects, resource_version: page.resource_version })
}

/// A get that outlives its API version: the object is gone only if no version serves its kind any more.
pub(crate) async fn read_object(cluster: &Cluster, target: &ObjectRef) -> Result<Option<Value>> {
    match cluster.get(target).await {
        Err(Error::NotServed { .. }) => match cluster.resolve_any(&target.kind().group_kind()).await? {
            Some(kind) => cluster.get(&kind.locate(target.namespace(), target.name())?).await,
            None => Ok(None),
        },
        found => found,
    }
}

/// Whether asking again is pointless.
pub(crate) fn is_permanent(error: &Error) -> bool {
    matches!(error, Error::Forbidden { .. } | Error::Unauthorized { .. } | Error::Credentials { .. })
}
