use std::convert::Infallible;
use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tempfile::TempDir;
use windlass_engine::Config;

use super::*;

fn project(project: &str, stack: impl AsRef<[u8]>) -> (TempDir, Project) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("Pulumi.yaml"), format!("name: shop\nruntime: nodejs\n{project}")).unwrap();
    fs::write(folder.path().join("Pulumi.dev.yaml"), stack).unwrap();
    let project = Project::find(folder.path()).unwrap().unwrap();
    (folder, project)
}

fn resolve(project: &Project) -> Result<Config, ProjectError> {
    let decrypt = |text: &str| Ok::<_, Infallible>(text.to_uppercase());
    project.config("dev", &project.stack_file("dev")?)?.resolve(&decrypt)
}

fn key(text: &str) -> ConfigKey {
    ConfigKey::parse(text, "shop", true).unwrap()
}

fn edited(text: &str, edit: impl FnOnce(&mut StackFile) -> Result<(), ProjectError>) -> Result<String, ProjectError> {
    let (_folder, project) = project("", text);
    let mut file = project.stack_file("dev")?;
    edit(&mut file)?;
    file.save()?;
    Ok(fs::read_to_string(project.stack_file_path("dev")).unwrap())
}

#[test]
fn scalars_reach_the_program_as_they_do_in_pulumi() {
    for (written, seen) in [
        ("1.10", "1.1"),
        ("'1.10'", "1.10"),
        ("!!str 1.10", "1.10"),
        ("1.0", "1"),
        ("1e3", "1000"),
        ("yes", "yes"),
        ("True", "true"),
        ("0123", "83"),
        ("089", "89"),
        ("-0x1F", "-31"),
        ("1_000", "1000"),
        ("1.2.3", "1.2.3"),
        ("-inf", "-inf"),
        ("12:30:45", "12:30:45"),
        ("123456789012345678901", "123456789012345680000"),
        ("", ""),
        ("2024-1-02", "2024-01-02 00:00:00 +0000 UTC"),
        ("2024-01-02T03:04:05.250Z", "2024-01-02 03:04:05.25 +0000 UTC"),
        ("2024-13-02", "2024-13-02"),
        ("{b: [1.0, no, ~], a: <}", r#"{"a":"\u003c","b":[1,"no",null]}"#),
    ] {
        let (_folder, project) = project("", format!("config:\n  x: {written}\n"));
        assert_eq!(resolve(&project).unwrap()["shop:x"].as_str(), Some(seen), "{written}");
    }
}

#[test]
fn a_secret_at_any_depth_makes_its_key_secret() {
    let (_folder, project) = project("", "config:\n  db: {users: [{secure: abc}]}\n  aws:config:key: {secure: k}\n");
    let config = resolve(&project).unwrap();
    assert!(config.values().all(|value| value.is_secret()));
    assert_eq!(config["shop:db"].as_str(), Some(r#"{"users":["ABC"]}"#));
    assert_eq!(config["aws:key"].as_str(), Some("K"));
}

#[test]
fn the_stack_wins_over_the_project() {
    let declared = "config:\n  a: 1\n  b: {type: integer, default: 2}\n  k8s:c: {value: {d: e}}\n";
    let (_folder, project) = project(declared, "config:\n  shop:b: 3\n");
    let config = windlass_model::Value::Object(resolve(&project).unwrap()).to_json();
    assert_eq!(config, Some(json!({"shop:a": "1", "shop:b": "3", "k8s:c": r#"{"d":"e"}"#})));
}

#[test]
fn bad_configuration_is_refused_with_its_cause() {
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for (declared, stack, message) in [
        ("config: {a: {type: string}}", "", "missing configuration value 'a'"),
        ("config: {a: {type: array, items: {type: integer}}}", "config: {a: [x]}", "of type 'array<integer>'"),
        ("config: {a: {type: string, secret: true}}", "config: {a: x}", "must be encrypted"),
        ("", "config:\n  pulumi:autonaming: {mode: verbatim}", "a feature that Windlass does not have"),
        ("", "# esc\nenvironment: [aws]", "Pulumi.dev.yaml:2:1: `environment`"),
        ("", "secretsprovider: awskms://key", "only passphrase secrets"),
        ("", "config:\n  a: 1\n  a: 2", ":3:3: the key `a` appears twice"),
        ("", "config:\n  a: 1\n  shop:a: 2", "are the same key"),
        ("", "config:\n  a: b: c", "Pulumi.dev.yaml:2:"),
        ("", &format!("a0: &a0 x\n{laughs}"), "too large"),
        ("", &format!("a: {}{}", "[".repeat(150), "]".repeat(150)), "nested more than 100"),
    ] {
        let error = resolve(&project(declared, stack).1).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let text = "\u{feff}config:\r\n  a: |\r\n    é\r\n    b\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(resolve(&project("", bytes).1).unwrap()["shop:a"].as_str(), Some("é\nb\n"));
    }
}

#[test]
fn the_nearest_project_above_is_found_with_its_options() {
    let (folder, _) = project("stackConfigDir: stacks\noptions: {refresh: always}\n", "");
    let project = Project::find(&folder.path().join("src/deep")).unwrap().unwrap();
    assert!(project.always_refresh);
    assert_eq!(project.stack_file_path("a"), folder.path().join("stacks/Pulumi.a.yaml"));
}

#[test]
fn edits_keep_comments_spelling_and_line_endings() {
    let text = "# top\nconfig:\n  # why\n  size: 1 # small\n\n  shop:old: x\n  shop:db:\n    # inner\n    port: 1\n";
    let edit = |file: &mut StackFile| {
        file.set(&key("shop:size"), "2")?;
        file.remove(&key("old"))?;
        file.set(&key("db.port"), "5432")?;
        file.set_secret(&key("db.users[0]"), "v1:a:b")
    };
    let expected = "# top\nconfig:\n  # why\n  size: \"2\" # small\n\n  shop:db:\n    # inner\n    port: 5432\n    \
                    users:\n      - secure: v1:a:b\n";
    assert_eq!(edited(text, edit).unwrap(), expected);
    assert_eq!(edited(&text.replace('\n', "\r\n"), edit).unwrap(), expected.replace('\n', "\r\n"));
}

#[test]
fn an_edit_that_would_change_something_else_is_refused() {
    assert!(edited("config:\n  a: &x {b: 1}\n  c: *x\n", |file| file.set(&key("a.b"), "2")).is_err());
    assert!(edited("", |file| file.set(&key("a.secure"), "x")).is_err());
    assert!(edited("config: {a: {secure: x, b: 1}}", |file| file.remove(&key("a.b"))).is_err());
    assert!(edited("config: {a: [1]}", |file| file.set(&key("a[2]"), "x")).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_survives_any_series_of_edits(
        start in prop::sample::select(vec![
            "", "{}\n", "# kept\n", "config:\n", "# kept\nconfig: {a: 1}", "---\nencryptionsalt: s # kept\n",
            "config:\n    # kept\n    z: 1\n    l:\n    - x\n    a: |\n        text\n",
        ]),
        edits in prop::collection::vec((
            prop::sample::select(vec!["a", "b", "m.x", "m.n.y", "m[\"0x1\"]", "m[\"a: #b\"]", "l[0]", "k[0].v", "k[0].w[0]"]),
            prop::option::weighted(0.7, prop_oneof!["x\\PC{0,6}", "[a-b :#'\"\\\\\n\r\t\\[{,&*!|>%~\u{0}\u{1b}\u{85}\u{2028}-]{0,6}", "0[0-9._]{1,3}"]),
        ), 1..8),
    ) {
        let project = project("", start).1;
        let mut file = project.stack_file("dev").unwrap();
        for (path, text) in edits {
            let Some(text) = text else {
                file.remove(&key(path)).unwrap();
                continue;
            };
            file.set(&key(path), &text).unwrap();
            prop_assert_eq!(key(path).get(&file.values()).cloned(), Some(json!(text)));
        }
    }
}
