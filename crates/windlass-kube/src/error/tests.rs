//! The bodies here are answers of Kubernetes 1.21 and 1.34, with long echoes shortened, unless a test says otherwise.

use http::HeaderMap;
use serde_json::{Value, json};

use super::*;
use crate::Scope;
use crate::object::tests::api_kind;

const SERVER: &str = "https://api.test";

fn answer(api_version: &str, code: u16, headers: &HeaderMap, body: &str) -> Error {
    let object = api_kind(api_version, "ConfigMap", "configmaps", Scope::Namespaced).locate(Some("shop"), "x").unwrap();
    classify(SERVER, Subject::Object(&object), code, headers, body.as_bytes())
}

fn status(code: u16, reason: &str, message: &str, details: Value) -> Error {
    let body = json!({ "kind": "Status", "reason": reason, "message": message, "details": details, "code": code });
    answer("v1", code, &HeaderMap::new(), &body.to_string())
}

fn api_server_headers() -> HeaderMap {
    HeaderMap::from_iter([(http::header::CACHE_CONTROL, "no-cache, private".parse().unwrap())])
}

fn invalid(field: &str, reason: &str, message: &str) -> Invalid {
    let causes = json!({ "causes": [{ "field": field, "reason": reason, "message": message }] });
    match status(422, "Invalid", "", causes) {
        Error::Invalid(invalid) => invalid,
        other => panic!("{other:?}"),
    }
}

fn refusal(code: u16, message: &str, details: Value) -> Refusal {
    match status(code, "", message, details) {
        Error::Forbidden { reason, .. } => reason,
        other => panic!("{other:?}"),
    }
}

#[test]
fn only_a_status_about_the_object_means_that_it_is_missing() {
    let missing = |details| status(404, "NotFound", "not found", details);
    assert!(matches!(missing(json!({ "name": "x", "kind": "configmaps" })), Error::NotFound { .. }));
    assert!(matches!(missing(json!({ "name": "shop", "kind": "namespaces" })), Error::NamespaceMissing { .. }));
    assert!(matches!(missing(json!({})), Error::NotServed { .. }));
    assert!(matches!(missing(json!({ "name": "x", "kind": "clusters" })), Error::Rejected { code: 404, .. }));
    assert!(matches!(missing(json!({ "name": "y", "kind": "configmaps" })), Error::Rejected { code: 404, .. }));
}

#[test]
fn a_plain_404_means_not_served_only_from_the_api_server() {
    let body = "404 page not found\n";
    assert!(matches!(answer("demo.test/v1", 404, &api_server_headers(), body), Error::NotServed { .. }));
    assert!(matches!(answer("demo.test/v1", 404, &HeaderMap::new(), body), Error::Gateway { code: 404, .. }));
}

#[test]
fn a_broken_api_service_is_told_from_a_failing_gateway() {
    let body = "service unavailable\n";
    let broken = answer("demo.test/v1", 503, &api_server_headers(), body);
    assert_eq!(broken, Error::Unavailable { api_version: "demo.test/v1".into() });
    assert!(!broken.outcome_unknown());
    assert!(answer("demo.test/v1", 503, &HeaderMap::new(), body).outcome_unknown());
    assert!(answer("v1", 503, &api_server_headers(), body).outcome_unknown());
}

#[test]
fn a_gateways_long_page_is_left_out_whole() {
    let error = answer("v1", 502, &HeaderMap::new(), &"<p>".repeat(500));
    assert!(error.to_string().ends_with("a body of 1500 bytes"), "{error}");
}

#[test]
fn conflicts_name_each_field_and_manager() {
    let causes = json!({ "causes": [
        { "reason": "FieldManagerConflict", "message": "conflict with \"a\"", "field": ".data.a" },
        { "reason": "FieldManagerConflict", "message": "conflict with \"upd\" using v1", "field": ".data.b" },
    ] });
    assert_eq!(
        status(409, "Conflict", "Apply failed with 2 conflicts", causes).to_string(),
        r#"other field managers own what this would change: .data.a (owned by "a"), .data.b (owned by "upd")"#
    );
}

