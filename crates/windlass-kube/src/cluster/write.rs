//! Applies, creates, patches and deletes.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use http::{Method, StatusCode};
use serde::Serialize;
use serde_json::{Value, json};

use super::Cluster;
use crate::connection::Request;
use crate::{Error, ObjectRef, Result};

/// No stored object has this version. An apply that names it creates a missing object and conflicts with any other.
const UNUSED_VERSION: &str = "1";

#[derive(Clone, Copy, Debug)]
pub struct ApplyOptions<'a> {
    pub manager: &'a str,
    /// Take conflicting fields from their managers.
    pub force: bool,
    pub dry_run: bool,
}

/// What happens to an object's dependents when it is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Gone,
    /// Gone, and another object has its name.
    Supplanted,
    /// Accepted, but a finalizer or a grace period may still hold the object.
    Pending,
}

impl Cluster {
    /// Server-side apply, which also creates. `object` decides the body's `apiVersion`, `kind`, name and namespace.
    /// With `metadata.uid` in the body it touches that object only, and otherwise fails with [`Error::UidMismatch`].
    pub async fn apply(&self, object: &ObjectRef, body: &Value, options: ApplyOptions<'_>) -> Result<Value> {
        Ok(self.send_for_object(apply_request(object, body, options, None)?).await?.1)
    }

    /// An apply that never touches an existing object, and fails with [`Error::AlreadyExists`] if there is one.
    pub async fn create(&self, object: &ObjectRef, body: &Value, manager: &str, dry_run: bool) -> Result<Value> {
        let options = ApplyOptions { manager, force: false, dry_run };
        let two_step_kinds = || self.0.created_in_two_steps.lock().unwrap_or_else(PoisonError::into_inner);
        if two_step_kinds().contains(object.kind()) {
            return self.read_then_apply(object, body, options).await;
        }
        match self.send_for_object(apply_request(object, body, options, Some(UNUSED_VERSION))?).await {
            Ok((_, mut created)) => {
                if dry_run && let Some(metadata) = created.get_mut("metadata").and_then(Value::as_object_mut) {
                    metadata.remove("resourceVersion");
                }
                Ok(created)
            }
            Err(error) if refuses_version(&error) => {
                two_step_kinds().insert(Arc::clone(object.kind()));
                self.read_then_apply(object, body, options).await
            }
            Err(Error::InDoubt(latest)) => self.settle_create(object, manager, *latest).await,
            Err(Error::Conflict { .. } | Error::FieldConflicts(_)) => Err(already_exists(object)),
            Err(error) => Err(error),
        }
    }

    /// A plain create. Unlike an apply, it takes a list in which a key repeats, such as a container's variables.
    pub async fn post(&self, object: &ObjectRef, body: &Value, manager: &str) -> Result<Value> {
        let api_version = object.kind().api_version();
        let request =
            Request::write(Method::POST, object, "application/json", &addressed(object, &api_version, body, None))?
                .with_path(object.kind().collection_path(object.namespace())?)
                .query("fieldManager", manager)
                .query("fieldValidation", "Strict")
                .not_repeatable();
        Ok(self.send_for_object(request).await?.1)
    }

    async fn read_then_apply(&self, object: &ObjectRef, body: &Value, options: ApplyOptions<'_>) -> Result<Value> {
        match self.get(object).await? {
            Some(_) => Err(already_exists(object)),
            None => self.apply(object, body, options).await,
        }
    }

    /// The reply to one attempt was lost, so the object that the next one met may be our own.
    async fn settle_create(&self, object: &ObjectRef, manager: &str, latest: Error) -> Result<Value> {
        if !matches!(latest, Error::Conflict { .. } | Error::FieldConflicts(_) | Error::AlreadyExists { .. }) {
            return Err(Error::InDoubt(Box::new(latest)));
        }
        let Ok(Some(live)) = self.get(object).await else { return Err(Error::InDoubt(Box::new(latest))) };
        match live["metadata"]["managedFields"].as_array() {
            _ if is_terminating(&live) => Err(already_exists(object)),
            Some(entries) if entries.iter().any(|entry| entry["manager"] == manager) => Ok(live),
            Some(_) => Err(already_exists(object)),
            // An object that is nothing but a name records no manager.
            None => Err(Error::InDoubt(Box::new(already_exists(object)))),
        }
    }

    /// Applies an RFC 6902 patch. It is not sent again after a lost reply, since it might then apply twice.
    pub async fn json_patch(&self, object: &ObjectRef, patch: &Value, manager: &str) -> Result<Value> {
        let request = Request::write(Method::PATCH, object, "application/json-patch+json", patch)?
            .query("fieldManager", manager)
            .not_repeatable();
        Ok(self.send_for_object(request).await?.1)
    }

    /// The object as [`Cluster::json_patch`] would leave it.
    pub async fn try_json_patch(&self, object: &ObjectRef, patch: &Value, manager: &str) -> Result<Value> {
        let request = Request::write(Method::PATCH, object, "application/json-patch+json", patch)?;
        Ok(self.send_for_object(request.query("fieldManager", manager).dry_run(true)).await?.1)
    }

