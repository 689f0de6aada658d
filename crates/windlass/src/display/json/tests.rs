use std::sync::Arc;

use windlass_engine::Stream::{Stderr, Stdout};
use windlass_engine::Verdict;
use windlass_model::{Drift, Map, Reason, Related, ReplaceOrder, STACK_TYPE, Step};

use super::super::fixtures::{carried_out, change, outcome, run, step, typed_urn, urn};
use super::super::{Kind, Options};
use super::*;

const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

fn digest(kind: Kind, events: Vec<Event>) -> Json {
    let outcome = outcome(&events);
    let out = run(Digest::new(Options { kind, ..Options::default() }), events, Some(&outcome));
    serde_json::from_str(&out.plain(Stdout)).unwrap()
}

fn event_lines(kind: Kind, events: Vec<Event>, outcome: &Outcome) -> Output {
    run(EventLines::new(Options { kind, ..Options::default() }, 100), events, Some(outcome))
}

fn parsed(out: &Output) -> Vec<Json> {
    out.plain(Stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `<op` for the start of a step and `op>` for its end.
fn step_events(kind: Kind, steps: impl IntoIterator<Item = Step>) -> String {
    let events = carried_out(steps);
    let lines = parsed(&event_lines(kind, events.clone(), &outcome(&events)));
    let ops = lines.iter().flat_map(|line| {
        let op = |event: &str| line[event]["metadata"]["op"].as_str();
        [op("resourcePreEvent").map(|op| format!("<{op}")), op("resOutputsEvent").map(|op| format!("{op}>"))]
    });
    ops.flatten().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_preview_is_one_object_with_pulumis_fields() {
    let (job, provider) = (urn("Job", "seed"), typed_urn("pulumi:providers:kubernetes", "default"));
    let replace = Step {
        reasons: vec![Reason::Field("spec".parse().unwrap())],
        related: Related { provider: Some((provider.clone(), None)), ..Related::default() },
        ..change(
            Op::Replace(ReplaceOrder::CreateFirst),
            job.clone(),
            json!({"a": 1, "spec": {"b": 1}}),
            json!({"spec": {"b": 2}}),
        )
    };
    let mut events = carried_out([
        step(Op::Create, provider.clone()),
        step(Op::Same, urn("Pod", "a")),
        step(Op::Move, urn("Pod", "b")),
        replace,
        step(Op::DeleteReplaced, job.clone()),
    ]);
    events.push(Event::Drift { urn: job.clone(), drift: Drift::Gone, adopted: true });
    events.push(Event::StepProgress { urn: job.clone(), message: "passing".into(), problem: false });
    let (job, provider) = (job.as_str(), format!("{provider}::{UNKNOWN}"));
    let state = |inputs: Json| json!({"urn": job, "type": "kubernetes:core/v1:Job", "custom": true, "provider": provider, "inputs": inputs});
    let expected = json!({
        "steps": [{
            "op": "replace",
            "urn": job,
            "provider": provider,
            "oldState": state(json!({"a": 1, "spec": {"b": 1}})),
            "newState": state(json!({"spec": {"b": 2}})),
            "diffReasons": ["a", "spec"],
            "replaceReasons": ["spec"],
            "detailedDiff": {
                "a": {"kind": "delete", "inputDiff": true},
                "spec.b": {"kind": "update-replace", "inputDiff": true},
            },
        }],
        "diagnostics": [{
            "urn": job,
            "severity": "warning",
            "message": "warning: changed outside this stack:\n  deleted from the cluster\n",
        }],
        "duration": 3_000_000_000_u64,
        "changeSummary": {"replace": 1, "same": 2},
    });
    assert_eq!(digest(Kind::Preview, events), expected);
}

#[test]
fn unknowns_keep_pulumis_marker_and_secrets_never_show() {
    let secret = Value::from("hunter2").into_secret();
    let values =
        Map::from([("list".into(), Value::Array(vec![Value::Unknown, secret.clone()])), ("token".into(), secret)]);
    let events = carried_out([step(Op::Same, typed_urn(STACK_TYPE, "shop-dev"))]);
    let outcome = Outcome { outputs: Value::Object(values.clone()), ..outcome(&events) };
    let options = Options { kind: Kind::Preview, show_secrets: true, config: values, ..Options::default() };
    let digest: Json = serde_json::from_str(&run(Digest::new(options), events, Some(&outcome)).plain(Stdout)).unwrap();
    assert_eq!(digest["steps"][0]["newState"]["outputs"], json!({"list": [UNKNOWN, "[secret]"], "token": "[secret]"}));
    assert_eq!(digest["config"], json!({"list": format!(r#"["{UNKNOWN}","[secret]"]"#), "token": "[secret]"}));
}

#[test]
fn a_replacement_is_three_steps_in_the_order_that_they_happen() {
    let job = |op| step(op, urn("Job", "seed"));
    assert_eq!(
        step_events(Kind::Update, [job(Op::Replace(ReplaceOrder::CreateFirst)), job(Op::DeleteReplaced)]),
        "<create-replacement create-replacement> <replace replace> <delete-replaced delete-replaced>"
    );
    assert_eq!(
        step_events(Kind::Update, [job(Op::Replace(ReplaceOrder::DeleteFirst))]),
        "<delete-replaced delete-replaced> <replace replace> <create-replacement create-replacement>"
    );
}

#[test]
fn a_refresh_step_ends_as_what_it_found() {
    let steps = || [Op::Same, Op::Update, Op::Delete].map(|op| step(op, urn("Pod", "a")));
    assert_eq!(
        step_events(Kind::Refresh { preview: false }, steps()),
        "<refresh same> <refresh update> <refresh delete>"
    );
    let digest = digest(Kind::Refresh { preview: true }, carried_out(steps()));
    assert_eq!([0, 1, 2].map(|index| &digest["steps"][index]["op"]), ["refresh", "update", "delete"]);
}

#[test]
fn a_failed_update_is_a_whole_stream_and_is_explained_on_stderr() {
    let pod = Arc::new(step(Op::Create, urn("Pod", "a")));
    let events = vec![
        Event::StepStarted(pod.clone()),
        Event::Diagnostic {
            urn: Some(pod.urn.clone()),
            severity: Severity::Error,
            message: "denied".into(),
            source: None,
        },
        Event::StepFailed { step: pod.clone(), was_stopped: false },
    ];
    let out = event_lines(Kind::Update, events, &Outcome { verdict: Verdict::ResourceFailed, ..outcome(&[]) });
    let (urn, token) = (pod.urn.as_str(), "kubernetes:core/v1:Pod");
    let metadata = json!({
        "op": "create", "urn": urn, "type": token, "provider": "", "logical": true, "detailedDiff": null, "old": null,
        "new": {"urn": urn, "type": token, "custom": true, "id": "", "parent": "", "provider": "", "inputs": {}, "outputs": {}},
    });
    let expected = [
        json!({"sequence": 0, "timestamp": 100, "preludeEvent": {"config": {}}}),
        json!({"sequence": 1, "timestamp": 100, "resourcePreEvent": {"metadata": metadata}}),
        json!({"sequence": 2, "timestamp": 100, "diagnosticEvent": {
            "urn": urn, "prefix": "error: ", "message": "denied\n", "color": "never", "severity": "error",
        }}),
        json!({"sequence": 3, "timestamp": 100, "resOpFailedEvent": {"metadata": metadata, "status": 0, "steps": 0}}),
        json!({"sequence": 4, "timestamp": 103, "summaryEvent": {
            "resourceChanges": {}, "durationSeconds": 3, "maybeCorrupt": false, "PolicyPacks": {},
            "isPreview": false, "result": "failed",
        }}),
        json!({"sequence": 5, "timestamp": 103, "cancelEvent": {}}),
    ];
    assert_eq!(parsed(&out), expected);
    assert_eq!(out.plain(Stderr), "error: Pod a: denied\n");
}

#[test]
fn the_stack_finishes_last_with_its_outputs() {
    let events = carried_out([step(Op::Create, typed_urn(STACK_TYPE, "shop-dev")), step(Op::Create, urn("Pod", "a"))]);
    let outcome = Outcome { outputs: json!({"url": "x"}).into(), ..outcome(&events) };
    let lines = parsed(&event_lines(Kind::Update, events, &outcome));
    assert_eq!(lines[4]["resOutputsEvent"]["metadata"]["new"]["outputs"], json!({"url": "x"}));
    assert_eq!(lines[5]["summaryEvent"]["resourceChanges"], json!({"create": 2}));
}

#[test]
fn control_characters_that_json_allows_are_escaped_too() {
    assert_eq!(pretty(&json!("é\x1b\x7f\u{9b}")), "\"é\\u001b\\u007f\\u009b\"\n");
}