#[test]
fn each_form_of_uid_mismatch_is_one_error() {
    let cause = json!({ "reason": "FieldValueInvalid", "message": "field is immutable", "field": "metadata.uid" });
    for error in [
        status(422, "Invalid", "", json!({ "causes": [cause, cause] })),
        status(409, "Conflict", "uid mismatch: the provided object specified uid abc", json!({})),
        status(409, "Conflict", "the UID in the precondition (abc) does not match the UID in record", json!({})),
    ] {
        assert_eq!(error, Error::UidMismatch { object: "ConfigMap shop/x".into() });
    }
    assert!(matches!(status(409, "Conflict", "the object has been modified", json!({})), Error::Conflict { .. }));
}

#[test]
fn an_unknown_field_is_a_definite_rejection_despite_its_500() {
    for message in [
        "failed to create typed patch object (/x; /v1, Kind=ConfigMap): .spec.tiers: field not declared in schema",
        "failed to create typed patch object: .spec.tiers: field not declared in schema",
    ] {
        let error = status(500, "", message, Value::Null);
        assert_eq!(error, Error::UnknownFields(vec!["spec.tiers".into()]));
        assert!(!error.outcome_unknown());
    }
}

#[test]
fn values_of_the_wrong_type_are_listed_without_go_syntax() {
    let message = "failed to create typed patch object: errors:\n  \
        .data.a: expected string, got &value.valueUnstructured{Value:1}\n  \
        .data.b: expected string, got &value.valueUnstructured{Value:map[string]interface {}{\"c\":1}}";
    assert_eq!(
        status(500, "", message, Value::Null).to_string(),
        "ConfigMap shop/x is invalid: data.a: expected string, got 1; data.b: expected string"
    );
}

