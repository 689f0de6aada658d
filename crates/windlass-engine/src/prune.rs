//! Deletes what the program no longer declares, dependents first. It runs only if nothing at all has gone wrong.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::task::JoinSet;
use windlass_model::{EntryId, Op, Reason, Record, Resource, Role, Stage, Step, Urn};

use crate::family::implied_dependencies;
use crate::ledger::{Entry, Fate};
use crate::run::{Halt, Run};
use crate::{Doomed, HookPoint, HookedOperation, Verdict};

/// What becomes of the object of an entry that leaves the state.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Disposal {
    Delete,
    /// It goes with another resource, with no request of its own.
    WithAnother,
    /// It stays, by the user's wish or because it is out of reach.
    Retain,
    /// It is not ours, or no longer this entry's.
    Discard,
    /// There is none.
    Nothing,
}

/// What tells one object from another where there is no key.
fn address(resource: &Resource) -> Option<(EntryId, &str, &str)> {
    let id = resource.id.as_deref().filter(|_| resource.key.is_none())?;
    Some((resource.links.provider?, resource.urn.type_token(), id))
}

impl Run {
    pub async fn prune(self: &Arc<Self>) {
        let owners: Vec<Entry> = self.doomed().into_iter().filter(|(_, it)| it.role == Role::Managed).collect();
        let unreachable = self.start_providers_of(&owners).await;
        let out_of_reach = |(_, resource): &Entry| resource.links.provider.and_then(|id| unreachable.get(&id));
        if self.is_healthy() {
            self.recover_all(&owners.iter().filter(|entry| out_of_reach(entry).is_none()).cloned().collect::<Vec<_>>())
                .await;
        }
        if !self.is_healthy() {
            return;
        }

        let doomed = self.doomed();
        let disposals = self.disposals(&doomed, |entry| out_of_reach(entry).is_some());
        if let Err(Halt::Failed(message) | Halt::Fatal(message)) = self.review(&doomed, &disposals).await {
            self.fail(Verdict::ResourceFailed, None, &message);
        }
        if !self.is_healthy() {
            return;
        }
        for (entry, cause) in doomed.iter().filter_map(|entry| Some((entry, out_of_reach(entry)?))) {
            let cause = cause.lines().next().unwrap_or_default();
            self.reporter_for(&entry.1.urn).warn(format!("abandoned on a cluster that is out of reach: {cause}"));
        }
        self.remove_in_order(doomed, disposals).await;
    }

    /// The selected entries that no declaration has kept and no other entry needs, each after those that it depends on.
    fn doomed(&self) -> Vec<Entry> {
        let selection = &self.settings.selection;
        let (mut doomed, mut blocked) = (Vec::new(), Vec::new());
        let ledger = self.ledger();
        let selected = selection.over(ledger.now());
        let implied = implied_dependencies(ledger.now());
        let mut needed_by = HashMap::<EntryId, &Urn>::new();
        for (id, resource) in ledger.now().in_dependency_order().into_iter().rev() {
            let spared = selection.exclude_protected && resource.options.protect;
            let goes = match ledger.fate(id) {
                Some(fate) => fate == Fate::Replaced,
                None => selected.get(&id) == Some(&true) && !spared,
            };
            match needed_by.get(&id) {
                None if goes => {
                    doomed.push((id, resource.clone()));
                    continue;
                }
                Some(dependent)
                    if goes
                        && !selection.targets.is_empty()
                        && resource.is_current()
                        && !resource.urn.is_default_provider() =>
                {
                    blocked.push((resource.urn.clone(), (*dependent).clone()));
                }
                _ => {}
            }
            // What this run has registered needs only what its components still hold, and its links say that.
            let unsaid = implied.get(&id).filter(|_| ledger.fate(id).is_none()).into_iter().flatten().copied();
            needed_by.extend(resource.links.all().chain(unsaid).map(|link| (link, &resource.urn)));
        }
        drop(ledger);
        for (urn, dependent) in blocked {
            let message =
                format!("it cannot be deleted while {dependent} needs it. Target that too, or add --target-dependents");
            self.fail(Verdict::ResourceFailed, Some(&urn), &message);
        }
        doomed.reverse();
        doomed
    }

