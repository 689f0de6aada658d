use serde_json::json;

use super::{calls, cloud_project, declare, is_stored_in_clear, outputs, up};

const SITE: &str = r#"
class Site extends pulumi.ComponentResource {
    constructor(name, args, opts) { super("cloud:index:Site", name, { url: undefined, ...args }, { version, ...opts }, true); }
    link(page) { return pulumi.runtime.call("cloud:index:Site/link", { __self__: this, page }, this).link; }
}
"#;

#[test]
fn a_remote_component_registers_its_children_and_answers_method_calls() {
    let workspace = cloud_project();
    workspace.run(["config", "set", "cloud:region", "north"]).success();
    let program = r#"
        const origin = new Bucket("origin", { name: "origin" });
        const site = new Site("shop", { origin: { urls: [origin.url] } });
        exports.link = site.link("cart");
        new Bucket("mirror", { name: "mirror", zone: site.url });"#;
    declare(&workspace, &format!("{SITE}{program}"));
    workspace.run(["up", "--yes"]).success().says("link: [unknown]").says("building shop for dev in north");
    assert_eq!(calls(&workspace), ["create id-mirror", "create id-origin", "create id-shop"]);
    assert_eq!(outputs(&workspace), json!({"link": "cloud://id-shop/cart"}));

    // Pulumi YAML learns from the plugin's schema what the SDK has spelt out.
    workspace.write_project_file("yaml");
    let program = r#"
resources:
  origin: {type: "cloud:Bucket", properties: {name: origin, key: hunter2-key}, options: {aliases: [{type: "cloud:index:Bucket"}]}}
  shop: {type: "cloud:Site", properties: {origin: {urls: ["${origin.url}"]}}}
  mirror: {type: "cloud:index:Bucket", properties: {name: mirror, zone: "${shop.url}"}, options: {aliases: [{type: "cloud:index:Bucket"}]}}"#;
    workspace.write_file("Main.yaml", program);
    workspace.run(["up", "--skip-preview"]).success();
    assert!(calls(&workspace).is_empty() && !is_stored_in_clear(&workspace, "hunter2-key"));
    workspace.run(["stack", "--show-urns"]).success().says("cloud:index/bucket:Bucket::origin");

    workspace.run(["destroy", "--skip-preview"]).success();
    assert_eq!(workspace.read_file("calls"), "delete id-mirror\ndelete id-shop\ndelete id-origin\n");
}

#[test]
fn a_provider_with_unknown_settings_is_not_asked_in_a_preview() {
    let workspace = cloud_project();
    let program = r#"
        const account = new Bucket("account", { name: "account" });
        const provider = new pulumi.ProviderResource("cloud", "inner", { endpoint: account.url }, { version });
        new Bucket("refused", { name: "refused", size: -1 }, { provider });
        new Site("shop", { origin: { urls: [] } }, { provider });"#;
    declare(&workspace, &format!("{SITE}{program}"));
    workspace.run(["preview"]).success().says("not known yet").says("refused").says("Site").never_says("building");
    assert!(calls(&workspace).is_empty());
    workspace.run(["up", "--skip-preview"]).failure().says("`size` is not valid: it must not be negative");
}

#[test]
fn a_parameterized_package_runs_on_its_base_plugin_with_or_without_the_program() {
    let workspace = cloud_project();
    let program = r#"
        const messages = require("@pulumi/pulumi/proto/resource_pb");
        const parameterization = new messages.Parameterization().setName("lake").setVersion("9.0.0").setValue(Buffer.from("deep"));
        const request = new messages.RegisterPackageRequest().setName("cloud").setVersion(version).setParameterization(parameterization);
        const reference = new Promise((resolve, reject) =>
            pulumi.runtime.getMonitor().registerPackage(request, (error, reply) => error ? reject(error) : resolve(reply.getRef())));
        new pulumi.CustomResource("lake:index:Bucket", "pond", { name: "pond" }, {}, false, reference);
        exports.parameter = pulumi.runtime.invoke("lake:index:double", { number: 1 }, {}, reference).then(r => r.parameter);"#;
    up(&workspace, program).success();
    assert_eq!(outputs(&workspace), json!({"parameter": "lake 9.0.0 deep"}));
    workspace.run(["destroy", "--skip-preview"]).success();
    assert_eq!(calls(&workspace), ["create id-pond", "delete id-pond"]);
}
