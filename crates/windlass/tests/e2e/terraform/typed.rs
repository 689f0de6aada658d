//! The typed resources and data sources.

mod lifecycle;
mod neg;
mod sharing;
mod state;
mod switching;

use super::{Project, Tool};
use crate::rig::Namespace;

/// Sets an input variable for the runs to come.
fn set(project: &mut Project, variable: &str, value: impl ToString) {
    project.set_env(&format!("TF_VAR_{variable}"), value.to_string());
}

/// A project whose configuration has `NAMESPACE` wherever it means this one.
fn project_in(tool: Tool, namespace: &Namespace, configuration: &str) -> Project {
    let project = Project::new(tool, namespace);
    project.write(configuration.replace("NAMESPACE", &namespace.name));
    project
}
