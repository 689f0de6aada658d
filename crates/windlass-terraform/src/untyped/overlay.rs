//! The resources that manage some keys of a map in an object that is someone else's.

use async_trait::async_trait;
use serde_json::{Map, Value as Json};
use windlass_kube::{ApplyOptions, Error, fields};

use super::DEFAULT_MANAGER;
use super::field::Field;
use super::sources::{address_of, metadata_block};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result, Step};
use crate::lifecycle::{self, Live};
use crate::private::Private;
use crate::resource::{Address, Change, Failure, Import, Instance, Plan, Resource};
use crate::schema::{Attribute, Block, Schema};
use crate::value::{Type, Value};

/// A write is conditional, and loses to any other in between.
const ATTEMPTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overlay {
    Labels,
    Annotations,
    ConfigMapData,
}

impl Overlay {
    /// Each attribute, and where its keys go in an object of this kind.
    fn maps(self, kind: &str) -> Vec<(&'static str, &'static [&'static str])> {
        let template: &[_] = match kind {
            "CronJob" => &["spec", "jobTemplate", "spec", "template", "metadata", "annotations"],
            _ => &["spec", "template", "metadata", "annotations"],
        };
        match self {
            Self::Labels => vec![("labels", &["metadata", "labels"][..])],
            Self::Annotations => {
                vec![("annotations", &["metadata", "annotations"][..]), ("template_annotations", template)]
            }
            Self::ConfigMapData => vec![("data", &["data"][..])],
        }
    }

    fn address(self, state: &Value) -> Address {
        match self {
            Self::ConfigMapData => {
                Address { api_version: "v1".to_owned(), kind: "ConfigMap".to_owned(), ..address_of(state) }
            }
            _ => address_of(state),
        }
    }

    fn id(self, state: &Value) -> String {
        let Address { api_version, kind, namespace, name } = self.address(state);
        let given =
            state["metadata"][0]["namespace"].as_text().map(|it| format!(",namespace={it}")).unwrap_or_default();
        match self {
            Self::ConfigMapData => format!("{}/{name}", namespace.unwrap_or_default()),
            _ => format!("apiVersion={api_version},kind={kind},name={name}{given}"),
        }
    }

    /// What `manager` has applied, with the keys of `old` given up and those of `new` set. Other resources may write
    /// under the same manager, and would lose what an apply left out.
    fn body(self, live: &Live, manager: &str, old: &Value, new: &Value) -> Json {
        let mut body = fields::owned_by(&live.object, manager);
        let applied = fields::applied_by(&live.object, manager).unwrap_or(&Json::Null);
        for (name, keys) in self.maps(&live.target.kind().kind) {
            let owned = keys.iter().fold(applied, |node, key| &node[format!("f:{key}")]);
            let present = Field::of_keys(keys).in_json(&live.object).and_then(Json::as_object).into_iter().flatten();
            let kept =
                present.filter(|(key, _)| owned.get(format!("f:{key}")).is_some() && old[name][key.as_str()].is_null());
            let declared =
                new[name].entries().filter_map(|(key, value)| Some((key.to_owned(), value.as_str()?.into())));
            place(&mut body, keys, kept.map(|(key, value)| (key.clone(), value.clone())).chain(declared).collect());
        }
        for key in ["uid", "resourceVersion"] {
            body["metadata"][key] = live.object["metadata"][key].clone();
        }
        body
    }

    /// The object's UID, or `None` if it does not exist.
    async fn write(self, cx: &Context, manager: &str, old: &Value, new: &Value) -> Result<Option<String>> {
        let (cluster, address) = (&cx.session()?.cluster, self.address(if new.is_null() { old } else { new }));
        let (mut force, mut attempts) = (new["force"].as_bool() == Some(true), 1);
        loop {
            let Some(live) = lifecycle::fetch(cx, &address).await? else { return Ok(None) };
            let options = ApplyOptions { manager, force, dry_run: false };
            match cluster.apply_repairing(&live.target, &self.body(&live, manager, old, new), options).await {
                Ok(_) => return Ok(Some(live.uid().to_owned())),
                Err(Error::Conflict { .. } | Error::UidMismatch { .. }) if attempts < ATTEMPTS => attempts += 1,
                Err(Error::FieldConflicts(conflicts)) => {
                    let is_ours = |owner: &str| owner == manager || (!old.is_null() && owner == manager_of(old));
                    if force || !conflicts.iter().all(|conflict| is_ours(&conflict.manager)) {
                        return Err(lifecycle::explain_conflicts(&conflicts, "To take them, set `force = true`."));
                    }
                    force = true;
                }
                Err(error) => return Err(Diagnostic::error(format!("Cannot write {address}"), error)),
            }
        }
    }
}

/// Puts a map at a path. An empty one is left out, with whatever would hold nothing else.
fn place(body: &mut Json, path: &[&str], map: Map<String, Json>) {
    let Some((key, rest)) = path.split_first() else { return *body = map.into() };
    let mut members = if let Json::Object(members) = body.take() { members } else { Map::new() };
    let mut inner = members.remove(*key).unwrap_or_default();
    place(&mut inner, rest, map);
    if inner.as_object().is_some_and(|it| !it.is_empty()) {
        members.insert((*key).to_owned(), inner);
    }
    *body = members.into();
}

fn manager_of(state: &Value) -> &str {
    state["field_manager"].as_text().unwrap_or(DEFAULT_MANAGER)
}

/// Upstream's state has these where the configuration has nothing.
fn is_unset(value: &Value) -> bool {
    value.is_null()
        || value.as_bool() == Some(false)
        || value.as_str() == Some("")
        || value.as_map().is_some_and(|it| it.is_empty())
}

fn keep_unset_spellings(planned: &mut Value, prior: &Value) {
    match planned {
        _ if is_unset(planned) && is_unset(prior) => *planned = prior.clone(),
        Value::Map(attributes) => attributes.iter_mut().for_each(|(name, it)| match name.as_str() {
            "metadata" => keep_unset_spellings(it, &prior["metadata"]),
            name if is_unset(it) => keep_unset_spellings(it, &prior[name]),
            _ => {}
        }),
        Value::List(blocks) => blocks.iter_mut().for_each(|block| keep_unset_spellings(block, &prior[0])),
        _ => {}
    }
}

#[async_trait]
impl Resource for Overlay {
    fn schema(&self) -> Schema {
        let mut block = Block::default()
            .attribute("id", Attribute::optional_computed(Type::String))
            .attribute("force", Attribute::optional(Type::Bool))
            .attribute("field_manager", Attribute::optional(Type::String))
            .block("metadata", metadata_block());
        if *self != Self::ConfigMapData {
            block = block.attribute("api_version", Attribute::required(Type::String));
            block = block.attribute("kind", Attribute::required(Type::String));
        }
        let map = if *self == Self::Annotations { Attribute::optional } else { Attribute::required };
        let block = self
            .maps("")
            .into_iter()
            .fold(block, |block, (name, _)| block.attribute(name, map(Type::map(Type::String))));
        Schema { version: 0, block }
    }

