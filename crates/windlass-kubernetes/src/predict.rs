//! The outputs that a preview shows. Whatever the real write may give differently is unknown.

use windlass_model::{Change, Map, PropertyPath, Segment, Value};

use crate::annotations::Annotations;
use crate::inputs::{is_core, metadata_text, text};

const ASSIGNED_ON_CREATE: &str = "metadata.uid metadata.creationTimestamp metadata.resourceVersion";

fn paths(fields: &str) -> impl Iterator<Item = PropertyPath> {
    fields.split_whitespace().filter_map(|field| field.parse().ok())
}

/// From a dry run's answer, or from the inputs themselves if there is none.
pub fn created(inputs: &Map, dry_run: Option<Map>) -> Map {
    let mut outputs = dry_run.unwrap_or_else(|| inputs.clone());
    if let Some(uid) = metadata_text(&outputs, "uid").map(str::to_owned) {
        outputs.values_mut().for_each(|value| forget_text(value, &uid));
    }
    PropertyPath::of_keys(["metadata", "managedFields"]).set(&mut outputs, None);
    forget(&mut outputs, paths(ASSIGNED_ON_CREATE));
    outputs.insert("status".into(), Value::Unknown);
    forget_allocated(&mut outputs, inputs, None);
    forget_awaited(&mut outputs, inputs);
    outputs
}

/// From a dry run's answer, or else from the live outputs with the changed inputs laid over them.
pub fn updated(live: &Map, inputs: &Map, changes: &[Change], dry_run: Option<Map>) -> Map {
    let mut outputs = dry_run.unwrap_or_else(|| overlaid(live, inputs, changes));
    let in_metadata = |change: &Change| change.path.segments().first() == Some(&Segment::Key("metadata".into()));
    if outputs.contains_key("status") && !changes.iter().all(in_metadata) {
        outputs.insert("status".into(), Value::Unknown);
    }
    forget_allocated(&mut outputs, inputs, Some(live));
    forget_awaited(&mut outputs, inputs);
    outputs
}

/// For an update that may turn out to be a replacement.
pub fn forget_identity(outputs: &mut Map, inputs: &Map) {
    forget(outputs, paths(ASSIGNED_ON_CREATE));
    forget(outputs, paths("metadata.name").filter(|_| Annotations::of(inputs).autonamed()));
    forget_allocated(outputs, inputs, None);
}

fn overlaid(live: &Map, inputs: &Map, changes: &[Change]) -> Map {
    let mut outputs = live.clone();
    for change in changes {
        // The live list may hold other items than the declared one, so a list is taken whole.
        let keys = change.path.segments().iter().take_while(|segment| matches!(segment, Segment::Key(_)));
        let path: PropertyPath = keys.cloned().collect();
        path.set(&mut outputs, path.get(inputs));
    }
    outputs
}

fn forget(outputs: &mut Map, paths: impl Iterator<Item = PropertyPath>) {
    for path in paths {
        path.set(outputs, Some(Value::Unknown));
    }
}

/// A Job's selector and labels repeat its UID.
fn forget_text(value: &mut Value, made_up: &str) {
    match value.reveal_mut() {
        Value::Array(items) => items.iter_mut().for_each(|item| forget_text(item, made_up)),
        Value::Object(members) => members.values_mut().for_each(|member| forget_text(member, made_up)),
        leaf if leaf.as_str() == Some(made_up) => *leaf = Value::Unknown,
        _ => {}
    }
}

/// Addresses and ports that the program has left to the server, unless the live object has them already.
fn forget_allocated(outputs: &mut Map, inputs: &Map, live: Option<&Map>) {
    if !is_core(inputs, "Service") {
        return;
    }
    let spec = inputs.get("spec").and_then(Value::as_object).cloned().unwrap_or_default();
    let fields = match (text(&spec, "type"), text(&spec, "externalTrafficPolicy")) {
        (Some("ExternalName"), _) => "",
        (Some("LoadBalancer"), Some("Local")) => {
            "spec.clusterIP spec.clusterIPs spec.ports[*].nodePort spec.healthCheckNodePort"
        }
        (Some("LoadBalancer" | "NodePort"), _) => "spec.clusterIP spec.clusterIPs spec.ports[*].nodePort",
        _ => "spec.clusterIP spec.clusterIPs",
    };
    let is_settled = |path: &PropertyPath| {
        let kept = live.and_then(|live| path.get(live)).is_some_and(|value| Some(value) == path.get(outputs));
        kept || path.get(inputs).is_some_and(|value| value.as_str() != Some(""))
    };
    let open: Vec<_> =
        paths(fields).flat_map(|pattern| pattern.expand(outputs)).filter(|path| !is_settled(path)).collect();
    forget(outputs, open.into_iter());
}

/// What a `waitFor` waits for is written by a controller, after the write that a dry run stands for.
fn forget_awaited(outputs: &mut Map, inputs: &Map) {
    let Ok(Some(wait_for)) = Annotations::of(inputs).wait_for() else { return };
    let awaited = wait_for.awaited_fields().into_iter().map(PropertyPath::of_keys);
    forget(outputs, awaited.filter(|path| path.get(inputs).is_none_or(|declared| declared.as_str().is_none())));
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::{diff, map_from_json};

    use super::*;

    fn service(spec: serde_json::Value) -> Map {
        let wait = r#"jsonpath={.metadata.annotations.demo\.test/pool}"#;
        map_from_json(json!({"apiVersion": "v1", "kind": "Service", "spec": spec,
                             "metadata": {"name": "gate", "annotations": {"pulumi.com/waitFor": wait}}}))
    }

    fn at(outputs: &Map, path: &str) -> String {
        path.parse::<PropertyPath>().unwrap().get(outputs).unwrap().to_string()
    }

    #[test]
    fn what_a_dry_run_made_up_is_unknown() {
        let inputs = service(json!({"type": "NodePort", "ports": [{"port": 1}, {"port": 2, "nodePort": 30002}]}));
        let answer = service(json!({"clusterIP": "127.96.0.0", "ports": [{"nodePort": 32769}, {"nodePort": 30002}]}));
        let outputs = created(&inputs, Some(answer));
        for path in [
            "metadata.uid",
            "spec.clusterIP",
            "spec.ports[0].nodePort",
            "status",
            r#"metadata.annotations["demo.test/pool"]"#,
        ] {
            assert_eq!(at(&outputs, path), "[unknown]", "{path}");
        }
        assert_eq!(
            (at(&outputs, "spec.ports[1].nodePort"), at(&outputs, "metadata.name")),
            ("30002".into(), "\"gate\"".into())
        );
    }

    #[test]
    fn an_update_keeps_what_was_allocated_and_forgets_the_status() {
        let (old, new) = (service(json!({"selector": {"app": "a"}})), service(json!({"selector": {"app": "b"}})));
        let mut live = service(json!({"selector": {"app": "a"}, "clusterIP": "127.96.0.9"}));
        live.insert("status".into(), json!({}).into());
        let outputs = updated(&live, &new, &diff(&old, &new), None);
        let shown = ["spec.clusterIP", "spec.selector.app", "status"].map(|path| at(&outputs, path));
        assert_eq!(shown, ["\"127.96.0.9\"", "\"b\"", "[unknown]"]);
    }
}
