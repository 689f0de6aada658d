//! Charts and kustomizations as `--manifests`.

use serde_json::{Value, json};

use super::render::{names, rendered};
use super::{App, summarize};
use crate::charts::{helm_3, helm_4, run_helm, use_tools, write_chart};
use crate::rig::objects::config_map;
use crate::rig::{Cluster, Workspace};

const HOOK_WARNING: &str = "hooks will not run: ConfigMap shop-hook (pre-install, pre-upgrade)";

fn app() -> App {
    let mut app = App::new(Cluster::shared());
    use_tools(&mut app.workspace, &helm_4());
    app
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_chart_is_deployed_with_its_values_and_an_empty_or_broken_rendering_prunes_nothing() {
    let app = app();
    let (shop, group) = (&app.namespace, write_chart(&app.workspace, "deploy"));
    shop.create(config_map("theirs", json!({"word": "found"})));
    let kept = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}\n\
                data: {random: {{ randAlpha 12 | quote }}}\n";
    app.workspace.write_file("deploy/templates/kept.yaml", kept);
    app.workspace.write_file("a.yaml", "greeting: first\npassword: canary\nreplicas: 3\n");
    app.workspace.write_file("b.YML", utf16("greeting: |\n  café\ngadget: yes\n"));
    let values = "--set replicas=2,lookup=theirs --values a.yaml --values b.YML";

    let update = app.run(&format!("up --yes --diff {values}")).success().says(HOOK_WARNING).never_says("Y2FuYXJ5");
    update.stdout_has(shop.get("ConfigMap", "kept")["data"]["random"].as_str().unwrap());
    let settings = &shop.get("ConfigMap", "shop-settings")["data"];
    assert_eq!([&settings["greeting"], &settings["found"], &settings["namespace"]], ["café\n", "found", &shop.name]);
    assert_eq!(shop.get("Deployment", "shop-web")["spec"]["replicas"], 2);
    assert_eq!(shop.get("Secret", "shop-login")["data"]["password"], "Y2FuYXJ5");
    assert!(shop.exists(&format!("{group}/v1/Gadget"), "shop-gadget") && !shop.exists("ConfigMap", "shop-hook"));
    assert!(app.workspace.stored_files().values().all(|content| !content.contains("Y2FuYXJ5")));

    std::fs::remove_file(app.workspace.path("deploy/templates/kept.yaml")).unwrap();
    assert_eq!(app.writes_of(&format!("up --skip-preview {values}")), [""; 0]);
    assert!(shop.exists("ConfigMap", "kept"));

    app.workspace.write_file("typo.yaml", "a: 1\nb: c: d\n");
    app.workspace.write_file("empty/Chart.yaml", "apiVersion: v2\nname: empty\nversion: 1.0.0\n");
    app.workspace.write_file("empty/templates/a.yaml", "{{ if .Values.broken }}{{ fail \"no good\" }}{{ end }}\n");
    let mark = app.cluster.mark();
    for (flags, path, message) in [
        (" --values typo.yaml", "deploy", "typo.yaml:2:5"),
        (" --values missing.yaml", "deploy", "cannot read missing.yaml"),
        ("", "missing.tgz", "cannot read missing.tgz"),
        ("", "empty", "the rendering of the chart empty holds no Kubernetes objects"),
        (" --set broken=true", "empty", "no good"),
    ] {
        app.workspace.run(app.arguments(&format!("up --skip-preview{flags}"), path)).failure().says(message);
    }
    assert_eq!(summarize(&app.cluster.writes_since(mark)), [""; 0]);
}

#[test]
fn a_chart_stays_in_its_namespace_when_the_kubeconfig_names_another() {
    let App { cluster, namespace: shop, workspace } = app();
    workspace.write_file("chart/Chart.yaml", "apiVersion: v2\nname: small\nversion: 1.0.0\n");
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: {{ .Release.Namespace }} }}\n";
    workspace.write_file("chart/templates/a.yaml", map);
    for (namespace, command) in [(&*shop.name, "up --skip-preview"), ("default", "preview --expect-no-changes")] {
        let mut kubeconfig: Value = serde_json::from_str(&cluster.kubeconfig().to_string()).unwrap();
        kubeconfig["contexts"][0]["context"]["namespace"] = namespace.into();
        std::fs::write(workspace.kubeconfig_path(), utf16(&format!("{kubeconfig:#}"))).unwrap();
        workspace.run(format!("{command} --app shop --manifests chart/Chart.yaml").split(' ')).success();
    }
    assert!(shop.exists("ConfigMap", "a"));
}

