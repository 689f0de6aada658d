//! One stack reads the outputs of another.

use serde_json::json;

use crate::rig::Workspace;
use crate::sdk::Language::{JavaScript, Python};

const UP: [&str; 2] = ["up", "--skip-preview"];

#[test]
fn a_stack_reads_anothers_outputs_and_its_secrets_only_with_its_passphrase() {
    let source = Workspace::without_cluster();
    source.init_project(Python);
    let exports = "import pulumi\npulumi.export('host', 'db')\npulumi.export('key', pulumi.Output.secret('canary'))";
    source.write_program(Python, exports);
    source.run(UP).success();

    let mut reader = Workspace::without_cluster();
    reader.set_env("WINDLASS_HOME", source.windlass_home()).link_sdk(JavaScript);
    reader.write_file("Pulumi.yaml", "name: front\nruntime: {name: nodejs, options: {typescript: false}}\n");
    let read = |reader: &Workspace, name: &str| {
        let program = format!(
            "const other = new (require('@pulumi/pulumi').StackReference)('{name}');
            module.exports = {{host: other.requireOutput('host'), key: other.getOutput('key')}};"
        );
        reader.write_program(JavaScript, program);
        reader.run(UP).never_says("canary")
    };
    reader.run(["stack", "init", "trusted"]).success();
    read(&reader, "organization/shop/dev").success();
    assert_eq!(reader.run(["stack", "output", "--json"]).success().json(), json!({"host": "db", "key": "[secret]"}));
    reader.run(["stack", "output", "key", "--show-secrets"]).success().stdout_has("canary");
    assert!(source.stored_files().values().all(|text| !text.contains("canary")));

    reader.set_env("PULUMI_CONFIG_PASSPHRASE", "another");
    reader.run(["stack", "init", "stranger"]).success();
    read(&reader, "acme/shop/dev").success().says("the secret outputs of the stack 'acme/shop/dev' are left out");
    assert_eq!(reader.run(["stack", "output", "--json"]).success().json(), json!({"host": "db"}));
    read(&reader, "dev").failure().says("unknown stack 'dev'");
}
