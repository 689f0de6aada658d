//! Matches declarations with the entries of the old state. Each entry is claimed once, and a key wins over a name.

use std::sync::Arc;

use windlass_model::{EntryId, ObjectKey, Record, Resource, Role, Stage, Urn};

use super::{Entry, Ledger};
use crate::Identity;
use crate::run::Halt;

/// What the program has said of an entry. One that it has said nothing of is deleted when it ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Kept,
    /// Its resource has a new object. It is deleted when the program ends, unless another resource claims it.
    Replaced,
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

    pub fn claim_key(&mut self, key: &ObjectKey, urn: &Urn) -> Result<(), Halt> {
        match self.declared_keys.insert(key.clone(), urn.clone()) {
            Some(other) if other != *urn => Err(Halt::Failed(format!(
                "{key} is declared twice, by {other} and by {urn}. An object has one owner: remove or rename one of \
                 the two, or make it a Patch resource"
            ))),
            _ => Ok(()),
        }
    }

    /// Whether the update may find that a resource which this preview takes for new is really this one, renamed.
    pub fn may_yet_be_claimed(&self, resource: &Resource) -> bool {
        resource
            .key
            .as_ref()
            .is_some_and(|key| self.any_key_is_undetermined || self.undetermined_kinds.contains(&key.kind))
    }

    pub fn fate(&self, id: EntryId) -> Option<Fate> {
        self.fates.get(&id).copied()
    }

    pub fn set_fate(&mut self, id: EntryId, fate: Fate) {
        self.fates.insert(id, fate);
    }

    /// Notes that a replacement is shown for an entry, unless another resource has claimed it.
    pub fn give_up(&mut self, id: EntryId) {
        self.fates.entry(id).or_insert(Fate::Replaced);
    }

    /// Starts afresh from the state as it is now, after a program has run only to provide its hooks and providers.
    pub fn forget_claims(&mut self) {
        self.before = self.now.clone();
        self.fates.clear();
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

    fn old(&self, id: EntryId) -> Option<Entry> {
        Some((id, self.before.get(id)?.clone()))
    }
}
