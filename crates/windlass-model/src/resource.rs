//! What state remembers of one resource.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::{Map, ObjectKey, PropertyPath, Urn, Value};

/// Names an entry of state for as long as it exists. Entries refer to each other by this and not by URN, so a
/// rename rewrites nothing, and a resource that awaits deletion keeps its place in the order beside its replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub urn: Urn,
    pub role: Role,
    pub stage: Stage,
    /// Another entry has taken over the URN. This one is deleted once a program ends without claiming its key.
    pub superseded: bool,
    /// The provider's name for it. Components have none, nor does what is not yet created.
    pub id: Option<String>,
    /// Only a resource that owns a Kubernetes object has one.
    pub key: Option<ObjectKey>,
    /// The owned object's UID, which tells it from a later one of the same name.
    pub uid: Option<String>,
    /// As the provider checked them.
    pub inputs: Map,
    pub outputs: Map,
    pub links: Links,
    pub options: ResourceOptions,
    pub created: Option<Timestamp>,
    pub modified: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A grouping with no provider, such as the stack itself.
    Component,
    /// A configured provider.
    Provider,
    /// Created, updated and deleted through a provider.
    Managed,
    /// Only read through a provider.
    External,
}

/// How far the last operation on a resource got. The `-ing` stages are journaled before the request is sent, so that a
/// run which finds one knows what may have happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The object may or may not exist.
    Creating,
    /// The object may hold these inputs or newer ones.
    Updating,
    /// Written, but not seen ready, for this reason.
    Unready(String),
    Ready,
    /// The object may be there, on its way out, or gone.
    Deleting,
    /// Deleted ahead of a replacement that has not been created yet.
    Deleted,
}

/// The entries that must outlive a resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    pub parent: Option<EntryId>,
    pub provider: Option<EntryId>,
    pub dependencies: BTreeSet<EntryId>,
    /// Which of `dependencies` each top-level input came from.
    pub property_dependencies: BTreeMap<String, BTreeSet<EntryId>>,
    /// Deleting that entry deletes this one's object too, so it needs no request of its own.
    pub deleted_with: Option<EntryId>,
    /// Replacing any of these replaces this one.
    pub replace_with: BTreeSet<EntryId>,
}

impl Links {
    pub fn all(&self) -> impl Iterator<Item = EntryId> + '_ {
        let single = [self.parent, self.provider, self.deleted_with].into_iter().flatten();
        single.chain(self.dependencies.iter().chain(&self.replace_with).copied())
    }

    pub(crate) fn retain(&mut self, exists: impl Fn(&EntryId) -> bool) {
        self.parent = self.parent.filter(&exists);
        self.deleted_with = self.deleted_with.filter(&exists);
        self.replace_with.retain(&exists);
        self.dependencies.retain(&exists);
        self.property_dependencies.values_mut().for_each(|ids| ids.retain(&exists));
        self.property_dependencies.retain(|_, ids| !ids.is_empty());
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceOptions {
    pub protect: bool,
    pub retain_on_delete: bool,
    pub ignore_changes: Vec<PropertyPath>,
    pub replace_on_changes: Vec<PropertyPath>,
    pub additional_secret_outputs: Vec<String>,
    pub timeouts: Timeouts,
    /// The id that the resource was adopted by.
    pub import_id: Option<String>,
    /// Empty, or the trigger under the key `value`: it may be secret, so it is kept as properties are.
    pub replacement_trigger: Map,
    /// The names of the program's hooks, by when they run, such as `BeforeDelete`.
    pub hooks: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timeouts {
    pub create: Option<Duration>,
    pub update: Option<Duration>,
    pub delete: Option<Duration>,
}

impl Resource {
    /// A ready resource with no properties, links or options.
    pub fn new(urn: Urn, role: Role) -> Self {
        Self {
            urn,
            role,
            stage: Stage::Ready,
            superseded: false,
            id: None,
            key: None,
            uid: None,
            inputs: Map::new(),
            outputs: Map::new(),
            links: Links::default(),
            options: ResourceOptions::default(),
            created: None,
            modified: None,
        }
    }

    /// Whether this is the one entry that its URN stands for.
    pub fn is_current(&self) -> bool {
        !self.superseded && self.stage != Stage::Creating
    }

    pub fn properties(&self) -> impl Iterator<Item = &Value> {
        self.inputs.values().chain(self.outputs.values()).chain(self.options.replacement_trigger.values())
    }

    pub fn properties_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.inputs.values_mut().chain(self.outputs.values_mut()).chain(self.options.replacement_trigger.values_mut())
    }
}
