//! What every resource does to its object, whatever its schema. Each step first makes sure of the cluster.

mod delete;
mod home;
mod wait;
mod write;

use std::fmt;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;
use windlass_kube::{Error, GroupKind, ObjectRef};

pub use delete::{delete, review_delete};
pub use home::{here, is_at_home};
pub use wait::{find, is_ready, poll, wait};
pub use write::{
    Rehearsal, Writer, create, explain_conflicts, is_upstream_manager, objection_to_patch, post, rehearse, update,
};

use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::private::Private;
use crate::resource::Address;
use crate::value::Value;

pub struct Live {
    pub target: ObjectRef,
    pub object: Json,
}

impl Live {
    pub fn uid(&self) -> &str {
        self.object["metadata"]["uid"].as_str().unwrap_or_default()
    }

    /// A restore from a backup gives an object a new UID, and keeps the record of writes from before it was made.
    fn is_restored(&self, is_ours: impl Fn(&str) -> bool) -> bool {
        let metadata = &self.object["metadata"];
        let time = |value: &Json| value.as_str()?.parse::<Timestamp>().ok();
        metadata["managedFields"].as_array().into_iter().flatten().any(|entry| {
            let times = time(&entry["time"]).zip(time(&metadata["creationTimestamp"]));
            // The server stamps a create's own entry just before the object.
            entry["manager"].as_str().is_some_and(&is_ours)
                && times.is_some_and(|(written, made)| made.duration_since(written) > SignedDuration::from_mins(1))
        })
    }
}

impl Address {
    pub fn group_kind(&self) -> GroupKind {
        GroupKind::of(&self.api_version, &self.kind).canonical()
    }

    /// The address at which to write: its own API version, and no other.
    async fn resolve(&self, cx: &Context) -> Result<Result<ObjectRef, Error>> {
        let kind = cx.session()?.cluster.resolve(&self.api_version, &self.kind).await;
        Ok(kind.and_then(|kind| kind.locate(self.namespace.as_deref(), &self.name)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// Whatever has this name now, through another API version if its own is no longer served.
pub async fn fetch(cx: &Context, address: &Address) -> Result<Option<Live>> {
    let cluster = &cx.session()?.cluster;
    let get = |target| async move { Ok(cluster.get(&target).await?.map(|object| Live { target, object })) };
    let Address { api_version, kind, namespace, name } = address;
    let found = cluster.wherever_served([api_version, kind], namespace.as_deref(), name, get).await?.flatten();
    Ok(found.inspect(|live| hide_secret_data(cx, &live.object)))
}

/// The resource's own object. `None` if it is gone, or if someone else has made another of its name.
pub async fn locate(cx: &Context, address: &Address, private: &mut Private) -> Result<Option<Live>> {
    let recorded = private.home.clone();
    if !is_at_home(cx, address, private).await? {
        return Ok(None);
    }
    let Some(live) = fetch(cx, address).await? else { return Ok(None) };
    let is_ours = |manager: &str| private.manager.as_deref() == Some(manager) || is_terraform(manager);
    if private.uid.as_ref().is_some_and(|uid| uid != live.uid()) && !live.is_restored(is_ours) {
        home::demand_proof(cx, address, recorded).await?;
        let detail =
            format!("{address} was deleted, and someone else made another of its name. To manage that one, import it.");
        cx.warn(Diagnostic::warning("The object was replaced outside Terraform", detail));
        return Ok(None);
    }
    private.uid = Some(live.uid().to_owned());
    Ok(Some(live))
}

pub async fn read(cx: &Context, address: &Address, private: &mut Private) -> Result<Option<Json>> {
    Ok(locate(cx, address, private).await?.map(|live| live.object))
}

/// Whether a field manager is one of ours or of upstream's.
pub fn is_terraform(manager: &str) -> bool {
    ["terraform", "hashicorp"].iter().any(|start| manager.to_lowercase().starts_with(start))
}

/// An admission rule may quote what it refuses.
fn hide_secret_data(cx: &Context, object: &Json) {
    if object["kind"] == "Secret" {
        let values = ["data", "stringData"].into_iter().filter_map(|key| object[key].as_object()).flatten();
        values.filter_map(|(_, value)| value.as_str()).for_each(|secret| cx.hide(secret));
    }
}

/// Reads a duration such as `1h30m`. What is null or unknown gives the default.
pub fn timeout(value: &Value, default: Duration) -> Result<Duration> {
    let Some(text) = value.as_text() else { return Ok(default) };
    let parsed = if text == "0" { Some(SignedDuration::ZERO) } else { text.parse().ok() };
    // A century is for ever, and still fits on the clock.
    let duration = parsed.and_then(|it| Duration::try_from(it.min(SignedDuration::from_hours(876_000))).ok());
    duration.ok_or_else(|| {
        Diagnostic::error("Invalid timeout", format!("{text:?} is not a duration such as \"90s\" or \"1h30m\"."))
    })
}

/// A name as the server would make of `generateName`, which server-side apply does not support.
pub fn generated_name(prefix: &str) -> String {
    const ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
    const LONGEST_PREFIX: usize = 58;
    let suffix = (0..5).filter_map(|_| ALPHABET.chars().nth(fastrand::usize(..ALPHABET.len())));
    prefix.chars().take(LONGEST_PREFIX).chain(suffix).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_of_ours_from_well_before_the_object_shows_a_restore() {
        let [group, version, kind, plural] = ["", "v1", "Node", "nodes"].map(str::to_owned);
        let kind = windlass_kube::ApiKind { group, version, kind, plural, scope: windlass_kube::Scope::Cluster };
        let is_restored = |manager: &str, time: &str| {
            let entries = serde_json::json!([{"manager": manager, "time": format!("2030-01-01T{time}Z")}]);
            let metadata = serde_json::json!({"creationTimestamp": "2030-01-01T12:00:00Z", "managedFields": entries});
            let object = serde_json::json!({"metadata": metadata});
            Live { target: std::sync::Arc::new(kind.clone()).locate(None, "it").unwrap(), object }
                .is_restored(is_terraform)
        };
        assert!(is_restored("Terraform", "09:00:00"));
        assert!(!is_restored("Terraform", "11:59:59") && !is_restored("helm", "09:00:00"));
    }

    #[test]
    fn timeouts_are_read_as_go_reads_them() {
        let seconds = |text: &str| timeout(&text.into(), Duration::from_secs(7)).map(|it| it.as_secs()).ok();
        assert_eq!(["1h30m", "1.5m", "2500ms", "0", ""].map(seconds), [5400, 90, 2, 0, 7].map(Some));
        assert_eq!(["10", "-1s", "soon"].map(seconds), [None; 3]);
    }
}
