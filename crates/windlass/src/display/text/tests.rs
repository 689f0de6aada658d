use serde_json::json;
use windlass_engine::Stream::{Stderr, Stdout};
use windlass_engine::Verdict;
use windlass_model::{Drift, Map, ReplaceOrder, Value, map_from_json};

use super::super::fixtures::*;
use super::*;

fn options(kind: Kind) -> Options {
    Options { kind, stack: Some("shop/dev".into()), ..Options::default() }
}

fn render(options: Options, events: Vec<Event>) -> Output {
    let outcome = outcome(&events);
    run(Text::new(options, false), events, Some(&outcome))
}

fn mixed_steps() -> Vec<Step> {
    let web =
        change(Op::Update, urn("Deployment", "web"), json!({"replicas": 1}), json!({"paused": true, "replicas": 2}));
    let job = change(
        Op::Replace(ReplaceOrder::DeleteFirst),
        urn("Job", "seed"),
        json!({"image": "a"}),
        json!({"image": "b"}),
    );
    let settings = resource(&urn("ConfigMap", "settings"), json!({"data": {"mode": "fast"}}));
    vec![
        step(Op::Create, typed_urn("pulumi:providers:kubernetes", "default_4_0_0")),
        step(Op::Delete, urn("Secret", "old")),
        Step { reasons: vec![Reason::Field("image".parse().unwrap())], ..job },
        Step { reasons: vec![Reason::Retained], ..step(Op::Delete, urn("Namespace", "kept")) },
        web,
        step(Op::Same, urn("Service", "web")),
        Step { urn: urn("Service", "api"), ..step(Op::Move, urn("Service", "backend")) },
        Step::new(Op::Create, settings.urn.clone(), None, owning(&settings, "settings-1a2b")),
    ]
}

fn error(urn: Option<Urn>, message: &str) -> Event {
    Event::Diagnostic { urn, severity: Severity::Error, message: message.into(), source: None }
}

fn problem(urn: &Urn, message: &str) -> Event {
    Event::StepProgress { urn: urn.clone(), message: message.into(), problem: true }
}

#[test]
fn a_plan_is_sorted_with_destructive_steps_last() {
    let expected = " + create   ConfigMap   settings (shop/settings-1a2b)
-> move     Service     api
     was backend
 ~ update   Deployment  web
     changes paused, replicas
 - delete   Namespace   kept
     retained: it leaves the state and is not deleted

Destructive steps:
+- replace  Job         seed
     image cannot change in place
     the old one is deleted first, then the new one is created
     changes image
 - delete   Secret      old

Plan: 1 to create, 1 to move, 1 to update, 1 to replace, 2 to delete, 1 unchanged
";
    for steps in [mixed_steps(), mixed_steps().into_iter().rev().collect()] {
        let out = render(options(Kind::Preview), carried_out(steps));
        assert_eq!(out.plain(Stdout), expected);
        assert_eq!(out.plain(Stderr), "Previewing an update of shop/dev\n\n");
    }
}

#[test]
fn a_diff_shows_changed_fields_and_all_inputs_of_a_create() {
    let steps = mixed_steps().into_iter().filter(|step| matches!(step.op, Op::Create | Op::Update | Op::Same));
    let out = render(Options { diff: true, show_sames: true, ..options(Kind::Preview) }, carried_out(steps));
    let expected = " + create   ConfigMap   settings (shop/settings-1a2b)
     + data:
     +   mode: fast
 ~ update   Deployment  web
     + paused: true
     - replicas: 1
     + replicas: 2
   same     Service     web

Plan: 1 to create, 1 to update, 1 unchanged
";
    assert_eq!(out.plain(Stdout), expected);
}

#[test]
fn the_delete_of_a_replacement_is_listed_only_if_an_earlier_run_left_it() {
    let events = carried_out([
        step(Op::Replace(ReplaceOrder::CreateFirst), urn("Job", "now")),
        step(Op::DeleteReplaced, urn("Job", "now")),
        step(Op::DeleteReplaced, urn("Job", "before")),
    ]);
    let expected = "\
Destructive steps:
+- replace  Job  now
     the new one is created first, then the old one is deleted
 - delete   Job  before
     the old half of a replacement

Plan: 1 to replace, 1 to delete
";
    assert_eq!(render(options(Kind::Preview), events).plain(Stdout), expected);
}

