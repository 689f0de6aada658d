//! `preview --format` and `stack graph`.

mod browser;

use serde_json::{Value, json};

use self::browser::Browser;
use crate::rig::objects::{config_map, deployment};
use crate::rig::{Cluster, Output, Workspace};

const CANARY: &str = "canary-4f1c9a";
/// It would run or load something if it were taken for HTML.
const MARKUP: &str = "</pre></script><script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">";

fn secret(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"token": value}})
}

fn web(image: &str) -> Value {
    let mut web = deployment("web", image, 0);
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "dials"}}]);
    web
}

/// A deployed app whose manifests have changed since, and a way to run a command on it.
fn edited_app(cluster: &Cluster) -> (Workspace, impl Fn(&Workspace, &[&str]) -> Output + use<>) {
    let (workspace, shop) = (Workspace::new(cluster), cluster.namespace("shop").name);
    let run = move |workspace: &Workspace, words: &[&str]| {
        workspace.run([words, &["--app", "shop", "--manifests", "app.yaml", "--namespace", &shop]].concat())
    };
    let (dials, quiet) = (config_map("dials", json!({"mode": "fast"})), config_map("quiet", json!({})));
    let retired = config_map("retired", json!({}));
    workspace.write_manifests("app.yaml", &[dials.clone(), quiet.clone(), retired, web("shop:1"), secret(CANARY)]);
    run(&workspace, &["up", "--skip-preview"]).success();
    let notes = config_map("notes", json!({"text": format!("{MARKUP}\n```\n@team \x1b[2J\n")}));
    workspace.write_manifests("app.yaml", &[dials, quiet, notes, web("shop:2"), secret(&format!("{CANARY}-2"))]);
    (workspace, run)
}

#[test]
fn markdown_is_all_that_standard_output_holds_whether_or_not_the_preview_succeeds() {
    let cluster = Cluster::shared();
    let (workspace, run) = edited_app(&cluster);
    let comment = run(&workspace, &["preview", "--format", "markdown", "--color", "always", "--expect-no-changes"]);
    let comment = comment.exits_with(7).never_says(CANARY).stdout_has("| **delete** | `ConfigMap` |");
    let comment = comment.stdout_has("image: shop:2").stdout_has("````diff\n").stdout_has("[secret]").stdout;
    assert!(comment.starts_with("### Plan for `shop/default`\n") && !comment.contains('\x1b'), "{comment}");

    for flag in ["--json", "--show-secrets"] {
        run(&workspace, &["preview", "--format", "html", flag]).exits_with(2).stderr_has(flag);
    }
    workspace.write_manifests("app.yaml", &[config_map("Not_Valid", json!({}))]);
    let failed = run(&workspace, &["preview", "--format", "markdown"]).exits_with(1).stderr_has("Not_Valid");
    failed.stdout_has("### Incomplete plan").stdout_has("#### Errors").stdout_has("Not_Valid");
}

#[test]
fn the_graph_has_each_resource_and_link_and_needs_no_passphrase() {
    let (mut workspace, run) = edited_app(&Cluster::shared());
    workspace.remove_env("PULUMI_CONFIG_PASSPHRASE");
    let graph = |words: &[&str]| run(&workspace, &[&["stack", "graph"], words].concat());
    let id = |graph: &str, name: &str| {
        let line = graph.lines().find(|line| line.contains(&format!("{name}\"]"))).unwrap();
        line.trim().split([' ', '[']).next().unwrap().to_owned()
    };

    let dot = graph(&[]).success().stdout_has("[label=\"urn:pulumi:default::shop::").never_says(CANARY).stdout;
    let [dials, web, root] = ["dials", "web", "shop-default"].map(|name| id(&dot, name));
    assert!(dot.contains(&format!("{dials} -> {web} [color=\"#246C60\"")), "{dot}");
    assert!(dot.contains(&format!("{web} -> {root} [color=\"#AA6639\"]")), "{dot}");

    let flags =
        ["--short-node-name", "--ignore-dependency-edges", "--parent-edge-color=red", "--dot-fragment=rankdir=LR"];
    assert_eq!(graph(&[&["stack.dot"], &flags[..]].concat()).success().stderr_has("stack.dot").stdout, "");
    let dot = workspace.read_file("stack.dot");
    assert!(dot.starts_with("strict digraph {\nrankdir=LR\n") && dot.contains("[color=\"red\"]"), "{dot}");
    assert!(!dot.contains("urn:") && !dot.contains("#246C60"), "{dot}");

    let mermaid = graph(&["--format", "mermaid", "--ignore-parent-edges"]).success().never_says("-.->").stdout;
    assert!(mermaid.contains(&format!("{} --> {}\n", id(&mermaid, "dials"), id(&mermaid, "web"))), "{mermaid}");
    graph(&["--format", "mermaid", "--dot-fragment=x"]).exits_with(2);
    graph(&["--format", "mermaid", "--parent-edge-color=red;x"]).exits_with(2).says("red;x");
    graph(&["missing/stack.dot"]).exits_with(1).says("cannot write missing/stack.dot");
}

