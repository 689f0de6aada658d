//! The live view, in a terminal of 80 columns and 24 rows.

use serde_json::{Value, json};

use super::terminal::{ROWS, Terminal};
use super::{App, HOSTILE, SPELT_OUT};
use crate::rig::Cluster;
use crate::rig::objects::config_map;

/// Waits until someone gives it the annotation `go`.
fn gate(name: &str) -> Value {
    let mut gate = config_map(name, json!({}));
    gate["metadata"]["annotations"] = json!({"pulumi.com/waitFor": "jsonpath={.metadata.annotations.go}=yes"});
    gate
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
    app.write(&(0..1000).map(|n| gate(&format!("{n:03}-{}", "long".repeat(20)))).collect::<Vec<_>>());
    let mut terminal = Terminal::start(&app.workspace, app.arguments("up --skip-preview"));

    let screen = terminal.wait_for(&["1000 running", "metadata.annotations.go", "and 993 more: 993 ConfigMap"]);
    assert!(screen.starts_with("Updating shop/default\n") && screen.lines().count() < ROWS.into(), "{screen}");
    assert!(screen.contains("longlong…") && screen.matches("Working for").count() == 1, "{screen}");

    terminal.press("\n\x03");
    assert_eq!(terminal.exit_code(), Some(8));
    let history = terminal.screen(4000);
    assert!(history.contains("\nStopping. Interrupt again to exit at once.\n"), "{history}");
    assert!(
        history.ends_with("error: update cancelled\nhint: run the command again to finish what is left"),
        "{history}"
    );
    for trace in ["Working for", "+ creating", " more: ", "metadata.annotations.go"] {
        assert!(!history.contains(trace), "{trace:?} is left in\n{history}");
    }
    assert!(has_color(&terminal.received()));
}

#[test]
fn the_view_gives_way_to_a_question_and_to_the_result_and_obeys_no_text_from_the_cluster() {
    let mut app = App::new(&Cluster::shared());
    app.workspace.set_env("NO_COLOR", "1");
    app.write(&[gate("gate")]);
    let mut terminal = Terminal::start(&app.workspace, app.arguments("up"));
    terminal.wait_for(&["Plan: 2 to create\nDo you want to perform this update? [y/N]"]);
    terminal.press("y\n");

    terminal.wait_for(&["+ creating", "metadata.annotations.go"]);
    app.namespace.annotate("ConfigMap", "gate", "go", HOSTILE);
    terminal.wait_for(&[&SPELT_OUT[..10]]);
    app.namespace.annotate("ConfigMap", "gate", "go", "yes");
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
