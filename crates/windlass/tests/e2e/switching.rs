//! Moving a stack from Pulumi and back. `docs/switching.md` says how `switching/dev.json` was made.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::rig::objects::config_map;
use crate::rig::{Api, Cluster, Output, Workspace, unique};
use crate::sdk::Language;

pub static CHECKPOINT: LazyLock<String> = LazyLock::new(|| fixture("dev.json"));
const CHECKPOINT_PATH: &str = ".pulumi/stacks/shop/dev.json";

fn fixture(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/switching").join(name)).unwrap()
}

/// The fixture's project and objects as Pulumi left them, under a name of their own.
struct Deployed {
    _cluster: Cluster,
    namespace: Api,
    workspace: Workspace,
    checkpoint: PathBuf,
}

impl Deployed {
    /// `edit` rewrites the checkpoint's text.
    fn by_pulumi(edit: impl Fn(String) -> String) -> Self {
        let (cluster, name) = (Cluster::shared(), unique("switching"));
        let mut workspace = Workspace::new(&cluster);
        workspace.set_env("RELEASE", "2").link_sdk(Language::JavaScript);
        workspace.write_project_file("{name: nodejs, options: {typescript: false}}\nbackend: {url: 'file://.'}");
        workspace.write_program(Language::JavaScript, fixture("index.js").replace("switching", &name));
        let kubeconfig = workspace.kubeconfig_path();
        let mut text =
            edit(CHECKPOINT.replace("switching", &name).replace("$KUBECONFIG", kubeconfig.to_str().unwrap()));

        let state: Value = serde_json::from_str(&text).unwrap();
        for resource in state["checkpoint"]["latest"]["resources"].as_array().unwrap() {
            if let Some(uid) = recreate(&cluster, resource) {
                text = text.replace(resource["outputs"]["metadata"]["uid"].as_str().unwrap(), &uid);
            }
        }
        let checkpoint = workspace.write_file(CHECKPOINT_PATH, text);
        Self { namespace: cluster.within(&name), _cluster: cluster, workspace, checkpoint }
    }

    #[track_caller]
    fn run(&self, line: &str) -> Output {
        run(&self.workspace, line)
    }

    /// Makes the checkpoint what Pulumi leaves if it is killed while it waits for a new object.
    fn interrupt_creation_of(&self, token: &str) {
        let mut state: Value = serde_json::from_slice(&std::fs::read(&self.checkpoint).unwrap()).unwrap();
        let deployment = &mut state["checkpoint"]["latest"];
        let resources = deployment["resources"].as_array_mut().unwrap();
        let mut resource = resources.remove(resources.iter().position(|it| it["type"] == token).unwrap());
        (resource["id"], resource["outputs"]) = (Value::Null, Value::Null);
        deployment["pending_operations"] = json!([{"type": "creating", "resource": resource}]);
        std::fs::write(&self.checkpoint, state.to_string()).unwrap();
    }

    /// The objects of the two sites, one for each way in which Pulumi applies.
    fn sites(&self, kind: &str) -> [Value; 2] {
        ["web", "old"].map(|name| self.namespace.get(kind, name))
    }

    #[track_caller]
    fn assert_third_release(&self) {
        for object in ["ConfigMap", "Deployment", "Secret", "Service"].iter().flat_map(|kind| self.sites(kind)) {
            assert!(object["metadata"]["labels"]["early"].is_null() && !is_pulumis(&object), "{object:#}");
        }
        for deployment in self.sites("Deployment") {
            assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["env"], json!([{"name": "EMPTY"}]));
        }
        for service in self.sites("Service") {
            assert_eq!(service["spec"]["ports"], json!([{"port": 81, "protocol": "TCP", "targetPort": 80}]));
        }
        assert_eq!(self.sites("Secret")[1]["metadata"]["labels"]["app.kubernetes.io/managed-by"], "pulumi");
        assert!(self.namespace.get("ServiceAccount", "bare")["metadata"]["annotations"]["patched"].is_null());
    }
}

