//! Deletes what the program no longer declares, dependents first. It runs only if nothing at all has gone wrong.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::task::JoinSet;
use windlass_model::{EntryId, Op, Reason, Record, Role, Stage, Step};

use crate::Verdict;
use crate::ledger::{Entry, Fate};
use crate::run::{Halt, Run};

/// What becomes of the object of an entry that leaves the state.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Disposal {
    Delete,
    /// It stays, by the user's wish or because it is out of reach.
    Retain,
    /// It is not ours, or no longer this entry's.
    Discard,
    /// There is none.
    Nothing,
}

impl Run {
    pub async fn prune(self: &Arc<Self>) {
        if !self.is_healthy() {
            return;
        }
        let owners: Vec<Entry> = self.doomed().into_iter().filter(|(_, it)| it.role == Role::Managed).collect();
        let switching = self.settings.switch_cluster;
        let unreachable = self.start_providers_of(&owners, |provider| switching || provider.superseded).await;
        let out_of_reach = |(_, resource): &Entry| resource.links.provider.and_then(|id| unreachable.get(&id));
        if self.is_healthy() {
            self.recover_all(&owners.iter().filter(|entry| out_of_reach(entry).is_none()).cloned().collect::<Vec<_>>())
                .await;
        }

        let doomed = self.doomed();
        let disposals = self.disposals(&doomed, |entry| out_of_reach(entry).is_some());
        self.refuse_protected(&doomed, &disposals);
        if !self.is_healthy() {
            return;
        }
        for (entry, cause) in doomed.iter().filter_map(|entry| Some((entry, out_of_reach(entry)?))) {
            let cause = cause.lines().next().unwrap_or_default();
            self.reporter_for(&entry.1.urn).warn(format!("abandoned on a cluster that is out of reach: {cause}"));
        }
        self.remove_in_order(doomed, disposals).await;
    }

    /// The entries that no declaration has kept, each after those that it depends on.
    fn doomed(&self) -> Vec<Entry> {
        let ledger = self.ledger();
        let entries = ledger.now().in_dependency_order().into_iter();
        entries.filter(|(id, _)| ledger.fate(*id) != Some(Fate::Kept)).map(|(id, it)| (id, it.clone())).collect()
    }

    fn disposals(&self, doomed: &[Entry], out_of_reach: impl Fn(&Entry) -> bool) -> Vec<Disposal> {
        let ledger = self.ledger();
        // Two providers may know one cluster by different identities, and so one object by two keys.
        let kept = ledger.now().entries().filter(|(id, _)| ledger.fate(*id) == Some(Fate::Kept));
        let kept_uids: HashSet<&String> = kept.filter_map(|(_, resource)| resource.uid.as_ref()).collect();
        let disposal = |entry @ (_, resource): &Entry| match resource.role {
            Role::Component | Role::Provider => Disposal::Nothing,
            Role::External => Disposal::Discard,
            Role::Managed if resource.stage == Stage::Deleted => Disposal::Nothing,
            Role::Managed if resource.uid.as_ref().is_some_and(|uid| kept_uids.contains(uid)) => Disposal::Discard,
            Role::Managed if resource.options.retain_on_delete || out_of_reach(entry) => Disposal::Retain,
            Role::Managed => Disposal::Delete,
        };
        doomed.iter().map(disposal).collect()
    }

    /// Checked before the first delete, so that a refused destroy leaves the stack whole.
    fn refuse_protected(&self, doomed: &[Entry], disposals: &[Disposal]) {
        for ((_, resource), disposal) in doomed.iter().zip(disposals) {
            // A component is only a grouping: whatever it protected is protected in its own right.
            let is_object = resource.role == Role::Managed && matches!(disposal, Disposal::Delete | Disposal::Retain);
            if resource.options.protect && (is_object || resource.role == Role::Provider) {
                let message = "it cannot be deleted because it is protected. To delete it, first run an update that \
                               declares it without the `protect` option";
                self.fail(Verdict::ResourceFailed, Some(&resource.urn), message);
            }
        }
    }

    async fn remove_in_order(self: &Arc<Self>, doomed: Vec<Entry>, disposals: Vec<Disposal>) {
        let positions: HashMap<EntryId, usize> =
            doomed.iter().enumerate().map(|(index, (id, _))| (*id, index)).collect();
        // Only links to earlier entries count, so even a damaged state with a cycle cannot stall this.
        let held_up_by = |index: usize| {
            let links = doomed[index].1.links.all().filter_map(|id| positions.get(&id).copied());
            links.filter(|&position| position < index).collect::<HashSet<_>>()
        };
        let mut dependents = vec![0_usize; doomed.len()];
        (0..doomed.len()).flat_map(held_up_by).for_each(|position| dependents[position] += 1);

        let mut tasks = JoinSet::new();
        let mut free: Vec<usize> = (0..doomed.len()).rev().filter(|&index| dependents[index] == 0).collect();
        loop {
            for index in free.drain(..).filter(|_| !self.stop.is_cancelled()) {
                let (run, entry, disposal) = (self.clone(), doomed[index].clone(), disposals[index]);
                tasks.spawn(async move { run.remove(entry, disposal).await.map(|()| index) });
            }
            match tasks.join_next().await {
                None => return,
                Some(Ok(Ok(index))) => {
                    for position in held_up_by(index) {
                        dependents[position] -= 1;
                        free.extend((dependents[position] == 0).then_some(position));
                    }
                }
                Some(Ok(Err(_reported))) => {}
                Some(Err(error)) => {
                    self.fail(Verdict::ResourceFailed, None, &format!("a delete ended without a result: {error}"));
                }
            }
        }
    }

    async fn remove(&self, entry: Entry, disposal: Disposal) -> Result<(), Halt> {
        let (id, old) = (entry.0, entry.1.clone());
        let was_replaced = self.ledger().fate(id) == Some(Fate::Replaced);
        let op = match disposal {
            Disposal::Discard => Op::Discard,
            _ if was_replaced => Op::DeleteReplaced,
            _ => Op::Delete,
        };
        let mut step = Step::new(op, old.urn.clone(), Some(old.clone()), None);
        step.reasons.extend((disposal == Disposal::Retain).then_some(Reason::Retained));
        let work = async {
            if disposal == Disposal::Delete && !self.preview {
                self.delete(&entry, &*self.provider_of(&old).await?, Record::Remove(id)).await?;
            } else {
                self.ledger().record(Record::Remove(id));
            }
            Ok(None)
        };
        self.step(step, work).await.map(drop)
    }
}
