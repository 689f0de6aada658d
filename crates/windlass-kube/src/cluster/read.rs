//! Gets, lists, watches and logs.

use std::io;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::HeaderMap;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::{Cluster, core_kind};
use crate::connection::Request;
use crate::error::{Subject, classify};
use crate::{ApiKind, Error, ObjectRef, Result, Scope, json};

/// How long after its timeout we end a watch that the server has not ended.
const WATCH_GRACE: Duration = Duration::from_secs(2);
/// Many times the largest object that etcd stores.
const LONGEST_EVENT: usize = 64 << 20;
const LONGEST_LOG_TAIL: usize = 64 << 10;
/// Logs come from the node, which may be the very thing that is broken.
const LOG_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    pub limit: Option<u32>,
    /// From the previous [`Page`].
    pub continue_token: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Page<T = Value> {
    pub items: Vec<T>,
    pub resource_version: String,
    /// `None` on the last page.
    pub continue_token: Option<String>,
    /// How many objects follow this page. The server does not count them under a selector.
    pub remaining: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct WatchOptions {
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
    /// Events start after this version. With `None` they start with an `Added` for each object.
    pub resource_version: Option<String>,
    /// The stream ends after this long, even on a connection that has gone silent.
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WatchEvent {
    Added(Value),
    Modified(Value),
    Deleted(Value),
    Bookmark { resource_version: String },
}

/// The events of one connection. The server's `ERROR` events are errors, with 410 as [`Error::Expired`].
pub type WatchStream = BoxStream<'static, Result<WatchEvent>>;

#[derive(Deserialize)]
struct List<T> {
    metadata: ListMetadata,
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMetadata {
    resource_version: String,
    r#continue: Option<String>,
    remaining_item_count: Option<u64>,
}

impl Cluster {
    /// `None` only when the API server itself says that this object does not exist.
    pub async fn get(&self, object: &ObjectRef) -> Result<Option<Value>> {
        match self.send_for_object(Request::get(object.path()?, Subject::Object(object))).await {
            Ok((_, found)) => Ok(Some(found)),
            Err(Error::NotFound { .. } | Error::NamespaceMissing { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// One page of a kind's objects, in one namespace or in all. Each gets its `apiVersion` and `kind`, which the
    /// server leaves out of lists.
    pub async fn list(&self, kind: &ApiKind, namespace: Option<&str>, options: &ListOptions) -> Result<Page> {
        let api_version = kind.api_version();
        let typed = |mut item: serde_json::Map<String, Value>| {
            item.insert("apiVersion".to_owned(), api_version.as_str().into());
            item.insert("kind".to_owned(), kind.kind.as_str().into());
            Value::Object(item)
        };
        self.page(Request::get(kind.collection_path(namespace)?, Subject::Collection(kind)), options, typed).await
    }

    pub(super) async fn page<T: DeserializeOwned, U>(
        &self,
        request: Request<'_>,
        options: &ListOptions,
        convert: impl Fn(T) -> U,
    ) -> Result<Page<U>> {
        let request = request
            .query_some("labelSelector", options.label_selector.as_ref())
            .query_some("fieldSelector", options.field_selector.as_ref())
            .query_some("limit", options.limit)
            .query_some("continue", options.continue_token.as_ref());
        let List { metadata, items } = self.observed(self.0.connection.json(request).await)?;
        Ok(Page {
            items: items.into_iter().flatten().map(convert).collect(),
            resource_version: metadata.resource_version,
            continue_token: metadata.r#continue.filter(|token| !token.is_empty()),
            remaining: metadata.remaining_item_count,
        })
    }

    /// Opens one watch, which holds no request slot once it is open and does not reconnect.
    pub async fn watch(&self, kind: &ApiKind, namespace: Option<&str>, options: &WatchOptions) -> Result<WatchStream> {
        let life = options.timeout.saturating_add(WATCH_GRACE);
        let request = Request::get(kind.collection_path(namespace)?, Subject::Collection(kind))
            .within(life)
            .query("watch", true)
            .query("allowWatchBookmarks", true)
            .query("timeoutSeconds", options.timeout.as_secs().max(1))
            .query_some("labelSelector", options.label_selector.as_ref())
            .query_some("fieldSelector", options.field_selector.as_ref())
            .query_some("resourceVersion", options.resource_version.as_ref());
        let body = self.observed(self.0.connection.stream(request).await)?;
        let bytes = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
        let (server, kind) = (self.server().to_owned(), kind.clone());
        let events = FramedRead::new(bytes, LinesCodec::new_with_max_length(LONGEST_EVENT))
            .try_filter(|line| std::future::ready(!line.trim().is_empty()))
            .map(move |line| match line {
                Ok(line) => parse_event(&server, &kind, &line),
                Err(error) => Err(Error::Interrupted { server: server.clone(), cause: error.to_string() }),
            });
        Ok(events.take_until(tokio::time::sleep(life)).boxed())
    }

    /// The last lines that a container logged, or with `previous` those of its last crashed run. Tried only once.
    pub async fn pod_log_tail(
        &self,
        namespace: &str,
        pod: &str,
        container: &str,
        previous: bool,
        lines: u32,
    ) -> Result<String> {
        let pod = core_kind("Pod", "pods", Scope::Namespaced).locate(Some(namespace), pod)?;
        let request = Request::get(format!("{}/log", pod.path()?), Subject::Object(&pod))
            .query("container", container)
            .query("previous", previous)
            .query("tailLines", lines)
            .query("limitBytes", LONGEST_LOG_TAIL)
            .within(LOG_TIMEOUT)
            .best_effort();
        let log = self.0.connection.send(request).await?.into_body();
        // A line that the size limit cut is dropped, since half a secret would escape masking.
        let whole_lines = match log.len() {
            ..LONGEST_LOG_TAIL => log.len(),
            _ => log.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1),
        };
        Ok(String::from_utf8_lossy(&log[..whole_lines]).into_owned())
    }

    /// Sends a request whose answer is an object or a `Status`.
    pub(super) async fn send_for_object(&self, request: Request<'_>) -> Result<(http::StatusCode, Value)> {
        let connection = &self.0.connection;
        let reply = self.observed(connection.send(request).await)?;
        let object: Value = json::parse(reply.body()).map_err(|error| connection.bad_reply(error))?;
        if !object["kind"].is_string() {
            return Err(connection.bad_reply("it is not a Kubernetes object"));
        }
        Ok((reply.status(), object))
    }
}

fn parse_event(server: &str, kind: &ApiKind, line: &str) -> Result<WatchEvent> {
    #[derive(Deserialize)]
    struct Event {
        r#type: String,
        object: Value,
    }
    let bad_reply = |problem: String| Error::BadReply { server: server.to_owned(), problem };
    let Event { r#type, object } = json::parse(line.as_bytes()).map_err(|error| bad_reply(error.to_string()))?;
    match r#type.as_str() {
        "ADDED" => Ok(WatchEvent::Added(object)),
        "MODIFIED" => Ok(WatchEvent::Modified(object)),
        "DELETED" => Ok(WatchEvent::Deleted(object)),
        "BOOKMARK" => match object["metadata"]["resourceVersion"].as_str() {
            Some(version) => Ok(WatchEvent::Bookmark { resource_version: version.to_owned() }),
            None => Err(bad_reply("a bookmark has no resourceVersion".to_owned())),
        },
        "ERROR" => {
            let code = object["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
            Err(classify(server, Subject::Collection(kind), code, &HeaderMap::new(), object.to_string().as_bytes()))
        }
        other => Err(bad_reply(format!("{other:?} is not a type of watch event"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(line: &str) -> Result<WatchEvent> {
        parse_event("https://api.test", &core_kind("Pod", "pods", Scope::Namespaced), line)
    }

    #[test]
    fn a_bookmark_carries_its_version() {
        let line = r#"{"type":"BOOKMARK","object":{"kind":"Pod","metadata":{"resourceVersion":"12"}}}"#;
        assert_eq!(event(line), Ok(WatchEvent::Bookmark { resource_version: "12".into() }));
    }

    #[test]
    fn an_expired_watch_is_a_typed_error() {
        let line = r#"{"type":"ERROR","object":{"kind":"Status","message":"too old","reason":"Expired","code":410}}"#;
        assert_eq!(event(line), Err(Error::Expired { message: "too old".into() }));
    }

    #[test]
    fn half_an_event_is_an_error() {
        assert!(matches!(event(r#"{"type":"DELETED","object":{"ki"#), Err(Error::BadReply { .. })));
    }
}
