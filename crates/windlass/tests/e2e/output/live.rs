//! The live view, in a terminal of 80 columns and 24 rows.

use serde_json::{Value, json};

use super::terminal::{ROWS, Terminal};
use super::{App, HOSTILE, SPELT_OUT};
use crate::rig::Cluster;
use crate::rig::objects::{config_map, service};

/// The object, waited for until it has the condition `Open`.
fn gate(mut object: Value) -> Value {
    object["metadata"]["annotations"] = json!({"pulumi.com/waitFor": "condition=Open"});
    object
}

fn has_color(received: &str) -> bool {
    received
        .split("\x1b[")
        .skip(1)
        .any(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m'))
}

#[test]
fn a_thousand_waiting_resources_fit_on_the_screen_and_ctrl_c_leaves_no_view_behind() {
    let app = App::new(&Cluster::shared());
    app.write(
        &(0..1000).map(|n| gate(config_map(&format!("{n:03}-{}", "long".repeat(20)), json!({})))).collect::<Vec<_>>(),
    );
    let mut terminal = Terminal::start(&app.workspace, app.arguments("up --skip-preview"));

    let screen = terminal.wait_for(&["1000 running", "no such condition yet", "and 993 more: 993 ConfigMap"]);
    assert!(screen.starts_with("Updating shop/default\n") && screen.lines().count() < ROWS.into(), "{screen}");
    assert!(screen.contains("longlon…") && screen.matches("Working for").count() == 1, "{screen}");

    terminal.press("\n\x03");
    assert_eq!(terminal.exit_code(), Some(8));
    let history = terminal.screen(4000);
    assert!(history.contains("\nStopping. Interrupt again to exit at once.\n"), "{history}");
    for trace in ["Working for", "+ creating", " more: ", "no such condition"] {
        assert!(!history.contains(trace), "{trace:?} is left in\n{history}");
    }
    assert!(has_color(&terminal.received()));
}

#[test]
fn the_view_gives_way_to_a_question_and_to_the_result_and_obeys_no_text_from_the_cluster() {
    let mut app = App::new(&Cluster::shared());
    app.workspace.set_env("NO_COLOR", "1");
    app.write(&[gate(service("gate", "ClusterIP"))]);
    let mut terminal = Terminal::start(&app.workspace, app.arguments("up"));
    terminal.wait_for(&["Plan: 2 to create\nDo you want to perform this update? [y/N]"]);
    terminal.press("y\n");

    let report = |status: &str| {
        let time = "2026-01-02T03:04:05Z";
        let message = format!("the end of a message that is longer than a line: {HOSTILE}");
        let open =
            json!({"type": "Open", "status": status, "reason": "Said", "message": message, "lastTransitionTime": time});
        app.namespace.patch("Service", "gate/status", json!({"status": {"conditions": [open]}}));
    };
    terminal.wait_for(&["+ creating", "no such condition yet"]);
    report("False");
    terminal.wait_for(&[SPELT_OUT]);
    report("True");
    assert_eq!(terminal.exit_code(), Some(0));

    let (screen, received) = (terminal.screen(ROWS), terminal.received());
    assert!(screen.contains("\nResources: 2 created\nUpdate succeeded in"), "{screen}");
    assert!(!screen.contains("Working for") && !screen.contains("creating"), "{screen}");
    assert!(!has_color(&received) && !received.contains(['\x07', '\u{9b}', '\u{202e}']), "{received:?}");
}

#[test]
fn ci_gets_plain_lines_even_on_a_terminal() {
    let mut app = App::new(&Cluster::shared());
    app.workspace.set_env("CI", "true").set_env("NO_COLOR", "1");
    app.write(&[config_map("dials", json!({}))]);
    let mut terminal = Terminal::start(&app.workspace, app.arguments("up --yes"));
    assert_eq!(terminal.exit_code(), Some(0));
    let received = terminal.received();
    assert!(received.contains(" + created   ConfigMap dials") && !received.contains('\x1b'), "{received:?}");
}

#[test]
fn a_preview_asks_for_the_passphrase_only_once_its_manifests_are_read() {
    let mut app = App::new(&Cluster::shared());
    app.write(&[json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"a": "b"}})]);
    app.workspace.set_env("PULUMI_CONFIG_PASSPHRASE", "open sesame");
    app.run("up --skip-preview").success();
    app.workspace.remove_env("PULUMI_CONFIG_PASSPHRASE");
    let mut terminal = Terminal::start(&app.workspace, app.arguments("preview --expect-no-changes"));
    terminal.wait_for(&["Enter the passphrase"]);
    terminal.press("open sesame\n");
    assert_eq!(terminal.exit_code(), Some(0));

    app.workspace.write_file("app.json", "{");
    let mut terminal = Terminal::start(&app.workspace, app.arguments("preview"));
    assert!(terminal.exit_code() != Some(0) && !terminal.received().contains("passphrase"));
}
