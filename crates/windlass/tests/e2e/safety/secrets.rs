//! No secret shows in anything that we print, store or annotate.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{APP, UP, declare, kill_at, python_project, run, within, write_python};
use crate::charts::{helm_4, use_tools};
use crate::rig::objects::deployment;
use crate::rig::{Cluster, Namespace, Output, Relay, Relayed, Verdict, Webhook, Workspace, eventually};

const PROGRAM: &str = "
ns = given['ns']
options = ResourceOptions(provider=k8s.Provider('main', kubeconfig=given['kubeconfig']))
k8s.core.v1.Secret('keys', metadata={'name': 'keys', 'namespace': ns}, string_data={'key': given['key']}, opts=options)
theirs = k8s.core.v1.Secret.get('theirs', f'{ns}/theirs', opts=options)
pulumi.export('theirs', {'data': theirs.data, 'annotations': theirs.metadata.annotations})
spec = given['spec']
spec['template']['spec']['containers'][0]['env'] = [{'name': 'TOKEN', 'value': pulumi.Config().require_secret('token')}]
k8s.apps.v1.Deployment('web', metadata={'name': 'web', 'namespace': ns}, spec=spec, opts=options)";

/// Every canary but the kubeconfig's token has this in it.
const CANARY: &str = "canary-in-the-mine";

struct Search<'a> {
    workspace: &'a Workspace,
    ns: &'a Namespace,
    spellings: Vec<String>,
}

impl<'a> Search<'a> {
    /// Base64 spells a text in three ways, by where in the encoded whole it starts.
    fn new(workspace: &'a Workspace, ns: &'a Namespace, canaries: &[&str]) -> Self {
        let encoded = |canary: &str, skip: usize| BASE64_STANDARD.encode(&canary[skip..skip + 15]);
        let spell =
            |canary: &&str| [canary[..16].to_owned(), encoded(canary, 0), encoded(canary, 1), encoded(canary, 2)];
        Self { workspace, ns, spellings: canaries.iter().flat_map(spell).collect() }
    }

    #[track_caller]
    fn assert_absent(&self, place: &str, text: &str) {
        for spelling in &self.spellings {
            let line = text.lines().find(|line| line.contains(spelling));
            assert!(line.is_none(), "{spelling} shows in {place}: {}", line.unwrap_or_default());
        }
    }

    #[track_caller]
    fn assert_none_is_kept(&self) {
        let files = self.workspace.stored_files();
        files.iter().for_each(|(path, content)| self.assert_absent(&path.to_string_lossy(), content));
        let objects = ["Secret", "Deployment", "ReplicaSet", "Pod"].into_iter().flat_map(|kind| self.ns.list(kind));
        for object in objects.filter(|object| object["metadata"]["name"] != "theirs") {
            self.assert_absent("an object's metadata", &object["metadata"].to_string());
        }
    }

    #[track_caller]
    fn run(&self, line: &str) -> Output {
        let output = run(self.workspace, line);
        self.assert_absent(line, &output.text());
        self.assert_none_is_kept();
        output
    }
}

fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": value}})
}

/// Denies a Secret whose value ends in `rejected`, and quotes it in both spellings.
fn install_critic(ns: &Namespace) -> Webhook {
    let mut webhook = Webhook::reserve();
    webhook.listen(|request| {
        let encoded = request["object"]["data"]["key"].as_str().unwrap_or_default();
        match String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap() {
            plain if plain.ends_with("rejected") => Verdict::Deny(format!("too weak: {plain:?}, sent as {encoded}")),
            _ => Verdict::Allow,
        }
    });
    ns.create(webhook.configuration("Validating", &ns.name, "secrets"));
    let probe = format!("{}?dryRun=All", ns.path("Secret", ""));
    eventually("the webhook", || ns.request("POST", &probe, Some(&secret("probe", "rejected"))).status == 400);
    webhook
}

