//! An object is shared with controllers and people. This decides what of theirs a resource reads, leaves or overrules.

mod additions;
mod conflicts;
mod keys;
mod metadata;

use serde_json::Value as Json;

pub use additions::{additions, warn_of_additions};
pub use conflicts::{Contest, note_predecessors};
pub use keys::{keep_foreign, without_foreign};
pub use metadata::note_declared;

use super::kind::Kind;
use crate::context::Context;
use crate::lifecycle::{Writer, is_upstream_manager};
use crate::private::Private;
use crate::value::Value;

const OVERRULE: &str = "WINDLASS_OVERRULE=true";

pub fn is_ours(manager: &str) -> bool {
    manager == Writer::TYPED.manager || is_upstream_manager(manager)
}

/// The live object as the table sees it, without the labels and annotations that are none of its business.
pub fn shown(cx: &Context, kind: &Kind, live: &Json, known: &Value, private: &mut Private) -> Json {
    let mut shown = live.clone();
    (kind.shown)(&mut shown, known);
    metadata::hide(&mut shown, known, &cx.provider, private);
    shown
}

/// What the state is to hold of the live object. `private` gets the notes that the next plan needs.
pub fn recorded(cx: &Context, kind: &Kind, live: &Json, known: &Value, private: &mut Private) -> Json {
    let added = match cx.provider.consent.overrule {
        true => Vec::new(),
        false => additions(kind, live, &[&without_foreign(known, &Value::Null, private)]),
    };
    let mut shown = shown(cx, kind, live, known, private);
    additions::set_apart(added, &mut shown, private);
    shown
}
