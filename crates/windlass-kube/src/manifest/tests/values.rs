use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

#[test]
fn scalars_have_kubectls_types() {
    let cases = json!({
        "yes": true, "off": false, "n": false, "\"yes\"": "yes", "!!str on": "on", "tRuE": "tRuE", "~": null, "": null,
        "0640": 416, "0o640": 416, "089": 89, "0x1F": 31, "-0b11": -3, "1_000": 1000, "+1": 1,
        "1e3": 1000, "1.0": 1, "1.10": 1.1, ".5": 0.5, "1e400": "1e400", "-inf": "-inf", "._5": "._5", "0x": "0x",
        "=": "=", "=~": "=~", "<<": "<<", "12:30": "12:30", "2031-04-05": "2031-04-05", "1.2.3": "1.2.3",
        "9007199254740993": 9_007_199_254_740_993_i64, "-9223372036854775808": i64::MIN, "1e20": 1e20,
        "!!int \"3\"": 3, "!!float 3": 3, "!!binary aGk=": "hi", "!!str": "", "! 12": "12", "!local 12": "12",
        "|\n  last line": "last line\n",
    });
    for (written, expected) in cases.as_object().unwrap() {
        assert_eq!(&value(&format!("key: {written}"))["key"], expected, "{written}");
    }
}

#[test]
fn what_only_kubectls_dialect_takes_for_text_is_text() {
    let cases = json!({
        "[cat, -]": ["cat", "-"], "[-,-]": ["-", "-"], "{a: -}": {"a": "-"}, "[echo, done:]": ["echo", "done:"],
        "{a: b:}": {"a": "b:"}, "{\"a\":}": {"a": null}, "[&a- x, *a-]": ["x", "x"],
        r#""it\'s""#: "it's", r#""a\\'""#: r"a\'", r"'a\'": r"a\", r"a\'b": r"a\'b",
        "|\n  [a:, -] \\'": "[a:, -] \\'\n", r#""\uFDD0 -]""#: "\u{fdd0} -]", "\u{fdd1} a:]": "\u{fdd1} a:]",
    });
    for (written, expected) in cases.as_object().unwrap() {
        assert_eq!(&value(&format!("key: {written}"))["key"], expected, "{written}");
    }
    assert!(refusal("a: [-, b:, @]").starts_with("in.yaml:1:12:"));
}

#[test]
fn keys_are_resolved_and_then_printed() {
    let keys = value("{on: a, 8080: b, 0644: c, 1.50: d, 1e7: e, 'no': f, &k name: g, copy: *k}");
    let expected =
        json!({"true": "a", "8080": "b", "420": "c", "1.5": "d", "1e+07": "e", "no": "f", "name": "g", "copy": "name"});
    assert_eq!(keys, expected);
}

#[test]
fn the_last_key_or_merge_wins_but_the_first_of_a_list_of_merges() {
    let merged = value(
        "a: &a {k: a}\nb: &b {k: b, extra: b}\n\
         after: {<<: *a, k: own}\nbefore: {k: own, <<: *a}\nlist: {<<: [*a, *b]}\ntwice: {k: 1, k: 2}\nquoted: {'<<': 1}",
    );
    assert_eq!(merged["after"], json!({"k": "own"}));
    assert_eq!(merged["before"], json!({"k": "a"}));
    assert_eq!(merged["list"], json!({"k": "a", "extra": "b"}));
    assert_eq!(merged["twice"], json!({"k": 2}));
    assert_eq!(merged["quoted"], json!({"<<": 1}));
}

#[test]
fn json_streams_may_have_tabs_and_surrogate_pairs() {
    let documents =
        parse("{\n\t\"a\":\t\"\\ud83d\\ude00\\/\"\n}{\"b\": 1.0, \"b\": 1e3}\n\n{\"c\": \"yes\"}", "in").unwrap();
    let found: Vec<_> = documents.into_iter().map(|document| (document.source.line, document.value)).collect();
    assert_eq!(found, [(1, json!({"a": "😀/"})), (3, json!({"b": 1000})), (5, json!({"c": "yes"}))]);
}

