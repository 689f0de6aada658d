//! Programs on the official SDKs, from their first update to their destruction.

mod options;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::manifests::{assert_order, summarize};
use crate::rig::objects::has_condition;
use crate::rig::{Api, Audited, Cluster, Output, Workspace, unique};
use crate::sdk::Language;

const TOKEN: &str = "canary-7f3a9c-token";

struct Project {
    cluster: Cluster,
    workspace: Workspace,
}

impl Project {
    fn new(cluster: Cluster, language: Language) -> Self {
        let workspace = Workspace::new(&cluster);
        workspace.init_project(language);
        Self { cluster, workspace }
    }

    /// No command may show the token unless it is asked to.
    #[track_caller]
    fn run(&self, command: &str) -> Output {
        self.workspace.run(command.split(' ')).never_says(TOKEN).never_says(&BASE64_STANDARD.encode(TOKEN))
    }

    #[track_caller]
    fn writes_of(&self, command: &str) -> Vec<Audited> {
        let mark = self.cluster.mark();
        self.run(command).success();
        self.cluster.writes_since(mark)
    }

    #[track_caller]
    fn up(&self) -> Vec<Audited> {
        self.writes_of("up --skip-preview")
    }

    #[track_caller]
    fn set(&self, setting: &str) {
        self.run(&format!("config set {setting}")).success();
    }

    fn outputs(&self) -> Value {
        self.run("stack output --json").success().json()
    }

    fn exported(&self) -> Vec<Value> {
        let export = self.run("stack export").success().json();
        export["deployment"]["resources"].as_array().cloned().unwrap_or_default()
    }
}

/// The program in `lifecycle/shop.*`, whose configuration decides what it declares.
struct Shop {
    project: Project,
    namespace: String,
    api: Api,
}

impl Shop {
    fn new(cluster: Cluster, language: Language, source: &str) -> Self {
        let namespace = unique("lifecycle");
        assert!(!cluster.exists("Namespace", &namespace));
        let project = Project::new(cluster, language);
        project.workspace.write_program(language, source);
        for setting in ["mode slow", "replicas 1", "extra true", &format!("namespace {namespace}")] {
            project.set(setting);
        }
        project.set(&format!("--secret token {TOKEN}"));
        Self { api: project.cluster.within(&namespace), project, namespace }
    }

    fn settings_name(&self) -> String {
        let web = self.api.get("Deployment", "web");
        web["spec"]["template"]["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"].as_str().unwrap().into()
    }

    fn preview_writes_nothing(&self) {
        let mark = self.project.cluster.mark();
        let preview = self.project.run("preview --json").success().json();
        assert_eq!(preview["changeSummary"], json!({"create": 7}));
        assert!(self.project.cluster.writes_since(mark).is_empty());
    }

    fn create(&self) {
        let writes = self.project.up();
        assert_eq!(writes.len(), 6, "{writes:#?}");
        assert_order(&writes, &["write namespaces", "write configmaps/settings-", "write deployments"]);
        let settings = self.settings_name();
        assert_eq!(self.api.get("ConfigMap", &settings)["data"], json!({"mode": "slow"}));
        assert_eq!(self.api.get("Secret", "keys")["data"]["token"], BASE64_STANDARD.encode(TOKEN));
        assert!(has_condition(&self.api.get("Job", "seed"), "Complete"));
        assert_eq!(self.project.outputs(), json!({"settingsName": settings, "ready": 1, "token": "[secret]"}));
        let shown = self.project.workspace.run(["stack", "output", "token", "--show-secrets"]).success();
        assert_eq!(shown.stdout.trim(), TOKEN);
    }

    fn change_nothing(&self) {
        assert_eq!(summarize(&self.project.writes_of("up --skip-preview --expect-no-changes")), [""; 0]);
    }

    fn update(&self) {
        let uid = self.api.uid("Deployment", "web");
        self.project.set("replicas 2");
        assert_eq!(summarize(&self.project.up()), ["write deployments/web"]);
        assert_eq!(self.api.get("Deployment", "web")["status"]["availableReplicas"], 2);
        assert_eq!(self.api.uid("Deployment", "web"), uid);
        assert_eq!(self.project.outputs()["ready"], 2);
    }

    /// The auto-named ConfigMap is created before its predecessor goes. The Job keeps its name, so it must go first.
    fn replace(&self) {
        let (old_settings, old_job) = (self.settings_name(), self.api.uid("Job", "seed"));
        self.project.set("mode fast");
        let writes = self.project.up();
        let settings = self.settings_name();
        assert_eq!(writes.len(), 5, "{writes:#?}");
        let (created, deleted) = (format!("write configmaps/{settings}"), format!("delete configmaps/{old_settings}"));
        assert_order(&writes, &[&created, "write deployments/web", &deleted]);
        assert_eq!(self.api.get("ConfigMap", &settings)["data"], json!({"mode": "fast"}));
        assert!(!self.api.exists("ConfigMap", &old_settings));

        assert_order(&writes, &["delete jobs/seed", "write jobs/seed"]);
        let deletion = writes.iter().find(|write| write.resource == "jobs").unwrap();
        assert_eq!(deletion.body["preconditions"]["uid"], old_job);
        let job = self.api.get("Job", "seed");
        assert!(job["metadata"]["uid"] != old_job && has_condition(&job, "Complete"), "{job:#}");
    }

    fn remove(&self) {
        self.project.set("extra false");
        assert_eq!(summarize(&self.project.up()), ["delete configmaps/extra"]);
        assert!(!self.api.exists("ConfigMap", "extra"));
    }

    fn nothing_stored_shows_the_token(&self) {
        let mut files = self.project.workspace.stored_files();
        files.insert("Pulumi.dev.yaml".into(), self.project.workspace.read_file("Pulumi.dev.yaml"));
        for (path, text) in files {
            assert!(!text.contains(TOKEN) && !text.contains(&BASE64_STANDARD.encode(TOKEN)), "{}", path.display());
        }
        let exported = self.project.exported();
        let root = exported.iter().find(|entry| entry["type"] == "pulumi:pulumi:Stack").unwrap();
        assert!(root["outputs"]["token"]["ciphertext"].is_string(), "{root:#}");
    }

    fn destroy(&self) {
        let writes = self.project.writes_of("destroy --yes");
        assert_eq!(writes.len(), 5, "{writes:#?}");
        assert_order(&writes, &["delete deployments", "delete configmaps/settings-", "delete namespaces"]);
        assert!(!self.project.cluster.exists("Namespace", &self.namespace));
        assert!(self.project.exported().is_empty());
    }

    fn live_after_creation(&self) {
        self.change_nothing();
        self.update();
        self.replace();
        self.remove();
        self.nothing_stored_shows_the_token();
        self.destroy();
    }
}

#[test]
fn a_typescript_program_is_created_updated_replaced_trimmed_and_destroyed() {
    let mut shop = Shop::new(Cluster::shared(), Language::TypeScript, include_str!("lifecycle/shop.ts"));
    shop.create();
    // The source stays as it is, and checking its types takes most of a run.
    shop.project.workspace.set_env("PULUMI_NODEJS_TRANSPILE_ONLY", "true");
    shop.live_after_creation();
}

#[test]
fn a_python_program_is_created_updated_replaced_trimmed_and_destroyed_on_1_21() {
    let shop = Shop::new(Cluster::shared_1_21(), Language::Python, include_str!("lifecycle/shop.py"));
    shop.preview_writes_nothing();
    shop.create();
    shop.live_after_creation();
}
