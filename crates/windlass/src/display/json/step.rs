//! Steps, resources and values under Pulumi's names.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};
use windlass_engine::Outcome;
use windlass_model::{ChangeKind, Map, Op, PropertyPath, Reason, Resource, Role, Segment, Stage, Step, Urn, Value};

use super::super::{Options, summary};
use super::object;

/// Pulumi's marker for a value that is not known yet.
const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

pub const CREATE_REPLACEMENT: &str = "create-replacement";
pub const DELETE_REPLACED: &str = "delete-replaced";
pub const REFRESH: &str = "refresh";

pub fn op_name(op: Op) -> &'static str {
    match op {
        Op::Create => "create",
        Op::Import => "import",
        Op::Update => "update",
        Op::Replace(_) => "replace",
        Op::Delete => "delete",
        Op::DeleteReplaced => DELETE_REPLACED,
        Op::Read => "read",
        Op::Discard => "discard",
        Op::Move | Op::Same => "same",
    }
}

pub fn value(plain: &Value) -> Json {
    match plain {
        Value::Secret(_) => "[secret]".into(),
        Value::Unknown => UNKNOWN.into(),
        Value::Array(items) => items.iter().map(value).collect(),
        Value::Object(members) => properties(members),
        scalar => scalar.to_json().unwrap_or_default(),
    }
}

fn properties(members: &Map) -> Json {
    members.iter().map(|(key, member)| (key, value(member))).collect()
}

/// The stack's root as the run left it. Its step ends long before the program exports anything.
pub fn with_outputs(root: &Resource, outcome: &Outcome) -> Resource {
    Resource { outputs: summary::named_outputs(&outcome.outputs), ..root.clone() }
}

/// A step, with the state that it led to if it has ended.
pub struct View<'a> {
    pub step: &'a Step,
    pub result: Option<&'a Resource>,
    pub options: &'a Options,
}

