use super::*;

fn refusal(objects: &[Object]) -> String {
    check(objects).unwrap_err().to_string()
}

#[test]
fn the_annotation_waits_for_readiness() {
    let set = Ordered::new([
        object("batch/v1 Job shop/seed", &depends_on("apps/namespaces/shop/Deployment/db, /Namespace/other")),
        deployment("shop/db", ""),
        plain("v1 Namespace other"),
    ]);
    assert_eq!(set.needs("Job shop/seed"), ["ready Deployment shop/db", "ready Namespace other"]);
}

#[test]
fn the_annotation_overrules_what_is_inferred() {
    let set = Ordered::new([
        deployment("web", "volumes: [{configMap: {name: late}}]"),
        object("v1 ConfigMap late", &depends_on("apps/namespaces/default/Deployment/web")),
    ]);
    assert_eq!(set.needs("ConfigMap late"), ["ready Deployment web"]);
    assert!(set.needs("Deployment web").is_empty());
}

#[test]
fn a_cycle_is_shown_whole() {
    let link = |name: &str, on: &str| {
        object(&format!("v1 ConfigMap n/{name}"), &depends_on(&format!("/namespaces/n/ConfigMap/{on}")))
    };
    assert_eq!(
        refusal(&[link("a", "b"), link("b", "c"), link("c", "a")]),
        "the config.kubernetes.io/depends-on annotations form a cycle:\n  ConfigMap n/c (in:1)\n  \
         depends on ConfigMap n/a (in:1)\n  depends on ConfigMap n/b (in:1)\n  depends on ConfigMap n/c (in:1)"
    );
    assert!(refusal(&[link("a", "a")]).contains("form a cycle"));
}

#[test]
fn a_missing_or_malformed_target_is_shown() {
    let missing = refusal(&[object("v1 ConfigMap a", &depends_on("/namespaces/n/Secret/b"))]);
    assert!(missing.starts_with("in:1: ConfigMap a depends on `/namespaces/n/Secret/b`"), "{missing}");
    assert!(refusal(&[object("v1 ConfigMap a", &depends_on("Secret/b"))]).contains("`Secret/b` in the annotation"));
}

#[test]
fn a_target_with_no_namespace_is_in_the_default_one() {
    let objects = [object("v1 ConfigMap a", &depends_on("/namespaces/shop/Secret/b")), plain("v1 Secret b")];
    check(&objects).unwrap();
    assert_eq!(Ordered::in_namespace(objects.clone(), Some("shop")).needs("ConfigMap a"), ["ready Secret b"]);
    assert!(matches!(order(&objects, Some("other")), Err(OrderError::MissingTarget { .. })));
}

#[test]
fn one_object_cannot_be_declared_twice_however_it_is_spelt() {
    let is_duplicate = |first, second, namespace| {
        matches!(order(&[plain(first), plain(second)], namespace), Err(OrderError::Duplicate { .. }))
    };
    assert!(is_duplicate("example.com/v1 Gadget a", "example.com/v2 Gadget a", None));
    assert!(is_duplicate("v1 Namespace a", "v1 Namespace stray/a", None));
    assert!(is_duplicate("v1 Secret a", "v1 Secret shop/a", Some("shop")));
    assert!(!is_duplicate("v1 Secret a", "v1 Secret default/a", Some("shop")));
    assert!(!is_duplicate("v1 Secret a", "v1 Secret default/a", None));
    assert!(!is_duplicate("v1 Service a", "serving.knative.dev/v1 Service a", None));
}
