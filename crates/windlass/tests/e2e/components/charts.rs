//! `helm/v4` Chart: its inputs, and that it is as safe as any other way to declare objects.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Stack, UP};
use crate::charts::{ChartRepository, helm_3, use_tools, write_chart};
use crate::rig::objects::config_map;
use crate::rig::{Relay, Relayed, Tls};
use crate::safety::{assert_settled, kill_at};

fn chart(properties: &str) -> String {
    format!("\n  app: {{type: 'kubernetes:helm.sh/v4:Chart', properties: {{{properties}}}}}")
}

#[test]
fn a_chart_takes_its_inputs_under_either_helm() {
    let (mut stack, tls) = (Stack::new(None), Tls::generate());
    let group = write_chart(&stack.workspace, "chart");
    let kept =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}";
    stack.write("chart/templates/kept.yaml", kept);
    let repository = ChartRepository::start_with_tls(&tls, Some(("me", "open-sesame")));
    ["1.1.0", "1.2.0"].iter().for_each(|version| repository.publish(&stack.workspace, "chart", version));
    stack.write("ca.pem", &tls.authority_pem);
    stack.write("first.yaml", "greeting: first\nreplicas: 0\ngadget: true");
    stack.write("greeting.txt", "from a file");
    stack.ns.create(config_map("words", json!({"word": "found it"})));
    stack.declare(&chart(&format!(
        "chart: shop, version: '~1.1', name: store, resourcePrefix: p, namespace: $NS,
      repositoryOpts: {{repo: '{}', username: me, password: open-sesame, caFile: {{fn::fileAsset: ca.pem}}}},
      valueYamlFiles: [{{fn::fileAsset: first.yaml}}, {{fn::stringAsset: 'replicas: 2'}}],
      values: {{greeting: {{fn::fileAsset: greeting.txt}}, lookup: words}},
      postRenderer: {{command: sed, args: ['s/web:1/web:9/']}}, includeHooks: true",
        repository.url
    )));

    let update = stack.run(UP).success().says("`includeHooks` is ignored");
    update.says("will not run: ConfigMap store-hook (pre-install, pre-upgrade)");
    let expected = [
        "helm.sh/v4:Chart$apiextensions.k8s.io/v1:CustomResourceDefinition::p:gadgets.GROUP",
        "helm.sh/v4:Chart$apps/v1:Deployment::p:$NS/store-web",
        "helm.sh/v4:Chart$GROUP/v1:Gadget::p:$NS/store-gadget",
        "helm.sh/v4:Chart$core/v1:ConfigMap::p:$NS/kept",
        "helm.sh/v4:Chart$core/v1:ConfigMap::p:$NS/store-settings",
        "helm.sh/v4:Chart$core/v1:Secret::p:$NS/store-login",
    ];
    assert_eq!(stack.urns(), expected.map(|urn| urn.replace("GROUP", &group)));
    let settings = json!({"greeting": "from a file", "namespace": stack.ns, "chart": "1.1.0", "found": "found it", "kubernetes": "34"});
    assert_eq!(stack.ns.get("ConfigMap", "store-settings")["data"], settings);
    let web = &stack.ns.get("Deployment", "store-web")["spec"];
    assert!(web["replicas"] == 2 && web["template"]["spec"]["containers"][0]["image"] == "shop.test/web:9", "{web}");
    assert!(stack.workspace.stored_files().values().all(|content| !content.contains("open-sesame")));

    use_tools(&mut stack.workspace, &helm_3());
    stack.workspace.set_env("PULUMI_K8S_SUPPRESS_HELM_HOOK_WARNINGS", "true");
    stack.run("preview --expect-no-changes").success().never_says("store-hook");
    stack.run("destroy --yes --skip-preview").success();
    assert_eq!(
        stack.ns.names("ConfigMap").iter().filter(|name| *name != "kube-root-ca.crt").collect::<Vec<_>>(),
        ["kept", "words"]
    );
}

#[test]
fn a_provider_that_renders_to_a_folder_gets_the_hooks_on_request_and_contacts_nothing() {
    let stack = Stack::new(None);
    write_chart(&stack.workspace, "chart");
    stack.declare(
        "
  files: {type: 'pulumi:providers:kubernetes', defaultProvider: true, properties: {renderYamlToDirectory: out}}
  app: {type: 'kubernetes:helm.sh/v4:Chart', properties: {chart: ./chart, includeHooks: true, values: {gadget: true}}}",
    );
    let mark = stack.cluster.mark();
    stack.run(UP).success().never_says("will not run");
    assert!(stack.cluster.requests_since(mark).is_empty());
    assert!(stack.workspace.read_file("out/1-manifest/v1-configmap-default-app-hook.yaml").contains("pre-install"));
    assert!(stack.urns().iter().any(|urn| urn.ends_with(":Gadget::app:default/app-gadget")));
}

#[test]
fn a_preview_of_an_edited_chart_writes_nothing_and_plans_the_same_for_a_reader() {
    let stack = Stack::new(None);
    let group = write_chart(&stack.workspace, "chart");
    stack.declare(&chart("chart: ./chart, values: {lookup: app-settings, replicas: 0}")).run(UP).success();
    for (file, old, new) in [
        ("crds/gadgets.yaml", "plural: gadgets", "plural: gadgets, categories: [all]"),
        ("templates/hook.yaml", "revision", "edited"),
        ("values.yaml", "unset", "rotated"),
    ] {
        let file = format!("chart/{file}");
        stack.write(&file, &stack.workspace.read_file(&file).replace(old, new));
    }
    let stored = stack.workspace.stored_files();
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    for (user, notices) in [(&stack.cluster, 0), (&stack.cluster.with_rules(rules), 1)] {
        stack.workspace.use_cluster(user);
        let mark = user.mark();
        let (plan, preview) = stack.plan();
        assert_eq!(plan, ["update app:$NS/app-login".to_owned(), format!("update app:gadgets.{group}")]);
        assert_eq!(preview.stdout.matches("server validation was skipped").count(), notices, "{preview}");
        assert!(user.writes_since(mark).is_empty() && !stack.ns.exists("ConfigMap", "app-hook"));
        assert_eq!(stack.workspace.stored_files(), stored);
    }
}

