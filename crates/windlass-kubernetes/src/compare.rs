//! What a change to a declaration calls for, as far as the inputs can tell.

use windlass_engine::{Diff, Transition};
use windlass_model::{Map, Reason, diff};

use crate::annotations::Annotations;
use crate::immutable::{self, Differing};
use crate::inputs::text;
use crate::outputs::DATA_REVISION;
use crate::predict;
use crate::rollout::{self, Consumed};
use crate::settings::Settings;
use crate::token::is_patch;

const ADDRESS: &str = "metadata.name metadata.namespace";

pub struct Comparison {
    /// Without the immutable fields, on which the server may have the last word.
    pub diff: Diff,
    pub immutable: Differing,
}

pub fn compare(transition: Transition<'_>, settings: &Settings) -> Comparison {
    let Transition { old, new, live, adopting, dependencies } = transition;
    let live = live.unwrap_or(&old.outputs);
    let mut diff = Diff { changes: diff(&old.inputs, &new.inputs), ..Diff::default() };
    let patch = is_patch(&new.urn, &new.inputs);

    let follows = !patch && rollout::follows_configuration(&new.urn);
    let consumed =
        Consumed::by(&new.inputs, dependencies).filter(|consumed| follows && !consumed.is_rolled_out_in(&old.outputs));
    diff.update.extend(consumed.map(|consumed| Reason::ConfigChanged(consumed.names)));
    if !patch && is_unfinished_job(live) && Annotations::of(&new.inputs).replace_unready() {
        diff.replace.push(Reason::Unready);
    }
    if diff.changes.is_empty() {
        return Comparison { diff, immutable: Differing::default() };
    }

    // An owner's address changes only by becoming unknown here: the engine tells known addresses apart by their keys.
    add(&mut diff, Differing::among(ADDRESS, &old.inputs, &new.inputs));
    if !patch && !adopting {
        add(&mut diff, immutable::by_convention(&old.inputs, &new.inputs, settings));
    }
    let immutable = if patch { Differing::default() } else { immutable::by_table(&old.inputs, &new.inputs, live) };
    Comparison { diff, immutable }
}

fn add(diff: &mut Diff, fields: Differing) {
    diff.replace.extend(fields.surely.into_iter().map(Reason::Field));
    diff.update.extend(fields.perhaps.into_iter().map(Reason::Undetermined));
}

fn is_unfinished_job(live: &Map) -> bool {
    let conditions = live.get("status").and_then(|status| status.get("conditions")?.as_array()).unwrap_or_default();
    let is_complete =
        |condition: &Map| text(condition, "type") == Some("Complete") && text(condition, "status") == Some("True");
    text(live, "kind") == Some("Job") && !conditions.iter().filter_map(|it| it.as_object()).any(is_complete)
}

impl Comparison {
    pub fn is_quiet(&self) -> bool {
        self.diff.changes.is_empty() && self.diff.update.is_empty()
    }

    /// Goes by the table, for want of a dry run.
    pub fn by_table(mut self) -> Diff {
        add(&mut self.diff, self.immutable);
        self.diff
    }
}

/// Fills in the outputs that a preview shows for an update.
pub fn with_prediction(mut diff: Diff, transition: Transition<'_>, dry_run: Option<Map>, settings: &Settings) -> Diff {
    let Transition { old, new, live, .. } = transition;
    diff.predicted = predict::updated(live.unwrap_or(&old.outputs), &new.inputs, &diff.changes, dry_run);
    if diff.update.iter().any(|reason| matches!(reason, Reason::Undetermined(_))) {
        predict::forget_identity(&mut diff.predicted, &new.inputs);
    }
    diff.predicted
        .extend(rollout::data_revision(old, &new.inputs, settings).map(|revision| (DATA_REVISION.into(), revision)));
    diff
}

pub fn compare_offline(transition: Transition<'_>, settings: &Settings) -> Diff {
    with_prediction(compare(transition, settings).by_table(), transition, None, settings)
}
