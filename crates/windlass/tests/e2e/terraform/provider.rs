//! The provider block, the schema and the functions.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Project, Tool, manifest};
use crate::rig::{Action, Cluster, Relay, objects, unique};

/// All that we add to upstream's schema, by the last part of its path.
const ADDITIONS: [&str; 5] =
    ["live_annotations", "network_endpoint_groups", "timeouts", "wait", "wait_for_annotations"];

/// Notes each place where ours is not upstream's, descriptions aside.
fn compare(path: &str, ours: &Value, theirs: &Value, differences: &mut BTreeSet<String>) {
    let is_addition = || {
        let parts: Vec<_> = path.split('/').skip(2).take(3).collect();
        matches!(parts[..], ["block", "attributes" | "block_types", name] if ADDITIONS.contains(&name))
    };
    let is_container = path.ends_with("/attributes") || path.ends_with("/block_types");
    match (ours, theirs) {
        (_, Value::Null) if is_addition() => {}
        (Value::Object(members), Value::Object(_) | Value::Null) if theirs.is_object() || is_container => {
            let keys: BTreeSet<_> =
                members.keys().chain(theirs.as_object().into_iter().flatten().map(|(key, _)| key)).collect();
            let is_prose = |key: &str| {
                !is_container && (key.starts_with("descr") || key.starts_with("deprec") || key == "summary")
            };
            keys.into_iter()
                .filter(|key| !is_prose(key))
                .for_each(|key| compare(&format!("{path}/{key}"), &ours[key], &theirs[key], differences));
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).for_each(|(a, b)| compare(path, a, b, differences));
        }
        _ if ours == theirs => {}
        _ => drop(differences.insert(format!("{path}: {:.80} against {:.80}", ours.to_string(), theirs.to_string()))),
    }
}