#[test]
fn no_canary_shows_from_the_first_preview_to_the_destroy() {
    let cluster = Cluster::shared();
    let operator = cluster.with_rules(json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]));
    let (ns, relay, workspace) = (cluster.namespace("mine"), Relay::new(&operator), python_project(&cluster));
    let signature = operator.kubeconfig().user["token"].as_str().unwrap().rsplit('.').next().unwrap();
    let (search, _critic) = (Search::new(&workspace, &ns, &[CANARY, signature]), install_critic(&ns));
    let theirs = within(&ns, secret("theirs", &format!("{CANARY}-read")));
    cluster.kubectl_with_input(["apply", "--validate=false", "-f", "-"], &theirs.to_string()).success();
    let edit = |round: &str, image: &str| {
        let (spec, kubeconfig) = (deployment("web", image, 1)["spec"].take(), relay.kubeconfig().to_string());
        let given = json!({"ns": ns, "kubeconfig": kubeconfig, "key": format!("{CANARY}-key-{round}"), "spec": spec});
        write_python(&workspace, given, PROGRAM);
        search.run(&format!("config set --secret token {CANARY}-env-{round}")).success();
    };

    edit("first", "sim/ok:1");
    search.run("preview --diff --debug").success().says("[secret]");
    search.run("up --yes --json --debug").success();

    edit("rotated", "sim/ok:2");
    search.run("preview --diff --debug").success().says("image: sim/ok:1").says("image: sim/ok:2");
    assert!(kill_at(&workspace, &relay, UP, 2, Relayed::is_write));
    assert!(workspace.stored_files().keys().any(|path| path.to_string_lossy().contains("/dev/journal-")));
    search.run("stack export").success();
    search.run("up --yes --json --debug").success();

    ns.patch("Secret", "keys", json!({"stringData": {"key": format!("{CANARY}-drift"), "added": CANARY}}));
    ns.patch("Secret", "theirs", json!({"stringData": {"key": format!("{CANARY}-read-again")}}));
    let env = json!([{"name": "TOKEN", "value": format!("{CANARY}-env-drift")}]);
    let containers = json!([{"name": "app", "image": "sim/ok:2", "env": env}]);
    ns.patch("Deployment", "web", json!({"spec": {"template": {"spec": {"containers": containers}}}}));
    search.run("refresh --preview-only --json --debug").success();
    search.run("refresh --yes --diff --debug").success().says("data.key");

    edit("rejected", "sim/ok:2");
    search.run("preview --diff --debug").failure().says("too weak").says("[secret]");
    search.run(&format!("{UP} --json --debug")).failure().says("too weak");
    for line in ["stack export", "stack output --json", "stack", "config", "destroy --yes --diff --debug"] {
        search.run(line).success();
        if line == "stack export" {
            run(&workspace, "stack export --show-secrets").success().says(&format!("{CANARY}-env-"));
        }
    }
}

#[test]
fn a_charts_secret_stays_hidden_when_the_cluster_rejects_and_quotes_it() {
    let cluster = Cluster::shared();
    let (ns, mut workspace) = (cluster.namespace("mine"), Workspace::new(&cluster));
    let _critic = install_critic(&ns);
    use_tools(&mut workspace, &helm_4());
    workspace.write_file("chart/Chart.yaml", "{apiVersion: v2, name: keys, version: 1.0.0}");
    let template = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\ndata: {key: {{ b64enc .Values.key }}}\n";
    workspace.write_file("chart/templates/keys.yaml", template);
    workspace.write_project_file("yaml");
    let search = Search::new(&workspace, &ns, &[CANARY]);
    search.run("stack init dev").success();
    search.run(&format!("config set --secret key {CANARY}-rejected")).success();
    for kind in ["helm.sh/v4:Chart", "helm.sh/v3:Release"] {
        let properties = json!({"name": "keys", "chart": "./chart", "namespace": ns, "values": {"key": "${key}"}});
        let resources = json!({"keys": {"type": format!("kubernetes:{kind}"), "properties": properties}});
        workspace.write_project_file(&format!("yaml\nconfig: {{key: {{secret: true}}}}\nresources: {resources}"));
        search.run(&format!("{UP} --diff --debug")).failure().says("too weak").says("[secret]");
        search.run(&format!("{UP} --json --debug")).failure().says("too weak");
    }
}

#[test]
fn a_manifests_secret_stays_hidden_even_in_the_annotation_that_kubectl_left_in_the_file() {
    let cluster = Cluster::shared();
    let (ns, workspace) = (cluster.namespace("mine"), Workspace::new(&cluster));
    let (search, _critic) = (Search::new(&workspace, &ns, &[CANARY]), install_critic(&ns));
    let edit = |round: &str| {
        let mut keys = within(&ns, secret("keys", &format!("{CANARY}-{round}")));
        keys["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": keys.to_string()});
        declare(&workspace, &[keys]);
    };
    for (round, code) in [("first", 0), ("rotated", 0), ("rejected", 1)] {
        edit(round);
        for command in ["preview --diff", "preview --json", "up --skip-preview --json"] {
            search.run(&format!("{command} --debug {APP}")).exits_with(code);
        }
    }
    let mut mistyped = within(&ns, secret("keys", CANARY));
    mistyped["data"] = mistyped["stringData"].take();
    declare(&workspace, &[mistyped]);
    search.run(&format!("preview {APP}")).failure().says("not base64");
}
