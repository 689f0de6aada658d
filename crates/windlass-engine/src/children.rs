//! What follows from being under a component. One that registers no children has not always given them up.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use windlass_model::{EntryId, Map, Resource, Role, Snapshot, Urn, Value};

use crate::Verdict;
use crate::ledger::{Fate, Ledger};
use crate::run::Run;

/// They are code in the SDKs, which takes a pattern that matches nothing for a wish to have nothing.
const FILE_READERS: [&str; 2] = ["kubernetes:yaml:ConfigFile", "kubernetes:yaml:ConfigGroup"];

impl Run {
    /// Keeps what the state has under a component, as far as the program does not register it.
    pub fn keep_children(&self, component: &Urn) {
        let mut ledger = self.ledger();
        let Some(id) = ledger.placed(component, "component").ok().and_then(|placed| placed.id) else { return };
        ledger.incomplete.insert(id);
        // A new component may turn out to hold any object that the program no longer declares elsewhere.
        ledger.any_key_is_undetermined |= self.preview && ledger.before().get(id).is_none();
    }

    /// Whatever depends on a provider's component depends on its resources, and so is deleted before them. For the
    /// components in a program, its SDK sees to that.
    pub fn note_constructed(&self, component: &Urn) {
        let mut ledger = self.ledger();
        let Some(id) = ledger.placed(component, "component").ok().and_then(|placed| placed.id) else { return };
        let is_member = |(child_id, child): &(EntryId, &Arc<Resource>)| {
            child.role == Role::Managed
                && ledger.fate(*child_id) == Some(Fate::Kept)
                && ancestors(ledger.now(), child).any(|(ancestor, _)| ancestor == id)
        };
        let members = ledger.now().entries().filter(is_member).map(|(id, _)| id).collect();
        ledger.constructed.insert(id, members);
    }

    /// Spares the children of each component that could not tell what they are, before the rest is pruned.
    pub fn spare_unknown_children(&self) {
        let Orphans { spared, unannounced, emptied } = Orphans::find(&self.ledger(), self.preview);
        spared.into_iter().for_each(|id| self.ledger().set_fate(id, Fate::Kept));
        for urn in unannounced {
            self.reporter_for(&urn)
                .warn("what it holds is not known yet, so the update may change or delete any of it");
        }
        for urn in emptied {
            let message = "it holds no objects any more, as after a mistyped path or pattern. \
                           To delete the ones that it had, remove it from the program";
            self.fail(Verdict::ResourceFailed, Some(&urn), message);
        }
    }
}

#[derive(Default)]
struct Orphans {
    spared: Vec<EntryId>,
    /// The components that are incomplete without having said so.
    unannounced: BTreeSet<Urn>,
    emptied: BTreeSet<Urn>,
}

impl Orphans {
    fn find(ledger: &Ledger, preview: bool) -> Self {
        let now = ledger.now();
        let is_kept = |id| ledger.fate(id) == Some(Fate::Kept);
        let parents: HashSet<_> =
            now.entries().filter(|(id, _)| is_kept(*id)).filter_map(|(_, child)| child.links.parent).collect();
        let mut orphans = Self::default();
        for (id, orphan) in now.entries().filter(|(id, it)| ledger.fate(*id).is_none() && it.is_current()) {
            let Some((holder_id, holder)) = ancestors(now, orphan).find(|(id, _)| is_kept(*id)) else { continue };
            let is_childless =
                holder.role == Role::Component && !holder.urn.is_stack() && !parents.contains(&holder_id);
            let provider = orphan.links.provider.and_then(|id| now.get(id));
            let mut evidence = [&holder.inputs, &holder.outputs].into_iter().chain(provider.map(|it| &it.inputs));
            if ledger.incomplete.contains(&holder_id) {
                orphans.spared.push(id);
            } else if is_childless && preview && evidence.any(has_unknown) {
                orphans.spared.push(id);
                orphans.unannounced.insert(holder.urn.clone());
            } else if is_childless && orphan.role == Role::Managed && FILE_READERS.contains(&holder.urn.type_token()) {
                orphans.emptied.insert(holder.urn.clone());
            }
        }
        orphans
    }
}

/// The nearest first. It ends even in a damaged state with a cycle.
fn ancestors<'a>(state: &'a Snapshot, resource: &Resource) -> impl Iterator<Item = (EntryId, &'a Resource)> {
    let parent = |child: &Resource| child.links.parent.and_then(|id| Some((id, &**state.get(id)?)));
    let mut seen = HashSet::new();
    std::iter::successors(parent(resource), move |(_, child)| parent(child)).take_while(move |(id, _)| seen.insert(*id))
}

fn has_unknown(properties: &Map) -> bool {
    properties.values().any(Value::contains_unknown)
}
