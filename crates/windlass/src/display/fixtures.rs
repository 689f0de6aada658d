//! Steps and runs for the renderers' tests.

use std::sync::Arc;
use std::time::Duration;

use windlass_engine::{Event, Outcome, Stream, Verdict};
use windlass_model::{Map, ObjectKey, Op, Resource, Role, Snapshot, Step, Urn, Value, diff, map_from_json};

use super::style::unstyled;
use super::{Output, Renderer};

pub fn typed_urn(token: &str, name: &str) -> Urn {
    Urn::new("dev", "shop", None, token, name).unwrap()
}

pub fn urn(kind: &str, name: &str) -> Urn {
    typed_urn(&format!("kubernetes:core/v1:{kind}"), name)
}

pub fn resource(urn: &Urn, inputs: serde_json::Value) -> Resource {
    let role = if urn.package() == "kubernetes" { Role::Managed } else { Role::Component };
    Resource { inputs: map_from_json(inputs), ..Resource::new(urn.clone(), role) }
}

/// The same resource, as the owner of the object `shop/<name>`.
pub fn owning(resource: &Resource, name: &str) -> Option<Arc<Resource>> {
    let (cluster, group, kind) = Default::default();
    let key = ObjectKey { cluster, group, kind, namespace: Some("shop".into()), name: name.into() };
    Some(Arc::new(Resource { key: Some(key), ..resource.clone() }))
}

/// A step with the sides that `op` has, and no inputs.
pub fn step(op: Op, urn: Urn) -> Step {
    let side = Arc::new(resource(&urn, serde_json::Value::Null));
    let old = (op != Op::Create).then(|| side.clone());
    Step::new(op, urn, old, (!matches!(op, Op::Delete | Op::DeleteReplaced)).then_some(side))
}

pub fn change(op: Op, urn: Urn, old: serde_json::Value, new: serde_json::Value) -> Step {
    let (old, new) = (resource(&urn, old), resource(&urn, new));
    Step { changes: diff(&old.inputs, &new.inputs), ..Step::new(op, urn, Some(old.into()), Some(new.into())) }
}

/// The events of steps that succeed one after another.
pub fn carried_out(steps: impl IntoIterator<Item = Step>) -> Vec<Event> {
    let events =
        |step: Arc<Step>| [Event::StepStarted(step.clone()), Event::StepFinished { resource: step.new.clone(), step }];
    steps.into_iter().map(Arc::new).flat_map(events).collect()
}

/// A success that counts the finished steps among `events`.
pub fn outcome(events: &[Event]) -> Outcome {
    let mut outcome = Outcome {
        verdict: Verdict::Succeeded,
        counts: Default::default(),
        old_outputs: Map::new(),
        outputs: Value::Object(Map::new()),
        snapshot: Snapshot::new(String::new()),
    };
    for event in events {
        if let Event::StepFinished { step, .. } = event {
            *outcome.counts.entry(step.op).or_default() += usize::from(step.is_counted());
        }
    }
    outcome
}

/// A whole run that ends after three seconds.
pub fn run(mut renderer: impl Renderer, events: Vec<Event>, outcome: Option<&Outcome>) -> Output {
    let mut out = Output::default();
    renderer.begin(&mut out);
    events.into_iter().for_each(|event| renderer.event(event, Duration::ZERO, &mut out));
    renderer.end(outcome, Duration::from_secs(3), &mut out);
    out
}

impl Output {
    pub fn plain(&self, stream: Stream) -> String {
        self.0.iter().filter(|(to, _)| *to == stream).map(|(_, text)| unstyled(text)).collect()
    }
}
