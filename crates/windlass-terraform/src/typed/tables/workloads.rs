//! Deployments, daemon sets and stateful sets.

use serde_json::Value as Json;

use super::common::{label_selector, namespaced_metadata};
use super::pod::{pod_spec, pod_template};
use super::storage::claim_template;
use crate::diagnostic::Diagnostic;
use crate::typed::field::*;
use crate::typed::kind::{Kind, Write, minutes};
use crate::value::Value;

pub fn deployment() -> Kind {
    workload(
        "Deployment",
        vec![
            replicas(),
            selector(),
            pod_template(pod_spec(&["Always"]).required()),
            strategy(&["RollingUpdate", "Recreate"], "25%", "25%"),
            min_ready_seconds(),
            flag("paused").default(false),
            int("progress_deadline_seconds").default(600).always(),
            int("revision_history_limit").default(10).always(),
        ],
    )
}

pub fn daemon_set() -> Kind {
    workload(
        "DaemonSet",
        vec![
            selector(),
            pod_template(pod_spec(&["Always"])),
            strategy(&["RollingUpdate", "OnDelete"], "0", "1").api("updateStrategy"),
            min_ready_seconds(),
            int("revision_history_limit").default(10).always(),
        ],
    )
}

pub fn stateful_set() -> Kind {
    let update_strategy = vec![
        string("type").choice(&["RollingUpdate", "OnDelete"]),
        block("rolling_update", vec![int("partition").default(0).always()]).unlimited(),
    ];
    let retention = ["when_deleted", "when_scaled"].map(|when| string(when).choice(&["Retain", "Delete"])).to_vec();
    let spec = vec![
        replicas(),
        selector().required(),
        string("service_name").required().replaces(),
        pod_template(pod_spec(&["Always"])),
        blocks("volume_claim_template", claim_template()).replaces_on_count(),
        block("persistent_volume_claim_retention_policy", retention).unlimited().or_computed(),
        string("pod_management_policy").or_computed().one_of(&["OrderedReady", "Parallel"]).replaces(),
        block("update_strategy", update_strategy).unlimited().unlisted(),
        min_ready_seconds(),
        int("revision_history_limit").or_computed().at_least(0).always().replaces(),
    ];
    Kind { caveat: claim_templates_stay, sent: keep_claim_templates, ..workload("StatefulSet", spec) }
}

/// The server would refuse the whole update, and upstream makes the rest of it.
fn keep_claim_templates(body: &mut Json, write: &Write<'_>) {
    if let Some(templates) = write.live["spec"].get("volumeClaimTemplates") {
        body["spec"]["volumeClaimTemplates"] = templates.clone();
    }
}

fn claim_templates_stay(prior: &Value, planned: &Value) -> Option<Diagnostic> {
    let [before, after] = [prior, planned].map(|state| &state["spec"][0]["volume_claim_template"]);
    let detail = "Kubernetes does not let it change, so every plan will show this. Make the configuration match, or \
                  list it in `ignore_changes`.";
    (before != after).then(|| Diagnostic::warning("The apply will leave `volume_claim_template` as it is", detail))
}

fn workload(kind: &'static str, spec: Vec<Field>) -> Kind {
    let fields = vec![namespaced_metadata(), block("spec", spec).required()];
    Kind {
        schema_version: 1,
        create_timeout: minutes(10),
        update_timeout: minutes(10),
        delete_timeout: minutes(10),
        ..Kind::new("apps/v1", kind, fields)
    }
    .awaited(flag("wait_for_rollout").default(true))
}

fn replicas() -> Field {
    int_string("replicas").or_computed().at_least(0)
}

fn selector() -> Field {
    block("selector", label_selector()).replaces()
}

fn min_ready_seconds() -> Field {
    int("min_ready_seconds").default(0).at_least(0)
}

fn strategy(types: &'static [&'static str], max_surge: &str, max_unavailable: &str) -> Field {
    let limits =
        vec![int_or_string("max_surge").default(max_surge), int_or_string("max_unavailable").default(max_unavailable)];
    let rolling_update =
        block("rolling_update", limits).or_computed().only_if(|it| it["type"].as_str() == Some("RollingUpdate"));
    block("strategy", vec![string("type").choice(types), rolling_update]).or_computed()
}