#[test]
fn an_update_that_may_become_a_replacement_is_destructive() {
    let reasons = vec![Reason::Undetermined("spec".parse().unwrap())];
    let events =
        carried_out([Step { reasons, ..step(Op::Update, urn("Job", "a")) }, step(Op::Update, urn("Job", "b"))]);
    let expected = " ~ update   Job  b

Destructive steps:
 ~ update   Job  a
     may be replaced: spec is not known yet and cannot change in place

Plan: 2 to update
";
    assert_eq!(render(options(Kind::Preview), events).plain(Stdout), expected);
}

#[test]
fn a_quiet_plan_is_one_line() {
    let out = render(options(Kind::Preview), carried_out([step(Op::Same, urn("Service", "web"))]));
    assert_eq!(out.plain(Stdout), "Plan: no changes (1 unchanged)\n");
}

#[test]
fn an_update_logs_its_steps_on_stderr_and_its_result_on_stdout() {
    let out = render(options(Kind::Update), carried_out(mixed_steps()));
    let log = "\
Updating shop/dev
 - deleted   Secret old
+- replaced  Job seed, image cannot change in place
 - deleted   Namespace kept, retained: it leaves the state and is not deleted
 ~ updated   Deployment web
-> moved     Service api, was backend
 + created   ConfigMap settings (shop/settings-1a2b)

Update succeeded in 3s.
";
    assert_eq!(out.plain(Stderr), log);
    assert_eq!(out.plain(Stdout), "Resources: 1 created, 1 moved, 1 updated, 1 replaced, 2 deleted, 1 unchanged\n");
}

#[test]
fn a_refresh_never_sounds_like_a_delete() {
    let mut events = carried_out([step(Op::Delete, urn("Service", "web")), step(Op::Update, urn("Job", "seed"))]);
    events.push(Event::Drift { urn: urn("Service", "web"), drift: Drift::Gone, adopted: true });
    let expected = "\
Changed outside this stack:
  Service web
    deleted from the cluster

 ~ refresh  Job      seed
 - forget   Service  web
     already gone, so it only leaves the state

Plan: 1 to refresh, 1 to forget
";
    assert_eq!(render(options(Kind::Refresh { preview: true }), events).plain(Stdout), expected);
}

#[test]
fn errors_come_last_and_a_shared_one_is_told_once() {
    let [web, api] = ["web", "api"].map(|name| Arc::new(step(Op::Create, urn("Deployment", name))));
    let events = vec![
        error(Some(web.urn.clone()), "timed out\npod web-1: CrashLoopBackOff"),
        problem(&api.urn, "no such image"),
        problem(&api.urn, "no such image"),
        error(Some(urn("Job", "b")), "connection refused"),
        error(Some(urn("Job", "a")), "connection refused"),
        Event::StepFailed { step: web, was_stopped: false },
        Event::StepFailed { step: api, was_stopped: true },
        Event::Diagnostic { urn: None, severity: Severity::Debug, message: "hidden".into(), source: None },
        Event::Diagnostic { urn: None, severity: Severity::Warning, message: "careful".into(), source: None },
    ];
    let outcome = Outcome { verdict: Verdict::ResourceFailed, outputs: json!({"a": 1}).into(), ..outcome(&events) };
    let out = run(Text::new(options(Kind::Update), false), events, Some(&outcome));
    let expected = "\
Updating shop/dev
waiting: Deployment api: no such image
 ! failed    Deployment web while creating
 ! stopped   Deployment api while creating
warning: careful

error: Deployment web: timed out
    pod web-1: CrashLoopBackOff
error: Job a, Job b: connection refused
";
    assert_eq!(out.plain(Stderr), expected);
    assert_eq!(out.plain(Stdout), "");
}

#[test]
fn a_message_that_names_its_resource_does_not_get_the_name_twice() {
    let events = vec![
        error(Some(urn("Job", "a")), "Job a already exists"),
        error(Some(urn("Job", "b")), "Job shop/b is invalid"),
        error(Some(urn("Job", "c")), "Job shop/c-1a2b is invalid"),
    ];
    let expected =
        "\nerror: Job a already exists\nerror: Job shop/b is invalid\nerror: Job c: Job shop/c-1a2b is invalid\n";
    assert_eq!(run(Text::new(Options::default(), false), events, None).plain(Stderr), expected);
}

