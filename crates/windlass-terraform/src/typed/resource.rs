//! The one implementation behind every typed resource.

use std::sync::LazyLock;

use async_trait::async_trait;
use serde_json::Value as Json;

use super::kind::{self, Kind, LIVE_ANNOTATIONS};
use super::sharing::{self, Additions};
use super::tables::Table;
use super::{mapper, planning, review, waits, write};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle;
use crate::private::Private;
use crate::resource::{Address, Change, Failure, IdentityShape, Import, Instance, Plan, Resource};
use crate::schema::{Attribute, Block, NestedBlock, Nesting, Schema};
use crate::value::{Type, Value};

pub struct TypedResource {
    kind: LazyLock<Kind, Table>,
    /// The other name of the same kind.
    twin: &'static str,
}

impl TypedResource {
    pub fn new(table: Table, twin: &'static str) -> Self {
        Self { kind: LazyLock::new(table), twin }
    }

    fn instance(&self, cx: &Context, live: &Json, known: &Value, fate: Additions, mut private: Private) -> Instance {
        let shown = sharing::recorded(cx, &self.kind, live, known, fate, &mut private);
        let mut state = self.kind.state(&shown, live, known);
        // What the configuration declares may be sensitive, which Terraform knows only of the original.
        let ours = sharing::without_foreign(&state, &Value::Null, &private);
        let is_theirs = |key: &str| ours["metadata"][0]["annotations"][key].is_null() || kind::awaits(known, key);
        let annotations = state[LIVE_ANNOTATIONS].entries().filter(|(key, _)| is_theirs(key));
        state.set(LIVE_ANNOTATIONS, Value::object(annotations.map(|(key, value)| (key, value.clone()))));
        Instance { state, private }
    }
}

/// Upstream keeps the UID in the state alone.
fn with_uid(private: &Private, state: &Value) -> Private {
    let uid = private.uid.as_deref().or(state["metadata"][0]["uid"].as_text()).map(str::to_owned);
    Private { uid, ..private.clone() }
}

/// Adds what every schema has beside its table.
pub fn with_id_and_timeouts(block: Block, operations: &[&'static str]) -> Block {
    let limits =
        operations.iter().fold(Block::default(), |it, name| it.attribute(name, Attribute::optional(Type::String)));
    let timeouts = NestedBlock { nesting: Nesting::Single, min_items: 0, max_items: 0, block: limits };
    block.attribute("id", Attribute::optional_computed(Type::String)).block("timeouts", timeouts)
}

pub fn validate_timeouts(config: &Value) -> impl Iterator<Item = Diagnostic> {
    let known = config["timeouts"].entries().filter(|(_, limit)| !limit.is_unknown());
    known.filter_map(|(name, limit)| Some(lifecycle::timeout(limit, kind::minutes(1)).err()?.at(["timeouts", name])))
}

/// Before schema version 1, a container's `limits` and `requests` were blocks.
fn unwrap_resources(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(unwrap_resources),
        Json::Object(members) => {
            for (key, value) in members {
                if let ("limits" | "requests", Json::Array(blocks)) = (key.as_str(), &*value) {
                    let amounts = blocks.iter().filter_map(Json::as_object).flatten();
                    *value = amounts
                        .filter(|(_, it)| it.as_str().is_some_and(|it| !it.is_empty()))
                        .map(|(key, it)| (key.clone(), it.clone()))
                        .collect();
                }
                unwrap_resources(value);
            }
        }
        _ => {}
    }
}

#[async_trait]
impl Resource for TypedResource {
    fn schema(&self) -> Schema {
        let operations = ["create", "update", "delete", "read"];
        let count = if self.kind.name == "StatefulSet" { 4 } else { 3 };
        let block = with_id_and_timeouts(mapper::schema(&self.kind.fields), &operations[..count]);
        Schema { version: self.kind.schema_version, block }
    }

    fn legacy_type_system(&self) -> bool {
        true
    }

    fn identity_shape(&self) -> IdentityShape {
        match (self.kind.has_identity, self.kind.is_namespaced()) {
            (false, _) => IdentityShape::None,
            (true, true) => IdentityShape::Namespaced,
            (true, false) => IdentityShape::ClusterScoped,
        }
    }

    fn identity(&self, state: &Value) -> Option<Address> {
        self.kind.parse_id(state["id"].as_str()?).ok().filter(|_| self.kind.has_identity)
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let mut found = mapper::validate(&self.kind.fields, config);
        found.extend((self.kind.validate)(config));
        found.extend(validate_timeouts(config));
        found
    }

