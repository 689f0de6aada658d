//! Which objects of a set depend on which, worked out from the objects alone.
//!
//! An object is written after its dependencies and deleted before them. Rules run from the most certain to the least,
//! and an edge that would close a cycle is left out, so the weaker one always gives way.

mod controllers;
mod declared;
mod fields;
mod graph;
mod pods;
mod references;
mod set;
#[cfg(test)]
mod tests;
mod webhooks;

use windlass_kube::manifest::{Object, Source};

use declared::ANNOTATION;
use graph::Graph;
use set::Set;

/// How far a dependency must have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Written,
    /// Only for CRDs and on request: anything else may need a later object in order to become ready.
    Ready,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    /// An index into the objects.
    pub on: usize,
    pub wait: Wait,
}

#[derive(Debug, thiserror::Error)]
pub enum OrderError {
    #[error("{object} is declared twice: at {first} and at {second}")]
    Duplicate { object: String, first: Source, second: Source },
    #[error(
        "{at}: `{reference}` in the annotation {ANNOTATION} is neither \
         <group>/namespaces/<namespace>/<Kind>/<name> nor <group>/<Kind>/<name> (the core group is empty)"
    )]
    BadReference { at: Source, reference: String },
    #[error("{at}: {object} depends on `{reference}` ({ANNOTATION}), which is not among the manifests")]
    MissingTarget { at: Source, object: String, reference: String },
    #[error("the {ANNOTATION} annotations form a cycle:\n  {}", .0.join("\n  depends on "))]
    Cycle(Vec<String>),
}

/// The errors of [`order`] that hold whatever the default namespace is.
pub(crate) fn check(objects: &[Object]) -> Result<(), OrderError> {
    declared::link(&Set::new(objects, None)?, &mut Graph::new(objects.len()))
}

/// The dependencies of each object. They have no cycle.
pub(crate) fn order(objects: &[Object], default_namespace: Option<&str>) -> Result<Vec<Vec<Edge>>, OrderError> {
    let set = Set::new(objects, default_namespace)?;
    let mut graph = Graph::new(objects.len());
    declared::link(&set, &mut graph)?;
    references::link(&set, &mut graph);
    pods::link(&set, &mut graph);
    webhooks::link_backends(&set, &mut graph);
    let unclaimed = controllers::link_known(&set, &mut graph);
    webhooks::link_clients(&set, &mut graph);
    controllers::link_possible(&set, &mut graph, &unclaimed);
    Ok(graph.into_edges())
}