impl View<'_> {
    /// An item of a preview's `steps`.
    pub fn preview_step(&self, op: &str) -> Json {
        object(
            [("op", op.into()), ("urn", self.step.urn.as_str().into()), ("detailedDiff", self.detailed_diff("kind"))],
            [
                ("provider", self.provider()),
                ("oldState", self.step.old.as_deref().map(|old| self.stored_state(old)).into()),
                ("newState", self.new_side().map(|new| self.stored_state(new)).into()),
                ("diffReasons", self.changed_keys()),
                ("replaceReasons", top_keys(self.replacing_fields())),
            ],
        )
    }

    /// The `metadata` of an event.
    pub fn metadata(&self, op: &str) -> Json {
        let (new, detailed_diff, diffs, keys) = match op {
            DELETE_REPLACED => Default::default(),
            _ => (
                self.new_side(),
                self.detailed_diff("diffKind"),
                self.changed_keys(),
                top_keys(self.replacing_fields()),
            ),
        };
        let logical = !self.options.kind.is_refresh() && ![CREATE_REPLACEMENT, DELETE_REPLACED].contains(&op);
        object(
            [
                ("op", op.into()),
                ("urn", self.step.urn.as_str().into()),
                ("type", self.step.urn.type_token().into()),
                ("provider", self.provider()),
                ("old", self.step.old.as_deref().map(|old| self.event_state(old)).into()),
                ("new", new.map(|new| self.event_state(new)).into()),
                ("detailedDiff", detailed_diff),
            ],
            [("keys", keys), ("diffs", diffs), ("logical", logical.into())],
        )
    }

    fn new_side(&self) -> Option<&Resource> {
        self.result.or(self.step.new.as_deref())
    }

    fn stored_state(&self, resource: &Resource) -> Json {
        let paths = |paths: &[PropertyPath]| paths.iter().map(PropertyPath::to_string).collect();
        let options = &resource.options;
        object(
            [
                ("urn", resource.urn.as_str().into()),
                ("type", resource.urn.type_token().into()),
                ("custom", (resource.role != Role::Component).into()),
            ],
            [
                ("id", json!(resource.id)),
                ("inputs", properties(&resource.inputs)),
                ("outputs", self.outputs(resource)),
                ("parent", self.parent()),
                ("provider", self.provider()),
                ("dependencies", self.step.related.dependencies.iter().map(Urn::as_str).collect()),
                ("delete", resource.superseded.into()),
                ("protect", options.protect.into()),
                ("external", (resource.role == Role::External).into()),
                ("retainOnDelete", options.retain_on_delete.into()),
                ("initErrors", init_errors(resource)),
                ("pendingReplacement", (resource.stage == Stage::Deleted).into()),
                ("additionalSecretOutputs", json!(options.additional_secret_outputs)),
                ("ignoreChanges", paths(&options.ignore_changes)),
                ("replaceOnChanges", paths(&options.replace_on_changes)),
                ("importID", json!(options.import_id)),
                ("created", json!(resource.created)),
                ("modified", json!(resource.modified)),
            ],
        )
    }

    fn event_state(&self, resource: &Resource) -> Json {
        object(
            [
                ("urn", resource.urn.as_str().into()),
                ("type", resource.urn.type_token().into()),
                ("id", resource.id.as_deref().unwrap_or_default().into()),
                ("inputs", properties(&resource.inputs)),
                ("outputs", self.outputs(resource)),
                ("parent", self.parent()),
                ("provider", self.provider()),
            ],
            [
                ("custom", (resource.role != Role::Component).into()),
                ("delete", resource.superseded.into()),
                ("protect", resource.options.protect.into()),
                ("external", (resource.role == Role::External).into()),
                ("retainOnDelete", resource.options.retain_on_delete.into()),
                ("initErrors", init_errors(resource)),
            ],
        )
    }

    fn outputs(&self, resource: &Resource) -> Json {
        if self.options.suppress_outputs && resource.urn.is_stack() { json!({}) } else { properties(&resource.outputs) }
    }

    fn parent(&self) -> Json {
        self.step.related.parent.as_ref().map_or("", Urn::as_str).into()
    }

    fn provider(&self) -> Json {
        let reference = |(urn, id): &(Urn, Option<String>)| format!("{urn}::{}", id.as_deref().unwrap_or(UNKNOWN));
        self.step.related.provider.as_ref().map(reference).unwrap_or_default().into()
    }

    fn changed_keys(&self) -> Json {
        top_keys(self.step.changes.iter().map(|change| &change.path))
    }

    fn replacing_fields(&self) -> impl Iterator<Item = &PropertyPath> {
        self.step.reasons.iter().filter_map(|reason| match (self.step.op, reason) {
            (Op::Replace(_), Reason::Field(path) | Reason::Undetermined(path)) => Some(path),
            _ => None,
        })
    }

    /// The two formats differ in what they call the `kind_field`.
    fn detailed_diff(&self, kind_field: &str) -> Json {
        let entries = self.step.changes.iter().map(|change| {
            let kind = match change.kind() {
                ChangeKind::Add => "add",
                ChangeKind::Update => "update",
                ChangeKind::Delete => "delete",
            };
            let suffix =
                if self.replacing_fields().any(|field| field.overlaps(&change.path)) { "-replace" } else { "" };
            (change.path.to_string(), json!({kind_field: format!("{kind}{suffix}"), "inputDiff": true}))
        });
        if self.step.changes.is_empty() { Json::Null } else { entries.collect() }
    }
}

fn top_keys<'a>(paths: impl Iterator<Item = &'a PropertyPath>) -> Json {
    let keys = paths.filter_map(|path| match path.segments().first() {
        Some(Segment::Key(key)) => Some(key),
        _ => None,
    });
    json!(keys.collect::<BTreeSet<_>>())
}

fn init_errors(resource: &Resource) -> Json {
    if let Stage::Unready(reason) = &resource.stage { json!([reason]) } else { Json::Null }
}
