//! The provider's turn on the crowded cluster, which costs too much to build twice.

use serde_json::{Value, json};

use super::{Project, Tool, manifest};
use crate::rig::{Namespace, Relay, objects};

/// `space` is empty, on a cluster that serves `demo.test/v1` and has lost `gone.demo.test/v1`.
pub fn deploy_beside_a_broken_api(relay: &Relay, space: &Namespace, definition: Value) {
    let project = Project::new(Tool::Terraform, relay);
    let gadget = objects::gadget("demo.test/v1", "g${count.index}", json!({}));
    project.write(manifest("gadgets", space, gadget, "count = 20") + &manifest("large", "", definition, ""));
    project.apply().success().says("21 added");
    assert_eq!(space.list("demo.test/v1/Gadget").len(), 20);

    let unused = ["/openapi/v2", "unrelated", "gone."];
    for request in relay.requests() {
        let is_narrow = request.is_watch() || request.parameter("limit") == Some("1");
        assert!(!request.path().ends_with("/customresourcedefinitions") || is_narrow, "{request:?}");
        assert!(!unused.iter().any(|part| request.path().contains(part)), "{request:?}");
    }

    project.write_file("lost.tf", manifest("lost", space, objects::gadget("gone.demo.test/v1", "lost", json!({})), ""));
    let failed = project.apply().failure().says("the API gone.demo.test/v1 is unavailable");
    assert_eq!(failed.says("with kubernetes_manifest.lost").text().matches("Error:").count(), 1);
}