/// One test, because starting the browser costs more than all the rest.
#[test]
fn the_page_works_in_a_browser() {
    let (workspace, run) = edited_app(&Cluster::shared());
    let page = run(&workspace, &["preview", "--format", "html"]).success().never_says(CANARY).stdout;
    let mut browser = Browser::start();
    browser.open(&workspace.write_file("plan.html", page));
    folds_searches_and_follows_a_chain(&mut browser);
    runs_and_loads_nothing_else(&mut browser);
    browser.open(&workspace.write_file("large.html", page_of_a_thousand_resources()));
    gathers_what_is_alike(&mut browser);
}

/// The names in the list, without their namespaces.
fn listed(browser: &mut Browser) -> Vec<String> {
    browser.visible("#steps .name").iter().map(|name| name.rsplit('/').next().unwrap().replace(')', "")).collect()
}

fn folds_searches_and_follows_a_chain(browser: &mut Browser) {
    assert_eq!(listed(browser), ["notes", "web", "keys", "retired"]);
    assert_eq!(browser.visible(".alert"), ["This plan has 1 destructive step."]);
    assert!(browser.visible("ins").is_empty());
    browser.click("#steps summary", "web");
    assert!(matches!(&browser.visible("ins")[..], [added] if added.ends_with("image: shop:2\n")));
    browser.click("#expand", "");
    assert!(browser.visible("ins").concat().contains(MARKUP) && browser.visible("mark").concat().contains("[secret]"));
    browser.click("#collapse", "");
    assert!(browser.visible("ins").is_empty());

    browser.type_into("#search", "SHOP:2 deployment");
    assert_eq!(listed(browser), ["web"]);
    assert_eq!(
        (browser.visible(".node").len(), browser.visible(".context").len(), browser.visible(".edge").len()),
        (2, 1, 1)
    );
    browser.click(".node text", "dials");
    assert_eq!(listed(browser), ["web", "dials"]);
    browser.click("#unfocus", "");
    assert_eq!(listed(browser), ["web"]);

    browser.type_into("#search", "quiet");
    assert_eq!(browser.visible("#shown"), ["Showing 0 of 7; the filters hide 1"]);
    browser.click("#filters button", "1 unchanged");
    assert_eq!(listed(browser), ["quiet"]);
}

fn runs_and_loads_nothing_else(browser: &mut Browser) {
    let state =
        "[document.title, document.scripts.length, document.images.length, performance.getEntriesByType('resource')]";
    assert_eq!(browser.evaluate(state), json!(["Plan for shop/default", 1, 0, []]));
    assert_eq!(browser.evaluate("getComputedStyle(document.querySelector('#controls')).position"), "sticky");
    let load_an_image = "new Promise(resolve => {
        document.addEventListener('securitypolicyviolation', event => resolve(event.effectiveDirective));
        const image = Object.assign(new Image(), {src: 'data:image/svg+xml,<svg xmlns=\"http://www.w3.org/2000/svg\"/>'});
        image.addEventListener('load', () => resolve('loaded'));
        document.body.append(image);
    })";
    assert_eq!(browser.evaluate(load_an_image), "img-src");
}

/// Its provider renders files, so that the preview asks no cluster.
fn page_of_a_thousand_resources() -> String {
    let workspace = Workspace::without_cluster();
    let mut resources = serde_json::Map::new();
    let provider = json!({"type": "pulumi:providers:kubernetes", "properties": {"renderYamlToDirectory": "out"}});
    resources.insert("files".into(), provider);
    for number in 0..1000 {
        let (kind, needs) =
            if number < 500 { ("ConfigMap", vec![]) } else { ("Service", vec![format!("${{r{}}}", number - 500)]) };
        let (token, options) =
            (format!("kubernetes:core/v1:{kind}"), json!({"provider": "${files}", "dependsOn": needs}));
        let properties = json!({"metadata": {"name": format!("object-{number:03}")}});
        resources.insert(format!("r{number}"), json!({"type": token, "properties": properties, "options": options}));
    }
    workspace.write_file(
        "Pulumi.yaml",
        format!("{:#}", json!({"name": "large", "runtime": "yaml", "resources": resources})),
    );
    workspace.run(["stack", "init", "dev"]).success();
    workspace.run(["preview", "--format", "html"]).success().stdout
}

fn gathers_what_is_alike(browser: &mut Browser) {
    assert_eq!(browser.visible("#shown"), ["Showing 1002 of 1002"]);
    assert_eq!(browser.visible(".node text:last-child"), ["files", "500 resources", "500 resources"]);
    browser.click(".node text", "Service");
    assert_eq!(browser.visible(".node").len(), 502);
    browser.click(".node text", "object-742");
    assert_eq!(listed(browser), ["object-242", "files", "object-742"]);
    // The Service's own link to the provider is implied by the other two.
    assert_eq!(browser.visible(".edge").len(), 2);
}