#[test]
fn an_archive_renders_with_no_cluster_and_each_form_of_set_has_helms_meaning() {
    let mut workspace = Workspace::without_cluster();
    use_tools(&mut workspace, &helm_3());
    write_chart(&workspace, "chart");
    let template = "apiVersion: demo.test/v1\nkind: Gadget\nmetadata: {name: x}\nspec: {{ toJson .Values.x }}\n\
                    kube: {{ .Capabilities.KubeVersion.Version }}\nhas: {{ .Capabilities.APIVersions.Has \"a.test/v1\" }}\n";
    workspace.write_file("chart/templates/x.yaml", template);
    workspace.write_file("note.txt", "from a file");
    run_helm(&workspace, &helm_3(), ["package", "chart"]).success();
    let command = "render --manifests shop-1.0.0.tgz --app shop --kube-version 1.30.2 --api-versions a.test/v1 \
                   --set x.a[1]=2,x.b=$(id) --set-string x.c=3 --set-json x.d=[true] --set-file x.e=note.txt --set-literal x.f=a,b";
    let output = workspace.run(command.split(' ')).success().stderr_has(HOOK_WARNING);
    let objects = rendered(&workspace, &output);
    assert_eq!(names(&objects)[1..], ["shop-login", "shop-settings", "shop-web", "x"]);
    assert_eq!(
        objects[4]["spec"],
        json!({"a": [null, 2], "b": "$(id)", "c": "3", "d": [true], "e": "from a file", "f": "a,b"})
    );
    assert_eq!((&objects[4]["kube"], &objects[4]["has"]), (&json!("v1.30.2"), &json!(true)));
}

#[test]
fn a_kustomization_is_built_and_its_patches_are_never_taken_for_objects() {
    let app = app();
    let overlay = |mode: &str| {
        let text = format!(
            "resources: [../base]\nnamePrefix: prod-\npatches: [{{path: patch.yaml}}]\n\
             configMapGenerator: [{{name: made, literals: [mode={mode}]}}]\n"
        );
        app.workspace.write_file("all/deploy/kustomization.yml", text);
    };
    app.workspace.write_file("all/base/kustomization.yaml", "\u{feff}resources:\r\n  - dials.yaml\r\n");
    app.workspace.write_manifests("all/base/dials.yaml", &[config_map("dials", json!({"a": "1", "b": "1"}))]);
    app.workspace.write_manifests("all/deploy/patch.yaml", &[config_map("dials", json!({"b": "2"}))]);
    app.workspace.write_file("empty/kustomization.yaml", "namePrefix: a\nresources: []\n");
    let up = |path: &str| app.workspace.run(app.arguments("up --skip-preview", path));
    let generated =
        || app.namespace.names("ConfigMap").into_iter().filter(|name| name.starts_with("prod-made-")).collect();
    overlay("slow");
    up("all/deploy").success();
    assert_eq!(app.namespace.get("ConfigMap", "prod-dials")["data"], json!({"a": "1", "b": "2"}));
    let before: Vec<_> = generated();
    overlay("fast");
    up("all/deploy/kustomization.yml").success();
    let after: Vec<_> = generated();
    assert!(before.len() == 1 && after.len() == 1 && before != after, "{before:?} {after:?}");

    let mark = app.cluster.mark();
    up("all").failure().says("all holds the kustomization all/base");
    up("empty").failure().says("the rendering of the kustomization empty holds no Kubernetes objects");
    std::fs::remove_file(app.workspace.path("all/base/dials.yaml")).unwrap();
    up("all/deploy").failure().says("dials.yaml");
    assert_eq!(summarize(&app.cluster.writes_since(mark)), [""; 0]);
}
