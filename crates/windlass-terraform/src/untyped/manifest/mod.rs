//! `kubernetes_manifest`: any object, in the API's own spelling.

pub(super) mod compare;
mod declared;
mod outlook;
mod plan;
mod replacing;
mod veil;

use async_trait::async_trait;
use serde_json::Value as Json;
use windlass_kube::{Criteria, GroupKind, Scope, fields, is_definition};

use self::declared::Declared;
use self::veil::Veil;
use super::waiting;
use crate::context::{Context, Session};
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle::{self, Live};
use crate::private::{Private, PrivateFormat};
use crate::resource::{Address, Change, Failure, IdentityShape, Import, Instance, Plan, Resource};
use crate::schema::{Attribute, Block, NestedBlock, Schema};
use crate::value::{Type, Value};

/// The note of how the object departed from the manifest right after the last write. That is no drift.
const SETTLED: &str = "settled";
/// What upstream leaves out of `object`.
const BOOKKEEPING: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

pub struct Manifest;

/// The address in a manifest or an object, if all of it is known.
fn address_in(object: &Value) -> Option<Address> {
    let (metadata, text) = (&object["metadata"], |value: &Value| value.as_text().map(str::to_owned));
    (!metadata["namespace"].is_unknown()).then_some(Address {
        api_version: text(&object["apiVersion"])?,
        kind: text(&object["kind"])?,
        namespace: text(&metadata["namespace"]),
        name: text(&metadata["name"])?,
    })
}

fn recorded_address(state: &Value) -> Result<Address> {
    address_in(&state["object"]).or_else(|| address_in(&state["manifest"])).ok_or_else(incomplete)
}

fn incomplete() -> Diagnostic {
    Diagnostic::error("Incomplete manifest", "A manifest needs `apiVersion`, `kind` and `metadata.name`, as strings.")
        .at(["manifest"])
}

/// The value of the `object` attribute, for the manifest in `state`.
async fn object_of(session: &Session, Live { target, mut object }: Live, state: &Value, private: &Private) -> Value {
    let Session { cluster, shapes, .. } = session;
    if target.kind().group_kind() == GroupKind::new("", "Secret") {
        veil_secret(&mut object, &declared::content_of(state), &Veil::of(private));
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| !BOOKKEEPING.contains(&key.as_str()));
    }
    shapes.of(cluster, target.kind()).await.typed(&object)
}

/// What a controller fills in, such as a token, is there to be read. An import has no manifest to tell which that is.
fn veil_secret(secret: &mut Json, declared: &Value, veil: &Veil) {
    for (key, value) in secret.get_mut("data").and_then(Json::as_object_mut).into_iter().flatten() {
        if declared.is_null() || !declared["data"][key.as_str()].is_null() {
            *value = veil.over(value.as_str().unwrap_or_default()).into();
        }
    }
    let annotations = secret.pointer_mut("/metadata/annotations");
    if let Some(Json::String(copy)) = annotations.and_then(|it| it.get_mut(fields::LAST_APPLIED)) {
        *copy = veil.over(copy);
    }
}

/// A plan would not show these, since no apply removes them.
fn warn_of_additions(cx: &Context, recorded: &Value, live: &Live, manager: &str) {
    let Some(recorded) = declared::without_nulls(recorded).to_json() else { return };
    let line = |change: fields::FieldChange| Some(format!("  {}, by {}\n", change.path, change.manager?));
    let added: String = fields::drift(&recorded, &live.object, manager, &[]).into_iter().filter_map(line).collect();
    if !added.is_empty() && recorded["apiVersion"] == live.object["apiVersion"] {
        let summary = format!("Fields were added to {} by hand", live.target);
        cx.warn(Diagnostic::warning(summary, format!("{added}They stay, since the manifest does not declare them.")));
    }
}

fn parse_id(id: &str) -> Option<Address> {
    let mut address = Address { api_version: String::new(), kind: String::new(), namespace: None, name: String::new() };
    for part in id.split(',') {
        let (key, value) = part.trim().split_once('=')?;
        *match key {
            "apiVersion" => &mut address.api_version,
            "kind" => &mut address.kind,
            "name" => &mut address.name,
            "namespace" => address.namespace.insert(String::new()),
            _ => return None,
        } = value.to_owned();
    }
    [&address.api_version, &address.kind, &address.name].iter().all(|part| !part.is_empty()).then_some(address)
}

#[async_trait]
impl Resource for Manifest {
    fn schema(&self) -> Schema {
        let manager = Block::default()
            .attribute("name", Attribute::optional(Type::String))
            .attribute("force_conflicts", Attribute::optional(Type::Bool));
        let block = Block::default()
            .attribute("manifest", Attribute::required(Type::Dynamic))
            .attribute("object", Attribute::optional_computed(Type::Dynamic))
            .attribute("computed_fields", Attribute::optional(Type::list(Type::String)))
            .attribute(
                "wait_for",
                Attribute::optional(Type::object([("fields", Type::map(Type::String))])).deprecated(),
            )
            .block("field_manager", NestedBlock::list(0, 1, manager))
            .block("wait", NestedBlock::list(0, 1, waiting::wait_block()))
            .block("timeouts", waiting::timeouts_block(&["create", "update", "delete"]));
        Schema { version: 1, block }
    }

