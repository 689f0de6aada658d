//! State read without the passphrase.

use std::convert::Infallible;

use windlass_model::{EntryId, Map, Resource, Snapshot};

use crate::format::Stored;

/// A stack's state in which every secret holds the text `[secret]`. It gives out no [`Snapshot`], so that the
/// placeholders cannot be stored over the real values.
#[derive(Debug)]
pub struct Sealed(Snapshot);

impl Sealed {
    pub(crate) fn new(stored: Stored) -> Self {
        let Ok(snapshot) = stored.open_secrets(|_| Ok::<_, Infallible>("[secret]".into()));
        Self(snapshot)
    }

    /// The stack's outputs.
    pub fn outputs(&self) -> Option<&Map> {
        self.0.outputs()
    }

    /// Every resource, after those that it depends on.
    pub fn resources(&self) -> impl ExactSizeIterator<Item = &Resource> {
        self.entries().map(|(_, resource)| resource)
    }

    /// The same, each with the id that links name it by.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (EntryId, &Resource)> {
        self.0.in_dependency_order().into_iter().map(|(id, resource)| (id, &**resource))
    }
}
