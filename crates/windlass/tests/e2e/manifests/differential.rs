//! Generated YAML, read by kubectl and by Windlass. No cluster takes part.

mod generator;

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_kube::manifest;

use crate::rig::{Process, Workspace, sandbox_options};
use generator::Generator;

const FILES: u64 = 1500;

/// By name.
type Objects = BTreeMap<String, Value>;

/// What kubectl makes of a file or folder. It goes on to the next file after one that it refuses.
pub fn read_by_kubectl(workspace: &Workspace, path: &str) -> Vec<Value> {
    let kubectl = windlass_sandbox::install_kubectl(&sandbox_options("1.34").cache, &|_| {}).unwrap();
    let command = workspace.command(kubectl, ["annotate", "--local", "-f", path, "absent-", "-o", "json"]);
    let stdout = Process::spawn(command, b"").wait().stdout;
    serde_json::Deserializer::from_str(&stdout).into_iter().map(Result::unwrap).collect()
}

fn specs<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Objects {
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    objects.into_iter().map(|object| (name(object), comparable(&object["spec"]))).collect()
}

/// Go prints a large float with all its digits, which serde reads back as an unsigned integer.
fn comparable(value: &Value) -> Value {
    match value {
        Value::Number(number) if !number.is_i64() => number.as_f64().into(),
        Value::Array(items) => items.iter().map(comparable).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key, comparable(member))).collect(),
        other => other.clone(),
    }
}

fn of_file(objects: &Objects, seed: u64) -> Objects {
    let range = objects.range(format!("f{seed}-")..format!("f{seed}."));
    range.map(|(name, spec)| (name.clone(), spec.clone())).collect()
}

#[test]
fn generated_yaml_means_what_kubectl_says_and_survives_rendering() {
    let workspace = Workspace::without_cluster();
    let files: Vec<_> = (0..FILES).map(|seed| (seed, Generator::file(seed))).collect();
    for (seed, text) in &files {
        workspace.write_file(format!("all/{seed}.yaml"), text);
    }
    let by_kubectl = specs(&read_by_kubectl(&workspace, "all"));

    let (mut accepted, mut refused, mut disagreements) = (Objects::new(), 0, Vec::new());
    for (seed, text) in &files {
        let expected = of_file(&by_kubectl, *seed);
        match manifest::read(text.as_bytes(), "file").and_then(manifest::objects) {
            Ok(objects) if specs(objects.iter().map(manifest::Object::body)) == expected => {
                workspace.write_file(format!("accepted/{seed}.yaml"), text);
                accepted.extend(expected);
            }
            // kubectl gives the objects before a bad document, so only the last one tells.
            Err(_) if !expected.contains_key(&format!("f{seed}-last")) => refused += 1,
            ours => {
                let ours = ours.map(|objects| specs(objects.iter().map(manifest::Object::body)));
                let ours = ours.map_or_else(|error| error.to_string(), |specs| Value::from_iter(specs).to_string());
                disagreements.push(format!("{text}\nkubectl:  {}\nwindlass: {ours}\n", Value::from_iter(expected)));
            }
        }
    }
    disagreements.sort_by_key(String::len);
    let shortest = &disagreements[..disagreements.len().min(12)];
    assert!(disagreements.is_empty(), "{} files differ:\n{}", disagreements.len(), shortest.join("\n"));
    assert!((FILES / 50..FILES / 2).contains(&refused), "{refused} of {FILES} files are refused by both");

    let rendering = workspace.run(["render", "--manifests", "accepted"]).success().stdout;
    workspace.write_file("rendered.yaml", rendering);
    let read_back = specs(&read_by_kubectl(&workspace, "rendered.yaml"));
    for (name, spec) in &accepted {
        assert_eq!(read_back.get(name), Some(spec), "{name}");
    }
    assert_eq!(read_back.len(), accepted.len());
}
