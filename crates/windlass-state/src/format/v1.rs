//! The lines of format version 1. These types are frozen: any change, even a new field, makes a new version.
//!
//! `P` is a resource's properties, borrowed when writing and owned when reading.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use windlass_model::{self as model, EntryId, Map, PropertyPath, UrnError};

use super::value::Properties;

type Text<'a> = Cow<'a, str>;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SnapshotHeader<'a> {
    pub lineage: Text<'a>,
    pub serial: u64,
    pub written: Timestamp,
    pub entries: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub salt: Option<Text<'a>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct JournalHeader<'a> {
    pub lineage: Text<'a>,
    /// Of the snapshot that the journal continues.
    pub serial: u64,
    pub started: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Line<'a, P> {
    Put(Box<Entry<'a, P>>),
    Mark(u64, Stage<'a>),
    Remove(u64),
    Salt(Text<'a>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry<'a, P> {
    entry: u64,
    urn: Text<'a>,
    role: Role,
    stage: Stage<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    superseded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Key<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<Text<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    links: Links<'a>,
    #[serde(default, skip_serializing_if = "is_default")]
    options: Options<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    modified: Option<Timestamp>,
    inputs: P,
    outputs: P,
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<P>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Role {
    Component,
    Provider,
    Managed,
    External,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Stage<'a> {
    Creating,
    Updating,
    Unready(Text<'a>),
    Ready,
    Deleting,
    Deleted,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Key<'a> {
    cluster: Text<'a>,
    group: Text<'a>,
    kind: Text<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<Text<'a>>,
    name: Text<'a>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Links<'a> {
    #[serde(skip_serializing_if = "is_default")]
    parent: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    provider: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    dependencies: Vec<u64>,
    #[serde(skip_serializing_if = "is_default")]
    property_dependencies: BTreeMap<Text<'a>, Vec<u64>>,
    #[serde(skip_serializing_if = "is_default")]
    deleted_with: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    replace_with: Vec<u64>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Options<'a> {
    #[serde(skip_serializing_if = "is_default")]
    protect: bool,
    #[serde(skip_serializing_if = "is_default")]
    retain_on_delete: bool,
    #[serde(skip_serializing_if = "is_default")]
    ignore_changes: Vec<Vec<Segment<'a>>>,
    #[serde(skip_serializing_if = "is_default")]
    replace_on_changes: Vec<Vec<Segment<'a>>>,
    #[serde(skip_serializing_if = "is_default")]
    additional_secret_outputs: Cow<'a, [String]>,
    #[serde(skip_serializing_if = "is_default")]
    create_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    update_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    delete_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    import_id: Option<Text<'a>>,
    #[serde(skip_serializing_if = "is_default")]
    hooks: Cow<'a, BTreeMap<String, Vec<String>>>,
}

/// Paths are stored split, so that they do not depend on the syntax that a release accepts.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Segment<'a> {
    Key(Text<'a>),
    Index(usize),
    Any,
}

impl<'a, P> Entry<'a, P> {
    pub fn new(id: EntryId, resource: &'a model::Resource, properties: impl Fn(&'a Map) -> P) -> Self {
        Self {
            entry: id.0,
            urn: resource.urn.as_str().into(),
            role: resource.role.into(),
            stage: (&resource.stage).into(),
            superseded: resource.superseded,
            id: resource.id.as_ref().map(Text::from),
            key: resource.key.as_ref().map(Key::from),
            uid: resource.uid.as_ref().map(Text::from),
            links: (&resource.links).into(),
            options: (&resource.options).into(),
            created: resource.created,
            modified: resource.modified,
            inputs: properties(&resource.inputs),
            outputs: properties(&resource.outputs),
            trigger: Some(&resource.options.replacement_trigger).filter(|trigger| !trigger.is_empty()).map(properties),
        }
    }
}

impl Entry<'_, Properties> {
    pub fn into_record(mut self) -> Result<model::Record, UrnError> {
        self.outputs.0.share_with(&self.inputs.0);
        let resource = model::Resource {
            urn: self.urn.parse()?,
            role: self.role.into(),
            stage: self.stage.into(),
            superseded: self.superseded,
            id: self.id.map(String::from),
            key: self.key.map(Into::into),
            uid: self.uid.map(String::from),
            inputs: self.inputs.0,
            outputs: self.outputs.0,
            links: self.links.into(),
            options: model::ResourceOptions {
                replacement_trigger: self.trigger.map(|trigger| trigger.0).unwrap_or_default(),
                ..self.options.into()
            },
            created: self.created,
            modified: self.modified,
        };
        Ok(model::Record::Put(EntryId(self.entry), resource.into()))
    }
}

impl From<model::Role> for Role {
    fn from(role: model::Role) -> Self {
        match role {
            model::Role::Component => Self::Component,
            model::Role::Provider => Self::Provider,
            model::Role::Managed => Self::Managed,
            model::Role::External => Self::External,
        }
    }
}

impl From<Role> for model::Role {
    fn from(role: Role) -> Self {
        match role {
            Role::Component => Self::Component,
            Role::Provider => Self::Provider,
            Role::Managed => Self::Managed,
            Role::External => Self::External,
        }
    }
}

impl<'a> From<&'a model::Stage> for Stage<'a> {
    fn from(stage: &'a model::Stage) -> Self {
        match stage {
            model::Stage::Creating => Self::Creating,
            model::Stage::Updating => Self::Updating,
            model::Stage::Unready(reason) => Self::Unready(reason.into()),
            model::Stage::Ready => Self::Ready,
            model::Stage::Deleting => Self::Deleting,
            model::Stage::Deleted => Self::Deleted,
        }
    }
}

impl From<Stage<'_>> for model::Stage {
    fn from(stage: Stage<'_>) -> Self {
        match stage {
            Stage::Creating => Self::Creating,
            Stage::Updating => Self::Updating,
            Stage::Unready(reason) => Self::Unready(reason.into()),
            Stage::Ready => Self::Ready,
            Stage::Deleting => Self::Deleting,
            Stage::Deleted => Self::Deleted,
        }
    }
}

impl<'a> From<&'a model::ObjectKey> for Key<'a> {
    fn from(model::ObjectKey { cluster, group, kind, namespace, name }: &'a model::ObjectKey) -> Self {
        let namespace = namespace.as_ref().map(Text::from);
        Self { cluster: cluster.into(), group: group.into(), kind: kind.into(), namespace, name: name.into() }
    }
}

impl From<Key<'_>> for model::ObjectKey {
    fn from(Key { cluster, group, kind, namespace, name }: Key<'_>) -> Self {
        let namespace = namespace.map(String::from);
        Self { cluster: cluster.into(), group: group.into(), kind: kind.into(), namespace, name: name.into() }
    }
}

impl<'a> From<&'a model::Links> for Links<'a> {
    fn from(links: &'a model::Links) -> Self {
        let by_property = links.property_dependencies.iter();
        Self {
            parent: links.parent.map(|id| id.0),
            provider: links.provider.map(|id| id.0),
            deleted_with: links.deleted_with.map(|id| id.0),
            replace_with: links.replace_with.iter().map(|id| id.0).collect(),
            dependencies: links.dependencies.iter().map(|id| id.0).collect(),
            property_dependencies: by_property
                .map(|(name, ids)| (name.into(), ids.iter().map(|id| id.0).collect()))
                .collect(),
        }
    }
}

