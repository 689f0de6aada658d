//! Looks for drift and nothing else: no program runs, and nothing is planned or stored.

use std::sync::Arc;

use windlass_model::{Drift, EntryId, FieldDrift, Resource, Role, Snapshot, Stage, Value};

use crate::ledger::Ledger;
use crate::run::{Halt, Run};
use crate::{Reporter, Settings};

/// What became of the look at one resource.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub id: EntryId,
    /// As the state has it.
    pub resource: Arc<Resource>,
    pub condition: Condition,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Unchanged,
    Drifted(Drift),
    /// Nothing is known, for this reason.
    Unchecked(String),
}

#[derive(Debug, thiserror::Error)]
#[error("the state has no resource {0}")]
pub struct UnknownResource(String);

/// Compares each selected resource that the stack manages with the real one. One failure hides no other result.
pub async fn survey(
    mut settings: Settings,
    snapshot: Snapshot,
    reporter: Reporter,
) -> Result<Vec<Sighting>, UnknownResource> {
    let is_known = |urn: &_| snapshot.entries().any(|(_, resource)| resource.urn == *urn);
    if let Some(urn) = settings.selection.first_unknown(is_known) {
        return Err(UnknownResource(urn.to_owned()));
    }
    let selected = settings.selection.over(&snapshot);
    let entries: Vec<_> = snapshot
        .entries()
        .filter(|(id, resource)| resource.role == Role::Managed && !resource.superseded && selected[id])
        .map(|(id, resource)| (id, resource.clone()))
        .collect();
    settings.refresh = true;
    reporter.conceal(settings.config.values());
    snapshot.entries().for_each(|(_, resource)| reporter.conceal_resource(resource));
    let run = &Run::new(settings, Ledger::new(snapshot, None), reporter);
    let sightings = entries.into_iter().map(|(id, resource)| async move {
        let condition = run.inspect(id, &resource).await.unwrap_or_else(|halt| match halt {
            Halt::Failed(message) | Halt::Fatal(message) => Condition::Unchecked(run.reporter.mask(&message)),
            Halt::Stopped => Condition::Unchecked("the check was interrupted".to_owned()),
        });
        Sighting { id, resource, condition }
    });
    Ok(futures::future::join_all(sightings).await)
}

impl Run {
    async fn inspect(&self, id: EntryId, stored: &Arc<Resource>) -> Result<Condition, Halt> {
        if !matches!(stored.stage, Stage::Ready | Stage::Unready(_)) {
            let reason = "a run is changing it, or was cut short while doing so; the next `windlass up` settles it";
            return Ok(Condition::Unchecked(reason.to_owned()));
        }
        let provider = self.provider_of(stored).await?;
        // Starting the provider may have told where an imported resource's object is.
        let resource = self.ledger().now().get(id).unwrap_or(stored).clone();
        let _slot = self.slots.acquire().await;
        let observation = self.unless_stopped(provider.inspect(&resource)).await??;
        Ok(match observation.filter(|observation| !observation.terminating) {
            None => Condition::Drifted(Drift::Gone),
            Some(observation) if observation.drift.is_empty() => Condition::Unchanged,
            Some(observation) => Condition::Drifted(masked(&observation.drift, &self.reporter)),
        })
    }
}

/// A field's name holds the keys of the list items on its way, and a key may be secret. And someone may have pasted
/// one of the stack's secrets into an ordinary field.
pub(crate) fn masked(fields: &[FieldDrift], reporter: &Reporter) -> Drift {
    let mask = |drift: &FieldDrift| FieldDrift {
        field: reporter.mask(&drift.field),
        live: drift.live.clone().map(|live| if holds_secret(&live, reporter) { live.into_secret() } else { live }),
        ..drift.clone()
    };
    Drift::Fields(fields.iter().map(mask).collect())
}

fn holds_secret(value: &Value, reporter: &Reporter) -> bool {
    match value {
        Value::String(text) => reporter.finds_secret_in(text),
        Value::Array(items) => items.iter().any(|item| holds_secret(item, reporter)),
        Value::Object(members) => {
            members.iter().any(|(key, member)| reporter.finds_secret_in(key) || holds_secret(member, reporter))
        }
        _ => false,
    }
}
