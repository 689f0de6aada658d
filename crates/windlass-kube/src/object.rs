//! Kinds, and the addresses of objects.

use std::fmt;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use crate::Error;

/// Kinds that more than one group has served. The first group is the one that names the family.
const MOVED_KINDS: &[(&str, [&str; 2])] = &[
    ("DaemonSet", ["apps", "extensions"]),
    ("Deployment", ["apps", "extensions"]),
    ("Event", ["", "events.k8s.io"]),
    ("Ingress", ["networking.k8s.io", "extensions"]),
    ("NetworkPolicy", ["networking.k8s.io", "extensions"]),
    ("PodSecurityPolicy", ["policy", "extensions"]),
    ("ReplicaSet", ["apps", "extensions"]),
];

/// A kind, whatever its version. The core group is the empty string.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupKind {
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn new(group: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }

    /// The kind that an object with this `apiVersion` and `kind` has.
    pub fn of(api_version: &str, kind: &str) -> Self {
        Self::new(split_api_version(api_version).0, kind)
    }

    /// One name for a kind that moved between groups.
    pub fn canonical(&self) -> Self {
        Self::new(self.family()[0], &self.kind)
    }

    /// Every group that may serve these objects, the canonical one first. Never empty.
    pub(crate) fn family(&self) -> Vec<&str> {
        let group = full_group(&self.group);
        let moved = MOVED_KINDS.iter().find(|(kind, groups)| *kind == self.kind && groups.contains(&group));
        moved.map_or_else(|| vec![group], |(_, groups)| groups.to_vec())
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.kind),
            group => write!(f, "{}.{group}", self.kind),
        }
    }
}

/// Spells out the group names that only Pulumi's type tokens use.
fn full_group(group: &str) -> &str {
    match group {
        "core" => "",
        "apiregistration" => "apiregistration.k8s.io",
        _ => group,
    }
}

/// Splits an `apiVersion` into group and version.
pub(crate) fn split_api_version(api_version: &str) -> (&str, &str) {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    (full_group(group), version)
}

pub(crate) fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") }
}

/// The URL path under which a group's version is served.
pub(crate) fn api_path(group: &str, version: &str) -> Result<String, Error> {
    let version = segment("API version", version)?;
    Ok(match group {
        "" => format!("/api/{version}"),
        _ => format!("/apis/{}/{version}", segment("API group", group)?),
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Cluster,
    Namespaced,
}

/// A kind as one version of an API serves it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ApiKind {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub scope: Scope,
}

impl ApiKind {
    pub fn api_version(&self) -> String {
        join_api_version(&self.group, &self.version)
    }

    pub fn group_kind(&self) -> GroupKind {
        GroupKind::new(&self.group, &self.kind)
    }

    /// The address of an object of this kind. A cluster-scoped kind drops `namespace`; any other needs it.
    pub fn locate(self: &Arc<Self>, namespace: Option<&str>, name: &str) -> Result<ObjectRef, Error> {
        segment("name", name)?;
        let name = name.to_owned();
        let location = match self.scope {
            Scope::Cluster => Location::Cluster { name },
            Scope::Namespaced => {
                let namespace = namespace.unwrap_or_default();
                segment("namespace", namespace)?;
                Location::Namespaced { namespace: namespace.to_owned(), name }
            }
        };
        Ok(ObjectRef { kind: Arc::clone(self), location })
    }

    /// The URL path of this kind's objects in one namespace, or in all.
    pub(crate) fn collection_path(&self, namespace: Option<&str>) -> Result<String, Error> {
        let api = api_path(&self.group, &self.version)?;
        let plural = segment("resource name", &self.plural)?;
        Ok(match (self.scope, namespace) {
            (Scope::Namespaced, Some(namespace)) => {
                format!("{api}/namespaces/{}/{plural}", segment("namespace", namespace)?)
            }
            _ => format!("{api}/{plural}"),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    Cluster { name: String },
    Namespaced { namespace: String, name: String },
}

impl Location {
    pub fn name(&self) -> &str {
        match self {
            Self::Cluster { name } | Self::Namespaced { name, .. } => name,
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Cluster { .. } => None,
            Self::Namespaced { namespace, .. } => Some(namespace),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster { name } => f.write_str(name),
            Self::Namespaced { namespace, name } => write!(f, "{namespace}/{name}"),
        }
    }
}

/// The address of one object. Made by [`ApiKind::locate`], so its location always fits its kind's scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectRef {
    kind: Arc<ApiKind>,
    location: Location,
}

impl ObjectRef {
    pub fn kind(&self) -> &Arc<ApiKind> {
        &self.kind
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn name(&self) -> &str {
        self.location.name()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.location.namespace()
    }

    pub(crate) fn path(&self) -> Result<String, Error> {
        Ok(format!("{}/{}", self.kind.collection_path(self.namespace())?, segment("name", self.name())?))
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.kind, self.location)
    }
}

/// Encodes all but the characters that mean nothing anywhere in a URL.
pub(crate) fn url_encoded(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED)
}

/// The server decodes a path before it splits it, so encoding alone would not keep these names in their place.
fn segment<'a>(what: &'static str, text: &'a str) -> Result<PercentEncode<'a>, Error> {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Error::InvalidName { what, name: text.to_owned() });
    }
    Ok(url_encoded(text))
}
