use super::*;

pub(super) const BUNDLE: &str = "\
# Only a comment.
---
null
--- # A separator may have one too.
apiVersion: v1
kind: ConfigMap
metadata: {name: one}
data:
  text: |
    é
    ---
    end
---
apiVersion: core/v1
kind: ConfigMap
metadata: {name: two, namespace: shop}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: three}}
---
apiVersion: v1
kind: ConfigMapList
items:
- metadata: {name: four}
---
{apiVersion: v1, kind: List, items: []}
---
{apiVersion: v1, kind: SecretList, items: null}
---
apiVersion: example.com/v2
kind: AllowList
metadata: {name: five}
---
";

#[test]
fn lists_are_flattened_and_empty_documents_skipped() {
    let found = objects(parse(BUNDLE, "in").unwrap()).unwrap();
    let described: Vec<_> = found.iter().map(|it| format!("{}/{} {it:?}", it.group(), it.version())).collect();
    let expected = [
        "/v1 ConfigMap one (in:5)",
        "/v1 ConfigMap shop/two (in:14)",
        "/v1 ConfigMap three (in:18 (item 1))",
        "/v1 ConfigMap four (in:23 (item 1))",
        "example.com/v2 AllowList five (in:32)",
    ];
    assert_eq!(described, expected);
    assert_eq!(found[0].body()["data"]["text"], "é\n---\nend\n");
}

#[test]
fn plain_documents_keep_lists_and_need_no_type() {
    let documents = parse("a: 1\n---\nkind: List\nitems: [{}, {}]\n", "in").unwrap();
    assert_eq!(documents.len(), 2);
    assert_eq!(documents[1].value["items"].as_array().unwrap().len(), 2);
}

#[test]
fn an_object_needs_a_type_and_a_name() {
    for (text, expected) in [
        ("\nkind: Pod", "in.yaml:2: the object has no `apiVersion`"),
        ("apiVersion: v1", "the object has no `kind`"),
        ("apiVersion: a/b/c\nkind: Pod", "`apiVersion` must be a version"),
        ("apiVersion: v1\nkind: 'a::b'", "`kind` must be one word"),
        ("apiVersion: v1\nkind: Pod\nmetadata: text", "the object has no `metadata.name`"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {generateName: a-}", "with `generateName` alone"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {name: 12}", "`metadata.name` must be a string"),
        ("apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: no}", "`metadata.namespace` must be a string"),
        ("apiVersion: v1\nkind: List\nitems: [{metadata: {name: a}}]", "in.yaml:1 (item 1): the object has no `kind`"),
        ("apiVersion: v1\nkind: List\nitems: [~]", "but found nothing"),
        ("- a", "but found a sequence"),
        ("404 Not Found", "but found a single value"),
    ] {
        assert!(refusal(text).contains(expected), "{}", refusal(text));
    }
}
