//! A provisioner for every storage class. The controller manager does the binding.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use super::reaction::{HELD, Reaction, Write, annotation, is_set};

const PROVISIONER: &str = "sim.windlass";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const LEGACY_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

/// Whether a claim is unbound and leaves the choice of volume to a provisioner.
pub fn wants_volume(claim: &DynamicObject) -> bool {
    let spec = &claim.data["spec"];
    claim.metadata.deletion_timestamp.is_none()
        && !is_set(claim, HELD)
        && spec["volumeName"].is_null()
        && spec["selector"].is_null()
        && class_name(claim) != Some("")
}

/// A class that does not exist is served too: the cluster that a rehearsal stands for would have it.
pub fn provision(claim: &DynamicObject, classes: &[DynamicObject], volumes: &[DynamicObject]) -> Reaction {
    let class_name = class_name(claim);
    let class = classes.iter().find(|class| class.metadata.name.as_deref() == class_name).map(|class| &class.data);
    let awaits_pod = class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer")
        && annotation(claim, SELECTED_NODE).is_none();
    let left_to_declared_volumes = match class {
        Some(class) => class["provisioner"] == "kubernetes.io/no-provisioner",
        None => volumes
            .iter()
            .map(|volume| &volume.data["spec"])
            .any(|volume| volume["storageClassName"].as_str() == class_name && volume["csi"]["driver"] != PROVISIONER),
    };
    if awaits_pod || left_to_declared_volumes {
        return Reaction::default();
    }
    let spec = &claim.data["spec"];
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    Write::Volume(json!({
        "metadata": { "name": name, "annotations": { PROVISIONED_BY: PROVISIONER } },
        "spec": {
            "claimRef": {
                "apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": claim.namespace(),
                "name": claim.name_any(), "uid": claim.uid(),
            },
            "capacity": { "storage": spec["resources"]["requests"]["storage"] },
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": class_name,
            "persistentVolumeReclaimPolicy": class.and_then(|class| class["reclaimPolicy"].as_str()).unwrap_or("Delete"),
            "csi": { "driver": PROVISIONER, "volumeHandle": name },
        },
    }))
    .into()
}

pub fn react_to_volume(volume: &DynamicObject) -> Reaction {
    if volume.data["spec"]["persistentVolumeReclaimPolicy"] != "Delete" || volume.metadata.deletion_timestamp.is_some()
    {
        Reaction::default()
    } else if volume.data["status"]["phase"] == "Released" {
        Write::Delete.into()
    } else if annotation(volume, PROVISIONED_BY).is_none_or(|name| name.starts_with("kubernetes.io/")) {
        // Otherwise the controller manager reclaims it, and for a hostPath under /tmp that deletes real files.
        Write::Annotation { key: PROVISIONED_BY, value: PROVISIONER.to_owned() }.into()
    } else {
        Reaction::default()
    }
}

fn class_name(claim: &DynamicObject) -> Option<&str> {
    annotation(claim, LEGACY_CLASS).or(claim.data["spec"]["storageClassName"].as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::node::reaction::object;

    fn claim(annotations: Value, spec: Value) -> DynamicObject {
        object(json!({ "metadata": { "name": "data", "uid": "1", "annotations": annotations }, "spec": spec }))
    }

    #[test]
    fn a_claim_that_is_held_or_picks_its_own_volume_gets_none() {
        assert!(wants_volume(&claim(json!({}), json!({}))));
        assert!(!wants_volume(&claim(json!({ HELD: "true" }), json!({}))));
        for spec in [json!({ "volumeName": "disk" }), json!({ "selector": {} }), json!({ "storageClassName": "" })] {
            assert!(!wants_volume(&claim(json!({}), spec)));
        }
    }

    #[test]
    fn a_late_binding_class_waits_for_the_scheduler_and_sets_the_reclaim_policy() {
        let classes = [object(json!({
            "metadata": { "name": "late" }, "volumeBindingMode": "WaitForFirstConsumer", "reclaimPolicy": "Retain",
        }))];
        let spec = json!({ "storageClassName": "late" });
        assert_eq!(provision(&claim(json!({}), spec.clone()), &classes, &[]), Reaction::default());
        let reaction = provision(&claim(json!({ SELECTED_NODE: "sim-node" }), spec), &classes, &[]);
        let [Write::Volume(volume)] = &reaction.writes[..] else { panic!("{reaction:?}") };
        assert_eq!(volume["spec"]["persistentVolumeReclaimPolicy"], "Retain");
    }

    #[test]
    fn an_unknown_class_is_served_unless_volumes_were_declared_for_it() {
        let claim = claim(json!({}), json!({ "storageClassName": "manual" }));
        assert_eq!(provision(&claim, &[], &[]).writes.len(), 1);
        let declared = object(json!({ "metadata": {}, "spec": { "storageClassName": "manual" } }));
        assert_eq!(provision(&claim, &[], &[declared]), Reaction::default());
    }

    #[test]
    fn a_released_volume_is_deleted_unless_it_is_retained() {
        let released = |policy: &str| {
            let spec = json!({ "persistentVolumeReclaimPolicy": policy });
            react_to_volume(&object(json!({ "metadata": {}, "spec": spec, "status": { "phase": "Released" } })))
        };
        assert_eq!(released("Delete"), Write::Delete.into());
        assert_eq!(released("Retain"), Reaction::default());
    }
}