    /// A webhook or a controller may change any field. That must not fail an apply that has succeeded.
    fn legacy_type_system(&self) -> bool {
        true
    }

    fn private_format(&self) -> PrivateFormat {
        PrivateFormat::ImportFlag
    }

    fn identity_shape(&self) -> IdentityShape {
        IdentityShape::Namespaced
    }

    fn identity(&self, state: &Value) -> Option<Address> {
        address_in(&state["object"])
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let (manifest, mut findings) = (&config["manifest"], waiting::validate(config));
        findings.extend(Declared::of(config, &Private::default()).err());
        let required = [&manifest["apiVersion"], &manifest["kind"], &manifest["metadata"]["name"]];
        if required.iter().any(|part| !part.is_unknown() && part.as_text().is_none()) {
            findings.push(incomplete());
        }
        if !manifest["status"].is_null() && !manifest["status"].is_unknown() {
            let detail = "`status` is for controllers to write. Remove it, and read it from `object.status`.";
            findings.push(Diagnostic::error("The manifest has a status", detail).at(["manifest"]));
        }
        findings
    }

    async fn read(&self, cx: &Context, Instance { mut state, mut private }: Instance) -> Result<Option<Instance>> {
        let (address, manager) = (recorded_address(&state)?, declared::writer(&state).manager);
        private.manager.get_or_insert_with(|| manager.to_owned());
        let Some(live) = lifecycle::locate(cx, &address, &mut private).await? else { return Ok(None) };
        if private.unready {
            let criteria = waiting::criteria(&state)?.unwrap_or_default();
            private.unready = !lifecycle::is_ready(cx, &address, &live.object, &criteria).await?;
        }
        warn_of_additions(cx, &state["object"], &live, manager);
        state.set("object", object_of(cx.session()?, live, &state, &private).await);
        Ok(Some(Instance { state, private }))
    }

    async fn plan(&self, cx: &Context, change: Change) -> Result<Plan> {
        plan::plan(cx, change).await
    }

    async fn plan_delete(&self, cx: &Context, prior: &Instance) -> Result<()> {
        lifecycle::review_delete(cx, &recorded_address(&prior.state)?, &prior.private).await
    }

    async fn apply(
        &self,
        cx: &Context,
        Change { prior, proposed: mut state, mut private, .. }: Change,
    ) -> Result<Instance, Failure> {
        let (session, declared, writer) = (cx.session()?, Declared::of(&state, &private)?, declared::writer(&state));
        let (criteria, timeout) =
            (waiting::criteria(&state)?, waiting::timeout(&state, if prior.is_null() { "create" } else { "update" })?);
        let address = address_in(&state["manifest"]).ok_or_else(incomplete)?;
        let body = declared.body(cx, &address, &prior).await?.ok_or_else(incomplete)?;
        let mut live = match prior.is_null() {
            true => lifecycle::create(cx, &address, &body, writer, &mut private).await?,
            false => lifecycle::update(cx, &address, &body, writer, &mut private).await?,
        };
        // The veil needs the UID, which a create has only now.
        let departure = Declared::of(&state, &private)?.departure(&Value::from(&live.object));
        private.notes.insert(SETTLED.to_owned(), departure.into());
        private.unready = false;

        // What depends on a CRD needs its kind served.
        let defines_kind = is_definition(&address.group_kind());
        let mut failure = None;
        for criteria in defines_kind.then(Criteria::default).into_iter().chain(criteria) {
            let target = live.target.clone();
            let (object, outcome) = lifecycle::wait(cx, live, &criteria, timeout, &mut private).await;
            (live, failure) = (Live { target, object }, outcome);
            if failure.is_some() {
                break;
            }
        }
        if defines_kind {
            session.shapes.forget();
        }
        state.set("object", object_of(session, live, &state, &private).await);
        let instance = Instance { state, private };
        match failure {
            Some(diagnostic) => Err(Failure { diagnostic, written: Some(Box::new(instance)) }),
            None => Ok(instance),
        }
    }

    async fn delete(&self, cx: &Context, Instance { state, private }: Instance) -> Result<()> {
        lifecycle::delete(cx, &recorded_address(&state)?, &private, waiting::timeout(&state, "delete")?).await
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<Instance> {
        let mut address = match import {
            Import::Identity(address) => address,
            Import::Id(id) => parse_id(&id).ok_or_else(|| {
                Diagnostic::error("Invalid import ID", "The form is apiVersion=V,kind=K,name=N[,namespace=NS].")
            })?,
        };
        let session = cx.session()?;
        let is_namespaced =
            session.cluster.resolve(&address.api_version, &address.kind).await?.scope == Scope::Namespaced;
        address.namespace = address.namespace.or(Some("default".to_owned())).filter(|_| is_namespaced);
        let mut private = Private { imported: true, ..Private::default() };
        let live = lifecycle::locate(cx, &address, &mut private).await?;
        let live = live.ok_or_else(|| Diagnostic::error("Nothing to import", format!("{address} does not exist.")))?;
        let object = object_of(session, live, &Value::Null, &private).await;
        Ok(Instance { state: Value::object([("object", object)]), private })
    }
}