#[test]
fn changed_fields_fit_in_80_columns_and_a_list_stands_for_its_items() {
    let pod = |n: u8| {
        let container = json!({"args": [n, n], "image": n, "ports": [{"port": n}]});
        json!({"spec": {"template": {"spec": {"containers": [container]}}}, "v": n, "w": n, "x": n, "y": n, "z": n, "zz": n})
    };
    let out = render(options(Kind::Preview), carried_out([change(Op::Update, urn("Job", "a"), pod(1), pod(2))]));
    let expected = " ~ update   Job  a
     changes spec.template.spec.containers[0].args,
             spec.template.spec.containers[0].image,
             spec.template.spec.containers[0].ports[0].port, v, w, x, y, z,
             and 1 more

Plan: 1 to update
";
    assert_eq!(out.plain(Stdout), expected);
}

#[test]
fn ten_thousand_steps_make_one_write_and_leave_nothing_running() {
    let (mut text, mut out) = (Text::new(options(Kind::Update), true), Output::default());
    let steps: Vec<_> = (0..10_000).map(|n| Arc::new(step(Op::Create, urn("Pod", &format!("p{n}"))))).collect();
    let started = steps.iter().flat_map(|step| [Event::StepStarted(step.clone()), problem(&step.urn, "slow")]);
    let finished = steps.iter().map(|step| Event::StepFinished { step: step.clone(), resource: None });
    started.chain(finished).for_each(|event| text.event(event, Duration::ZERO, &mut out));
    assert_eq!((out.0.len(), out.plain(Stderr).lines().count()), (1, 10_000));
    assert_eq!(unstyled(&text.tick(Duration::ZERO, &mut out).concat()), "Working for 0s, 10000 done");
}

#[test]
fn work_without_an_outcome_shows_only_its_messages() {
    let events =
        vec![error(None, "npm failed"), Event::ProgramOutput { stream: Stdout, line: "\x1b[1mnpm\x1b[0m".into() }];
    let out = run(Text::new(Options::default(), false), events, None);
    assert_eq!((out.plain(Stdout).as_str(), out.plain(Stderr).as_str()), ("", "npm\n\nerror: npm failed\n"));
}

fn outputs(options: &Options, outputs: Value) -> String {
    let old_outputs = map_from_json(json!({"gone": 1, "same": "x", "url": "http://a"}));
    unstyled(&summary::outputs(&Outcome { old_outputs, outputs, ..outcome(&[]) }, options))
}

#[test]
fn outputs_go_from_old_to_new() {
    let token = Value::from("hunter2").into_secret();
    let new = |url| {
        Value::Object(Map::from([("same".into(), "x".into()), ("token".into(), token.clone()), ("url".into(), url)]))
    };
    assert_eq!(
        outputs(&options(Kind::Preview), new(Value::Unknown)),
        "Outputs:\n - gone: 1\n + token: [secret]\n - url: http://a\n + url: [unknown]\n"
    );
    assert_eq!(
        outputs(&Options { show_secrets: true, ..options(Kind::Update) }, new("http://a".into())),
        "Outputs:\n - gone: 1\n   same: x\n + token: hunter2\n   url: http://a\n"
    );
    assert_eq!(outputs(&Options { suppress_outputs: true, ..options(Kind::Update) }, new(Value::Null)), "");
}

#[test]
fn outputs_that_are_unknown_or_secret_as_a_whole_stay_so() {
    assert_eq!(outputs(&options(Kind::Preview), Value::Unknown), "Outputs: [unknown]\n");
    assert_eq!(
        outputs(&options(Kind::Update), Value::from(json!({"gone": 1, "same": "x", "url": "b"})).into_secret()),
        "Outputs:\n   gone: [secret]\n   same: [secret]\n ~ url: [secret]\n"
    );
}

#[test]
fn a_secret_object_name_is_not_shown() {
    let mut secret = resource(&urn("Secret", "keys"), json!({}));
    secret.inputs.insert("metadata".into(), Value::from(json!({"name": "hunter2"})).into_secret());
    let step = Step::new(Op::Create, secret.urn.clone(), None, owning(&secret, "hunter2"));
    assert_eq!(label::step(&step, None), "Secret keys");
}