/// Makes a resource's object, with the field managers that it had. Returns its UID.
fn recreate(cluster: &Cluster, resource: &Value) -> Option<String> {
    let (mut object, recorded) = (resource["inputs"].clone(), &resource["outputs"]["metadata"]);
    let manager = resource["outputs"]["__fieldManager"].as_str().filter(|_| resource["external"].is_null())?;
    object["metadata"]["name"] = recorded["name"].clone();
    object["metadata"]["namespace"] = recorded["namespace"].clone();
    match resource["type"].as_str()?.rsplit(':').next()? {
        "ServiceAccountPatch" => return Some(cluster.apply(manager, object)["metadata"]["uid"].as_str()?.to_owned()),
        "CustomResourceDefinition" => cluster.install_crd(object.clone()),
        kind => {
            if kind == "Secret" {
                object["data"] = json!({"password": "aHVudGVyMg=="});
            }
            cluster.create(object.clone());
        }
    }
    let kind = format!("{}/{}", object["apiVersion"].as_str()?, object["kind"].as_str()?);
    let owners = recorded["managedFields"].as_array().cloned().unwrap_or(vec![json!({})]);
    let api = cluster.within(recorded["namespace"].as_str().unwrap_or_default());
    let made = api.patch(&kind, recorded["name"].as_str()?, json!({"metadata": {"managedFields": owners}}));
    Some(made["metadata"]["uid"].as_str()?.to_owned())
}

fn is_pulumis(object: &Value) -> bool {
    let entries = object["metadata"]["managedFields"].as_array().unwrap();
    entries.iter().any(|entry| entry["manager"].as_str().unwrap().starts_with("pulumi"))
}

#[track_caller]
fn run(workspace: &Workspace, line: &str) -> Output {
    workspace.run(line.split_whitespace())
}

#[test]
fn a_migrated_stack_is_unchanged_and_its_first_update_takes_over_the_fields() {
    let mut stack = Deployed::by_pulumi(|text| text);
    let original = std::fs::read(&stack.checkpoint).unwrap();
    stack.run("preview --stack dev").exits_with(6).says("windlass stack migrate");
    stack.run("stack migrate dev").success().says("which is unchanged");
    stack.run("stack output password --show-secrets").success().stdout_has("hunter2");

    let specs =
        |stack: &Deployed| stack.sites("Deployment").map(|it| json!([it["spec"], it["metadata"]["generation"]]));
    let before = specs(&stack);
    assert!(stack.sites("Deployment").iter().all(is_pulumis));
    stack.run("up --yes --expect-no-changes").success().never_says("drift").never_says("warning");
    assert!(!stack.sites("Deployment").iter().any(is_pulumis));
    assert_eq!(specs(&stack), before);

    stack.workspace.set_env("RELEASE", "3");
    stack.run("up --skip-preview").success().says("1 moved");
    stack.assert_third_release();
    assert_eq!(std::fs::read(&stack.checkpoint).unwrap(), original);

    let export = stack.run("stack export --show-secrets").success().json();
    let resources = export["deployment"]["resources"].as_array().unwrap();
    let service = resources.iter().find(|it| it["type"] == "kubernetes:core/v1:Service").unwrap();
    assert_eq!(service["outputs"]["__inputs"], service["inputs"]);
    assert!(service["outputs"]["__fieldManager"].as_str().unwrap().starts_with("windlass-"));
    assert!(!export.to_string().contains("imported:") && !export.to_string().contains("__inherited"));
}

