//! An update does not take a field from a controller, which would only take it back.

use std::collections::BTreeSet;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use windlass_kube::FieldConflict;
use windlass_kube::fields::{self, FieldPath, Overruled, Owner};

use super::OVERRULE;
use super::keys::data_keys;
use crate::context::Context;
use crate::diagnostic::Diagnostic;
use crate::lifecycle::{explain_conflicts, is_terraform};
use crate::private::Private;
use crate::resource::{Address, Change};
use crate::schema::Presence;
use crate::typed::field::Shape;
use crate::typed::kind::Kind;
use crate::typed::mapper::attribute_at;
use crate::value::Value;

/// The note that lists who had written the object when we first saw it, and when. Whatever made an imported object
/// still owns its fields, and upstream has been overruling it.
const PREDECESSORS: &str = "predecessors";

/// The note with a digest of the configuration that was last applied.
const CONFIGURATION: &str = "configuration";

pub fn note_configuration(kind: &Kind, config: &Value, private: &mut Private) {
    private.notes.insert(CONFIGURATION.to_owned(), digest_of(kind, config).into());
}

/// `None` while a part is unknown.
fn digest_of(kind: &Kind, config: &Value) -> Option<String> {
    let stored = kind.fields.iter().filter(|field| !field.write_only);
    let text = Value::object(stored.map(|field| (field.name, config[field.name].clone()))).to_json()?.to_string();
    Some(BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())))
}

/// Does nothing once they are noted. `live` is null for an object of our own making.
pub fn note_predecessors(live: &Json, private: &mut Private) {
    let found = predecessors(live, private);
    private.notes.insert(PREDECESSORS.to_owned(), found.into());
}

fn predecessors(live: &Json, private: &Private) -> Vec<Json> {
    private.notes.get(PREDECESSORS).and_then(Json::as_array).cloned().unwrap_or_else(|| {
        let others = fields::owners(live).filter(|owner| is_controller(owner) && !owner.is_subresource);
        others.map(|owner| last_write(&owner)).collect()
    })
}

fn last_write(owner: &Owner<'_>) -> Json {
    json!([owner.manager, owner.time])
}

/// The server makes up `before-first-apply` for an object that recorded no owners.
fn is_controller(owner: &Owner<'_>) -> bool {
    !is_terraform(owner.manager) && !fields::is_by_hand(owner.manager) && owner.manager != "before-first-apply"
}

/// What an update would take from other field managers.
pub struct Contest<'a> {
    kind: &'a Kind,
    change: &'a Change,
    live: &'a Json,
    bodies: &'a [Json; 2],
    /// What stops the update.
    conflicts: Vec<Overruled<'a>>,
    overruled: Vec<Overruled<'a>>,
}

impl<'a> Contest<'a> {
    pub fn new(cx: &Context, kind: &'a Kind, change: &'a Change, live: &'a Json, bodies: &'a [Json; 2]) -> Self {
        let predecessors = predecessors(live, &change.private);
        // Only the configuration can have dropped an item or a key, so it has no way left to give that up.
        let is_conflict = |it: &Overruled<'_>| {
            is_controller(&it.owner) && !it.is_dropped && !predecessors.contains(&last_write(&it.owner))
        };
        let (conflicts, overruled) = (fields::overruled(live, &bodies[0], &bodies[1]).into_iter())
            .filter(|it| !super::is_ours(it.owner.manager))
            .partition(|it| is_conflict(it) && !cx.provider.consent.overrule);
        Self { kind, change, live, bodies, conflicts, overruled }
    }

    /// Whether the configuration has changed, so that the update does more than undo what others wrote.
    pub fn is_edit(&self) -> bool {
        let Some(digest) = digest_of(self.kind, &self.change.config) else { return true };
        if self.change.private.notes.get(CONFIGURATION).is_some_and(|applied| *applied == digest) {
            return false;
        }
        // That alone is no proof: upstream notes nothing, and `ignore_changes` puts live values in the configuration.
        let [before, after] = self.bodies.clone().map(|mut body| {
            self.conflicts.iter().chain(&self.overruled).for_each(|it| it.path.remove(&mut body));
            body
        });
        before != after
    }

    pub fn refusal(&self) -> Option<Diagnostic> {
        let conflict =
            |it: &Overruled<'_>| FieldConflict { field: it.path.to_string(), manager: it.owner.manager.to_owned() };
        let conflicts: Vec<_> = self.conflicts.iter().map(conflict).collect();
        let remedy = format!("{}To overrule them, set {OVERRULE}.", self.how_to_leave().unwrap_or_default());
        (!conflicts.is_empty()).then(|| explain_conflicts(&conflicts, &remedy))
    }

    pub fn warning(&self, address: &Address) -> Option<Diagnostic> {
        let taken = self.overruled.iter().filter(|it| is_controller(&it.owner));
        let lines: String = taken.map(|it| format!("\n  {} is owned by {:?}", it.path, it.owner.manager)).collect();
        let summary = format!("Updating {address} overrules other field managers");
        (!lines.is_empty()).then(|| Diagnostic::warning(summary, format!("They may write these again:{lines}")))
    }

    /// `None` if there is no way, as for a write-only key.
    fn how_to_leave(&self) -> Option<String> {
        let found: Vec<_> = self.conflicts.iter().map(|it| self.attribute(&it.path)).collect::<Option<_>>()?;
        let is_optional = found.iter().all(|(_, is_optional)| *is_optional);
        let attributes: BTreeSet<_> = found.into_iter().map(|(attribute, _)| attribute).collect();
        let (alternative, attributes) =
            (if is_optional { "stop declaring it, or " } else { "" }, Vec::from_iter(attributes).join(", "));
        Some(format!(
            "To leave that to them, {alternative}add this to the resource:\n  lifecycle {{ ignore_changes = [{attributes}] }}\n"
        ))
    }

    /// As `ignore_changes` spells it, and whether it is left to the cluster if the configuration lacks it.
    fn attribute(&self, path: &FieldPath) -> Option<(String, bool)> {
        let config = &self.change.config;
        // A Secret has one map for what Terraform keeps in four.
        if let ("data", Some(key)) = path.collection_and_key() {
            let map = data_keys().find(|map| !config[map.name][key].is_null())?;
            return Some((format!("{}[{}]", map.name, json!(key)), false));
        }
        // Positions in the configuration, if it has the field.
        let holder = self.bodies.iter().rev().find(|body| path.get(body).is_some()).unwrap_or(self.live);
        let (attribute, field) = attribute_at(&self.kind.fields, config, &path.locate(holder).0)?;
        Some((attribute, field.presence == Presence::OptionalComputed && matches!(field.shape, Shape::Scalar(_))))
    }
}
