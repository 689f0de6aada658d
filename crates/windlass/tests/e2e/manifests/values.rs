//! What reaches the cluster is what kubectl would have read.

use serde_json::{Value, json};

use super::render::rendered;
use super::{App, assert_quiet};
use crate::rig::objects::gadget_crd;
use crate::rig::{Cluster, Workspace};

const SCALARS: &str = r#"apiVersion: GROUP/v1
kind: Gadget
metadata:
  name: scalars
spec:
  booleans: [yes, off, n]
  strings: ["yes", !!str on, tRuE, =, =~, 12:30, 2031-04-05]
  numbers: [0640, 0o640, 089, 0x1F, 1_000, 1e3, 1.10]
  nothing: [~]
  large: 9007199254740993
  keys: {on: a, 8080: b}
  first: &first {x: 1}
  second: &second {x: 2, z: 2}
  keyAfter: {<<: *first, x: 3}
  keyBefore: {x: 3, <<: *first}
  both: {<<: [*first, *second]}
  twice: {x: 1, x: 2}
"#;

const DOCUMENTS: &str = "# Only a comment.
---
null
--- # A comment after the separator.
apiVersion: v1
kind: ConfigMap
metadata: {name: one}
data:
  text: |
    café
    ---
    below
---
apiVersion: v1
kind: ConfigMap
metadata: {name: two}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: three}}
---
apiVersion: v1
kind: ConfigMapList
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: four}}
---
apiVersion: v1
kind: List
items: []
---
apiVersion: GROUP/v1
kind: AllowList
metadata: {name: friends}
---
";

fn scalars_as_read() -> Value {
    json!({
        "booleans": [true, false, false],
        "strings": ["yes", "on", "tRuE", "=", "=~", "12:30", "2031-04-05"],
        "numbers": [416, 416, 89, 31, 1000, 1000, 1.1],
        "nothing": [null],
        "large": 9_007_199_254_740_993_i64,
        "keys": {"true": "a", "8080": "b"},
        "first": {"x": 1},
        "second": {"x": 2, "z": 2},
        "keyAfter": {"x": 3},
        "keyBefore": {"x": 1},
        "both": {"x": 1, "z": 2},
        "twice": {"x": 2},
    })
}

#[test]
fn yaml_means_what_kubectl_says_however_it_is_saved() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let app = App::new(cluster);
        let (shop, group) = (&app.namespace, format!("{}.test", app.namespace));
        let mut allow_lists = gadget_crd(&group, &["v1"]);
        allow_lists["metadata"]["name"] = format!("allowlists.{group}").into();
        allow_lists["spec"]["names"] = json!({"kind": "AllowList", "plural": "allowlists"});
        app.write(&[gadget_crd(&group, &["v1"]), allow_lists]);
        let [scalars, documents] = [SCALARS, DOCUMENTS].map(|text| text.replace("GROUP", &group));
        app.workspace.write_file("deploy/scalars.yaml", &scalars);
        app.workspace.write_file("deploy/documents.yaml", &documents);
        app.run("up --yes").success();

        let by_kubectl = app.cluster.kubectl_with_input("label --local -f - a=b -o json".split(' '), &scalars);
        assert_eq!(by_kubectl.success().json()["spec"], scalars_as_read());
        assert_eq!(shop.get(&format!("{group}/v1/Gadget"), "scalars")["spec"], scalars_as_read());
        let mut maps = shop.names("ConfigMap");
        maps.retain(|name| name != "kube-root-ca.crt");
        assert_eq!(maps, ["four", "one", "three", "two"]);
        assert_eq!(shop.names(&format!("{group}/v1/AllowList")), ["friends"]);
        assert_eq!(shop.get("ConfigMap", "one")["data"]["text"], "café\n---\nbelow\n");

        let objects = rendered(&app.workspace, &app.run("render").success());
        let object = |name: &str| objects.iter().find(|object| object["metadata"]["name"] == name).unwrap();
        assert_eq!((objects.len(), &object("scalars")["spec"]), (8, &scalars_as_read()));
        assert_eq!(object("one")["data"]["text"], "café\n---\nbelow\n");

        let windows = format!("\u{feff}{}", documents.replace('\n', "\r\n"));
        for bytes in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
            app.workspace.write_file("deploy/documents.yaml", bytes);
            assert_quiet(&app.cluster, |command| app.run(command).success());
        }
    }
}

#[test]
fn project_stack_and_kubeconfig_files_mean_the_same_however_they_are_saved() {
    let program = "name: shop\nruntime: yaml\nconfig: {drink: {type: string}}\nresources:\n  menu:\n    \
                   type: kubernetes:core/v1:ConfigMap\n    properties:\n      metadata: {name: menu}\n      \
                   data:\n        text: |\n          café\n          ${drink}\n";
    let stack = "config:\n  shop:drink: |\n    thé\n    vert\n";
    let kubeconfig = "current-context: a\nclusters:\n- name: a\n  cluster:\n    server: http://127.0.0.1:1\n\
                      contexts:\n- name: a\n  context:\n    cluster: a\n    namespace: cafe\n";
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let forms: [Save; 5] = [
        &|text| text.into(),
        &|text| text.trim_end().into(),
        &|text| windows(text).into(),
        &|text| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        &|text| windows(text).encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (save, ending) in forms.into_iter().zip(["yaml", "yml"].into_iter().cycle()) {
        let workspace = Workspace::without_cluster();
        workspace.write_file(format!("Pulumi.{ending}"), save(program));
        workspace.write_file(format!("Pulumi.dev.{ending}"), save(stack));
        std::fs::write(workspace.kubeconfig_path(), save(kubeconfig)).unwrap();
        let yaml = workspace.run(["render", "--stack", "dev"]).success().stdout;
        let menu = windlass_kube::manifest::parse(&yaml, "rendering").unwrap().remove(0).value;
        assert_eq!([&menu["data"]["text"], &menu["metadata"]["namespace"]], ["café\nthé\nvert\n\n", "cafe"]);
    }
}
