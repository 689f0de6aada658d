//! To depend on a component is to depend on what it holds. SDKs spell that out, but cannot for a remote component.

use std::collections::{HashMap, HashSet};

use windlass_model::{EntryId, Links, Role, Snapshot};

/// The children of each entry, as far as they have been added.
#[derive(Default)]
pub(crate) struct Family(HashMap<EntryId, Vec<EntryId>>);

impl Family {
    pub fn add(&mut self, id: EntryId, links: &Links) {
        if let Some(parent) = links.parent {
            self.0.entry(parent).or_default().push(id);
        }
    }

    /// The managed resources in the components that `links` depend on from outside.
    pub fn implied_by(&self, links: &Links, state: &Snapshot) -> Vec<EntryId> {
        let has_role = |id: &EntryId, role| state.get(*id).is_some_and(|it| it.role == role);
        let is_outside = |id: &EntryId| !lineage(state, links.parent).any(|ancestor| ancestor == *id);
        let components = links.dependencies.iter().filter(|id| has_role(id, Role::Component) && is_outside(id));
        let (mut pending, mut found) = (Vec::from_iter(components), HashSet::new());
        while let Some(id) = pending.pop() {
            pending.extend(self.0.get(id).into_iter().flatten().filter(|child| found.insert(**child)));
        }
        found.into_iter().filter(|id| has_role(id, Role::Managed)).collect()
    }
}

/// For each entry, what came before it in the components that it depends on. Pulumi's state leaves that unsaid.
pub(crate) fn implied_dependencies(state: &Snapshot) -> HashMap<EntryId, Vec<EntryId>> {
    let (mut family, mut implied) = (Family::default(), HashMap::new());
    for (id, resource) in state.in_dependency_order() {
        implied.insert(id, family.implied_by(&resource.links, state));
        family.add(id, &resource.links);
    }
    implied
}

/// `first` and its ancestors. It ends even in a damaged state with a cycle.
pub(crate) fn lineage(state: &Snapshot, first: Option<EntryId>) -> impl Iterator<Item = EntryId> {
    std::iter::successors(first, |id| state.get(*id)?.links.parent).take(state.len())
}
