//! A volume of a pod template.

use super::container::{field_ref, resource_field_ref};
use super::storage::claim_spec;
use crate::typed::field::*;
use crate::value::Value;

const NOT_IN_PODS: Check =
    Check::Refused("Only a PersistentVolume can be local. Mount a claim on one, or use `host_path`.");

pub fn volume() -> Vec<Field> {
    let claim_metadata = block("metadata", vec![string("labels").map(), string("annotations").map()]).sparse();
    let claim_template = vec![claim_metadata, block("spec", updatable(claim_spec())).required()];
    let sources = blocks("sources", projection()).required().canonical(one_source_each);
    let built_in = vec![
        string("name"),
        block("config_map", vec![string("name"), flag("optional").always(), key_items(), default_mode()]),
        block("secret", vec![string("secret_name"), flag("optional").always(), key_items(), default_mode()]),
        block("downward_api", vec![downward_items(field_ref().required()), default_mode()]).api("downwardAPI"),
        block("projected", vec![sources, default_mode()]).unlimited(),
        block("empty_dir", vec![string("medium").default(""), quantity("size_limit")]),
        block("host_path", vec![string("path"), string("type").always()]),
        block("persistent_volume_claim", vec![string("claim_name"), read_only().default(false)]),
        block("ephemeral", vec![block("volume_claim_template", claim_template).required()]),
        block("git_repo", vec![string("repository"), string("revision"), string("directory")]),
        block("local", vec![string("path")]).local().check(NOT_IN_PODS),
    ];
    [built_in, drivers(), cloud_disks(), network_stores()].concat()
}

fn default_mode() -> Field {
    file_mode("default_mode").default("0644")
}

fn read_only() -> Field {
    flag("read_only")
}

fn fs_type() -> Field {
    string("fs_type")
}

/// A pod can only name a Secret of its own namespace.
fn secret_ref() -> Field {
    block("secret_ref", vec![string("name"), string("namespace").or_computed().local()])
}

fn key_items() -> Field {
    blocks("items", vec![string("key"), string("path"), file_mode("mode")])
}

fn downward_items(field_ref: Field) -> Field {
    let resource_field_ref = resource_field_ref(string("container_name").required());
    blocks("items", vec![string("path").required(), file_mode("mode"), field_ref, resource_field_ref])
}

fn projection() -> Vec<Field> {
    let keys_of = |name| block(name, vec![string("name"), flag("optional").always(), key_items()]).unlimited();
    let token =
        vec![string("path").required(), string("audience"), int("expiration_seconds").default(3600).at_least(600)];
    vec![
        keys_of("secret"),
        keys_of("config_map"),
        block("downward_api", vec![downward_items(field_ref())]).api("downwardAPI"),
        block("service_account_token", token),
    ]
}

/// One `sources` block may hold many projections, and the API wants each in a source of its own.
fn one_source_each(sources: &[Value]) -> Vec<Value> {
    let mut split = Vec::new();
    for source in sources {
        for name in ["secret", "config_map", "downward_api", "service_account_token"] {
            let projections = source[name].items().iter();
            split.extend(projections.map(|projection| Value::object([(name, Value::List(vec![projection.clone()]))])));
        }
    }
    split
}

fn drivers() -> Vec<Field> {
    let driver = || string("driver").required();
    let csi = vec![
        driver(),
        string("volume_attributes").map(),
        block("node_publish_secret_ref", vec![string("name")]),
        fs_type().always(),
        read_only().always(),
    ];
    vec![
        block("csi", csi),
        block("flex_volume", vec![driver(), string("options").map(), secret_ref(), fs_type(), read_only()]),
    ]
}

fn cloud_disks() -> Vec<Field> {
    let volume_id = || string("volume_id").api("volumeID").required();
    let azure_disk = vec![
        string("disk_name").required(),
        string("data_disk_uri").api("diskURI").required(),
        string("caching_mode").required(),
        string("kind").or_computed(),
        fs_type().always(),
        read_only().default(false).always(),
    ];
    let azure_file = vec![
        string("share_name").required(),
        string("secret_name").required(),
        string("secret_namespace").local(),
        read_only(),
    ];
    vec![
        block("aws_elastic_block_store", vec![volume_id(), int("partition"), fs_type(), read_only()]),
        block("azure_disk", azure_disk),
        block("azure_file", azure_file),
        block("cinder", vec![volume_id(), fs_type(), read_only()]),
        block("gce_persistent_disk", vec![string("pd_name").required(), int("partition"), fs_type(), read_only()]),
        block("photon_persistent_disk", vec![string("pd_id").api("pdID").required(), fs_type()]),
        block("vsphere_volume", vec![string("volume_path").required(), fs_type()]),
    ]
}

fn network_stores() -> Vec<Field> {
    let ceph_fs = vec![
        string("monitors").set().required(),
        string("path"),
        string("user"),
        string("secret_file"),
        secret_ref(),
        read_only(),
    ];
    let fibre_channel = vec![
        string("target_ww_ns").set().api("targetWWNs").required(),
        int("lun").required().always(),
        fs_type(),
        read_only(),
    ];
    let iscsi = vec![
        string("target_portal").required(),
        string("iqn").required(),
        int("lun"),
        string("iscsi_interface").default("default"),
        fs_type(),
        read_only(),
    ];
    let quobyte =
        vec![string("registry").required(), string("volume").required(), string("user"), string("group"), read_only()];
    let rbd = vec![
        string("ceph_monitors").set().api("monitors").required(),
        string("rbd_image").api("image").required(),
        string("rbd_pool").api("pool").default("rbd"),
        string("rados_user").api("user").default("admin"),
        string("keyring").or_computed(),
        secret_ref(),
        fs_type(),
        read_only().default(false),
    ];
    vec![
        block("ceph_fs", ceph_fs).api("cephfs"),
        block("fc", fibre_channel),
        block("flocker", vec![string("dataset_name"), string("dataset_uuid").api("datasetUUID")]),
        block(
            "glusterfs",
            vec![string("endpoints_name").api("endpoints").required(), string("path").required(), read_only()],
        ),
        block("iscsi", iscsi),
        block("nfs", vec![string("server").required(), string("path").required(), read_only()]),
        block("quobyte", quobyte),
        block("rbd", rbd),
    ]
}
