use std::io::{self, Read, Write};

use serde_json::{Value as Json, json};
use windlass_model::{SIGNATURE_KEY, Stage};

use super::*;
use crate::export::SECRET_SIGNATURE;
use crate::{Deployment, ImportError, PulumiBackend};

fn name() -> StackName {
    StackName::new("shop", "dev").unwrap()
}

fn read_bytes(bytes: impl AsRef<[u8]>) -> Result<Deployment, ImportError> {
    Deployment::read(bytes.as_ref(), &name(), &KEYRING)
}

fn read(deployment: Json) -> Result<Deployment, ImportError> {
    read_bytes(json!({"version": 3, "deployment": deployment}).to_string())
}

fn refusal(result: Result<Deployment, ImportError>) -> String {
    result.err().unwrap().to_string()
}

fn thing(name: &str, mut fields: Json) -> Json {
    fields["urn"] = urn("acme:index:Thing", name).as_str().into();
    fields
}

fn sealed(field: &str, text: impl ToString) -> Json {
    json!({SIGNATURE_KEY: SECRET_SIGNATURE, field: text.to_string()})
}

#[tokio::test]
async fn an_export_comes_back_whole_as_a_version_of_its_own() {
    let export = |home: &Home, keyring| home.backend.export(&home.name, keyring, |_| {}).unwrap();
    let without_time = |text: String| {
        let mut json: Json = serde_json::from_str(&text).unwrap();
        json["deployment"]["manifest"].take();
        json
    };
    let original = fixture::home();
    for keyring in [None, Some(&*KEYRING)] {
        let deployment = read_bytes(export(&original, keyring)).unwrap();
        assert_eq!((deployment.problems.len(), deployment.remarks.len()), (0, 3));
        let home = Home::new();
        home.open().await.1.import(deployment, "", None).await.unwrap();
        assert_eq!(without_time(export(&home, Some(&KEYRING))), without_time(export(&original, Some(&KEYRING))));
        let history = home.backend.history(&home.name).unwrap();
        assert_eq!((history.len(), &*history[0].kind, history[0].ending), (1, "import", Some(Ending::Succeeded)));
        assert!(!home.text("snapshot").contains("hunter2"));
    }
}

#[tokio::test]
async fn the_origin_outlasts_an_import_until_it_is_detached() {
    let home = fixture::home();
    let origin = || home.backend.origin(&home.name).unwrap().and_then(|origin| origin.backend);
    let (_, store) = home.open().await;
    store.import(read(json!({})).unwrap(), "", None).await.unwrap();
    assert_eq!(origin().as_deref(), Some("s3://old-state/team"));
    store.detach().await.unwrap();
    assert_eq!(origin(), None);
}

#[test]
fn a_secret_within_a_secret_is_not_encrypted_again() {
    let inner = json!({"a": sealed("ciphertext", "1"), "b": sealed("plaintext", "2")});
    let ciphertext = KEYRING.unlock(Some(SALT)).unwrap().encrypt(&inner.to_string()).unwrap();
    let resources = json!([thing("a", json!({"outputs": {"value": sealed("ciphertext", ciphertext)}}))]);
    let under =
        |kind| read(json!({"secrets_providers": {"type": kind, "state": {"salt": SALT}}, "resources": resources}));
    let number = |number: u8| Value::from(json!(number)).into_secret();
    let expected = object([("a", number(1)), ("b", number(2))]).into_secret();
    assert_eq!(under("passphrase").unwrap().resources()[0].outputs["value"], expected);
    assert!(refusal(under("cloud")).contains("pulumi stack change-secrets-provider passphrase"));
}

#[test]
fn another_secrets_provider_is_no_obstacle_without_ciphertext() {
    let resources = [thing("a", json!({"outputs": {"value": sealed("plaintext", "\"x\"")}}))];
    let text = json!({"version": 3, "deployment": {"secrets_providers": {"type": "service"}, "resources": resources}});
    let deployment = Deployment::read(text.to_string().as_bytes(), &name(), &no_passphrase()).unwrap();
    assert_eq!(deployment.resources()[0].outputs["value"], secret("x"));
}

#[test]
fn a_reference_reads_as_a_program_sends_it() {
    let target = urn("acme:index:Thing", "b");
    let sent = windlass_model::reference(&target, Some("id".into()));
    let mut stored = sent.to_json().unwrap();
    stored["packageVersion"] = "".into();
    let deployment = read(json!({"resources": [thing("a", json!({"inputs": {"of": stored}}))]})).unwrap();
    assert_eq!(deployment.resources()[0].inputs["of"], sent);
}

