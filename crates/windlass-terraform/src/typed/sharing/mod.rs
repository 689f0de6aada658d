//! An object is shared with controllers and people. This decides what of theirs a resource reads, leaves or overrules.

mod additions;
mod conflicts;
mod keys;
mod metadata;

use serde_json::Value as Json;

pub use additions::{unplanned, warn_of_additions, with_additions};
pub use conflicts::{Contest, note_predecessors};
pub use keys::{keep_foreign, without_foreign};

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

/// What becomes of the items and keys that others have added.
#[derive(Clone, Copy)]
pub enum Additions {
    Stay,
    /// They are drift, as upstream has it.
    Go,
}

/// What the state is to hold of the live object. `private` gets the notes that the next plan needs.
pub fn recorded(cx: &Context, kind: &Kind, live: &Json, known: &Value, fate: Additions, private: &mut Private) -> Json {
    let added = additions::read(kind, live, &without_foreign(known, &Value::Null, private), private);
    private.notes.remove(keys::FOREIGN);
    let mut shown = shown(cx, kind, live, known, private);
    match fate {
        Additions::Stay => additions::set_apart(&added, &mut shown, private),
        Additions::Go => additions::expose(&added, live, &mut shown, private),
    }
    shown
}

/// Notes what a later plan must know of the configuration that has just been applied.
pub fn note_applied(kind: &Kind, config: &Value, private: &mut Private) {
    metadata::note_declared(config, private);
    additions::note_declared(kind, config, private);
    conflicts::note_configuration(kind, config, private);
}
