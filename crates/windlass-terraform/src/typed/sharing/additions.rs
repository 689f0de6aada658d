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

/// What `live` has from others, and none of the `states` has.
pub fn additions(kind: &Kind, live: &Json, states: &[&Value]) -> Vec<Addition> {
    let declared: Option<Vec<_>> = states.iter().map(|state| body(kind, state, live)).collect();
    let mut added = declared.map(|declared| fields::additions(live, super::is_ours, &declared)).unwrap_or_default();
    added.retain(|it| attribute_at(&kind.fields, &it.path.locate(live).0).is_some());
    added
}

/// `None` for the state of an import, which has yet to be read.
fn body(kind: &Kind, state: &Value, live: &Json) -> Option<Json> {
    state["metadata"].items().first()?;
    let mut body = expand(&kind.fields, state, None).ok()?;
    (kind.sent)(&mut body, &Write { live, prior: state, planned: state, config: &Value::Null });
    Some(body)
}

/// Items leave `shown`, since Terraform pairs blocks with their configuration, and their sensitivity, by position. Keys
/// stay there to be read, as a token in a Secret is.
pub fn set_apart(mut added: Vec<Addition>, shown: &mut Json, private: &mut Private) {
    for Addition { path, .. } in &added {
        match path.collection_and_key() {
            (map, Some(key)) => {
                let keys = data_keys().filter(|keys| keys.pointer("")[1..] == *map);
                keys.for_each(|keys| keys.note_foreign(key, private));
            }
            (_, None) => path.remove(shown),
        }
    }
    added.retain(|it| fields::is_by_hand(&it.manager));
    private.notes.remove(ADDED);
    private.notes.extend((!added.is_empty()).then(|| (ADDED.to_owned(), json!(added))));
}

/// The plan itself does not show them, since no apply removes them.
pub fn warn_of_additions(cx: &Context, kind: &Kind, address: &Address, change: &Change) {
    let Some(Ok(added)) = change.private.notes.get(ADDED).map(Vec::<Addition>::deserialize) else { return };
    let configured = mapper::plan(&kind.fields, &change.config, &change.prior);
    let declared = body(kind, &configured, &Json::Null).unwrap_or_default();
    let undeclared = added.iter().filter(|it| it.path.get(&declared).is_none());
    let lines: String = undeclared.map(|it| format!("  {}, by {}\n", it.path, it.manager)).collect();
    if !lines.is_empty() {
        let detail =
            format!("{lines}They stay, since the configuration does not declare them. To remove them, set {OVERRULE}.");
        cx.warn(Diagnostic::warning(format!("Fields were added to {address} by hand"), detail));
    }
}
