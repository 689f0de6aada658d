//! Compares the state with the cluster: drift, and what became of interrupted creates.

use std::sync::Arc;

use windlass_model::{Drift, EntryId, Map, Op, Record, Resource, Role, Stage, Step, diff};

use crate::execute::{with_outputs, written_resource};
use crate::ledger::Entry;
use crate::planner::Presence;
use crate::run::{Halt, Run};
use crate::survey::masked;
use crate::{Event, Found, Observation, Provider, Reporter, Verdict};

pub(crate) struct Seen {
    /// The old resource, refreshed if the run refreshes.
    pub resource: Arc<Resource>,
    pub presence: Presence,
    /// The live outputs, if they are not those of `resource`.
    pub outputs: Option<Map>,
}

impl Run {
    /// Asks the cluster what an interrupted create made. `at_hand` is tried before the entry's own provider, whose stored
    /// credentials may have expired.
    pub async fn recover(&self, (id, intent): Entry, at_hand: Option<&dyn Provider>) -> Result<(), Halt> {
        let first = match at_hand {
            Some(provider) => self.unless_stopped(provider.recover(&intent)).await?.ok(),
            None => None,
        };
        let made = match first {
            Some(made) => made,
            None => self.unless_stopped(self.provider_of(&intent).await?.recover(&intent)).await??,
        };
        let made = made.map(|written| written_resource(&intent, None, written));
        self.ledger().settle(id, made);
        Ok(())
    }

    /// Settles every interrupted create in `entries`, and reports those that cannot be.
    pub async fn recover_all(&self, entries: &[Entry]) {
        let interrupted = entries.iter().filter(|(_, resource)| resource.stage == Stage::Creating);
        let attempts = interrupted.map(|entry| async {
            if let Err(halt) = self.recover(entry.clone(), None).await {
                self.report(&entry.1.urn, &halt);
            }
        });
        futures::future::join_all(attempts).await;
    }

    /// The drift check of a declared resource. Under `--refresh` what it finds becomes the resource's state.
    pub async fn look_at(&self, id: EntryId, old: Arc<Resource>, provider: &dyn Provider) -> Result<Seen, Halt> {
        let refresh = self.settings.refresh;
        if old.stage == Stage::Deleted {
            return Ok(Seen { resource: old, presence: Presence::Gone, outputs: None });
        }
        let observation = match self.unless_stopped(provider.observe(&old)).await? {
            Ok(observation) => observation,
            Err(error) if refresh || old.stage != Stage::Ready => return Err(error.into()),
            Err(error) => {
                self.reporter_for(&old.urn).warn(format!("not checked for drift: {error}"));
                Some(Observation::default())
            }
        };
        self.report_drift(&old, observation.as_ref(), refresh);
        let presence = match &observation {
            None => Presence::Gone,
            Some(observation) if observation.terminating => Presence::Terminating,
            Some(_) => Presence::Present,
        };
        if !refresh {
            let outputs = observation.and_then(|observation| observation.refreshed).map(|live| live.outputs);
            return Ok(Seen { resource: old, presence, outputs });
        }
        let mut refreshed = match observation {
            Some(observation) => refreshed(&old, observation, &self.reporter),
            None => Resource { stage: Stage::Deleted, ..(*old).clone() },
        };
        let mut ledger = self.ledger();
        // Another resource may have taken its URN by now.
        refreshed.superseded = ledger.now().get(id).is_some_and(|latest| latest.superseded);
        Ok(Seen { resource: ledger.put(id, refreshed), presence, outputs: None })
    }

    fn report_drift(&self, old: &Resource, observation: Option<&Observation>, adopted: bool) {
        let drift = match observation {
            // What differs after our own unfinished write is nobody's drift.
            _ if matches!(old.stage, Stage::Deleting | Stage::Updating) => return,
            None | Some(Observation { terminating: true, .. }) => Drift::Gone,
            Some(observation) if observation.drift.is_empty() => return,
            Some(observation) => masked(&observation.drift, &self.reporter),
        };
        self.reporter.send(Event::Drift { urn: old.urn.clone(), drift, adopted });
    }

    pub async fn refresh_all(self: &Arc<Self>) {
        let selected = self.settings.selection.over(self.ledger().now());
        let entries = || -> Vec<Entry> {
            let ledger = self.ledger();
            ledger
                .now()
                .entries()
                .filter(|(id, _)| selected.get(id) == Some(&true))
                .map(|(id, it)| (id, it.clone()))
                .collect()
        };
        // What lies on a cluster that the stack has left is for the next update to delete or abandon.
        let left_behind = self.start_providers_of(&entries()).await;
        let within_reach = || {
            let mut entries = entries();
            entries.retain(|(_, resource)| resource.links.provider.is_none_or(|id| !left_behind.contains_key(&id)));
            entries
        };
        if self.is_healthy() {
            self.recover_all(&within_reach()).await;
        }
        if !self.is_healthy() {
            return;
        }
        let mut tasks = tokio::task::JoinSet::new();
        for (id, old) in within_reach() {
            let run = self.clone();
            tasks.spawn(async move {
                if let Err(halt) = run.refresh_one(id, old.clone()).await {
                    run.report(&old.urn, &halt);
                }
            });
        }
        while let Some(result) = tasks.join_next().await {
            if let Err(error) = result {
                self.fail(Verdict::ResourceFailed, None, &format!("a refresh ended without a result: {error}"));
            }
        }
    }

    async fn refresh_one(&self, id: EntryId, old: Arc<Resource>) -> Result<(), Halt> {
        let new = if matches!(old.role, Role::Managed | Role::External) && old.stage != Stage::Deleted {
            let observation = self.unless_stopped(self.provider_of(&old).await?.observe(&old)).await??;
            self.report_drift(&old, observation.as_ref(), true);
            observation.map(|observation| refreshed(&old, observation, &self.reporter))
        } else {
            Some((*old).clone())
        };
        let new = new.map(|new| self.ledger().put(id, new));
        let changes = new.as_ref().map(|new| diff(&old.inputs, &new.inputs)).unwrap_or_default();
        let op = match &new {
            None => Op::Delete,
            Some(_) if changes.is_empty() => Op::Same,
            Some(_) => Op::Update,
        };
        if new.is_none() {
            self.ledger().record(Record::Remove(id));
        }
        let step = Step { changes, ..Step::new(op, old.urn.clone(), Some(old), new.clone()) };
        self.step(step, async { Ok(new) }).await.map(drop)
    }
}

fn refreshed(old: &Resource, observation: Observation, reporter: &Reporter) -> Resource {
    let stage = match observation.unready {
        _ if old.role == Role::External => Stage::Ready,
        _ if observation.terminating => Stage::Deleting,
        // Only another write can tell which inputs it holds.
        _ if old.stage == Stage::Updating => Stage::Updating,
        Some(reason) => Stage::Unready(reporter.mask(&reason)),
        None => Stage::Ready,
    };
    let resource = Resource { stage, ..old.clone() };
    match observation.refreshed {
        Some(Found { id, uid, inputs, outputs, .. }) => {
            with_outputs(Resource { id: id.or_else(|| old.id.clone()), uid, inputs, ..resource }, outputs)
        }
        None => resource,
    }
}
