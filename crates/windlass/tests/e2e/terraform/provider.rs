//! The provider block and the functions.

use serde_json::json;

use super::{Project, Tool};
use crate::rig::Cluster;

#[test]
fn both_tools_start_the_provider_and_call_it() {
    for tool in [Tool::Terraform, Tool::Tofu] {
        let project = Project::new(tool, &Cluster::shared());
        project.write(
            r#"output "it" { value = provider::kubernetes::manifest_decode("{apiVersion: v1, kind: A, metadata: {}}") }"#,
        );
        project.apply().success();
        assert_eq!(project.output("it"), json!({"apiVersion": "v1", "kind": "A", "metadata": {}}));
        project.plans_nothing();
        project.use_upstream().plans_nothing();
        project.destroy().success();
    }
}