#[test]
fn every_schema_is_upstreams_with_the_listed_additions() {
    let project = Project::without_cluster(Tool::Terraform);
    let schemas = |project: &Project| {
        let all = project.start(&["providers", "schema", "-json"]).wait().success().json();
        all["provider_schemas"]["registry.terraform.io/hashicorp/kubernetes"].clone()
    };
    let (ours, theirs) = (schemas(&project), schemas(project.use_upstream()));
    let mut differences = BTreeSet::new();
    for section in ["provider", "functions"] {
        compare(section, &ours[section], &theirs[section], &mut differences);
    }
    for section in ["resource_schemas", "data_source_schemas"] {
        for (name, schema) in ours[section].as_object().unwrap() {
            compare(&format!("{section}/{name}"), schema, &theirs[section][name], &mut differences);
        }
    }
    for name in ours["resource_schemas"].as_object().unwrap().keys() {
        let [ours, theirs] = [&ours, &theirs].map(|all| &all["resource_identity_schemas"][name]);
        compare(&format!("identities/{name}"), ours, theirs, &mut differences);
    }
    assert!(ours["resource_schemas"]["kubernetes_manifest"].is_object());
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn unknown_settings_plan_without_a_cluster_and_unusable_ones_fail_by_name() {
    let cluster = Cluster::shared();
    let (space, relay) = (cluster.namespace("settings"), Relay::new(&cluster));
    let mut project = Project::without_cluster(Tool::Terraform);
    project.use_cluster(&relay);
    let map = manifest("map", &space, objects::config_map("dials", json!({"a": "1"})), "");
    let authority = BASE64_STANDARD.decode(relay.kubeconfig().cluster["certificate-authority-data"].as_str().unwrap());
    project.write_file("ca.pem", authority.unwrap());
    project.write(format!(
        r#"resource "terraform_data" "cluster" {{ input = "{}" }}
        provider "kubernetes" {{
          host = terraform_data.cluster.output
          token = {}
          cluster_ca_certificate = file("ca.pem")
        }}
        {map}"#,
        relay.kubeconfig().server(),
        relay.kubeconfig().user["token"],
    ));
    project.tool(&["plan", "-out=saved"]).success().says("2 to add");
    assert!(relay.requests().is_empty());
    project.tool(&["apply", "saved"]).success();
    assert_eq!(space.get("ConfigMap", "dials")["data"]["a"], "1");

    // `KUBECONFIG` names the working cluster all along, and so does the variable that `config_path` overrides.
    let (resources, asked) = (project.state()["resources"].take(), relay.requests().len());
    project.write_file("malformed", "clusters: {[");
    project.write_file("empty", "");
    for (setting, cause) in [
        (r#"config_path = "malformed""#, "(from `config_path`): it is not a kubeconfig"),
        (r#"config_path = "empty""#, "`config_path`: it is empty"),
        (r#"host = """#, "they name no cluster"),
    ] {
        let ambient = if setting.starts_with("config_path") { project.kubeconfig_path() } else { "".into() };
        project.set_env("KUBE_CONFIG_PATH", ambient);
        project.write(format!("provider \"kubernetes\" {{ {setting} }}\n{map}"));
        for command in [&["apply"][..], &["apply", "-refresh-only"], &["destroy"]] {
            project.tool(&[command, &["-auto-approve"]].concat()).failure().says(cause).never_says("localhost");
        }
    }
    assert_eq!((project.state()["resources"].take(), relay.requests().len()), (resources, asked));
}

#[test]
fn a_credential_plugin_runs_once_per_process_and_again_when_its_token_is_revoked() {
    let cluster = Cluster::shared();
    let (space, relay) = (cluster.namespace("login"), Relay::new(&cluster));
    let project = Project::new(Tool::Tofu, &relay);
    let expiry = humantime::format_rfc3339_seconds(SystemTime::now() + Duration::from_secs(3600));
    project.write_script(
        "login",
        format!(
            r#"#!/bin/sh
            [ -e broken ] && echo "$EXCUSE" >&2 && exit 1
            printf x >> calls
            printf '{{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
              "status": {{"token": "issued-%s", "expirationTimestamp": "{expiry}"}}}}' "$(cat calls)""#
        ),
    );
    let (user, mut writes, mut revoked) = (cluster.clone(), 0, None);
    relay.intercept(move |request| {
        writes += usize::from(request.is_write());
        if writes == 5 && revoked.is_none() {
            revoked = request.token().map(str::to_owned);
        }
        if request.token().is_none_or(|token| !token.starts_with("issued-") || Some(token) == revoked.as_deref()) {
            return Action::error(401, "Unauthorized", "Unauthorized");
        }
        request.authorize_as(&user);
        Action::Pass
    });
    let maps =
        (0..12).map(|n| manifest(&format!("map{n}"), &space, objects::config_map(&format!("m{n}"), json!({})), ""));
    let provider = r#"provider "kubernetes" {
      exec {
        api_version = "client.authentication.k8s.io/v1"
        command = "./login"
        env = { EXCUSE = "session expired" }
      }
    }
    "#;
    project.write(provider.to_owned() + &maps.collect::<String>());
    project.apply().success().says("12 added");
    assert_eq!(project.read_file("calls").len(), 3, "once to plan, once to apply, and once after the revocation");
    let state = project.read_file("terraform.tfstate");
    assert!(!state.contains("issued-"));

    project.write_file("broken", "");
    project.plan().exits_with(1).says("login").says("session expired");
    assert_eq!(project.read_file("terraform.tfstate"), state);
}

const STREAM: &str = "# only a comment
---
null
---
{}
--- # a comment
{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: two}
data:
  text: |
    above
    ---
    below
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: three}}]}
---
{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: four}}]}
---
{apiVersion: v1, kind: List, items: []}
---
apiVersion: demo.test/v1
kind: AllowList
metadata: {name: five}
spec:
  flags: [yes, off, n, 'yes', !!str on, tRuE]
  numbers: [0640, 0o640, 089, 0x1F, 1_000, 1e3, 1.10, 9007199254740993]
  texts: [=, =~, 12:30, 2031-04-05, ~]
  on: &base {a: 1}
  8080: {a: 2, <<: *base}
  after: &other {<<: *base, a: 2}
  both: {<<: [*base, *other]}
  twice: {a: 1, a: 2}
---
";

