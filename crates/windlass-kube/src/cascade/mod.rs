//! The cascade guard: what else is lost with a Namespace, a CRD or a replaced claim. A [`Surveyor`] asks the cluster,
//! and [`losses`] decides.

mod judge;
mod origin;
mod survey;

pub use judge::{Container, Contents, Gap, Lineage, Losses, Object, losses, replaced_claim};
pub use survey::Surveyor;

use crate::{GroupKind, Metadata};

/// Whoever is about to delete: which objects are theirs, and which of those they mean to keep.
pub trait Deleter: Sync {
    fn manager(&self) -> &str;

    /// The names of the objects in `container` that are still declared, or retained.
    fn keeps(&self, container: &Container) -> Vec<String>;

    fn has_uid(&self, uid: &str) -> bool;

    fn deletes_uid(&self, uid: &str) -> bool;

    fn owns(&self, kind: &GroupKind, object: &Metadata) -> bool;

    /// Whether this claim, made from a StatefulSet's template, may go without consent.
    fn gives_up_claim(&self, claim: &Metadata) -> bool;
}
