//! Jobs and cron jobs.

use serde_json::Value as Json;

use super::common::{label_selector, metadata, metadata_fields, namespace, namespaced_metadata, template_metadata};
use super::pod::pod_spec;
use crate::typed::field::*;
use crate::typed::kind::{Kind, Retired, Write, minutes};
use crate::value::Value;

const GENERATED_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

pub fn job() -> Kind {
    // A Job without labels is given those of its template.
    let own = [altered(metadata_fields(), "labels", Field::or_computed), vec![namespace()]].concat();
    Kind {
        schema_version: 1,
        create_timeout: minutes(1),
        update_timeout: minutes(1),
        delete_timeout: minutes(1),
        shown: hide_generated_labels,
        sent: keep_selector,
        ..Kind::new("batch/v1", "Job", vec![metadata(own), block("spec", job_spec()).required()])
    }
    .awaited(flag("wait_for_completion").default(true))
}

pub fn cron_job() -> Kind {
    scheduled("batch/v1", vec![string("timezone").api("timeZone")])
}

pub fn cron_job_beta() -> Kind {
    Kind {
        retired: Some(Retired::Into("batch/v1")),
        schema_version: 1,
        has_identity: false,
        ..scheduled("batch/v1beta1", vec![])
    }
}

fn scheduled(api_version: &'static str, more: Vec<Field>) -> Kind {
    let spec = vec![
        string("schedule").required(),
        block("job_template", vec![template_metadata(), block("spec", updatable(job_spec())).required()]).required(),
        string("concurrency_policy").choice(&["Allow", "Forbid", "Replace"]),
        int("starting_deadline_seconds").default(0),
        int("successful_jobs_history_limit").default(3).always(),
        int("failed_jobs_history_limit").default(1).always(),
        flag("suspend").default(false).always(),
    ];
    let fields = vec![namespaced_metadata(), block("spec", [spec, more].concat()).required()];
    Kind { delete_timeout: minutes(1), ..Kind::new(api_version, "CronJob", fields) }
}

fn job_spec() -> Vec<Field> {
    let is_indexed = |spec: &Value| spec["completion_mode"].as_str() == Some("Indexed");
    let template = vec![metadata(metadata_fields()), pod_spec(&["Never", "OnFailure"])];
    vec![
        block("template", template).required().replaces(),
        int("completions").default(1).at_least(1).replaces(),
        string("completion_mode").or_computed().one_of(&["NonIndexed", "Indexed"]).replaces(),
        int("parallelism").default(1).at_least(0).always(),
        int("backoff_limit").default(6).at_least(0).always(),
        int("backoff_limit_per_index").at_least(0).always().only_if(is_indexed).replaces(),
        int("max_failed_indexes").at_least(0).always().only_if(is_indexed),
        block("pod_failure_policy", vec![blocks("rule", failure_rule()).required()]).replaces(),
        int("active_deadline_seconds").at_least(1),
        int_string("ttl_seconds_after_finished").at_least(0),
        flag("manual_selector").always(),
        block("selector", label_selector()).or_computed().only_if(has_manual_selector).replaces(),
    ]
}

fn failure_rule() -> Vec<Field> {
    vec![
        string("action"),
        block("on_exit_codes", vec![string("container_name"), string("operator"), int("values").list().required()]),
        blocks("on_pod_condition", vec![string("type"), string("status").default("True")]),
    ]
}

fn has_manual_selector(spec: &Value) -> bool {
    spec["manual_selector"].as_bool() == Some(true)
}

/// It cannot change, and the state of one that was generated lacks its labels.
fn keep_selector(body: &mut Json, write: &Write<'_>) {
    if let (Some(sent), Some(live)) = (body.pointer_mut("/spec/selector"), write.live.pointer("/spec/selector")) {
        sent.clone_from(live);
    }
}

fn hide_generated_labels(job: &mut Json, known: &Value) {
    if job["spec"]["manualSelector"] == true {
        return;
    }
    let places = [
        ("/metadata/labels", &known["metadata"][0]["labels"]),
        ("/spec/template/metadata/labels", &known["spec"][0]["template"][0]["metadata"][0]["labels"]),
        ("/spec/selector/matchLabels", &Value::Null),
    ];
    for (pointer, known) in places {
        if let Some(Json::Object(labels)) = job.pointer_mut(pointer) {
            labels.retain(|key, _| !GENERATED_LABELS.contains(&key.as_str()) || known[key.as_str()].as_str().is_some());
        }
    }
}