fn free_form_spec() -> Value {
    json!({
        "flags": [true, false, false, "yes", "on", "tRuE"],
        "numbers": [416, 416, 89, 31, 1000, 1000, 1.1, 9_007_199_254_740_993_u64],
        "texts": ["=", "=~", "12:30", "2031-04-05", null],
        "true": {"a": 1}, "8080": {"a": 1}, "after": {"a": 2}, "both": {"a": 1}, "twice": {"a": 2},
    })
}

#[test]
fn the_functions_read_yaml_as_kubectl_does_and_write_it_back() {
    let spec = free_form_spec();
    for (tool, text) in
        [(Tool::Terraform, STREAM.to_owned()), (Tool::Tofu, format!("\u{feff}{}", STREAM.replace('\n', "\r\n")))]
    {
        let project = Project::without_cluster(tool);
        project.write_file("all.yaml", text);
        project.write(
            r#"locals { all = provider::kubernetes::manifest_decode_multi(file("all.yaml")) }
            output "all" { value = local.all }
            output "again" { value = provider::kubernetes::manifest_decode_multi(provider::kubernetes::manifest_encode(local.all)) }
            output "last" { value = provider::kubernetes::manifest_decode(provider::kubernetes::manifest_encode(local.all[4])) }"#,
        );
        project.apply().success();
        let all = project.output("all");
        let names: Vec<_> = all.as_array().unwrap().iter().map(|it| it["metadata"]["name"].as_str().unwrap()).collect();
        assert_eq!(names, ["one", "two", "three", "four", "five"]);
        assert_eq!((&all[1]["data"]["text"], &all[4]["spec"]), (&json!("above\n---\nbelow\n"), &spec));
        assert_eq!((&project.output("last"), &project.output("again")), (&all[4], &all));
        project.write(r#"output "one" { value = provider::kubernetes::manifest_decode(file("all.yaml")) }"#);
        project.plan().exits_with(1).says("it holds 5 objects");
    }
}

#[test]
fn decoded_yaml_reaches_the_cluster_and_kubectl_unchanged_however_it_was_saved() {
    let cluster = Cluster::shared();
    let (space, group) = (cluster.namespace("yaml"), format!("{}.test", unique("yaml")));
    let mut crd = objects::gadget_crd(&group, &["v1"]);
    crd["spec"]["names"]["kind"] = "AllowList".into();
    cluster.install_crd(crd);
    let (project, text) = (Project::new(Tool::Terraform, &cluster), STREAM.replace("demo.test", &group));
    let read_with = |expression: &str| {
        project.write(format!(
            r#"locals {{ all = provider::kubernetes::manifest_decode_multi({expression}) }}
            resource "kubernetes_manifest" "all" {{
              for_each = {{ for it in local.all : it.metadata.name => it }}
              manifest = merge(each.value, {{ metadata = {{ name = each.key, namespace = "{space}" }} }})
            }}
            output "text" {{ value = provider::kubernetes::manifest_encode(local.all[4]) }}"#
        ))
    };
    project.write_file("all.yaml", &text);
    read_with(r#"file("all.yaml")"#).apply().success().says("5 added");
    assert_eq!(space.get("ConfigMap", "two")["data"]["text"], "above\n---\nbelow\n");
    let stored = cluster.request("GET", &format!("/apis/{group}/v1/namespaces/{space}/gadgets/five"), None).success();
    let mut expected = free_form_spec();
    // As upstream, so that `condition ? item : null` leaves an item out.
    expected["texts"].as_array_mut().unwrap().retain(|item| !item.is_null());
    assert_eq!(stored["spec"], expected);
    let encoded = project.output("text");
    let read_back =
        cluster.kubectl_with_input(["label", "--local", "-f", "-", "-o", "json", "a=b"], encoded.as_str().unwrap());
    assert_eq!(read_back.success().json()["spec"], free_form_spec());

    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    project.write_file("all.yaml", &windows);
    project.plans_nothing();
    project.write_file("all.yaml", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    read_with(r#"textdecodebase64(filebase64("all.yaml"), "UTF-16")"#).plans_nothing();
}
