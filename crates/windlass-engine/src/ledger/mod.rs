//! The one owner of a run's state: the snapshot, and which declaration has claimed which of its entries.

mod claims;
mod declarations;
mod outputs;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use windlass_model::{
    EntryId, Links, ObjectKey, Record, Related, Resource, Snapshot, Stage, Urn, Value, carry_secrets,
};

use crate::family::Family;
use crate::journal::Journal;
use crate::records::ChangedComponent;
use crate::run::Halt;
pub(crate) use claims::{Fate, Match};
use declarations::Declaration;
pub(crate) use declarations::Placed;

pub(crate) type Entry = (EntryId, Arc<Resource>);

pub(crate) struct Ledger {
    /// The state that the last run left, with its interrupted creates settled as we learn of them. Registrations are
    /// matched against this, so that the result does not depend on the order in which they arrive.
    before: Snapshot,
    now: Snapshot,
    journal: Option<Journal>,
    next_id: u64,
    old_keys: HashMap<ObjectKey, EntryId>,
    interrupted: HashMap<Urn, Vec<EntryId>>,
    declarations: HashMap<Urn, Declaration>,
    /// Of the entries that this run has placed.
    family: Family,
    /// The entries under which something was refused.
    troubled: HashSet<EntryId>,
    declared_keys: HashMap<ObjectKey, Urn>,
    /// The declaration that reached each old entry by URN or alias.
    named_by: HashMap<EntryId, Urn>,
    fates: HashMap<EntryId, Fate>,
    /// The entries with secret inputs, by their provider's id.
    secret_holders: HashMap<String, HashSet<EntryId>>,
    /// The old entries that another one takes an input from, or is deleted with.
    sources: HashSet<EntryId>,
    /// In a preview, the kinds of the new resources whose key is not known.
    undetermined_kinds: HashSet<String>,
    /// In a preview, there are new resources of which not even the kind is known.
    pub any_key_is_undetermined: bool,
    /// The components that could not tell all of their children.
    pub incomplete: HashSet<EntryId>,
    /// The entries whose objects this run has made in place of others.
    replacements: HashSet<EntryId>,
    /// The dependents that a delete-first replacement has taken with it.
    deleted_early: HashSet<EntryId>,
    /// Those with hooks to call when the program has ended.
    pub changed_components: Vec<ChangedComponent>,
    outputs: BTreeMap<Urn, Value>,
    stack_outputs_unknown: bool,
}

impl Ledger {
    pub fn new(snapshot: Snapshot, journal: Option<Journal>) -> Self {
        let mut old_keys = HashMap::new();
        let mut interrupted = HashMap::<_, Vec<_>>::new();
        for (id, resource) in snapshot.entries() {
            old_keys.extend(resource.key.clone().map(|key| (key, id)));
            if resource.stage == Stage::Creating {
                interrupted.entry(resource.urn.clone()).or_default().push(id);
            }
        }
        let next_id = snapshot.entries().next_back().map_or(1, |(id, _)| id.0 + 1);
        let mut ledger = Self {
            before: snapshot.clone(),
            now: snapshot.clone(),
            secret_holders: HashMap::new(),
            sources: HashSet::new(),
            undetermined_kinds: HashSet::new(),
            any_key_is_undetermined: false,
            incomplete: HashSet::new(),
            journal,
            next_id,
            old_keys,
            interrupted,
            declarations: HashMap::new(),
            family: Family::default(),
            troubled: HashSet::new(),
            declared_keys: HashMap::new(),
            named_by: HashMap::new(),
            fates: HashMap::new(),
            replacements: HashSet::new(),
            deleted_early: HashSet::new(),
            changed_components: Vec::new(),
            outputs: BTreeMap::new(),
            stack_outputs_unknown: false,
        };
        for (id, resource) in snapshot.entries() {
            ledger.index_secrets(id, resource);
            let Links { property_dependencies, deleted_with, .. } = &resource.links;
            ledger.sources.extend(property_dependencies.values().flatten().chain(deleted_with));
        }
        ledger
    }