#[test]
fn a_kill_after_each_write_of_a_chart_leaves_nothing_for_a_human_to_mend() {
    let stack = Stack::new(None);
    let (group, relay) = (write_chart(&stack.workspace, "chart"), Relay::new(&stack.cluster));
    stack.workspace.use_cluster(&relay);
    stack.declare(&chart("chart: ./chart, values: {gadget: true}"));
    let (crd, gadget) = (format!("gadgets.{group}"), format!("{group}/v1/Gadget"));
    let uids = || {
        let mut objects = vec![("ConfigMap", "app-settings"), ("Secret", "app-login"), ("Deployment", "app-web")];
        objects.push(("CustomResourceDefinition", &crd));
        let served = stack.cluster.request("GET", &format!("/apis/{group}/v1"), None).status == 200;
        objects.extend(served.then_some((gadget.as_str(), "app-gadget")));
        let found = objects.into_iter().filter_map(|(kind, name)| stack.ns.try_get(kind, name));
        found.map(|object| object["metadata"]["uid"].clone()).collect::<Vec<_>>()
    };
    let mut made = Vec::new();
    for writes in 1..=5 {
        assert!(kill_at(&stack.workspace, &relay, &format!("{UP} --parallel 1"), 1, Relayed::is_write));
        let now = uids();
        assert!(now.len() == writes && made.iter().all(|uid| now.contains(uid)), "{made:?} became {now:?}");
        made = now;
    }
    stack.run(UP).success();
    assert_settled(&stack.run("stack export").success().json()["deployment"]);
    assert_eq!((uids(), stack.urns().len()), (made, 5));
}

const CANARY: &str = "canary-in-the-mine";
const MANGLED: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Values.name | default "mangled" }}}
data:
  shouted: {{ .Values.greeting | upper }}
  url: {{ printf "u:%s" .Values.greeting | b64enc }}
  {{ .Values.key | default "open" }}: {{ .Values.image }}
  {{- if .Values.refuse }}{{ fail (printf "too weak: %s" .Values.greeting) }}{{ end }}"#;

#[test]
fn no_secret_input_shows_in_what_it_is_rendered_into() {
    let stack = Stack::new(None);
    write_chart(&stack.workspace, "chart");
    stack.write("chart/templates/mangled.yaml", MANGLED);
    let encoded = (0..3).map(|skip| BASE64_STANDARD.encode(&CANARY[skip..skip + 15]));
    let spellings: Vec<_> = encoded.chain([CANARY.to_owned(), CANARY.to_uppercase()]).collect();
    let run = |line: &str| {
        let output = stack.run(line);
        for text in stack.workspace.stored_files().into_values().chain([output.text()]) {
            let leak = text.lines().find(|line| spellings.iter().any(|spelling| line.contains(spelling)));
            assert_eq!(leak, None, "after {line}");
        }
        output
    };
    let declare = |values: &str| {
        stack.declare(&format!(
            "{}
  filed:
    type: kubernetes:helm.sh/v4:Chart
    properties:
      {{chart: ./chart, skipCrds: true, values: {{name: filed, replicas: 0}},
       valueYamlFiles: [{{fn::secret: {{fn::stringAsset: 'greeting: {CANARY}-filed'}}}}]}}
  group:
    type: kubernetes:yaml/v2:ConfigGroup
    properties:
      yaml: '{{apiVersion: v1, kind: ConfigMap, metadata: {{name: text}}, data: {{key: ${{token}}}}}}'
      objs: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: object}}, data: {{key: '${{token}}'}}}}]
config: {{token: {{type: string, secret: true}}}}",
            chart(&format!(
                "chart: ./chart, skipCrds: true, values: {{greeting: '${{token}}', replicas: 0, {values}}}"
            ))
        ));
    };

    declare("image: web:1");
    run(&format!("config set --secret token {CANARY}-first")).success();
    run("preview --diff --debug").success().says("shouted: [secret]");
    run("up --yes --skip-preview --json --debug").success();
    assert_eq!(stack.ns.get("ConfigMap", "mangled")["data"]["shouted"], format!("{CANARY}-first").to_uppercase());

    declare("image: web:2");
    run(&format!("config set --secret token {CANARY}-rotated")).success();
    run("preview --diff --debug").success().says("open: web:1").says("open: web:2");
    let relay = Relay::new(&stack.cluster);
    stack.workspace.use_cluster(&relay);
    assert!(kill_at(&stack.workspace, &relay, UP, 2, Relayed::is_write));
    run("stack export").success();
    run("up --yes --skip-preview --refresh --diff --debug").success();
    assert_eq!(stack.ns.get("ConfigMap", "text")["data"]["key"], format!("{CANARY}-rotated"));

    declare("key: '${token}'");
    run("up --yes --diff").success();
    declare("refuse: true");
    run(UP).failure().says("too weak: [secret]");
    declare("name: '${token}'");
    run(UP).failure().says("puts a secret value into the name");
}
