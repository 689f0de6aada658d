//! What a program sees when it starts, and what the user sees when it cannot.

use serde_json::json;

use super::{outputs, project, up};
use crate::rig::Workspace;
use crate::sdk::Language::{JavaScript, Python, TypeScript};

const NODE_SETTINGS: &str = "const pulumi = require('@pulumi/pulumi'), config = new pulumi.Config();
    console.log('preview', pulumi.runtime.isDryRun(), 'stdin', require('fs').readFileSync(0).length);
    require('child_process').execFileSync('true');
    exports.where = `${pulumi.getOrganization()}/${pulumi.getProject()}/${pulumi.getStack()}`;
    exports.length = config.require('text').length;
    exports.token = config.requireSecret('token');";

const PYTHON_SETTINGS: &str = "import subprocess, sys, pulumi
config = pulumi.Config()
print('preview', str(pulumi.runtime.is_dry_run()).lower(), 'stdin', len(sys.stdin.read()))
subprocess.run(['true'])
pulumi.export('where', f'{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}')
pulumi.export('length', len(config.require('text')))
pulumi.export('token', config.require_secret('token'))";

fn configure(workspace: &Workspace, text: &str) {
    workspace.write_file("Pulumi.dev.yaml", format!("config:\n  shop:text: {text}\n"));
    workspace.run(["config", "set", "--secret", "token", "canary-token"]).success();
}

#[test]
fn a_program_gets_its_settings_and_config_of_any_size_past_a_proxy() {
    for (language, source) in [(JavaScript, NODE_SETTINGS), (Python, PYTHON_SETTINGS)] {
        let mut workspace = project(language, source);
        // Nothing listens there.
        workspace.set_env("grpc_proxy", "http://127.0.0.1:1").remove_env("no_proxy");
        for length in [3, 150_000] {
            configure(&workspace, &"é".repeat(length));
            let run = workspace.run(["up", "--yes"]).success().never_says("canary-token");
            run.says("preview true stdin 0").says("preview false stdin 0");
            let expected = json!({"where": "organization/shop/dev", "length": length, "token": "[secret]"});
            assert_eq!(outputs(&workspace), expected);
        }
    }
}

#[test]
fn a_type_error_that_an_edit_to_another_file_causes_is_found() {
    let workspace = project(TypeScript, "import { port } from './port';\nexport const next: number = port + 1;");
    workspace.write_file("port.ts", "export const port = 80;");
    up(&workspace).success();
    assert_eq!(outputs(&workspace), json!({"next": 81}));
    workspace.write_file("port.ts", "export const port = 'eighty';");
    up(&workspace).failure().says("index.ts(2,14)").says("TS2322");
    assert_eq!(outputs(&workspace), json!({"next": 81}));
}

#[test]
fn a_typescript_exception_names_the_line() {
    let workspace = project(TypeScript, "export const a: number = 1;\nthrow new Error('out of rope');");
    up(&workspace).failure().says("out of rope").says("index.ts:2").never_says("node:internal");
}

#[test]
fn a_python_traceback_holds_only_the_programs_frames() {
    let workspace = project(Python, "import helper\nhelper.pull()");
    workspace.write_file("helper.py", "def pull():\n    raise ValueError('out of rope')");
    let run = up(&workspace).failure().says("__main__.py\", line 2").says("helper.py\", line 2").says("out of rope");
    run.never_says("runpy").never_says("launcher.py").never_says("site-packages");
}

#[test]
fn es_modules_run_with_top_level_await() {
    for (language, annotation) in [(JavaScript, ""), (TypeScript, ": string")] {
        let source = format!(
            "import * as pulumi from '@pulumi/pulumi';\nexport const stack{annotation} = await Promise.resolve(pulumi.getStack());"
        );
        let workspace = project(language, &source);
        workspace.write_file("package.json", r#"{"type": "module"}"#);
        up(&workspace).success();
        assert_eq!(outputs(&workspace), json!({"stack": "dev"}));
    }
}

#[test]
fn main_and_node_arguments_are_honoured() {
    let workspace = project(JavaScript, "throw new Error('the wrong entry')");
    workspace.write_project_file("{name: nodejs, options: {nodeargs: \"--title 'a b'\"}}\nmain: my app/start.js");
    up(&workspace).failure().says("my app/start.js does not exist");
    workspace.write_file("my app/start.js", "exports.seen = [process.title, require('path').basename(process.cwd())]");
    up(&workspace).success();
    assert_eq!(outputs(&workspace), json!({"seen": ["a b", "my app"]}));
}

#[test]
fn a_python_entry_file_imports_its_neighbours() {
    let workspace = project(Python, "");
    workspace.write_project_file("{name: python, options: {virtualenv: venv}}\nmain: app/start.py");
    workspace.write_file("app/start.py", "import pulumi, launcher\npulumi.export('seen', launcher.NAME)");
    workspace.write_file("app/launcher.py", "NAME = 'theirs'");
    up(&workspace).success();
    assert_eq!(outputs(&workspace), json!({"seen": "theirs"}));
}

#[test]
fn a_missing_entry_runtime_or_sdk_is_named() {
    for (language, entry, runtime) in [(JavaScript, "index.js", "`node`"), (Python, "__main__.py", "`python3`")] {
        let mut workspace = project(language, "");
        std::fs::remove_file(workspace.path(entry)).unwrap();
        up(&workspace).failure().says(if language == Python { entry } else { "entry point" });
        workspace.write_program(language, "");
        workspace.write_project_file(if language == Python { "python" } else { "nodejs" });
        workspace.set_env("PATH", workspace.home());
        up(&workspace).failure().says(&format!("{runtime} was not found"));
    }
    let workspace = project(JavaScript, "");
    std::fs::remove_file(workspace.path("node_modules")).unwrap();
    workspace.write_file("package.json", "{}");
    up(&workspace).failure().says("@pulumi/pulumi is not installed");
}
