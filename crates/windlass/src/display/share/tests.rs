use serde_json::json;
use windlass_engine::{Severity, Verdict};
use windlass_model::{Drift, Op, Reason, ReplaceOrder, Step, Value};

use super::super::Kind;
use super::super::fixtures::{carried_out, change, outcome, resource, run, step, urn};
use super::*;

fn render(format: Format, events: Vec<Event>, edit: impl FnOnce(&mut Outcome)) -> (String, String) {
    let stack = Some("shop/dev".into());
    let options = Options { kind: Kind::Preview, stack, format, show_secrets: true, ..Options::default() };
    let mut outcome = outcome(&events);
    edit(&mut outcome);
    let document = Document::new(&options, false).unwrap();
    let out = run(document, events, Some(&outcome));
    (out.plain(Stream::Stdout), out.plain(Stream::Stderr))
}

fn create(name: &str, inputs: serde_json::Value) -> Step {
    let urn = urn("ConfigMap", name);
    Step { new: Some(resource(&urn, inputs).into()), ..step(Op::Create, urn) }
}

#[test]
fn a_comment_has_the_steps_then_what_else_was_found_then_the_diffs() {
    let replace = Op::Replace(ReplaceOrder::CreateFirst);
    let job = change(replace, urn("Job", "seed"), json!({"image": "a"}), json!({"image": "b"}));
    let mut events = carried_out([
        step(Op::DeleteReplaced, urn("Job", "seed")),
        Step { reasons: vec![Reason::Field("spec.template".parse().unwrap())], ..job },
        step(Op::Same, urn("Service", "web")),
        create("@team|<b>", json!({"readme": "```\n</details>\n"})),
    ]);
    events.push(Event::Drift { urn: urn("Service", "web"), drift: Drift::Gone, adopted: true });
    events.push(Event::Diagnostic { urn: None, severity: Severity::Warning, message: "old API".into(), source: None });
    let (comment, log) = render(Format::Markdown, events, |outcome| {
        outcome.outputs = Value::Object([("token".into(), Value::from("hunter2").into_secret())].into());
    });
    let expected = r"### Plan for `shop/dev`

1 to create, 1 to replace, 1 unchanged

> [!CAUTION]
> This plan has 1 destructive step.

| Step | Kind | Resource | Notes |
|---|---|---|---|
| create | `ConfigMap` | `@team\|<b>` |  |
| **replace** | `Job` | `seed` | `spec.template` cannot change in place<br>the new one is created first, then the old one is deleted |

#### Warnings

```text
warning: old API
```

#### Changed outside this stack

```text
Service web
  deleted from the cluster
```

#### Outputs

```diff
+ token: [secret]
```

#### Diffs

<details><summary>create <code>ConfigMap @team|&lt;b&gt;</code></summary>

````diff
+ readme: |
+   ```
+   </details>
````

</details>

<details><summary>replace <code>Job seed</code></summary>

```diff
- image: a
+ image: b
```

</details>
";
    assert_eq!(comment, expected);
    assert!(log.contains("warning: old API"), "{log}");
}

#[test]
fn a_long_plan_fits_a_comment_keeps_what_is_destructive_and_says_what_it_left_out() {
    let creates = (0..3000).map(|number| create(&format!("map-{number}"), json!({"data": "é".repeat(500)})));
    let mut events = carried_out(creates.chain([step(Op::Delete, urn("Secret", "keys"))]));
    let warning = |number| Event::Diagnostic {
        urn: None,
        severity: Severity::Warning,
        message: format!("w{number}"),
        source: None,
    };
    events.extend((0..9000).map(warning));
    let (comment, _) = render(Format::Markdown, events, |_| {});
    assert!(comment.len() <= markdown::LIMIT, "{}", comment.len());
    assert!(comment.contains("| **delete** | `Secret` | `keys` |") && comment.contains("3000 to create, 1 to delete"));
    let (listed, diffs) = (comment.matches("| create |").count(), comment.matches("<details>").count());
    let note = format!("comment: {} steps, {} diffs, parts of 1 long block.", 3000 - listed, 3000 - diffs);
    assert!(listed > 1000 && comment.contains(&note), "{comment}");

    let deletes = (0..3000).map(|number| step(Op::Delete, urn("Secret", &format!("keys-{number}"))));
    let (comment, _) = render(Format::Markdown, carried_out(deletes), |_| {});
    let unlisted = 3000 - comment.matches("| **delete** |").count();
    assert!(comment.len() <= markdown::LIMIT && comment.contains(&format!("(**{unlisted} destructive**)")));
}

#[test]
fn one_huge_diff_is_cut_and_leaves_room_for_the_others() {
    let huge = create("a", json!({"fence": "`".repeat(100_000), "text": "line\n".repeat(100_000)}));
    let (comment, _) = render(Format::Markdown, carried_out([huge, create("b", json!({"key": "last"}))]), |_| {});
    assert!(comment.len() <= markdown::LIMIT && comment.contains("comment: parts of 1 long block."), "{comment}");
    assert!(comment.contains(" lines left out\n") && comment.ends_with("+ key: last\n```\n\n</details>\n"));
}

#[test]
fn a_failed_preview_never_reads_as_a_plan_with_no_changes() {
    for format in [Format::Markdown, Format::Html] {
        let message = "denied\x1b[2J".to_owned();
        let error =
            Event::Diagnostic { urn: Some(urn("Pod", "web")), severity: Severity::Error, message, source: None };
        let (document, log) = render(format, vec![error], |outcome| outcome.verdict = Verdict::ResourceFailed);
        assert!(document.contains("Incomplete plan for") && !document.contains("no changes"), "{document}");
        assert!([document, log].iter().all(|text| text.contains(r"error: Pod web: denied\u001b[2J")));
    }
}

#[test]
fn a_document_is_the_same_whichever_error_came_first() {
    let document = |messages: [&str; 2]| {
        let error =
            |text: &str| Event::Diagnostic { urn: None, severity: Severity::Error, message: text.into(), source: None };
        render(Format::Markdown, messages.map(error).into(), |outcome| outcome.verdict = Verdict::ResourceFailed).0
    };
    assert_eq!(document(["denied", "invalid"]), document(["invalid", "denied"]));
}

#[test]
fn the_page_links_a_deleted_resource_to_one_that_has_moved() {
    let former = urn("Service", "former");
    let moved = Step { old: Some(resource(&former, json!({})).into()), ..step(Op::Move, urn("Service", "web")) };
    let mut deleted = step(Op::Delete, urn("Ingress", "\"><i>"));
    deleted.related.dependencies = vec![former];
    let (page, _) = render(Format::Html, carried_out([deleted, moved]), |_| {});
    assert!(page.contains(r#"<details data-op="delete" data-needs="0" data-listed data-destructive>"#), "{page}");
    assert!(page.contains("&quot;&gt;&lt;i&gt;") && !page.contains("<i>"));
}
