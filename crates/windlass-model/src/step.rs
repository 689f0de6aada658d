//! What a run does to one resource, and why.

use std::sync::Arc;

use crate::{Change, PropertyPath, Resource, Urn, Value};

#[derive(Clone, Debug)]
pub struct Step {
    pub op: Op,
    pub urn: Urn,
    pub old: Option<Arc<Resource>>,
    /// The goal. It has no outputs yet, and deletes have none.
    pub new: Option<Arc<Resource>>,
    /// The inputs that differ, for updates, replacements, imports and refreshes.
    pub changes: Vec<Change>,
    pub reasons: Vec<Reason>,
    pub related: Related,
}

/// A resource's links by name, for readers that have no snapshot to look entries up in.
#[derive(Clone, Debug, Default)]
pub struct Related {
    pub parent: Option<Urn>,
    /// With the provider's id, unless that is not known yet.
    pub provider: Option<(Urn, Option<String>)>,
    pub dependencies: Vec<Urn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    Create,
    Import,
    Update,
    Replace(ReplaceOrder),
    Delete,
    /// The old half of a create-first replacement, after the program has ended.
    DeleteReplaced,
    /// The same object under another URN. Nothing is written.
    Move,
    Read,
    /// A resource that was only read leaves the state.
    Discard,
    Same,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ReplaceOrder {
    CreateFirst,
    DeleteFirst,
}

/// Why a step does more than its changes alone would suggest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// This field cannot change in place.
    Field(PropertyPath),
    /// This field cannot change in place and is not known yet, so the update may turn out to be a replacement.
    Undetermined(PropertyPath),
    /// The object belongs on another cluster now.
    OtherCluster,
    /// The last run did not see it become ready.
    Unready,
    /// The last run was cut short while changing it.
    Interrupted,
    /// It is being deleted, and is still declared.
    Terminating,
    /// Configuration that it consumes was edited in place, so its pods roll.
    ConfigChanged(String),
    /// Something outside its inputs calls for the step, as this sentence says.
    Asked(String),
    /// Its provider is set to write it on every run.
    AlwaysWritten,
    /// It leaves the state and stays where it is.
    Retained,
}

impl Step {
    pub fn new(op: Op, urn: Urn, old: Option<Arc<Resource>>, new: Option<Arc<Resource>>) -> Self {
        Self { op, urn, old, new, changes: Vec::new(), reasons: Vec::new(), related: Related::default() }
    }

    /// The URN that the object had until this step, if it was another.
    pub fn moved_from(&self) -> Option<&Urn> {
        self.old.as_ref().map(|old| &old.urn).filter(|urn| **urn != self.urn)
    }

    /// Whether summaries count it: default providers are the engine's own, and a replacement counts once.
    pub fn is_counted(&self) -> bool {
        self.op != Op::DeleteReplaced && !self.urn.is_default_provider()
    }
}

impl Op {
    /// What `--expect-no-changes` objects to.
    pub fn is_change(self) -> bool {
        !matches!(self, Self::Same | Self::Move | Self::Read | Self::Discard)
    }
}

/// How an object differs from what the last run left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    Gone,
    Fields(Vec<FieldDrift>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldDrift {
    /// List items are named by their key, as in `spec.containers[name="web"].image`.
    pub field: String,
    /// `None` for a field that someone added, which no refresh or update removes.
    pub recorded: Option<Value>,
    pub live: Option<Value>,
    /// The field manager that wrote it, and when. The cluster keeps neither for a removed field.
    pub manager: Option<String>,
    pub time: Option<String>,
}
