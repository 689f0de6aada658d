//! A cluster, and the requests that we make of it.

mod conditional;
mod ownership;
mod read;
mod repair;
mod survey;
mod write;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

pub use read::{ListOptions, Page, WatchEvent, WatchOptions, WatchStream};
pub use survey::{ManagedFields, Metadata, OwnerReference};
pub use write::{ApplyOptions, Deletion, Propagation};

use crate::connection::{Connection, Request};
use crate::discovery::Discovery;
use crate::error::Subject;
use crate::object::api_path;
use crate::{ApiKind, ConnectionSettings, Error, GroupKind, ObjectRef, Result, Scope};

/// A handle on one cluster. Clones share connections, credentials and caches.
#[derive(Clone)]
pub struct Cluster(Arc<Inner>);

struct Inner {
    connection: Connection,
    discovery: Arc<Discovery>,
    identity: OnceCell<Option<String>>,
    version: OnceCell<ServerVersion>,
    /// Kinds for which this server has refused a create-only apply.
    created_in_two_steps: Mutex<HashSet<Arc<ApiKind>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServerVersion {
    pub major: u32,
    pub minor: u32,
}

impl ServerVersion {
    /// Reads `v1.30.4-eks-a737599`. The `major` and `minor` fields beside it are empty on some builds.
    fn parse(git_version: &str) -> Option<Self> {
        let mut numbers = git_version.trim_start_matches('v').split(|c: char| !c.is_ascii_digit()).map(str::parse);
        Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
    }
}

impl fmt::Display for ServerVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl Cluster {
    /// Reads and checks the settings. It sends no request and runs no credential plugin: the first request does.
    pub async fn connect(settings: ConnectionSettings) -> Result<Self> {
        let connection = Connection::open(settings).await?;
        Ok(Self(Arc::new(Inner {
            discovery: Discovery::of(&connection),
            connection,
            identity: OnceCell::new(),
            version: OnceCell::new(),
            created_in_two_steps: Mutex::default(),
        })))
    }

    /// The API server's URL, without a final slash.
    pub fn server(&self) -> &str {
        self.0.connection.server()
    }

    /// The namespace of the kubeconfig's context, or `default`.
    pub fn context_namespace(&self) -> &str {
        self.0.connection.namespace()
    }

    /// The tokens, passwords and keys in the kubeconfig's user, for the caller to mask.
    pub fn credential_secrets(&self) -> &[String] {
        self.0.connection.secrets()
    }

    /// The UID of the `kube-system` namespace, or `None` if we may not read it or there is none.
    pub async fn identity(&self) -> Result<Option<String>> {
        let read = async || {
            let namespaces = core_kind("Namespace", "namespaces", Scope::Cluster);
            match self.get(&namespaces.locate(None, "kube-system")?).await {
                Ok(found) => Ok(found.and_then(|namespace| namespace["metadata"]["uid"].as_str().map(str::to_owned))),
                Err(Error::Forbidden { .. }) => Ok(None),
                Err(error) => Err(error),
            }
        };
        self.0.identity.get_or_try_init(read).await.cloned()
    }

    pub async fn version(&self) -> Result<ServerVersion> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Info {
            git_version: String,
        }
        let read = async || {
            let info: Info = self.0.connection.json(Request::get("/version".to_owned(), Subject::Server)).await?;
            ServerVersion::parse(&info.git_version)
                .ok_or_else(|| self.0.connection.bad_reply(format!("{:?} is not a version", info.git_version)))
        };
        self.0.version.get_or_try_init(read).await.copied()
    }

    /// How the cluster serves a kind at this very version. A miss is never answered from the cache.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Arc<ApiKind>> {
        self.0.discovery.resolve(&self.0.connection, api_version, kind).await
    }

    /// Some version that serves a kind, in whichever group it now lives; the server's preferred one if it can be.
    /// `None` means that the server has just said that nothing serves it.
    pub async fn resolve_any(&self, kind: &GroupKind) -> Result<Option<Arc<ApiKind>>> {
        self.0.discovery.resolve_any(&self.0.connection, kind).await
    }

    /// Makes a request about an object that exists, through another API version if its own is no longer served.
    /// `None` means that nothing serves its kind any more.
    pub async fn wherever_served<T, F: Future<Output = Result<T>>>(
        &self,
        [api_version, kind]: [&str; 2],
        namespace: Option<&str>,
        name: &str,
        request: impl Fn(ObjectRef) -> F,
    ) -> Result<Option<T>> {
        match async { request(self.resolve(api_version, kind).await?.locate(namespace, name)?).await }.await {
            Err(Error::NotServed { .. }) => {}
            result => return result.map(Some),
        }
        let Some(served) = self.resolve_any(&GroupKind::of(api_version, kind)).await? else { return Ok(None) };
        request(served.locate(namespace, name)?).await.map(Some)
    }

    /// The OpenAPI 3 document of the group and version that serve a kind. It is not cached.
    pub async fn open_api<T: DeserializeOwned>(&self, kind: &ApiKind) -> Result<T> {
        let path = format!("/openapi/v3{}", api_path(&kind.group, &kind.version)?);
        self.0.connection.json(Request::get(path, Subject::Server)).await
    }

    /// Sends another program's request with our credentials, once, and returns the server's reply whatever it is.
    /// Only the path and query of its URL count. In a preview, nothing but a GET passes.
    pub async fn relay(&self, request: http::Request<bytes::Bytes>) -> Result<http::Response<crate::ReplyBody>> {
        self.0.connection.relay(request).await
    }

    /// Drops what is cached about an API version, as after a change to a CRD.
    pub fn forget(&self, api_version: &str) {
        self.0.discovery.forget(api_version);
    }

    /// Passes on a result, and stops trusting the cache if it shows that a kind has gone.
    fn observed<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(Error::NotServed { api_version, .. }) = &result {
            self.forget(api_version);
        }
        result
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cluster").field(&self.server()).finish()
    }
}

fn core_kind(kind: &str, plural: &str, scope: Scope) -> Arc<ApiKind> {
    Arc::new(ApiKind { group: String::new(), version: "v1".into(), kind: kind.into(), plural: plural.into(), scope })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vendors_suffix_does_not_hide_the_version() {
        for text in ["v1.30.4", "v1.30.4-eks-a737599", "v1.30.4+k3s1", "1.30"] {
            assert_eq!(ServerVersion::parse(text), Some(ServerVersion { major: 1, minor: 30 }));
        }
        assert_eq!(ServerVersion::parse("unknown"), None);
    }
}