    fn disposals(&self, doomed: &[Entry], out_of_reach: impl Fn(&Entry) -> bool) -> Vec<Disposal> {
        let ledger = self.ledger();
        // Two providers may know one cluster by different identities, and so one object by two keys.
        let kept = || ledger.now().entries().filter(|(id, _)| ledger.fate(*id) == Some(Fate::Kept)).map(|(_, it)| it);
        let kept_uids: HashSet<&String> = kept().filter_map(|resource| resource.uid.as_ref()).collect();
        let imported: HashSet<_> =
            kept().filter(|it| it.options.import_id.is_some()).filter_map(|it| address(it)).collect();
        let retained = |id| ledger.now().get(id).is_some_and(|it| it.options.retain_on_delete);
        let going: HashSet<EntryId> = doomed.iter().map(|(id, _)| *id).filter(|id| !retained(*id)).collect();
        let goes_with = |id| going.contains(&id) || ledger.is_replacement(id);
        let disposal = |entry @ (_, resource): &Entry| match resource.role {
            Role::Component => Disposal::Delete,
            Role::Provider => Disposal::Nothing,
            Role::External => Disposal::Discard,
            Role::Managed if resource.stage == Stage::Deleted => Disposal::Nothing,
            Role::Managed if resource.uid.as_ref().is_some_and(|uid| kept_uids.contains(uid)) => Disposal::Discard,
            Role::Managed if address(resource).is_some_and(|it| imported.contains(&it)) => Disposal::Discard,
            Role::Managed if resource.options.retain_on_delete || out_of_reach(entry) => Disposal::Retain,
            Role::Managed if resource.links.deleted_with.is_some_and(goes_with) => Disposal::WithAnother,
            Role::Managed => Disposal::Delete,
        };
        doomed.iter().map(disposal).collect()
    }

    /// All that could refuse a delete is asked before the first one, so that a refused destroy leaves the stack whole.
    async fn review(&self, doomed: &[Entry], disposals: &[Disposal]) -> Result<(), Halt> {
        let mut objects = Vec::new();
        for ((id, resource), disposal) in doomed.iter().zip(disposals) {
            if self.ledger().may_yet_be_claimed(resource) {
                continue;
            }
            // A component is only a grouping: whatever it protected is protected in its own right.
            let is_object =
                resource.role == Role::Managed && !matches!(disposal, Disposal::Discard | Disposal::Nothing);
            if resource.options.protect && (is_object || resource.role == Role::Provider) {
                let message = "it cannot be deleted because it is protected. Remove its `protect` option in an update that \
                               still declares it, or run `windlass state unprotect`";
                self.fail(Verdict::ResourceFailed, Some(&resource.urn), message);
            }
            if *disposal == Disposal::Delete {
                let points = [HookPoint::Before(HookedOperation::Delete), HookPoint::After(HookedOperation::Delete)];
                if let Some(halt) = points.into_iter().find_map(|point| self.hooks_at(point, resource).err()) {
                    self.report(&resource.urn, &halt);
                }
            }
            if is_object && *disposal != Disposal::Retain {
                let replaced = self.ledger().fate(*id) == Some(Fate::Replaced) || resource.superseded;
                objects.push(Doomed { resource: resource.clone(), replaced });
            }
        }
        if self.is_healthy() { self.review_deletes(objects).await } else { Ok(()) }
    }

    async fn remove_in_order(self: &Arc<Self>, doomed: Vec<Entry>, disposals: Vec<Disposal>) {
        let positions: HashMap<EntryId, usize> =
            doomed.iter().enumerate().map(|(index, (id, _))| (*id, index)).collect();
        let implied = implied_dependencies(self.ledger().now());
        // Only links to earlier entries count, so even a damaged state with a cycle cannot stall this.
        let held_up_by = |index: usize| {
            let (id, resource) = &doomed[index];
            let unsaid = implied.get(id).into_iter().flatten().copied();
            let links = resource.links.all().chain(unsaid).filter_map(|id| positions.get(&id).copied());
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
        if self.ledger().may_yet_be_claimed(&old) {
            step.reasons.push(Reason::Asked(
                "undetermined: a resource whose name is not known yet may turn out to be this one".into(),
            ));
        }
        let work = async {
            if disposal == Disposal::Delete {
                self.delete(&entry, Record::Remove(id)).await?;
            } else {
                self.ledger().record(Record::Remove(id));
            }
            Ok(None)
        };
        self.step(step, work).await.map(drop)
    }
}