    /// Deletes the object with this UID, and no other of its name.
    pub async fn delete(&self, object: &ObjectRef, uid: &str, propagation: Propagation) -> Result<Deletion> {
        if uid.is_empty() {
            return Err(Error::InvalidName { what: "UID", name: String::new() });
        }
        let options = json!({ "preconditions": { "uid": uid }, "propagationPolicy": propagation });
        match self.send_for_object(Request::write(Method::DELETE, object, "application/json", &options)?).await {
            Ok((StatusCode::ACCEPTED, _)) => Ok(Deletion::Pending),
            Ok((_, answer)) if is_terminating(&answer) => Ok(Deletion::Pending),
            Ok(_) => Ok(Deletion::Gone),
            Err(error) => match error.latest() {
                Error::NotFound { .. } | Error::NamespaceMissing { .. } => Ok(Deletion::Gone),
                Error::UidMismatch { .. } => Ok(Deletion::Supplanted),
                // Older servers answer so for a namespace that is already terminating.
                Error::Conflict { .. } => match self.get(object).await {
                    Ok(Some(live)) if live["metadata"]["uid"] != uid => Ok(Deletion::Supplanted),
                    Ok(Some(live)) if is_terminating(&live) => Ok(Deletion::Pending),
                    Ok(None) => Ok(Deletion::Gone),
                    _ => Err(error),
                },
                _ => Err(error),
            },
        }
    }
}

fn already_exists(object: &ObjectRef) -> Error {
    Error::AlreadyExists { object: object.to_string() }
}

fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Create-only apply is not documented behaviour: 1.21 refuses it for Services, and an extension server may too.
fn refuses_version(error: &Error) -> bool {
    match error {
        Error::ResourceVersionRefused { .. } => true,
        Error::Invalid(invalid) => invalid.causes.iter().any(|cause| cause.field == "metadata.resourceVersion"),
        _ => false,
    }
}

fn apply_request<'a>(
    object: &'a ObjectRef,
    body: &Value,
    options: ApplyOptions<'_>,
    resource_version: Option<&str>,
) -> Result<Request<'a>> {
    let api_version = object.kind().api_version();
    let body = addressed(object, &api_version, body, resource_version);
    Ok(Request::write(Method::PATCH, object, "application/apply-patch+yaml", &body)?
        .query("fieldManager", options.manager)
        .query("fieldValidation", "Strict")
        .query_some("force", options.force.then_some(true))
        .dry_run(options.dry_run))
}

/// A body with a few fields replaced and the rest borrowed.
#[derive(Serialize)]
#[serde(untagged)]
enum Overlay<'a> {
    Borrowed(&'a Value),
    Text(&'a str),
    Fields(BTreeMap<&'a str, Overlay<'a>>),
}

/// Makes the body name the same object as the URL does.
fn addressed<'a>(
    object: &'a ObjectRef,
    api_version: &'a str,
    body: &'a Value,
    resource_version: Option<&'a str>,
) -> Overlay<'a> {
    let fields_of = |value: &'a Value| -> BTreeMap<&str, Overlay<'a>> {
        value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), Overlay::Borrowed(value))).collect()
    };
    let mut metadata = fields_of(&body["metadata"]);
    metadata.insert("name", Overlay::Text(object.name()));
    metadata.remove("namespace");
    metadata.extend(object.namespace().map(|namespace| ("namespace", Overlay::Text(namespace))));
    metadata.extend(resource_version.map(|version| ("resourceVersion", Overlay::Text(version))));
    let mut fields = fields_of(body);
    fields.insert("apiVersion", Overlay::Text(api_version));
    fields.insert("kind", Overlay::Text(&object.kind().kind));
    fields.insert("metadata", Overlay::Fields(metadata));
    Overlay::Fields(fields)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::tests::api_kind;
    use crate::{Access, ConnectionSettings, Scope};

    fn namespace() -> ObjectRef {
        api_kind("v1", "Namespace", "namespaces", Scope::Cluster).locate(Some("default"), "shop").unwrap()
    }

    #[test]
    fn the_body_names_the_same_object_as_the_url() {
        let body = json!({ "metadata": { "namespace": "default", "labels": { "a": "b" } }, "spec": {} });
        assert_eq!(
            json!(addressed(&namespace(), "v1", &body, Some(UNUSED_VERSION))),
            json!({
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": { "name": "shop", "labels": { "a": "b" }, "resourceVersion": "1" },
                "spec": {},
            })
        );
    }

    #[tokio::test]
    async fn a_preview_refuses_every_write_before_it_connects() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let settings = ConnectionSettings {
            kubeconfig: Some(json!({ "clusters": [{ "name": "c", "cluster": { "server": server } }] }).to_string()),
            cluster: Some("c".into()),
            access: Access::Preview,
            ..ConnectionSettings::default()
        };
        let (cluster, object) = (Cluster::connect(settings).await.unwrap(), namespace());
        for error in [
            cluster.create(&object, &json!({}), "m", false).await.err(),
            cluster.apply(&object, &json!({}), ApplyOptions { manager: "m", force: true, dry_run: false }).await.err(),
            cluster.json_patch(&object, &json!([]), "m").await.err(),
            cluster.delete(&object, "uid", Propagation::Background).await.err(),
        ] {
            assert!(matches!(error, Some(Error::WriteInPreview { .. })), "{error:?}");
        }
        assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }
}
