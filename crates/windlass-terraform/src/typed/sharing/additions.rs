//! List items and data keys that others add stay. What the state already has, after an import say, is never one of them.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use windlass_kube::fields::{self, Addition};

use super::OVERRULE;
use super::keys::data_keys;
use crate::context::Context;
use crate::diagnostic::Diagnostic;
use crate::private::Private;
use crate::resource::{Address, Change};
use crate::typed::kind::{Kind, Write};
use crate::typed::mapper::{self, attribute_at, expand};
use crate::value::Value;

/// The note that lists what was added by hand.
const ADDED: &str = "added";
/// The note that lists the data keys which the last apply declared. They are ours, whoever wrote them.
const DECLARED_DATA: &str = "declared_data";

/// What a state says of the object, with the write-only keys of `config`. `None` for an import that has yet to be read.
fn declared(kind: &Kind, state: &Value, config: &Value) -> Option<Json> {
    state["metadata"].items().first()?;
    let mut body = expand(&kind.fields, state, None).ok()?;
    (kind.sent)(&mut body, &Write { live: &Json::Null, prior: &Value::Null, planned: state, config });
    Some(body)
}

fn beside(kind: &Kind, live: &Json, declared: &[Json], private: &Private) -> Vec<Addition> {
    let noted = private.notes.get(DECLARED_DATA).and_then(Json::as_array).map_or(&[][..], Vec::as_slice);
    let mut added = fields::additions(live, super::is_ours, declared);
    added.retain(|Addition { path, .. }| {
        attribute_at(&kind.fields, &Value::Unknown, &path.locate(live).0).is_some()
            && path.collection_and_key().1.is_none_or(|key| noted.iter().all(|it| it != key))
    });
    added
}

/// What a read finds beside the `known` state.
pub fn read(kind: &Kind, live: &Json, known: &Value, private: &Private) -> Vec<Addition> {
    let Some(declared) = declared(kind, known, &Value::Null) else { return Vec::new() };
    let mut added = beside(kind, live, std::slice::from_ref(&declared), private);
    added.retain(|it| !it.displaces(&declared, live));
    added
}

/// What an update must leave alone: the plan showed none of it.
pub fn unplanned(cx: &Context, kind: &Kind, live: &Json, states: [&Value; 2], change: &Change) -> Vec<Addition> {
    let declared: Option<Vec<_>> = states.iter().map(|state| declared(kind, state, &change.config)).collect();
    let mut added = declared.map(|declared| beside(kind, live, &declared, &change.private)).unwrap_or_default();
    // No plan can show the keys of a write-only Secret, so its next revision is the only way to remove one.
    added.retain(|it| !cx.provider.consent.overrule || it.path.collection_and_key().1.is_none());
    added
}

pub fn note_declared(kind: &Kind, config: &Value, private: &mut Private) {
    let body = declared(kind, config, config).unwrap_or_default();
    let keys: Vec<_> = data_keys().filter_map(|it| body[it.api_name().as_ref()].as_object()).flatten().collect();
    private.note(DECLARED_DATA, keys.into_iter().map(|(key, _)| json!(key)).collect());
}

/// Items leave `shown`, since Terraform pairs blocks with their configuration, and their sensitivity, by position. Keys
/// stay there to be read, as a token in a Secret is.
pub fn set_apart(added: &[Addition], shown: &mut Json, private: &mut Private) {
    for Addition { path, .. } in added {
        match path.collection_and_key() {
            (map, Some(key)) => {
                data_keys().filter(|keys| keys.api_name() == map).for_each(|keys| keys.note_foreign(key, private));
            }
            (_, None) => path.remove(shown),
        }
    }
    private.note(ADDED, added.iter().filter(|it| fields::is_by_hand(&it.manager)).map(|it| json!(it)).collect());
}

/// Leaves them for the plan to remove. Items go last, so that each sensitive value keeps its position.
pub fn expose(added: &[Addition], live: &Json, shown: &mut Json, private: &mut Private) {
    for item in added.iter().filter(|it| it.path.collection_and_key().1.is_none()) {
        if item.path.get(shown).is_some() {
            item.path.remove(shown);
            item.put_back(live, shown, false);
        }
    }
    private.note(ADDED, Vec::new());
}

fn lines<'a>(added: impl IntoIterator<Item = &'a Addition>) -> String {
    added.into_iter().map(|it| format!("  {}, by {}\n", it.path, it.manager)).collect()
}

/// The plan itself does not show them.
pub fn warn_of_additions(cx: &Context, kind: &Kind, address: &Address, change: &Change, is_replaced: bool) {
    let Some(Ok(added)) = change.private.notes.get(ADDED).map(Vec::<Addition>::deserialize) else { return };
    let configured = mapper::plan(&kind.fields, &change.config, &change.prior);
    let declared = declared(kind, &configured, &change.config).unwrap_or_default();
    let (staying, going): (Vec<_>, Vec<_>) = (added.iter().filter(|it| it.path.get(&declared).is_none()))
        .partition(|it| !is_replaced && it.path.enclosing_item().is_none_or(|item| item.get(&declared).is_some()));
    // Terraform shows only the first of the warnings that have one summary.
    if !going.is_empty() {
        let detail = lines(going) + "They go with what holds them, if that is removed, renamed or replaced.";
        cx.warn(Diagnostic::warning(format!("{address} may lose fields that were added by hand"), detail));
    }
    if !staying.is_empty() {
        let fate = format!("They stay, since the configuration does not declare them. To remove them, set {OVERRULE}.");
        cx.warn(Diagnostic::warning(format!("Fields were added to {address} by hand"), lines(staying) + &fate));
    }
}

/// The server may refuse an update for how it goes with them, and they are in no plan.
pub fn with_additions(failure: Diagnostic, added: &[Addition]) -> Diagnostic {
    if added.is_empty() {
        return failure;
    }
    let (cause, added) = (&failure.detail, lines(added));
    let detail = format!(
        "{cause}\nThe update leaves what others have added:\n{added}If that is the cause, remove it, or set {OVERRULE}."
    );
    Diagnostic { detail, ..failure }
}
