//! The one owner of a run's state: the snapshot, and which declaration has claimed which of its entries.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use windlass_model::{
    EntryId, Links, Map, ObjectKey, Record, Related, Resource, Role, Snapshot, Stage, Urn, Value, carry_secrets,
};

use crate::family::{Family, lineage};
use crate::journal::Journal;
use crate::records::ChangedComponent;
use crate::run::Halt;
use crate::selection::Standing;
use crate::{Identity, Transform};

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

/// What the program has said of an entry. One that it has said nothing of is deleted when it ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Kept,
    /// Its resource has a new object. It is deleted when the program ends, unless another resource claims it.
    Replaced,
}

enum Declaration {
    UnderWay,
    Refused,
    Placed(Arc<Placed>),
}

/// What a deployed resource passes on to its children and dependents.
#[derive(Clone, Default)]
pub(crate) struct Placed {
    /// `None` if it does not exist and the run has left it out.
    pub id: Option<EntryId>,
    pub former_urns: Vec<Urn>,
    pub providers: BTreeMap<String, Urn>,
    pub protect: bool,
    pub retain_on_delete: bool,
    pub deleted_with: Option<EntryId>,
    pub transforms: Vec<Arc<dyn Transform>>,
    pub standing: Standing,
}

/// How a declaration relates to the old state.
pub(crate) enum Match {
    Fresh,
    /// The same object, perhaps under another URN.
    Kept(Entry),
    /// The URN stood for this entry, and now stands for a new object.
    Outgrown(Entry),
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

