//! The pod template that all workloads share.

use super::common::{IP_ADDRESS, label_selector, requirement, template_metadata};
use super::container::{container, process_security};
use super::volume::volume;
use crate::typed::field::*;

pub fn pod_template(spec: Field) -> Field {
    block("template", vec![template_metadata(), spec]).required()
}

/// `restart_policies` has the default first.
pub fn pod_spec(restart_policies: &'static [&'static str]) -> Field {
    let host_alias = vec![string("ip").required().check(IP_ADDRESS), string("hostnames").list().required()];
    let fields = vec![
        blocks("container", container()),
        blocks("init_container", container()),
        blocks("volume", volume()),
        string("restart_policy").choice(restart_policies),
        int("active_deadline_seconds").at_least(1),
        int("termination_grace_period_seconds").default(30).at_least(0).always(),
        blocks("readiness_gate", vec![string("condition_type").required()]).or_computed(),
        blocks("image_pull_secrets", vec![string("name").required()]).or_computed().apply_key(&["name"]),
        string("service_account_name").or_computed(),
        flag("automount_service_account_token").default(true).always(),
        flag("enable_service_links").default(true).always(),
        block("security_context", security_context()).sparse(),
        flag("share_process_namespace").default(false).always(),
        flag("host_ipc").api("hostIPC").default(false),
        flag("host_pid").api("hostPID").default(false),
        flag("host_network").default(false),
        string("hostname").or_computed(),
        string("subdomain"),
        blocks("host_aliases", host_alias).apply_key(&["ip"]),
        string("dns_policy").choice(&["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"]),
        block("dns_config", dns_config()).sparse(),
        block("os", vec![string("name").required().one_of(&["linux", "windows"])]),
        string("runtime_class_name"),
        string("priority_class_name"),
        string("scheduler_name").or_computed(),
        string("node_name").or_computed(),
        string("node_selector").map(),
        block("affinity", vec![node_affinity(), pod_affinity("pod_affinity"), pod_affinity("pod_anti_affinity")]),
        blocks("toleration", toleration()),
        blocks("topology_spread_constraint", topology_spread_constraint()),
    ];
    block("spec", fields)
}

fn security_context() -> Vec<Field> {
    let windows_options = vec![
        string("gmsa_credential_spec"),
        string("gmsa_credential_spec_name"),
        flag("host_process").default(false).always(),
        string("run_as_username").api("runAsUserName"),
    ];
    let own = vec![
        int_string("fs_group"),
        string("fs_group_change_policy").one_of(&["Always", "OnRootMismatch"]),
        int("supplemental_groups").set(),
        blocks("sysctl", vec![string("name").required(), string("value").required()]),
        block("windows_options", windows_options),
    ];
    [process_security(), own].concat()
}

fn dns_config() -> Vec<Field> {
    vec![
        string("nameservers").list().check(IP_ADDRESS),
        string("searches").list(),
        blocks("option", vec![string("name").required(), string("value").always()]),
    ]
}

const REQUIRED: &str = "required_during_scheduling_ignored_during_execution";

fn preferences(term: Field) -> Field {
    let fields = vec![int("weight").required(), term.required()];
    blocks("preferred_during_scheduling_ignored_during_execution", fields)
        .api("preferredDuringSchedulingIgnoredDuringExecution")
}

fn node_affinity() -> Field {
    let of_field = vec![string("key").required(), string("operator").required(), string("values").set()];
    let term = vec![blocks("match_expressions", requirement()), blocks("match_fields", of_field)];
    let required = block(REQUIRED, vec![blocks("node_selector_term", term.clone())]);
    block("node_affinity", vec![required, preferences(block("preference", term))])
}

fn pod_affinity(name: &'static str) -> Field {
    let term = vec![
        string("topology_key").required(),
        block("label_selector", label_selector()).unlimited(),
        block("namespace_selector", label_selector()).unlimited(),
        string("namespaces").set(),
    ];
    let required = blocks(REQUIRED, term.clone()).api("requiredDuringSchedulingIgnoredDuringExecution");
    block(name, vec![required, preferences(block("pod_affinity_term", term))])
}

fn toleration() -> Vec<Field> {
    vec![
        string("key"),
        string("operator").choice(&["Equal", "Exists"]),
        string("value"),
        string("effect").one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]),
        int_string("toleration_seconds"),
    ]
}

fn topology_spread_constraint() -> Vec<Field> {
    vec![
        string("topology_key"),
        int("max_skew").default(1).at_least(1),
        int("min_domains").at_least(1),
        string("when_unsatisfiable").choice(&["DoNotSchedule", "ScheduleAnyway"]),
        block("label_selector", label_selector()).unlimited(),
        string("match_label_keys").set(),
        string("node_affinity_policy").one_of(&["Honor", "Ignore"]),
        string("node_taints_policy").one_of(&["Honor", "Ignore"]),
    ]
}