#[test]
fn every_wording_of_an_immutable_field_is_recognised() {
    for (field, reason, message) in [
        ("spec.selector", "FieldValueInvalid", r#"Invalid value: {"matchLabels":{"a":"bb"}}: field is immutable"#),
        (
            "spec.clusterIPs[0]",
            "FieldValueInvalid",
            r#"Invalid value: []string{"127.96.0.9"}: may not change once set"#,
        ),
        ("data", "FieldValueForbidden", "Forbidden: field is immutable when `immutable` is set"),
        (
            "roleRef",
            "FieldValueInvalid",
            r#"Invalid value: rbac.RoleRef{Kind:"Role", Name:"b"}: cannot change roleRef"#,
        ),
        ("spec", "FieldValueForbidden", "Forbidden: updates to statefulset spec for fields other than 'replicas'"),
        ("spec", "FieldValueForbidden", "Forbidden: pod updates may not change fields other than `spec.tolerations`"),
        ("parameters", "FieldValueForbidden", "Forbidden: updates to parameters are forbidden."),
        ("value", "FieldValueForbidden", "Forbidden: may not be changed in an update."),
        ("spec.tier", "FieldValueInvalid", r#"Invalid value: "string": failed rule: self == oldSelf"#),
    ] {
        assert_eq!(invalid(field, reason, message).immutable_fields(), [field], "{message}");
    }
}

#[test]
fn the_word_in_a_users_own_value_does_not_force_a_replacement() {
    for (field, reason, message) in [
        ("spec.type", "FieldValueInvalid", r#"Invalid value: "x\": immutable": must be a DNS label"#),
        ("spec.mode", "FieldValueNotSupported", r#"Unsupported value: "immutable": supported values: "a""#),
        ("spec.size", "FieldValueInvalid", r#"Invalid value: "integer": failed rule: self >= oldSelf"#),
        ("metadata.deletionTimestamp", "FieldValueInvalid", r#"Invalid value: "null": field is immutable"#),
    ] {
        assert!(invalid(field, reason, message).immutable_fields().is_empty(), "{message}");
    }
}

#[test]
fn a_long_echo_is_dropped_whole_and_a_short_one_is_kept() {
    let filler = r#"Value:"hunter2: }\"", "#.repeat(20);
    for echo in [
        format!("core.PodTemplateSpec{{{filler}loc:(*time.Location)(nil)}}"),
        format!("map[string]interface {{}}{{{filler}}}"),
    ] {
        let long = invalid("spec", "FieldValueInvalid", &format!("Invalid value: {echo}: field is immutable"));
        assert_eq!(long.to_string(), "ConfigMap shop/x is invalid: spec: Invalid value: field is immutable");
    }
    let short = invalid("type", "FieldValueInvalid", r#"Invalid value: "b": field is immutable"#);
    assert!(short.to_string().ends_with(r#"type: Invalid value: "b": field is immutable"#));
    let diff = invalid("spec", "FieldValueForbidden", "Forbidden: spec is immutable after creation\n- \"hunt\"...");
    assert!(diff.to_string().ends_with("after creation"));
}

#[test]
fn refusals_are_told_apart() {
    let rbac = r#"configmaps "x" is forbidden: User "bob" cannot get resource "configmaps" in API group """#;
    assert_eq!(refusal(403, rbac, json!({})), Refusal::Rbac);
    let terminating = json!({ "causes": [{ "reason": "NamespaceTerminating", "field": "metadata.namespace" }] });
    assert_eq!(refusal(403, "unable to create new content", terminating), Refusal::NamespaceTerminating);
    let policy = r#"configmaps "x" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'p' denied request: no"#;
    assert_eq!(refusal(422, policy, json!({})), Refusal::Admission);
}

/// Written after the server's format, since a webhook chooses its own code and text.
#[test]
fn a_denial_is_final_whatever_it_says() {
    for code in [400, 403, 429, 500] {
        let message =
            r#"admission webhook "w.demo.test" denied the request: failed calling webhook: connection refused"#;
        assert_eq!(refusal(code, message, json!({})), Refusal::Admission);
    }
}

#[test]
fn a_webhook_that_cannot_be_called_wrote_nothing() {
    let message = r#"Internal error occurred: failed calling webhook "w.demo.test": service "no" not found"#;
    let error = status(500, "InternalError", message, json!({ "causes": [{ "message": message }] }));
    assert!(matches!(error, Error::WebhookUnreachable { .. }));
    assert!(!error.outcome_unknown());
}

/// Written after etcd's messages.
#[test]
fn a_storage_failure_is_transient_and_may_have_been_written() {
    for (code, message) in [(500, "etcdserver: leader changed"), (500, "etcdserver: request timed out"), (504, "")] {
        let error = status(code, "", message, Value::Null);
        assert!(matches!(error, Error::ServerFailure { transient: true, .. }) && error.outcome_unknown(), "{error:?}");
    }
    assert!(matches!(status(500, "", "etcdserver: request is too large", Value::Null), Error::Rejected { .. }));
}

#[test]
fn a_value_that_does_not_parse_is_a_definite_rejection_despite_its_500() {
    let message = "failed to convert new object (shop/x; /v1, Kind=ConfigMap) to proper version: \
        unable to convert unstructured object to /v1, Kind=ConfigMap: illegal base64 data at input byte 3";
    let error = status(500, "", message, Value::Null);
    assert_eq!(error.to_string(), "ConfigMap shop/x is invalid: illegal base64 data at input byte 3");
    assert!(!error.outcome_unknown());
}

/// Written after the server's format.
#[test]
fn losing_a_race_for_a_quota_is_transient_and_wrote_nothing() {
    let error =
        status(409, "Conflict", "the object has been modified", json!({ "name": "q", "kind": "resourcequotas" }));
    assert!(matches!(error, Error::ServerFailure { transient: true, .. }) && !error.outcome_unknown(), "{error:?}");
}
