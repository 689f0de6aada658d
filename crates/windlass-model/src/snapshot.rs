//! A stack's whole state, and the records that change it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::{EntryId, Map, Resource, Role, Stage, Urn};

/// One change to state. Any prefix of a run's records leaves a valid snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// Adds or rewrites an entry. If it is current, the entry that had its URN becomes superseded.
    Put(EntryId, Arc<Resource>),
    /// Changes an entry's stage alone.
    Mark(EntryId, Stage),
    Remove(EntryId),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    lineage: String,
    entries: BTreeMap<EntryId, Arc<Resource>>,
    current: HashMap<Urn, EntryId>,
}

#[derive(Debug, thiserror::Error)]
pub enum IntegrityError {
    #[error("{0} has no provider in the state")]
    MissingProvider(Urn),
    #[error("{0} depends on an entry that is not in the state")]
    DanglingLink(Urn),
    #[error("{0} holds a value that is not known")]
    UnknownValue(Urn),
}

impl Snapshot {
    /// `lineage` is a random id that a stack keeps for life. Its field manager is named after it.
    pub fn new(lineage: String) -> Self {
        Self { lineage, entries: BTreeMap::new(), current: HashMap::new() }
    }

    pub fn lineage(&self) -> &str {
        &self.lineage
    }

    pub fn get(&self, id: EntryId) -> Option<&Arc<Resource>> {
        self.entries.get(&id)
    }

    /// The entry that `urn` stands for.
    pub fn current(&self, urn: &Urn) -> Option<EntryId> {
        self.current.get(urn).copied()
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (EntryId, &Arc<Resource>)> {
        self.entries.iter().map(|(id, resource)| (*id, resource))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The stack's outputs, which are those of its root resource.
    pub fn outputs(&self) -> Option<&Map> {
        self.entries
            .values()
            .find(|resource| resource.urn.is_stack() && resource.is_current())
            .map(|root| &root.outputs)
    }

    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Put(id, resource) => self.put(id, resource),
            Record::Mark(id, stage) => {
                if let Some(mut resource) = self.take(id) {
                    Arc::make_mut(&mut resource).stage = stage;
                    self.put(id, resource);
                }
            }
            Record::Remove(id) => drop(self.take(id)),
        }
    }

    fn take(&mut self, id: EntryId) -> Option<Arc<Resource>> {
        let resource = self.entries.remove(&id)?;
        if resource.is_current() {
            self.current.remove(&resource.urn);
        }
        Some(resource)
    }

    fn put(&mut self, id: EntryId, resource: Arc<Resource>) {
        self.take(id);
        if resource.is_current()
            && let Some(previous) = self.current.insert(resource.urn.clone(), id)
            && let Some(previous) = self.entries.get_mut(&previous)
        {
            let previous = Arc::make_mut(previous);
            previous.superseded = true;
            // Protection follows the declaration: lifting it there lifts it from what the declaration left behind.
            previous.options.protect &= resource.options.protect;
        }
        self.entries.insert(id, resource);
    }

    /// Drops the links to removed entries, so that a later entry which reuses an id inherits none of them. Drops a link
    /// that closes a cycle too: a targeted run can add one beside the old links of what it left alone.
    /// Call it after replaying records and before storing a snapshot.
    pub fn drop_dangling_links(&mut self) {
        let order: Vec<EntryId> = self.in_dependency_order().into_iter().map(|(id, _)| id).collect();
        let mut earlier = HashSet::with_capacity(order.len());
        for id in order {
            if let Some(resource) =
                self.entries.get_mut(&id).filter(|it| it.links.all().any(|link| !earlier.contains(&link)))
            {
                Arc::make_mut(resource).links.retain(|link| earlier.contains(link));
            }
            earlier.insert(id);
        }
    }

    /// Every entry once, after its parent, its provider and its dependencies.
    pub fn in_dependency_order(&self) -> Vec<(EntryId, &Arc<Resource>)> {
        let mut ordered = Vec::with_capacity(self.len());
        let mut seen = HashSet::new();
        // An explicit stack, because a chain of dependencies can be as long as the state.
        let mut pending: Vec<_> = self.entries().rev().map(|(id, resource)| (id, resource, false)).collect();
        while let Some((id, resource, links_done)) = pending.pop() {
            if links_done {
                ordered.push((id, resource));
            } else if seen.insert(id) {
                pending.push((id, resource, true));
                pending.extend(resource.links.all().filter_map(|link| Some((link, self.get(link)?, false))));
            }
        }
        ordered
    }

    /// Checks what must hold of any stored snapshot.
    pub fn verify(&self) -> Result<(), IntegrityError> {
        for resource in self.entries.values() {
            let urn = || resource.urn.clone();
            let provider = resource.links.provider.and_then(|id| self.get(id));
            if matches!(resource.role, Role::Managed | Role::External)
                && provider.is_none_or(|p| p.role != Role::Provider)
            {
                return Err(IntegrityError::MissingProvider(urn()));
            }
            if resource.links.all().any(|id| self.get(id).is_none()) {
                return Err(IntegrityError::DanglingLink(urn()));
            }
            if resource.properties().any(|value| value.contains_unknown()) {
                return Err(IntegrityError::UnknownValue(urn()));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(snapshot: &mut Snapshot, id: u64, name: &str, edit: impl FnOnce(&mut Resource)) -> Urn {
        let mut resource = Resource::new(Urn::new("s", "p", None, "t:t:T", name).unwrap(), Role::Component);
        edit(&mut resource);
        let urn = resource.urn.clone();
        snapshot.apply(Record::Put(EntryId(id), Arc::new(resource)));
        urn
    }

    #[test]
    fn a_replacement_takes_the_urn_only_once_it_exists() {
        let mut snapshot = Snapshot::new("l".into());
        let urn = put(&mut snapshot, 1, "a", |_| {});
        put(&mut snapshot, 2, "a", |resource| resource.stage = Stage::Creating);
        assert_eq!(snapshot.current(&urn), Some(EntryId(1)));
        snapshot.apply(Record::Mark(EntryId(2), Stage::Ready));
        assert_eq!(snapshot.current(&urn), Some(EntryId(2)));
        assert!(snapshot.get(EntryId(1)).unwrap().superseded);
        snapshot.apply(Record::Remove(EntryId(1)));
        assert_eq!(snapshot.current(&urn), Some(EntryId(2)));
    }

    #[test]
    fn entries_come_after_what_they_depend_on() {
        let mut snapshot = Snapshot::new("l".into());
        put(&mut snapshot, 1, "a", |resource| resource.links.dependencies = [EntryId(2), EntryId(3)].into());
        put(&mut snapshot, 2, "b", |resource| resource.links.parent = Some(EntryId(3)));
        put(&mut snapshot, 3, "c", |resource| resource.links.dependencies = [EntryId(9)].into());
        let order: Vec<_> = snapshot.in_dependency_order().iter().map(|(id, _)| id.0).collect();
        assert_eq!(order, [3, 2, 1]);
        assert!(snapshot.verify().is_err());
        snapshot.drop_dangling_links();
        snapshot.verify().unwrap();
    }
}