    fn legacy_type_system(&self) -> bool {
        true
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let is_empty = *self == Self::Annotations && self.maps("").iter().all(|(name, _)| config[*name].is_null());
        let missing = Diagnostic::error("Missing required argument", "Give `annotations` or `template_annotations`.");
        is_empty.then_some(missing).into_iter().collect()
    }

    async fn read(&self, cx: &Context, Instance { mut state, mut private }: Instance) -> Result<Option<Instance>> {
        let address = self.address(&state);
        if !lifecycle::is_at_home(cx, &address, &mut private).await? {
            return Ok(None);
        }
        let Some(live) = lifecycle::fetch(cx, &address).await? else { return Ok(None) };
        private.uid = Some(live.uid().to_owned());
        for (name, keys) in self.maps(&address.kind) {
            let present = Field::of_keys(keys).in_json(&live.object).unwrap_or(&Json::Null);
            if let Some(recorded) = state[name].as_map() {
                let values = recorded.keys().filter_map(|key| Some((key.clone(), present.get(key)?.into()))).collect();
                state.set(name, Value::Map(values));
            }
        }
        Ok(Some(Instance { state, private }))
    }

    async fn plan(&self, _: &Context, Change { prior, proposed: mut state, private, .. }: Change) -> Result<Plan> {
        let mut metadata = state["metadata"][0].clone();
        if *self == Self::ConfigMapData && is_unset(&metadata["namespace"]) {
            metadata.set("namespace", "default");
            state.set("metadata", Value::List(vec![metadata]));
        }
        if state["field_manager"].is_null() {
            state.set("field_manager", DEFAULT_MANAGER);
        }
        for (name, _) in self.maps("") {
            if !state[name].is_wholly_known() {
                // A value may turn out null, and Terraform does not let a planned key vanish.
                state.set(name, Value::Unknown);
            } else if let Some(map) = state[name].as_map() {
                state.set(name, Value::Map(map.clone().into_iter().filter(|(_, value)| !value.is_null()).collect()));
            }
        }
        keep_unset_spellings(&mut state, &prior);
        if prior.is_null() || state["api_version"] != prior["api_version"] {
            state.set("id", Value::Unknown);
        }
        let mut requires_replace: Vec<_> =
            ["name", "namespace"].map(|key| vec!["metadata".into(), Step::Index(0), key.into()]).into();
        if self.address(&state).group_kind() != self.address(&prior).group_kind() && *self != Self::ConfigMapData {
            requires_replace.extend(["api_version", "kind"].map(|name| vec![name.into()]));
        }
        Ok(Plan { planned: Instance { state, private }, requires_replace })
    }

    async fn apply(
        &self,
        cx: &Context,
        Change { prior, proposed: mut state, mut private, .. }: Change,
    ) -> Result<Instance, Failure> {
        let address = self.address(&state);
        if prior.is_null() {
            private = Private::default();
        }
        lifecycle::is_at_home(cx, &address, &mut private).await?;
        let written = self.write(cx, manager_of(&state), &prior, &state).await?;
        let missing = || {
            Diagnostic::error("The object does not exist", format!("{address} must exist before its keys can be set."))
        };
        private.uid = Some(written.ok_or_else(missing)?);
        if !prior.is_null() && manager_of(&prior) != manager_of(&state) {
            self.write(cx, manager_of(&prior), &prior, &Value::Null).await?;
        }
        state.set("id", self.id(&state));
        Ok(Instance { state, private })
    }

    async fn delete(&self, cx: &Context, Instance { state, mut private }: Instance) -> Result<()> {
        if lifecycle::is_at_home(cx, &self.address(&state), &mut private).await? {
            self.write(cx, manager_of(&state), &state, &Value::Null).await?;
        }
        Ok(())
    }

    async fn import(&self, _: &Context, _: Import) -> Result<Instance> {
        Err(Diagnostic::error("This type cannot be imported", "Applying it adopts the keys that it declares."))
    }
}