fn crowded(live: bool) -> Text {
    let mut text = Text::new(options(Kind::Update), live);
    text.window = || Window { rows: 11, columns: 40 };
    let pod = |n: usize| urn(if n < 900 { "Pod" } else { "Job" }, &format!("p{n:03}"));
    let started = (0..1000).map(|n| Event::StepStarted(step(Op::Create, pod(n)).into()));
    let waiting = Event::StepProgress { urn: pod(700), message: "not scheduled".into(), problem: false };
    for event in
        started.chain([waiting, problem(&pod(500), "the container cannot start: there is no such image\nmore")])
    {
        text.event(event, Duration::ZERO, &mut Output::default());
    }
    text
}

const CROWDED_VIEW: &str = "\
Working for 1m05s, 1000 running
 + creating    1m05s Pod p500
     the container cannot start: there
     is no such image
 + creating    1m05s Pod p700
     not scheduled
 + creating    1m05s Pod p000
 + creating    1m05s Pod p001
   and 996 more: 896 Pod, 100 Job
";

#[test]
fn the_live_view_stays_small_and_puts_problems_first() {
    let mut out = Output::default();
    let view = crowded(true).tick(Duration::from_secs(65), &mut out);
    assert_eq!(unstyled(&(view.join("\n") + "\n")), CROWDED_VIEW);
    assert!(out.is_empty());
}

#[test]
fn a_silent_log_gets_a_heartbeat() {
    let (mut text, mut out) = (crowded(false), Output::default());
    text.tick(Duration::from_secs(29), &mut out);
    assert!(out.is_empty());
    text.tick(Duration::from_secs(65), &mut out);
    assert_eq!(out.plain(Stderr), CROWDED_VIEW);
    let mut out = Output::default();
    text.tick(Duration::from_secs(94), &mut out);
    assert!(out.is_empty());
}

#[test]
fn no_name_value_or_message_can_command_the_terminal() {
    const ODD: &str = "x\x1b]0;title\x07\r\u{9b}2J\u{202e}\u{200f}";
    let odd = typed_urn(&format!("kubernetes:{ODD}"), ODD);
    let update = change(Op::Update, odd.clone(), json!({ODD: {ODD: ODD}}), json!({ODD: {ODD: format!("{ODD}\n.")}}));
    let (manager, time) = (Some(ODD.to_owned()), Some(ODD.to_owned()));
    let field = windlass_model::FieldDrift { field: ODD.into(), recorded: None, live: Some(ODD.into()), manager, time };
    let mut events = carried_out([
        Step { reasons: vec![Reason::ConfigChanged(ODD.into())], ..update },
        Step { reasons: vec![Reason::Asked(ODD.into())], ..step(Op::Replace(ReplaceOrder::CreateFirst), odd.clone()) },
        Step { new: owning(&resource(&odd, json!({})), ODD), urn: urn("Pod", "a"), ..step(Op::Move, odd.clone()) },
    ]);
    events.extend([
        Event::StepStarted(step(Op::Create, odd.clone()).into()),
        problem(&odd, ODD),
        error(Some(odd.clone()), ODD),
        Event::Diagnostic { urn: None, severity: Severity::Info, message: ODD.into(), source: None },
        Event::ProgramOutput { stream: Stderr, line: ODD.into() },
        Event::Drift { urn: odd, drift: Drift::Fields(vec![field]), adopted: false },
    ]);
    for (kind, diff) in [(Kind::Preview, false), (Kind::Preview, true), (Kind::Update, false), (Kind::Update, true)] {
        let out = render(Options { diff, stack: Some(ODD.into()), ..options(kind) }, events.clone());
        assert_harmless(&out.0.iter().map(|(_, text)| text.as_str()).collect::<String>());
    }
    let (mut live, mut out) = (Text::new(options(Kind::Update), true), Output::default());
    live.window = Window::standard;
    events.into_iter().for_each(|event| live.event(event, Duration::ZERO, &mut out));
    assert_harmless(&live.tick(Duration::ZERO, &mut out).join("\n"));
}

#[track_caller]
fn assert_harmless(text: &str) {
    // Our own colours start with these two characters, which the odd text does not have.
    let text = text.replace("\x1b[", "");
    assert!(text.contains(r"x\u001b]0;title\u0007\r\u009b2J\u202e\u200f"), "{text:?}");
    assert!(text.chars().all(|character| character == '\n' || (' '..='~').contains(&character)), "{text:?}");
}
