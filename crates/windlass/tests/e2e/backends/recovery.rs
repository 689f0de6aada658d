//! A disk that fills up, and a journal that ends in the middle of a line.

use std::fs;

use serde_json::{Value, json};

use super::{App, Kind};
use crate::rig::objects::config_map;
use crate::rig::{Output, Process};

fn objects() -> Vec<Value> {
    (0..20).map(|index| config_map(&format!("conf-{index:02}"), json!({"text": "x".repeat(4000)}))).collect()
}

/// An update whose files have room for what it means to do, but not for the results. `on_limit` is shell code.
fn up_with_little_room(app: &App, on_limit: &str) -> Output {
    let script = format!("{on_limit}; ulimit -f 250; exec \"$@\"");
    let shell = ["-c", &script, "sh", env!("CARGO_BIN_EXE_windlass")].map(str::to_owned);
    let command = app.workspace.command("sh", shell.into_iter().chain(app.up_arguments(&objects(), "")));
    let output = Process::spawn(command, b"").wait();
    assert!(!fs::read(app.newest("journal")).unwrap().ends_with(b"\n"), "the journal is torn\n{output}");
    output
}

/// The next run keeps what is declared, and knows of everything else that the last one made.
fn assert_recovers(app: &App) {
    let made = app.config_maps();
    assert!(made.len() > 1, "{made:?}");
    let uid = app.namespace.uid("ConfigMap", &made[0]);
    app.up(&[config_map(&made[0], json!({}))], "").success();
    assert_eq!(app.config_maps(), made[..1]);
    assert_eq!(app.namespace.uid("ConfigMap", &made[0]), uid);
    assert!(app.run("stack export").success().json()["deployment"]["pending_operations"].is_null());
}

#[test]
fn an_update_that_runs_out_of_room_fails_and_the_next_orphans_nothing() {
    let app = App::new(Kind::File);
    up_with_little_room(&app, "trap '' XFSZ").exits_with(1).says("cannot store the state");
    assert_recovers(&app);
    assert_eq!(app.history("/environment/windlass.result"), ["succeeded", "failed"]);
}

#[test]
fn an_update_that_dies_while_writing_its_journal_orphans_nothing() {
    let app = App::new(Kind::File);
    assert_eq!(up_with_little_room(&app, "ulimit -c 0").code(), None);
    assert_eq!(app.history("/result"), ["failed"]);
    assert_recovers(&app);
    assert_eq!(app.history("/environment/windlass.result"), ["succeeded", "lost"]);
}