    fn upgrade(&self, version: i64, mut state: Json) -> Result<Json> {
        if version == 0 {
            unwrap_resources(&mut state);
        }
        Ok(state)
    }

    fn moves_from(&self, type_name: &str) -> bool {
        type_name == self.twin
    }

    async fn read(&self, cx: &Context, current: Instance) -> Result<Option<Instance>> {
        let address = self.kind.served_address(cx, &current.state).await?;
        let mut private = with_uid(&current.private, &current.state);
        let Some(live) = lifecycle::read(cx, &address, &mut private).await? else { return Ok(None) };
        waits::review(cx, &self.kind, &address, &live, &current.state, &mut private).await?;
        sharing::note_predecessors(&live, &mut private);
        let fate = if cx.provider.consent.overrule { Additions::Go } else { Additions::Stay };
        Ok(Some(self.instance(cx, &live, &current.state, fate, private)))
    }

    async fn plan(&self, cx: &Context, change: Change) -> Result<Plan> {
        let (state, requires_replace) = planning::plan(&self.kind, &change);
        let change = Change { proposed: state, ..change };
        if change.prior.is_null() {
            review::create(cx, &self.kind, &change).await?;
        } else {
            let (address, is_replaced) = (self.kind.address_in(&change.prior)?, !requires_replace.is_empty());
            sharing::warn_of_additions(cx, &self.kind, &address, &change, is_replaced);
            if is_replaced {
                self.plan_delete(cx, &Instance { state: change.prior, private: change.private.clone() }).await?;
            } else if change.proposed != change.prior {
                (self.kind.caveat)(&change.prior, &change.proposed).into_iter().for_each(|caveat| cx.warn(caveat));
                review::update(cx, &self.kind, &change).await?;
            }
        }
        Ok(Plan { planned: Instance { state: change.proposed, private: change.private }, requires_replace })
    }

    async fn plan_delete(&self, cx: &Context, prior: &Instance) -> Result<()> {
        let address = self.kind.address_in(&prior.state)?;
        lifecycle::review_delete(cx, &address, &with_uid(&prior.private, &prior.state)).await
    }

    async fn apply(&self, cx: &Context, change: Change) -> Result<Instance, Failure> {
        let (kind, Change { prior, proposed: planned, .. }) = (&*self.kind, &change);
        let (limit, live, mut private);
        if prior.is_null() {
            // The plan of a replacement carries the notes of the old object.
            private = Private::default();
            sharing::note_predecessors(&Json::Null, &mut private);
            limit = lifecycle::timeout(&planned["timeouts"]["create"], kind.create_timeout)?;
            live = write::create(cx, kind, &change, &mut private).await?;
        } else {
            private = with_uid(&change.private, prior);
            limit = lifecycle::timeout(&planned["timeouts"]["update"], kind.update_timeout)?;
            live = write::update(cx, kind, &change, &mut private).await?;
        }
        sharing::note_applied(kind, &change.config, &mut private);
        let (object, failure) = waits::settle(cx, kind, live, (prior, planned), limit, &mut private).await;
        let written = self.instance(cx, &object, planned, Additions::Stay, private);
        match failure {
            None => Ok(written),
            Some(diagnostic) => Err(Failure { diagnostic, written: Some(Box::new(written)) }),
        }
    }

    async fn delete(&self, cx: &Context, prior: Instance) -> Result<()> {
        let address = self.kind.served_address(cx, &prior.state).await?;
        let limit = lifecycle::timeout(&prior.state["timeouts"]["delete"], self.kind.delete_timeout)?;
        lifecycle::delete(cx, &address, &with_uid(&prior.private, &prior.state), limit).await
    }

    async fn import(&self, _cx: &Context, import: Import) -> Result<Instance> {
        let address = match import {
            Import::Id(id) => self.kind.parse_id(&id)?,
            Import::Identity(identity) if identity.kind != self.kind.name => {
                let detail =
                    format!("This resource is a {}, and the identity names a {}.", self.kind.name, identity.kind);
                return Err(Diagnostic::error("Invalid identity", detail));
            }
            Import::Identity(identity) => self.kind.address(identity.namespace.as_deref(), &identity.name),
        };
        let local = self.kind.fields.iter().filter(|field| field.api.is_none());
        let mut state = Value::object(local.map(|field| (field.name, field.default.clone())));
        state.set("id", kind::id(address.namespace.as_deref(), &address.name));
        Ok(Instance { state, private: Private { imported: true, ..Private::default() } })
    }
}
