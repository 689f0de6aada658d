//! Claims and storage classes.

use super::common::{cluster_metadata, label_selector, namespaced_metadata};
use crate::typed::field::*;
use crate::typed::kind::{Kind, minutes};
use crate::typed::quantity::Quantity;
use crate::value::Value;

pub fn persistent_volume_claim() -> Kind {
    let spec = spec_with(quantity("requests").map().replaces_if(shrinks));
    let fields = vec![namespaced_metadata(), block("spec", spec).required()];
    Kind { has_identity: false, create_timeout: minutes(5), ..Kind::new("v1", "PersistentVolumeClaim", fields) }
        .awaited_once(flag("wait_until_bound").default(true))
}

pub fn claim_template() -> Vec<Field> {
    vec![namespaced_metadata(), block("spec", claim_spec()).required()]
}

pub fn claim_spec() -> Vec<Field> {
    spec_with(quantity("requests").map())
}

fn spec_with(requests: Field) -> Vec<Field> {
    let access_modes = &["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"];
    let resources = vec![requests, quantity("limits").map().replaces()];
    vec![
        string("access_modes").set().required().one_of(access_modes).replaces(),
        block("resources", resources).required(),
        block("selector", label_selector()).replaces(),
        string("storage_class_name").or_computed().replaces(),
        string("volume_name").or_computed().replaces(),
        string("volume_mode").or_computed().one_of(&["Filesystem", "Block"]).replaces(),
    ]
}

/// A size that is not known yet does not count: a guess must not cost a volume.
fn shrinks(before: &Value, after: &Value) -> bool {
    let size = |resources: &Value| resources["requests"]["storage"].as_str().and_then(Quantity::parse);
    size(before).zip(size(after)).is_some_and(|(before, after)| after < before)
}

pub fn storage_class() -> Kind {
    let topology = vec![blocks("match_label_expressions", vec![string("key"), string("values").set()])];
    let fields = vec![
        cluster_metadata(),
        string("storage_provisioner").api("provisioner").required().replaces(),
        string("parameters").map().replaces(),
        string("reclaim_policy").choice(&["Delete", "Retain", "Recycle"]).replaces(),
        string("volume_binding_mode").choice(&["Immediate", "WaitForFirstConsumer"]).replaces(),
        flag("allow_volume_expansion").default(true).always(),
        string("mount_options").set().replaces(),
        blocks("allowed_topologies", topology).at_most_one().replaces_on_count(),
    ];
    Kind { has_identity: false, ..Kind::new("storage.k8s.io/v1", "StorageClass", fields) }
}
