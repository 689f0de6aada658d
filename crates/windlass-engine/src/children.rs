//! A component that registers no children has not always given them up.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use windlass_model::{EntryId, Map, Role, Urn, Value};

use crate::Verdict;
use crate::family::lineage;
use crate::ledger::{Fate, Ledger};
use crate::run::Run;
use crate::{Finding, FindingKind};

/// They are code in the SDKs, which takes a pattern that matches nothing for a wish to have nothing.
const FILE_READERS: [&str; 2] = ["kubernetes:yaml:ConfigFile", "kubernetes:yaml:ConfigGroup"];

impl Run {
    /// Keeps what the state has under a component, as far as the program does not register it.
    pub fn keep_children(&self, component: &Urn) {
        self.note(component, Finding::new(FindingKind::Skipped, "its objects are not known, so none was checked"));
        let mut ledger = self.ledger();
        let Some(id) = ledger.placed(component, "component").ok().and_then(|placed| placed.id) else { return };
        ledger.incomplete.insert(id);
        // A new component may turn out to hold any object that the program no longer declares elsewhere.
        ledger.any_key_is_undetermined |= self.preview && ledger.before().get(id).is_none();
    }

    /// Spares the children of each component that could not tell what they are, before the rest is pruned.
    pub fn spare_unknown_children(&self) {
        let Orphans { spared, undetermined, emptied } = Orphans::find(&self.ledger(), self.preview);
        spared.into_iter().for_each(|id| self.ledger().set_fate(id, Fate::Kept));
        for (urn, children) in undetermined {
            let describe = |child: &Urn| {
                let kind = child.type_token().rsplit(':').next().unwrap_or_default();
                format!("\n  {kind} {}: undetermined", child.name())
            };
            let list: String = children.iter().map(describe).collect();
            self.reporter_for(&urn)
                .warn(format!("what it holds is not known yet, so the update may change or delete any of it:{list}"));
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
    /// In a preview, the spared resources of each component.
    undetermined: BTreeMap<Urn, Vec<Urn>>,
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
            let holder = lineage(now, orphan.links.parent).find(|id| is_kept(*id));
            let Some((holder_id, holder)) = holder.and_then(|id| Some((id, now.get(id)?))) else { continue };
            let is_childless =
                holder.role == Role::Component && !holder.urn.is_stack() && !parents.contains(&holder_id);
            let provider = orphan.links.provider.and_then(|id| now.get(id));
            let mut evidence = [&holder.inputs, &holder.outputs].into_iter().chain(provider.map(|it| &it.inputs));
            if ledger.incomplete.contains(&holder_id) || (is_childless && preview && evidence.any(has_unknown)) {
                orphans.spared.push(id);
                if preview && orphan.role == Role::Managed {
                    orphans.undetermined.entry(holder.urn.clone()).or_default().push(orphan.urn.clone());
                }
            } else if is_childless && orphan.role == Role::Managed && FILE_READERS.contains(&holder.urn.type_token()) {
                orphans.emptied.insert(holder.urn.clone());
            }
        }
        orphans
    }
}

fn has_unknown(properties: &Map) -> bool {
    properties.values().any(Value::contains_unknown)
}