    pub fn before(&self) -> &Snapshot {
        &self.before
    }

    pub fn now(&self) -> &Snapshot {
        &self.now
    }

    /// An id for a resource of this run.
    pub fn allocate(&mut self) -> EntryId {
        let id = EntryId(self.next_id);
        self.next_id += 1;
        self.fates.insert(id, Fate::Kept);
        id
    }

    /// Applies and journals `record`, unless it changes nothing.
    pub fn record(&mut self, record: Record) {
        if matches!(&record, Record::Put(id, resource) if self.now.get(*id) == Some(resource)) {
            return;
        }
        if let Some(journal) = &self.journal {
            journal.push(record.clone());
        }
        self.now.apply(record);
    }

    /// A patch, a read and the owner of one object all see each other's fields, so each hides the others' secrets.
    pub fn put(&mut self, id: EntryId, mut resource: Resource) -> Arc<Resource> {
        let sharers =
            resource.id.as_ref().and_then(|object_id| self.secret_holders.get(object_id)).into_iter().flatten();
        for other in sharers.filter(|other| **other != id).filter_map(|other| self.now.get(*other)) {
            if other.outputs.get("kind").is_some_and(|kind| Some(kind) == resource.outputs.get("kind")) {
                carry_secrets(&other.inputs, &mut resource.outputs);
            }
        }
        self.index_secrets(id, &resource);
        let resource = Arc::new(resource);
        self.record(Record::Put(id, resource.clone()));
        self.now.get(id).cloned().unwrap_or(resource)
    }

    fn index_secrets(&mut self, id: EntryId, resource: &Resource) {
        if let Some(object_id) = resource.id.as_ref().filter(|_| resource.inputs.values().any(Value::contains_secret)) {
            self.secret_holders.entry(object_id.clone()).or_default().insert(id);
        }
    }

    /// As [`Self::record`]. The future ends when the record is durable, and the write that it announces may be sent.
    pub fn intend(&mut self, record: Option<Record>) -> impl Future<Output = Result<(), Halt>> + use<> {
        record.into_iter().for_each(|record| self.record(record));
        let durable = self.journal.as_ref().map(Journal::durable);
        async { durable.ok_or(Halt::Stopped)?.await }
    }

    /// Ends the journal and gives the final state.
    pub fn close(&mut self) -> Snapshot {
        self.journal = None;
        self.now.drop_dangling_links();
        self.now.clone()
    }

    pub fn is_source(&self, id: EntryId) -> bool {
        self.sources.contains(&id)
    }

    pub fn note_replacement(&mut self, id: EntryId) {
        self.replacements.insert(id);
    }

    pub fn is_replacement(&self, id: EntryId) -> bool {
        self.replacements.contains(&id)
    }

    pub fn note_deleted_early(&mut self, id: EntryId) {
        self.before.apply(Record::Mark(id, Stage::Deleted));
        self.deleted_early.insert(id);
    }

    pub fn was_deleted_early(&self, id: EntryId) -> bool {
        self.deleted_early.contains(&id)
    }

    /// Marks a replaced entry whose URN its successor did not take, as under an alias.
    pub fn supersede(&mut self, id: EntryId) {
        if let Some(old) = self.now.get(id).filter(|_| self.fate(id) != Some(Fate::Kept)) {
            let mut old = Resource { superseded: true, ..(**old).clone() };
            old.options.protect = false;
            self.put(id, old);
        }
    }

    pub fn dependencies(&self, links: &Links) -> Vec<Arc<Resource>> {
        links.dependencies.iter().filter_map(|id| self.now.get(*id).cloned()).collect()
    }

    pub fn related(&self, links: &Links) -> Related {
        let find = |id: EntryId| self.now.get(id).or_else(|| self.before.get(id));
        Related {
            parent: links.parent.and_then(find).map(|parent| parent.urn.clone()),
            provider: links.provider.and_then(find).map(|provider| (provider.urn.clone(), provider.id.clone())),
            dependencies: links.dependencies.iter().filter_map(|id| Some(find(*id)?.urn.clone())).collect(),
        }
    }
}