impl From<Links<'_>> for model::Links {
    fn from(links: Links<'_>) -> Self {
        let ids = |ids: Vec<u64>| ids.into_iter().map(EntryId).collect();
        let by_property = links.property_dependencies.into_iter();
        Self {
            parent: links.parent.map(EntryId),
            provider: links.provider.map(EntryId),
            deleted_with: links.deleted_with.map(EntryId),
            replace_with: ids(links.replace_with),
            dependencies: ids(links.dependencies),
            property_dependencies: by_property.map(|(name, entries)| (name.into(), ids(entries))).collect(),
        }
    }
}

impl<'a> From<&'a model::ResourceOptions> for Options<'a> {
    fn from(options: &'a model::ResourceOptions) -> Self {
        let split = |path: &'a PropertyPath| path.segments().iter().map(Segment::from).collect();
        Self {
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            ignore_changes: options.ignore_changes.iter().map(split).collect(),
            replace_on_changes: options.replace_on_changes.iter().map(split).collect(),
            additional_secret_outputs: (&options.additional_secret_outputs).into(),
            create_timeout: options.timeouts.create,
            update_timeout: options.timeouts.update,
            delete_timeout: options.timeouts.delete,
            import_id: options.import_id.as_ref().map(Text::from),
            hooks: Cow::Borrowed(&options.hooks),
        }
    }
}

impl From<Options<'_>> for model::ResourceOptions {
    fn from(options: Options<'_>) -> Self {
        let join = |path: Vec<Segment<'_>>| path.into_iter().map(model::Segment::from).collect();
        Self {
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            ignore_changes: options.ignore_changes.into_iter().map(join).collect(),
            replace_on_changes: options.replace_on_changes.into_iter().map(join).collect(),
            additional_secret_outputs: options.additional_secret_outputs.into(),
            timeouts: model::Timeouts {
                create: options.create_timeout,
                update: options.update_timeout,
                delete: options.delete_timeout,
            },
            import_id: options.import_id.map(String::from),
            hooks: options.hooks.into_owned(),
            replacement_trigger: Map::new(),
        }
    }
}

impl<'a> From<&'a model::Segment> for Segment<'a> {
    fn from(segment: &'a model::Segment) -> Self {
        match segment {
            model::Segment::Key(key) => Self::Key(key.into()),
            model::Segment::Index(index) => Self::Index(*index),
            model::Segment::Any => Self::Any,
        }
    }
}

impl From<Segment<'_>> for model::Segment {
    fn from(segment: Segment<'_>) -> Self {
        match segment {
            Segment::Key(key) => Self::Key(key.into()),
            Segment::Index(index) => Self::Index(index),
            Segment::Any => Self::Any,
        }
    }
}
