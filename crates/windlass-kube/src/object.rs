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

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn api_kind(api_version: &str, kind: &str, plural: &str, scope: Scope) -> Arc<ApiKind> {
        let (group, version) = split_api_version(api_version);
        Arc::new(ApiKind {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            plural: plural.into(),
            scope,
        })
    }

    fn deployments() -> Arc<ApiKind> {
        api_kind("apps/v1", "Deployment", "deployments", Scope::Namespaced)
    }

    #[test]
    fn a_namespaced_object_has_its_namespace_in_its_path_and_name() {
        let web = deployments().locate(Some("shop"), "web").unwrap();
        assert_eq!(web.path().unwrap(), "/apis/apps/v1/namespaces/shop/deployments/web");
        assert_eq!(web.to_string(), "Deployment shop/web");
        assert_eq!(deployments().collection_path(None).unwrap(), "/apis/apps/v1/deployments");
    }

    #[test]
    fn a_cluster_scoped_object_drops_a_namespace() {
        let node = api_kind("v1", "Node", "nodes", Scope::Cluster).locate(Some("shop"), "n1").unwrap();
        assert_eq!(node.namespace(), None);
        assert_eq!(node.path().unwrap(), "/api/v1/nodes/n1");
    }

    #[test]
    fn a_name_stays_text_in_a_url() {
        let path = deployments().locate(Some("shop"), "a:b c?d#é").unwrap().path().unwrap();
        assert!(path.ends_with("/deployments/a%3Ab%20c%3Fd%23%C3%A9"), "{path}");
    }

    #[test]
    fn names_that_are_no_path_segment_are_refused() {
        for bad in ["", ".", "..", "web/status", "web%2Fstatus"] {
            assert!(matches!(deployments().locate(Some("shop"), bad), Err(Error::InvalidName { what: "name", .. })));
            assert!(matches!(
                deployments().locate(Some(bad), "web"),
                Err(Error::InvalidName { what: "namespace", .. })
            ));
            assert!(deployments().collection_path(Some(bad)).is_err());
            assert!(api_path("apps", bad).is_err());
        }
        assert!(deployments().locate(None, "web").is_err());
    }

    #[test]
    fn a_kind_that_moved_between_groups_has_one_name() {
        let canonical = |api_version, kind| GroupKind::of(api_version, kind).canonical().to_string();
        assert_eq!(canonical("extensions/v1beta1", "Ingress"), "Ingress.networking.k8s.io");
        assert_eq!(canonical("networking.k8s.io/v1", "Ingress"), "Ingress.networking.k8s.io");
        assert_eq!(canonical("extensions/v1beta1", "Deployment"), "Deployment.apps");
        assert_eq!(canonical("events.k8s.io/v1", "Event"), "Event");
        assert_eq!(canonical("apiregistration/v1", "APIService"), "APIService.apiregistration.k8s.io");
        assert_eq!(canonical("config.openshift.io/v1", "Ingress"), "Ingress.config.openshift.io");
    }
}