#[test]
fn the_first_update_may_change_the_objects_and_the_sdk_and_sees_earlier_drift() {
    let mut stack = Deployed::by_pulumi(|text| text.replace("4_34_2", "4_18_1").replace("4.34.2", "4.18.1"));
    let uids = |stack: &Deployed| stack.sites("Deployment").map(|it| it["metadata"]["uid"].clone());
    let before = uids(&stack);
    stack.interrupt_creation_of("kubernetes:apps/v1:StatefulSet");
    stack.run("stack migrate dev").success().says("was interrupted while creating");
    let label = |value| json!({"metadata": {"labels": {"early": value}}});
    stack.namespace.patch_as("kubectl-edit", "Service", "web", label(json!("edited")));
    stack.run("refresh --preview-only").success().says("metadata.labels.early").says("kubectl-edit");
    stack.namespace.patch_as("kubectl-edit", "Service", "web", label(Value::Null));

    stack.workspace.set_env("RELEASE", "3");
    stack.run("up --yes").success().never_says("+-").never_says("created");
    stack.assert_third_release();
    assert_eq!((uids(&stack), stack.namespace.names("StatefulSet").len()), (before, 1));
}

#[test]
fn an_update_is_refused_on_another_cluster_and_once_pulumi_has_gone_on() {
    let workspace = Workspace::new(&Cluster::shared());
    workspace.write_project_file("yaml");
    let text = CHECKPOINT.replace("$KUBECONFIG", workspace.kubeconfig_path().to_str().unwrap());
    let (run, migrate) = (|line| run(&workspace, line), "stack migrate dev --from file://old");
    workspace.write_file(format!("old/{CHECKPOINT_PATH}"), &text);
    run("stack migrate dev").exits_with(6).says("--from");
    let lock = workspace.write_file("old/.pulumi/locks/organization/shop/dev/1.json", "{}");
    run(migrate).failure().says("Pulumi has locked the stack");
    std::fs::remove_file(lock).unwrap();
    run("stack ls").success().never_says("dev");

    run(migrate).success();
    run(migrate).failure().says("already has resources");
    run("refresh --yes").failure().says("none of the stack's objects is there");

    let go_on = |time| workspace.write_file(format!("old/{CHECKPOINT_PATH}"), text.replacen("\"time\": \"2", time, 1));
    go_on("\"time\": \"3");
    run("destroy --yes").failure().says("Pulumi has updated this stack since it was migrated");
    run("stack migrate --force").success();
    run("destroy --yes").failure().never_says("Pulumi has updated");
    go_on("\"time\": \"4");
    run("refresh --preview-only").says("warning: Pulumi has updated");
    run("stack migrate --detach").success();
    run("destroy --yes").failure().never_says("Pulumi has updated");

    run("stack migrate dev --from file://old --force").success();
    let settings = workspace.write_file("Pulumi.dev.yaml", "config: {}\n");
    run("stack rm --yes --force").success();
    assert!(settings.exists(), "Pulumi's original still needs it");
}

#[test]
fn our_own_export_imports_as_a_new_version_that_needs_no_write() {
    let cluster = Cluster::shared();
    let (namespace, workspace) = (cluster.namespace("export"), Workspace::new(&cluster));
    let run = |line: &str| run(&workspace, &format!("{line} --app web"));
    let up = |names: &[&str]| {
        workspace.write_manifests("app.yaml", &names.iter().map(|it| config_map(it, json!({}))).collect::<Vec<_>>());
        run(&format!("up --skip-preview --manifests app.yaml --namespace {namespace}")).success()
    };
    up(&["a"]);
    run("stack export --file one.json").success();
    up(&["a", "b"]);
    let both = run("stack export").success().json();

    run("stack import --file one.json").success().says("::b is no longer tracked");
    let import = |text: String, flag: &[&str]| {
        workspace.run_with_input([&["stack", "import", "--app", "web"], flag].concat(), text)
    };
    let foreign = both.to_string().replace("urn:pulumi:default::", "urn:pulumi:other::");
    import(foreign.clone(), &[]).failure().says("from a different stack").says("--force");
    import(foreign, &["--force"]).success().says("warning:");
    import(both.to_string(), &[]).success().says("Import complete.").never_says("warning");
    assert_eq!(run("stack export").json()["deployment"]["resources"], both["deployment"]["resources"]);
    assert_eq!(run("stack history --json").json()[0]["kind"], "import");
    let mark = cluster.mark();
    up(&["a", "b"]);
    assert_eq!(cluster.writes_since(mark).len(), 0);
}
