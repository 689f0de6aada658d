use serde_json::json;
use windlass_model::{diff, map_from_json};

use super::super::style::unstyled;
use super::*;

fn render(old: &Map, new: &Map, show_secrets: bool) -> String {
    let mut out = String::new();
    let mut differ = Differ::new(show_secrets);
    differ.changes(&diff(old, new), &[old, new]);
    DiffWriter { out: &mut out, margin: 0, show_secrets }.lines(&differ.lines);
    unstyled(&out)
}

#[test]
fn changes_share_their_parents_and_items_go_by_name() {
    let old =
        json!({"spec": {"containers": [{"name": "web", "image": "a:1", "args": ["x"]}], "ports": [{"port": 80}]}});
    let new = json!({"spec": {
        "containers": [{"name": "web", "image": "a:2", "args": ["x", "z"]}, {"name": "log", "tty": true}],
        "ports": [{"port": "80"}],
    }});
    let expected = r#"  spec:
    containers:
      - name: web
        args:
          - x
+         - z
-       image: a:1
+       image: a:2
+     - name: log
+       tty: true
    ports:
-     - port: 80
+     - port: "80"
"#;
    assert_eq!(render(&map_from_json(old), &map_from_json(new), false), expected);
}

#[test]
fn text_is_diffed_by_line_with_the_rest_folded() {
    let text: String = (1..=20).map(|number| format!("line {number}.\n")).collect();
    let new = map_from_json(json!({"conf": text.replace("line 10.", "ten")}));
    let expected = "  conf: |
    ... 7 unchanged lines
    line 8.
    line 9.
-   line 10.
+   ten
    line 11.
    line 12.
    ... 8 unchanged lines
";
    assert_eq!(render(&map_from_json(json!({"conf": text})), &new, false), expected);
}

#[test]
fn a_changed_secret_shows_only_that_it_changed() {
    let side = |text: &str| Map::from([("data".into(), Value::from(json!({"a": "x", "b": text})).into_secret())]);
    assert_eq!(render(&side("old"), &side("new"), false), "~ data: [secret]\n");
    assert_eq!(render(&side("old"), &side("new"), true), "  data:\n    a: x\n-   b: old\n+   b: new\n");
}

#[test]
fn a_secret_name_does_not_label_its_item() {
    let side = |port: u16| {
        let item = Map::from([("name".into(), Value::from("x").into_secret()), ("port".into(), json!(port).into())]);
        Map::from([("l".into(), Value::Array(vec![Value::Object(item)]))])
    };
    assert_eq!(render(&side(1), &side(2), false), "  l:\n    - # item 0\n-     port: 1\n+     port: 2\n");
}

fn between(old: serde_json::Value, new: serde_json::Value) -> String {
    render(&map_from_json(old), &map_from_json(new), false)
}

#[test]
fn named_items_are_matched_by_name_wherever_they_stand() {
    let var = |name: &str, value: &str| json!({"name": name, "value": value});
    let old = json!({"env": [var("A", "a"), var("B", "b"), var("C", "c"), var("D", "d")]});
    let new = json!({"env": [var("Z", "z"), var("A", "a"), var("B", "b"), var("D", "dd")]});
    let expected = "  env:
+   - name: Z
+     value: z
-   - name: C
-     value: c
    - name: D
-     value: d
+     value: dd
";
    assert_eq!(between(old, new), expected);
}

#[test]
fn items_without_names_are_matched_by_content_and_keep_their_context() {
    let rule = |alert: &str, wait: &str| json!({"alert": alert, "for": wait});
    let old = json!({"args": ["a", "b", "c"], "rules": [rule("A", "1m"), rule("B", "1m"), rule("C", "1m")]});
    let new = json!({"args": ["a", "x", "b"], "rules": [rule("A", "1m"), rule("B", "1m"), rule("C", "5m")]});
    let expected = "  args:
    - a
+   - x
    - b
-   - c
  rules:
    ... 2 unchanged items
    - alert: C
-     for: 1m
+     for: 5m
";
    assert_eq!(between(old, new), expected);
}

#[test]
fn a_value_that_turns_secret_is_masked_on_both_sides_even_under_a_new_name() {
    let side = |name: &str, value: Value| {
        let item = Map::from([("name".into(), name.into()), ("value".into(), value)]);
        Map::from([("env".into(), Value::Array(vec![Value::Object(item)]))])
    };
    for name in ["OLD", "NEW"] {
        let text = render(&side("OLD", "hunter2".into()), &side(name, Value::from("hunter3").into_secret()), false);
        assert!(text.contains("~     value: [secret]") && !text.contains("hunter"), "{text}");
    }
}

#[test]
fn a_list_shows_no_more_than_its_provider_reported() {
    let [old, new] = [json!({"l": [1, 2]}), json!({"l": [3, 4]})].map(map_from_json);
    let mut differ = Differ::new(false);
    differ.changes(&diff(&old, &new)[1..], &[&old, &new]);
    assert!(differ.lines.iter().map(|line| line.text.as_str()).eq(["l:", "  - 2", "  - 4"]));
}

#[test]
fn a_long_line_is_folded_around_what_differs() {
    let line = |middle: &str| json!({"json": format!("{}{middle}{}", "é".repeat(500), "z".repeat(500))});
    let [head, before, after] = ["é".repeat(18), "é".repeat(24), "z".repeat(24)];
    let side = |middle| format!("json: {head}[... 458 characters]{before}{middle}{after}[... 476 characters]");
    assert_eq!(between(line("old"), line("new")), format!("- {}\n+ {}\n", side("old"), side("new")));
}
