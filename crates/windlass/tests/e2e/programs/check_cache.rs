//! A passed type check is kept for as long as none of its inputs changes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use super::{outputs, project, up};
use crate::rig::{Output, Workspace};
use crate::sdk::Language::TypeScript;

/// With few declarations to read, a check is quick.
const BASE_CONFIG: &str =
    r#"{"compilerOptions": {"target": "es2022", "lib": ["es5"], "types": [], "skipLibCheck": true}}"#;

/// Leaves the SDK with its own ts-node, as in a project that depends on none.
const HIDE_TS_NODE: &str = r#"const Module = require("node:module"), resolve = Module._resolveFilename;
Module._resolveFilename = (request, ...rest) => resolve.call(Module, request.replace(/^ts-node/, "absent"), ...rest);"#;

fn small_project(source: &str) -> Workspace {
    let mut workspace = project(TypeScript, source);
    workspace.write_file("base.json", BASE_CONFIG);
    workspace.write_file("tsconfig.json", r#"{"extends": "./base.json", "compilerOptions": {"module": "nodenext"}}"#);
    let cache = workspace.home().join("cache");
    workspace.set_env("WINDLASS_CACHE", cache).set_env("TS_NODE_DEBUG", "true");
    workspace
}

fn use_the_sdks_ts_node(workspace: &mut Workspace) {
    let hook = workspace.write_file("hide.cjs", HIDE_TS_NODE);
    workspace.set_env("NODE_OPTIONS", format!("--require {}", hook.display()));
}

fn cache_folder(workspace: &Workspace) -> PathBuf {
    workspace.home().join("cache/programs")
}

/// How often ts-node says that it has compiled `file`. Versions 10 and 7 have their own words.
fn compilations(run: &Output, file: &str) -> usize {
    let tells = |line: &str| line.contains("when getting output for") || line.contains("readThrough");
    run.text().lines().filter(|line| tells(line) && line.trim_end().ends_with(file)).count()
}

#[test]
fn an_update_and_its_preview_compile_once_and_any_changed_input_is_noticed() {
    let source =
        "import { Port } from './port';\nexport const port = Port.Web;\nexport const echo = (x => x)(1);\n(x => x);";
    let workspace = small_project(source);
    workspace.write_file("port/index.d.ts", "export const enum Port { Web = 80 }");
    assert_eq!(compilations(&workspace.run(["up", "--yes"]).success(), "index.ts"), 1);
    assert_eq!(compilations(&up(&workspace).success(), "index.ts"), 0);

    // Only the compiler reads this file. Its size and its time stay as they were.
    let declarations = workspace.path("port/index.d.ts");
    let modified = declarations.metadata().unwrap().modified().unwrap();
    workspace.write_file("port/index.d.ts", "export const enum Port { Web = 81 }");
    fs::File::open(declarations).unwrap().set_modified(modified).unwrap();
    up(&workspace).success();
    assert_eq!(outputs(&workspace)["port"], 81);

    // The compiler had looked for this one first, in vain.
    let shadow = workspace.write_file("port.d.ts", "export const enum Port { Mail = 25 }");
    for _ in 0..2 {
        up(&workspace).failure().says("index.ts(2,26)").says("TS2339");
    }
    fs::remove_file(shadow).unwrap();

    workspace.write_file("base.json", BASE_CONFIG.replace(r#""types""#, r#""strict": true, "types""#));
    up(&workspace).failure().says("index.ts(4,2)").says("TS7006");
}

#[test]
fn a_file_that_is_loaded_late_is_checked_with_those_before_it_and_errors_name_their_line() {
    let source = "declare global { var require: any, process: any; interface Dial { turns: number } }
        export const late = process.env.LATE && require('./late').dial;
        type Gone = {
        };
        if (process.env.THROW) throw new Error('out of rope');";
    for has_own_ts_node in [true, false] {
        let mut workspace = small_project(source);
        if !has_own_ts_node {
            use_the_sdks_ts_node(&mut workspace);
        }
        workspace.write_file("late.ts", "export const dial: Dial = { turns: 3 };");
        let first = up(&workspace).success();
        assert_eq!(compilations(&first, "index.ts"), 1);
        assert_eq!(first.text().contains("readThrough"), !has_own_ts_node);
        up(workspace.set_env("LATE", "1")).success();
        assert_eq!(outputs(&workspace), json!({"late": {"turns": 3}}));

        let thrown = up(workspace.set_env("THROW", "1")).failure().says("out of rope").says("index.ts:5:38");
        assert_eq!(compilations(&thrown.never_says(".cjs:"), ".ts"), 0);
        workspace.write_file("late.ts", "export const dial: Dial = { turns: 'three' };");
        up(&workspace).failure().says("late.ts(1,29)").says("TS2322");
    }
}

#[test]
fn a_damaged_shared_or_unusable_cache_costs_one_compilation() {
    let mut workspace = small_project("export const mode = 'gentle';");
    up(&workspace).success();
    let entry = fs::read_dir(cache_folder(&workspace)).unwrap().next().unwrap().unwrap().path();
    assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    fs::write(&entry, fs::read_to_string(&entry).unwrap().replace("gentle", "broken")).unwrap();
    assert_eq!(compilations(&up(&workspace).success(), "index.ts"), 1);
    assert_eq!(outputs(&workspace), json!({"mode": "gentle"}));

    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    assert_eq!(compilations(&up(&workspace).success(), "index.ts"), 1);

    workspace.set_env("WINDLASS_CACHE", entry.join("below a file"));
    assert_eq!(compilations(&workspace.run(["up", "--yes"]).success(), "index.ts"), 1);
}

#[test]
fn es_modules_are_compiled_once_too() {
    let workspace = small_project("import { Port } from './port.js';\nexport const port: number = Port.Web;");
    workspace.write_file("package.json", r#"{"type": "module"}"#);
    workspace.write_file("port.d.ts", "export const enum Port { Web = 80 }");
    assert_eq!(compilations(&workspace.run(["up", "--yes"]).success(), "index.ts"), 1);
    assert_eq!(outputs(&workspace), json!({"port": 80}));
    workspace.write_file("port.d.ts", "export const enum Port { Web = 'http' }");
    up(&workspace).failure().says("TS2322");
}

#[test]
fn a_check_whose_errors_are_only_logged_is_not_kept() {
    let mut workspace = small_project("export const port: number = 'http';");
    workspace.set_env("TS_NODE_LOG_ERROR", "true");
    up(&workspace).success().says("TS2322");
    assert_eq!(fs::read_dir(cache_folder(&workspace)).unwrap().count(), 0);
}