#[test]
fn replaced_resources_keep_their_links_among_themselves() {
    let user = |delete| thing("user", json!({"delete": delete, "dependencies": [thing("db", json!({}))["urn"]]}));
    let resources = [thing("db", json!({})), user(false), thing("db", json!({"delete": true})), user(true)];
    let deleting = json!({"type": "deleting", "resource": resources[3]});
    let deployment = read(json!({"resources": resources, "pending_operations": [deleting]})).unwrap();
    let [_, current, _, replaced] = deployment.resources() else { panic!() };
    assert_eq!((&current.links.dependencies, &current.stage), (&[EntryId(0)].into(), &Stage::Ready));
    assert_eq!((&replaced.links.dependencies, &replaced.stage), (&[EntryId(2)].into(), &Stage::Deleting));
}

#[test]
fn whatever_would_be_lost_is_a_problem() {
    let other = "urn:pulumi:prod::shop::acme:index:Thing::a";
    for (resource, problem) in [
        (thing("a", json!({"taint": true})), "is tainted"),
        (thing("a", json!({"viewOf": other})), "only a view"),
        (thing("a", json!({"novelty": 1})), "the field `novelty`"),
        (thing("a", json!({"parent": other})), "which is missing"),
        (thing("a", json!({"ignoreChanges": ["a["]})), "an option that is left out"),
        (json!({"urn": other}), "from a different stack"),
    ] {
        let problems = read(json!({"resources": [resource]})).unwrap().problems;
        assert!(problems.len() == 1 && problems[0].contains(problem), "{problems:?}");
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    let with = |fields| read(json!({"resources": [thing("a", fields)]}));
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for (result, cause) in [
        (read_bytes(""), "not valid JSON"),
        (read_bytes("{} {}"), "trailing characters"),
        (read_bytes(b"\xff"), "not text"),
        (read_bytes(nested(100_000)), "nested too deeply"),
        (read_bytes(r#"{"resources": []}"#), "needs the `version` and `deployment`"),
        (read_bytes(r#"{"version": 3}"#), "needs the `version` and `deployment`"),
        (read_bytes(r#"{"version": 5}"#), "has version 5"),
        (read_bytes(r#"{"version": 4, "features": ["byteString"]}"#), "feature `byteString`"),
        (read(json!({"resources": [thing("a", json!({})), thing("a", json!({}))]})), "is there twice"),
        (with(json!({"custom": true})), "the provider of"),
        (with(json!({"protect": "yes"})), "`protect` of urn:"),
        (with(json!({"customTimeouts": {"create": -1}})), "`customTimeouts` of urn:"),
        (with(json!({"inputs": {"a": [sealed("plaintext", nested(512))]}})), "more than 512 levels"),
        (with(json!({"inputs": {"a": sealed("plaintext", "hunter2")}})), "holds no JSON"),
        (Deployment::read(io::repeat(b' ').take(1 << 40), &name(), &KEYRING), "larger than 256 MiB"),
    ] {
        let message = refusal(result);
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn an_export_that_powershell_redirected_reads_the_same() {
    let text = format!("\u{feff}{:#}", json!({"version": 3, "deployment": {"resources": [thing("é", json!({}))]}}));
    let utf16: Vec<u8> = text.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_bytes(utf16).unwrap().resources()[0].urn.name(), "é");
}

#[test]
fn a_checkpoint_is_found_in_either_layout_and_any_packing_unless_it_is_locked() {
    let text = br#"{"version": 3, "checkpoint": {"stack": "dev"}}"#;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text).unwrap();
    let zstd = ruzstd::encoding::compress_to_vec(&text[..], ruzstd::encoding::CompressionLevel::Fastest);
    for (file, bytes, lock) in [
        ("stacks/shop/dev.json", text.to_vec(), "locks/organization/shop/dev/1.json"),
        ("stacks/shop/dev.json.zst", zstd, "locks/organization/shop/dev/1.json"),
        ("stacks/dev.json.gz", gzip.finish().unwrap(), "locks/dev/1.json"),
    ] {
        let root = TempDir::new().unwrap();
        let write = |file: &str, bytes: &[u8]| {
            let path = root.path().join(".pulumi").join(file);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
        };
        let backend = PulumiBackend::in_folder(root.path());
        write(&format!("{file}.bak"), b"older");
        assert!(backend.checkpoint(&name()).unwrap().is_none());
        write(file, &bytes);
        let checkpoint = backend.checkpoint(&name()).unwrap().unwrap();
        assert!(checkpoint.bytes == text && read_bytes(checkpoint.bytes).unwrap().resources().is_empty());
        write(lock, b"{}");
        assert!(matches!(backend.checkpoint(&name()), Err(Error::LockedByPulumi(place)) if place.ends_with(lock)));
    }
}
