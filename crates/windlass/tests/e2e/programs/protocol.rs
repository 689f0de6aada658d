use crate::rig::{Process, Workspace};
use crate::sdk;

#[test]
fn our_messages_agree_with_the_descriptors_in_the_python_sdk() {
    let workspace = Workspace::without_cluster();
    let script = workspace.write_file("compare.py", include_str!("compare_descriptors.py"));
    let command = workspace.command(sdk::virtualenv().join("bin/python"), [script]);
    let report = Process::spawn(command, windlass_pulumi::PROTOCOL_DESCRIPTORS).wait().success().json();
    // The protocol has this result and the pinned SDK has no name for it; it asks only whether a result is SUCCESS.
    assert_eq!(report["differences"], serde_json::json!(["SKIP"]));
    assert_eq!(report["unvisited"], serde_json::json!([]));
}
