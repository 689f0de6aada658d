use serde_json::json;

use super::*;

const SIGNATURE: (&str, &str) = ("4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270");
const ROOT: &str = "urn:pulumi:dev::shop::pulumi:pulumi:Stack::shop-dev";
const PROVIDER: &str = "urn:pulumi:dev::shop::pulumi:providers:kubernetes::default";

fn export(home: &Home, show_secrets: Option<&Keyring>) -> serde_json::Value {
    serde_json::from_str(&home.backend.export(&home.name, show_secrets, |_| {}).unwrap()).unwrap()
}

fn service(name: &str, mut fields: serde_json::Value) -> serde_json::Value {
    fields["urn"] = urn("kubernetes:core/v1:Service", name).as_str().into();
    fields["type"] = "kubernetes:core/v1:Service".into();
    fields["custom"] = true.into();
    fields["parent"] = ROOT.into();
    fields["provider"] = format!("{PROVIDER}::p-1").into();
    fields
}

#[test]
fn every_stage_link_and_option_takes_its_pulumi_form() {
    let exported = export(&fixture::home(), Some(&KEYRING));
    let dns = service("dns", json!({"id": "shop/dns", "external": true}));
    let old_api = service("api", json!({"id": "shop/api", "delete": true}));
    let api = service("api", json!({"id": "shop/api"}));
    let web = json!({
        "id": "shop/web",
        "inputs": {"spec": {SIGNATURE.0: SIGNATURE.1, "plaintext": r#"{"a":"open","b":"inner"}"#}},
        "dependencies": [dns["urn"]],
        "propertyDependencies": {"spec": [dns["urn"]]},
        "initErrors": ["no endpoints"],
        "protect": true,
        "retainOnDelete": true,
        "ignoreChanges": ["spec.ports[0].name"],
        "replaceOnChanges": ["spec.ports[*]"],
        "additionalSecretOutputs": ["status"],
        "customTimeouts": {"create": 1.5, "update": 60.0, "delete": 120.0},
        "importID": "shop/web",
        "deletedWith": dns["urn"],
        "replaceWith": [dns["urn"]],
        "replacementTrigger": {SIGNATURE.0: SIGNATURE.1, "plaintext": "\"hunter2\""},
        "resourceHooks": {"AfterDelete": ["notify"]},
        "created": "2026-01-02T03:04:05Z",
        "modified": "2026-01-02T03:04:06.5Z",
    });
    let outputs = json!({
        "numbers": [9_007_199_254_740_993_u64, -1, 0.1],
        "password": {SIGNATURE.0: SIGNATURE.1, "plaintext": "\"hunter2\""},
        "plain": {"$ref": null, "$secret": true, "text": "é\n"},
    });
    let deployment = json!({
        "manifest": exported["deployment"]["manifest"],
        "secrets_providers": {"type": "passphrase", "state": {"salt": SALT}},
        "resources": [
            {"urn": ROOT, "custom": false, "type": "pulumi:pulumi:Stack", "outputs": outputs},
            {"urn": PROVIDER, "custom": true, "type": "pulumi:providers:kubernetes", "id": "p-1"},
            dns,
            service("web", web),
            old_api,
            api,
            service("cache", json!({"id": "shop/cache", "pendingReplacement": true})),
        ],
        "pending_operations": [
            {"type": "deleting", "resource": old_api},
            {"type": "updating", "resource": api},
            {"type": "creating", "resource": service("cache", json!({}))},
        ],
    });
    assert_eq!(exported, json!({"version": 4, "features": ["hooks", "replaceWith"], "deployment": deployment}));
}

#[test]
fn without_a_passphrase_each_secret_is_the_ciphertext_of_its_plain_json() {
    let exported = export(&fixture::home(), None);
    let spec = &exported["deployment"]["resources"][3]["inputs"]["spec"];
    let ciphertext = spec["ciphertext"].as_str().unwrap();
    assert_eq!(*spec, json!({SIGNATURE.0: SIGNATURE.1, "ciphertext": ciphertext}));
    assert_eq!(KEYRING.unlock(Some(SALT)).unwrap().decrypt(ciphertext).unwrap(), r#"{"a":"open","b":"inner"}"#);
}

#[test]
fn an_empty_stack_exports_a_manifest_alone() {
    let exported = export(&Home::new(), Some(&no_passphrase()));
    let manifest = &exported["deployment"]["manifest"];
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, env!("CARGO_PKG_VERSION").as_bytes());
    assert_eq!(manifest["magic"], hex::encode(digest));
    assert_eq!(exported, json!({"version": 3, "deployment": {"manifest": manifest}}));
}