#[test]
fn text_that_starts_like_json_may_be_yaml() {
    assert_eq!(value("{a: yes} # flow"), json!({"a": true}));
    assert_eq!(parse("{\"a\": 1}\n---\nb: 2\n", "in").unwrap().len(), 2);
}

#[test]
fn faults_give_their_line_and_column() {
    for (text, expected) in [
        ("a: 1\nb: c: d\n", "in.yaml:2:5: invalid YAML"),
        ("a: 1\n---\nb: {{ .Values.b }}\n", "in.yaml:3:5: a key must be a string"),
        ("{\n  \"a\": 1\n  \"b\": 2\n}", "in.yaml:3:3: invalid JSON: expected `,` or `}`"),
        ("a: .inf", "in.yaml:1:4: JSON has no infinity"),
        ("~: 1", "in.yaml:1:1: a key must be"),
        ("<<: 1", "in.yaml:1:5: `<<` takes a mapping"),
        ("a: &a [*a]", "in.yaml:1:8: an alias cannot be used inside"),
        ("a: &a 1\n---\nb: *a", "in.yaml:3:4: invalid YAML"),
        ("a: 1\né: \0\n---\nb: 2", "in.yaml:2:4: control characters"),
    ] {
        assert!(refusal(text).starts_with(expected), "{}", refusal(text));
    }
}

#[test]
fn faults_quote_no_value() {
    for bad in ["*hunter2", "@hunter2", "\"hunter2", "!!int hunter2", "hunter2: x", "\"\\qhunter2\"", "[hunter2"] {
        let message = refusal(&format!("stringData:\n  password: {bad}\n"));
        assert!(message.starts_with("in.yaml:") && !message.contains("hunter2") && !message.contains('@'), "{message}");
    }
    assert!(!refusal("{\"password\": hunter2\"").contains("hunter2"));
}

#[test]
fn nesting_is_allowed_up_to_the_limit() {
    let flow = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let block = |depth: usize| "- ".repeat(depth);
    let json = |depth: usize| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    let aliased = |depth: usize| format!("- &a {}\n- [*a]", flow(depth - 2));
    for nest in [&flow as &dyn Fn(usize) -> String, &block, &json, &aliased] {
        assert!(value(&nest(MAX_DEPTH)).to_string().len() >= 2 * MAX_DEPTH);
        for depth in [MAX_DEPTH + 1, 100_000] {
            assert!(refusal(&nest(depth)).contains("nested deeper than the limit of 100"));
        }
    }
}

#[test]
fn aliases_may_be_many_but_not_explosive() {
    assert_eq!(value(&format!("- &a {{k: v}}\n{}", "- *a\n".repeat(2000)))[2000], json!({"k": "v"}));
    let levels = (1..10).map(|level| format!("- &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let many_values = format!("- &a0 x\n{}", levels.collect::<String>());
    let much_text = format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000));
    for text in [many_values, much_text] {
        assert!(refusal(&text).contains("expand past the limit of 32 MiB"));
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), "\\PC{0,8}".prop_map(Value::from)];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let members = prop::collection::vec(("\\PC{0,4}", inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), members]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn json_means_the_same_when_read_as_yaml(member in any_json()) {
        let document = json!({"key": member});
        prop_assert_eq!(&value(&format!("{document:#}")), &document);
        prop_assert_eq!(&value(&format!("---\n{document:#}")), &document);
    }

    #[test]
    fn quoted_text_is_kept_whatever_it_looks_like(text in r"[-:,\]}'\\ a\u{fdd0}]{0,8}") {
        let document = format!("[{}, '{}']", json!(text), text.replace('\'', "''"));
        prop_assert_eq!(value(&document), json!([text, text]));
    }

    #[test]
    fn any_text_gives_objects_or_a_located_error(
        pieces in prop::collection::vec("[-?:,{}\\[\\]#&*!|>'\"%\n\t\r .é0x_]|: |- |<<: |&a |\\*a |!!int |\n---\n|items", 0..24),
    ) {
        if let Err(error) = parse(&pieces.concat(), "in").and_then(objects) {
            prop_assert!(error.to_string().starts_with("in:"));
        }
    }
}
