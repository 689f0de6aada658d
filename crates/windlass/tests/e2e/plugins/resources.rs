use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{calls, cloud_project, declare, is_stored_in_clear, outputs, project_without_plugin, up};
use crate::sdk;

#[test]
fn a_plugin_creates_updates_replaces_refreshes_and_deletes() {
    let mut workspace = cloud_project();
    let program = |a: &str, b: &str, c: &str| {
        format!(
            r#"const page = new pulumi.asset.StringAsset("hello");
            exports.url = new Bucket("a", {{ name: "a", key: pulumi.secret("hunter2-key"), page, {a} }}).url;
            new Bucket("b", {{ {b} }});
            new Bucket("c", {{ name: "c", {c} }});
            exports.doubled = pulumi.runtime.invoke("cloud:index:double", {{ number: 21 }}, {{ version }}).then(r => r.doubled);"#
        )
    };
    declare(&workspace, &program("", r#"name: "b""#, ""));
    workspace.run(["up", "--yes"]).success().says("url: [unknown]").never_says("hunter2-key");
    assert_eq!(calls(&workspace), ["create id-a", "create id-b", "create id-c"]);
    assert_eq!(outputs(&workspace), json!({"url": "cloud://id-a", "doubled": 42}));
    assert!(!is_stored_in_clear(&workspace, "hunter2-key"));

    // The plugin fails a delete of a missing file, and `c` keeps its name, so the order of its replacement shows.
    let changed = program("size: 2", r#"name: "b2""#, r#"zone: "north""#);
    up(&workspace, &changed).success().says("1 updated").says("2 replaced");
    assert_eq!(calls(&workspace), ["create id-b2", "create id-c", "delete id-b", "delete id-c", "update id-a"]);
    assert!(workspace.path("id-c.bucket").exists());

    workspace.write_file("id-b2.bucket", r#"{"name": "b2", "size": 7}"#);
    fs::remove_file(workspace.path("id-c.bucket")).unwrap();
    workspace.run(["drift"]).exits_with(7).says("recorded 1, live 7").says("2 drifted, 1 unchanged");
    assert_eq!(calls(&workspace), ["read id-a", "read id-b2", "read id-c"]);
    workspace.set_env("THROTTLED", "true");
    workspace.run(["refresh", "--skip-preview", "--parallel", "1"]).success().says("recorded 1, live 7");
    assert_eq!(calls(&workspace), ["read id-a", "read id-b2", "read id-c"]);
    up(&workspace, &changed).success();
    assert_eq!(calls(&workspace), ["create id-c", "update id-b2"]);

    workspace.run(["destroy", "--skip-preview"]).success();
    assert_eq!(calls(&workspace), ["delete id-a", "delete id-b2", "delete id-c"]);
}

#[test]
fn an_import_writes_only_what_differs_and_keeps_the_providers_own_id() {
    let workspace = cloud_project();
    for name in ["same", "grown", "foreign"] {
        workspace.write_file(format!("id-{name}.bucket"), json!({"name": name, "size": 1}).to_string());
    }
    let program = r#"
        exports.id = new Bucket("same", { name: "same" }, { import: "same" }).id;
        new Bucket("grown", { name: "grown", size: 5 }, { import: "grown" });
        exports.foreign = new Bucket("foreign", {}, { id: "id-foreign" }).url;"#;
    up(&workspace, program).success().says("2 imported");
    assert_eq!(calls(&workspace), ["read id-foreign", "read id-grown", "read id-same", "update id-grown"]);
    assert_eq!(outputs(&workspace), json!({"id": "id-same", "foreign": "cloud://id-foreign"}));

    workspace.run(["preview", "--expect-no-changes"]).success();
    workspace.run(["destroy", "--skip-preview"]).success();
    assert_eq!(calls(&workspace), ["delete id-grown", "delete id-same", "read id-foreign"]);
}

#[test]
fn a_projects_own_python_plugin_previews_and_says_which_settings_replace() {
    let workspace = project_without_plugin();
    workspace.write_project_file(
        "{name: nodejs, options: {typescript: false}}\nplugins: {providers: [{name: dns, path: dns}]}",
    );
    workspace.write_file("dns/PulumiPlugin.yaml", "runtime: {name: python, options: {virtualenv: venv}}");
    workspace.write_file("dns/__main__.py", include_str!("dns.py"));
    symlink(sdk::virtualenv(), workspace.path("dns/venv")).unwrap();
    let program = |settings: &str, ttl: u32| {
        format!(
            r#"const provider = new pulumi.ProviderResource("dns", "main", {{ {settings} }});
            const inputs = {{ fqdn: undefined, ttl: {ttl}, key: pulumi.secret("hunter2-key") }};
            exports.fqdn = new pulumi.CustomResource("dns:index:Record", "www", inputs, {{ provider }}).fqdn;"#
        )
    };
    up(&workspace, &program("", 1)).failure().says("`zone` is not valid: it is required");
    up(&workspace, &program(r#"zone: "a.test", token: pulumi.secret("hunter2-old")"#, 1)).success();
    assert_eq!(calls(&workspace), ["create in a.test"]);
    assert!(!is_stored_in_clear(&workspace, "hunter2"));

    declare(&workspace, &program(r#"zone: "a.test", token: pulumi.secret("hunter2-new")"#, 2));
    workspace.run(["preview"]).success().says("changes ttl").never_says("replace").never_says("[unknown]");
    assert_eq!(calls(&workspace), ["preview in a.test"]);

    up(&workspace, &program(r#"zone: "b.test""#, 1)).success();
    assert_eq!(calls(&workspace), ["create in b.test", "delete in a.test"]);
    assert_eq!(outputs(&workspace), json!({"fqdn": "www.b.test"}));
}

#[test]
fn an_imported_stack_of_an_older_sdk_replaces_nothing_and_needs_no_older_plugin() {
    let workspace = cloud_project();
    up(&workspace, r#"new Bucket("a", { name: "a" }); new Bucket("b", { name: "b" });"#).success();
    calls(&workspace);
    let older = workspace.run(["stack", "export"]).stdout.replace("1_2_3", "1_0_0").replace("1.2.3", "1.0.0");
    workspace.run_with_input(["stack", "import"], older).success();
    up(&workspace, r#"new Bucket("a", { name: "a" }); new Bucket("b", { name: "b" });"#).success();
    // Only a delete in the upgrade's own run would go to the older plugin, as in Pulumi.
    up(&workspace, r#"new Bucket("a", { name: "a" });"#).success();
    assert_eq!(calls(&workspace), ["delete id-b"]);
    workspace.run(["stack", "export"]).stdout_has("default_1_2_3").never_says("default_1_0_0");
}
