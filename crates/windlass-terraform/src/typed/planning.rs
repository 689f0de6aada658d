//! The planned state of a typed resource. It needs no cluster.

use super::kind::{Kind, LIVE_ANNOTATIONS};
use super::mapper::{self, same_block};
use super::sharing;
use crate::diagnostic::Path;
use crate::resource::Change;
use crate::schema::Presence;
use crate::value::Value;

/// The planned state, and the changes that need a new object.
pub fn plan(kind: &Kind, change: &Change) -> (Value, Vec<Path>) {
    let Change { prior, config, private, .. } = change;
    let mut planned = mapper::plan(&kind.fields, config, prior);
    planned.set("timeouts", config["timeouts"].clone());
    if prior.is_null() {
        planned.set("id", Value::Unknown);
        return (planned, Vec::new());
    }
    planned.set("id", prior["id"].clone());
    sharing::keep_foreign(&mut planned, prior, private);
    (kind.planned)(&mut planned, prior, config);
    // An object does not tell how it was waited for.
    let mut compared = planned.clone();
    if let Some(switch) = kind.wait.switch().filter(|_| private.imported) {
        compared.set(switch, prior[switch].clone());
    }
    if !private.unready && same_block(&kind.fields, prior, &compared) && timeouts(prior).eq(timeouts(&planned)) {
        return (prior.clone(), Vec::new());
    }
    // A wait that failed is tried again, and whatever it may bring is unknown. That also makes the plan an update.
    let awaited = kind.fields.iter().filter(|field| private.unready && field.presence == Presence::Computed);
    for name in awaited.map(|field| field.name).chain([LIVE_ANNOTATIONS]) {
        planned.set(name, Value::Unknown);
    }
    if let [metadata] = planned["metadata"].items() {
        let mut metadata = metadata.clone();
        metadata.set("generation", Value::Unknown);
        metadata.set("resource_version", Value::Unknown);
        planned.set("metadata", Value::List(vec![metadata]));
    }
    let replacements = mapper::replacements(&kind.fields, prior, &planned);
    (planned, replacements)
}

fn timeouts(state: &Value) -> impl Iterator<Item = (&str, &Value)> {
    state["timeouts"].entries().filter(|(_, limit)| !limit.is_null())
}