    pub fn fate(&self, id: EntryId) -> Option<Fate> {
        self.fates.get(&id).copied()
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

    pub fn declare(&mut self, urn: &Urn) -> Result<(), Halt> {
        if self.declarations.contains_key(urn) {
            return Err(Halt::Failed(format!(
                "Duplicate resource URN '{urn}': two resources of this type are named `{}`. Give each a name of its own, \
                 even where one is read with `.get` and the other is created or imported",
                urn.name()
            )));
        }
        self.declarations.insert(urn.clone(), Declaration::UnderWay);
        Ok(())
    }

    pub fn place(&mut self, urn: &Urn, placed: Placed) {
        if let Some((id, resource)) = placed.id.and_then(|id| Some((id, self.now.get(id)?))) {
            self.family.add(id, &resource.links);
        }
        self.declarations.insert(urn.clone(), Declaration::Placed(Arc::new(placed)));
    }

    pub fn refuse(&mut self, urn: &Urn) {
        self.declarations.insert(urn.clone(), Declaration::Refused);
    }

    /// Notes that a child of `parent` was refused, and that the run has said why.
    pub fn note_trouble(&mut self, parent: Option<&Urn>) {
        let parent = parent.and_then(|urn| self.placed(urn, "parent").ok()?.id);
        self.troubled.extend(lineage(&self.now, parent));
    }

    /// Whether it, or anything under it, was refused.
    pub fn is_troubled(&self, urn: &Urn) -> bool {
        match self.declarations.get(urn) {
            Some(Declaration::Refused) => true,
            Some(Declaration::Placed(placed)) => placed.id.is_some_and(|id| self.troubled.contains(&id)),
            Some(Declaration::UnderWay) | None => false,
        }
    }

    /// What the components that `links` depend on hold by now.
    pub fn implied_dependencies(&self, links: &Links) -> Vec<EntryId> {
        self.family.implied_by(links, &self.now)
    }

    /// A resource that another one refers to as its `relation`.
    pub fn placed(&self, urn: &Urn, relation: &str) -> Result<Arc<Placed>, Halt> {
        match self.declarations.get(urn) {
            Some(Declaration::Placed(placed)) => Ok(placed.clone()),
            Some(Declaration::Refused) => Err(Halt::Stopped),
            _ => Err(Halt::Failed(format!("its {relation} {urn} has not been registered"))),
        }
    }

    pub fn any_undeployed(&self) -> Option<Urn> {
        let undeployed =
            self.declarations.iter().find(|(_, declaration)| !matches!(declaration, Declaration::Placed(_)));
        undeployed.map(|(urn, _)| urn.clone())
    }

    fn old(&self, id: EntryId) -> Option<Entry> {
        Some((id, self.before.get(id)?.clone()))
    }

    /// The old entry that `urn` stood for, or failing that the first of `former`.
    pub fn find_by_name(&mut self, urn: &Urn, former: &[Urn]) -> Result<Option<Entry>, Halt> {
        let Some(id) = [urn].into_iter().chain(former).find_map(|name| self.before.current(name)) else {
            return Ok(None);
        };
        match self.named_by.insert(id, urn.clone()) {
            Some(other) if other != *urn => Err(Halt::Failed(format!(
                "it and {other} both claim to have been the same resource; remove the alias from one of them"
            ))),
            _ => Ok(self.old(id)),
        }
    }

    /// The creates of earlier runs under these URNs whose result is not known.
    pub fn interrupted_by_name(&self, urn: &Urn, former: &[Urn]) -> Vec<Entry> {
        let ids = [urn].into_iter().chain(former).filter_map(|name| self.interrupted.get(name)).flatten();
        ids.filter_map(|id| self.old(*id)).filter(|(_, resource)| resource.stage == Stage::Creating).collect()
    }

    pub fn interrupted_by_key(&self, key: &ObjectKey) -> Option<Entry> {
        self.old(*self.old_keys.get(key)?).filter(|(_, resource)| resource.stage == Stage::Creating)
    }

    /// Records what an interrupted create turned out to have made, unless another task has found out first.
    pub fn settle(&mut self, id: EntryId, made: Option<Resource>) {
        if self.before.get(id).is_some_and(|resource| resource.stage == Stage::Creating) {
            let record = made.map_or(Record::Remove(id), |resource| Record::Put(id, Arc::new(resource)));
            self.before.apply(record.clone());
            self.record(record);
        }
    }

    /// Rewrites an old entry, as if the last run had left it so.
    pub fn amend(&mut self, id: EntryId, amended: impl Fn(&Resource) -> Option<Resource>) {
        if let Some((old, new)) = self.before.get(id).and_then(|old| Some((old.clone(), amended(old)?))) {
            old.key.as_ref().map(|key| self.old_keys.remove(key));
            self.old_keys.extend(new.key.clone().map(|key| (key, id)));
            self.before.apply(Record::Put(id, Arc::new(new)));
            if let Some(new) = self.now.get(id).and_then(|it| amended(it)) {
                self.record(Record::Put(id, Arc::new(new)));
            }
        }
    }

    /// Gives a declaration its old entry: the one with its key, or failing that the one with its name.
    pub fn claim(&mut self, new: &Resource, identity: &Identity, by_name: Option<Entry>) -> Result<Match, Halt> {
        if let Some(key) = identity.key() {
            self.claim_key(key, &new.urn)?;
            if let Some(entry) = self.old_keys.get(key).and_then(|id| self.old(*id)) {
                self.fates.insert(entry.0, Fate::Kept);
                return Ok(Match::Kept(entry));
            }
        }
        let Some((id, old)) = by_name.filter(|(id, _)| self.fate(*id) != Some(Fate::Kept)) else {
            let kind = new.urn.type_token().rsplit(':').next().filter(|_| *identity == Identity::Undetermined);
            self.undetermined_kinds.extend(kind.map(str::to_owned));
            return Ok(Match::Fresh);
        };
        let same_sort = old.role == new.role
            && (old.role == Role::Component || old.urn.package() == new.urn.package())
            && old.urn.provided_package() == new.urn.provided_package();
        let same_object = match identity {
            Identity::Undetermined => true,
            Identity::None => old.key.is_none(),
            Identity::Named(_) | Identity::Generated(_) => false,
        };
        if same_sort && same_object {
            self.fates.insert(id, Fate::Kept);
            return Ok(Match::Kept((id, old)));
        }
        Ok(Match::Outgrown((id, old)))
    }

    /// Gives a declaration that the run leaves alone its entry, which then stays as it is.
    pub fn hold(&mut self, urn: &Urn, key: Option<&ObjectKey>, by_name: Option<Entry>) -> Result<Option<Entry>, Halt> {
        key.map(|key| self.claim_key(key, urn)).transpose()?;
        let by_key = key.and_then(|key| self.old(*self.old_keys.get(key)?));
        let entry = by_key.or(by_name.filter(|(id, _)| self.fate(*id).is_none()));
        self.fates.extend(entry.iter().map(|(id, _)| (*id, Fate::Kept)));
        Ok(entry)
    }

    /// Starts afresh from the state as it is now, after a program has run only to provide its hooks and providers.
    pub fn forget_claims(&mut self) {
        self.before = self.now.clone();
        self.fates.clear();
    }

    pub fn is_source(&self, id: EntryId) -> bool {
        self.sources.contains(&id)
    }

    /// Whether the update may find that a resource which this preview takes for new is really this one, renamed.
    pub fn may_yet_be_claimed(&self, resource: &Resource) -> bool {
        resource
            .key
            .as_ref()
            .is_some_and(|key| self.any_key_is_undetermined || self.undetermined_kinds.contains(&key.kind))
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

    /// Whether the program has declared this URN, or the state had it.
    pub fn knows(&self, urn: &Urn) -> bool {
        self.declarations.contains_key(urn) || self.before.entries().any(|(_, resource)| resource.urn == *urn)
    }

    pub fn claim_key(&mut self, key: &ObjectKey, urn: &Urn) -> Result<(), Halt> {
        match self.declared_keys.insert(key.clone(), urn.clone()) {
            Some(other) if other != *urn => Err(Halt::Failed(format!(
                "{key} is declared twice, by {other} and by {urn}. An object has one owner: remove or rename one of \
                 the two, or make it a Patch resource"
            ))),
            _ => Ok(()),
        }
    }

    pub fn set_fate(&mut self, id: EntryId, fate: Fate) {
        self.fates.insert(id, fate);
    }

    /// Notes that a replacement is shown for an entry, unless another resource has claimed it.
    pub fn give_up(&mut self, id: EntryId) {
        self.fates.entry(id).or_insert(Fate::Replaced);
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

    /// SDKs send empty outputs after an exception, so outputs wait here until the program has succeeded.
    pub fn hold_outputs(&mut self, urn: Urn, outputs: Value) {
        self.outputs.insert(urn, outputs);
    }

    pub fn held_outputs(&self, urn: &Urn) -> Option<&Map> {
        self.outputs.get(urn).filter(|outputs| !outputs.is_secret())?.as_object()
    }

    pub fn commit_outputs(&mut self, preview: bool) {
        for (urn, outputs) in std::mem::take(&mut self.outputs) {
            let Some(id) = self.now.current(&urn) else { continue };
            let Some(component) = self.now.get(id).filter(|resource| resource.role == Role::Component) else {
                continue;
            };
            if outputs.is_unknown() {
                self.stack_outputs_unknown |= preview && urn.is_stack();
                continue;
            }
            let hide = |value: &Value| if outputs.is_secret() { value.clone().into_secret() } else { value.clone() };
            // In an update, only what a targeted run has left out is unknown. Such an output keeps its old value.
            let known = |(key, value): (&String, &Value)| {
                let value = if preview || !value.contains_unknown() {
                    hide(value)
                } else {
                    component.outputs.get(key)?.clone()
                };
                Some((key.clone(), value))
            };
            let outputs: Map = outputs.as_object().into_iter().flatten().filter_map(known).collect();
            self.put(id, Resource { outputs, ..(**component).clone() });
        }
    }

    pub fn stack_outputs_unknown(&self) -> bool {
        self.stack_outputs_unknown
    }
}
