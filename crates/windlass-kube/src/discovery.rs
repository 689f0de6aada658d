//! Which kinds a cluster serves, asked one API version at a time and only when needed.

pub(crate) mod catalogue;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use tokio::time::Instant;

use crate::connection::{Connection, Request};
use crate::error::Subject;
use crate::object::{api_path, join_api_version, split_api_version};
use crate::{ApiKind, Error, GroupKind, Result, Scope};

/// The kinds of one API version. Empty if the version is not served.
type Kinds = Vec<Arc<ApiKind>>;

#[derive(Default)]
pub(crate) struct Discovery {
    apis: Mutex<HashMap<String, Arc<Shared<Kinds>>>>,
    groups: Shared<GroupList>,
}

impl Discovery {
    /// One for each destination and for the life of the process, so that an update need not ask again what its preview
    /// asked. What has gone since is forgotten at the first request that shows it.
    pub(crate) fn of(connection: &Connection) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<String, Arc<Discovery>>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(connection.destination().to_owned()).or_default())
    }

    pub(crate) async fn resolve(&self, connection: &Connection, api_version: &str, kind: &str) -> Result<Arc<ApiKind>> {
        let asked = Instant::now();
        let (group, version) = split_api_version(api_version);
        if let Some(found) = self.find(connection, group, version, kind, asked).await? {
            return Ok(found);
        }
        // The other versions are only a hint, so failing to learn them must not hide the answer.
        let mut served = Vec::new();
        let family = GroupKind::new(group, kind);
        for (group, version) in self.versions(connection, &family, Some(asked)).await.unwrap_or_default() {
            if let Ok(Some(found)) = self.find(connection, &group, &version, kind, asked).await {
                served.push(found);
            }
        }
        match served.iter().find(|found| found.group == group && found.version == version) {
            Some(appeared_meanwhile) => Ok(Arc::clone(appeared_meanwhile)),
            None => Err(Error::NotServed {
                api_version: api_version.to_owned(),
                kind: kind.to_owned(),
                served: served.iter().map(|found| found.api_version()).collect(),
            }),
        }
    }

    pub(crate) async fn resolve_any(&self, connection: &Connection, kind: &GroupKind) -> Result<Option<Arc<ApiKind>>> {
        let asked = Instant::now();
        let mut failure = None;
        for fresh_since in [None, Some(asked)] {
            failure = None;
            for (group, version) in self.versions(connection, kind, fresh_since).await? {
                match self.find(connection, &group, &version, &kind.kind, asked).await {
                    Ok(Some(found)) => return Ok(Some(found)),
                    Ok(None) => {}
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        // A version that did not answer might be the one that serves the kind.
        failure.map_or(Ok(None), Err)
    }

    /// With the group's other versions, which a CRD takes with it.
    pub(crate) fn forget(&self, api_version: &str) {
        let (group, _) = split_api_version(api_version);
        self.apis.lock().unwrap_or_else(PoisonError::into_inner).retain(|known, _| split_api_version(known).0 != group);
    }

    /// A hit may come from the cache; a miss rests on a request made since `asked`, because CRDs appear mid-run.
    async fn find(
        &self,
        connection: &Connection,
        group: &str,
        version: &str,
        kind: &str,
        asked: Instant,
    ) -> Result<Option<Arc<ApiKind>>> {
        let api = {
            let mut apis = self.apis.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(apis.entry(join_api_version(group, version)).or_default())
        };
        let pick = |kinds: &Kinds| kinds.iter().find(|candidate| candidate.kind == kind).cloned();
        let good_enough = |kinds: &Kinds, requested| requested >= asked || pick(kinds).is_some();
        Ok(pick(&*api.get(asked, good_enough, || fetch_kinds(connection, group, version)).await?))
    }

    /// The groups and versions that could serve a kind, best first.
    async fn versions(
        &self,
        connection: &Connection,
        kind: &GroupKind,
        fresh_since: Option<Instant>,
    ) -> Result<Vec<(String, String)>> {
        let mut versions = Vec::new();
        for group in kind.family() {
            if group.is_empty() {
                versions.push((String::new(), "v1".to_owned()));
                continue;
            }
            let good_enough = |_: &GroupList, requested| fresh_since.is_none_or(|since| requested >= since);
            let fetch = || connection.json(Request::get("/apis".to_owned(), Subject::Server));
            let groups = self.groups.get(fresh_since.unwrap_or_else(Instant::now), good_enough, fetch).await?;
            versions.extend(groups.versions_of(group).into_iter().map(|version| (group.to_owned(), version)));
        }
        Ok(versions)
    }
}

async fn fetch_kinds(connection: &Connection, group: &str, version: &str) -> Result<Kinds> {
    let api_version = join_api_version(group, version);
    match connection.json::<ResourceList>(Request::get(api_path(group, version)?, Subject::Api(&api_version))).await {
        Ok(list) => Ok(list.into_kinds(group, version)),
        Err(Error::NotServed { .. }) => Ok(Kinds::new()),
        Err(error) => Err(error),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceList {
    /// Required, so that some other JSON is not taken for an API that serves nothing.
    #[serde(rename = "groupVersion")]
    _group_version: String,
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Option<Vec<String>>,
}

impl ResourceList {
    fn into_kinds(self, group: &str, version: &str) -> Kinds {
        let mut resources = self.resources.unwrap_or_default();
        resources.retain(|resource| !resource.name.contains('/'));
        // Where two resources share a kind, the one that stores objects wins over the one that only takes requests.
        resources.sort_by_key(|resource| !resource.verbs.iter().flatten().any(|verb| verb == "get"));
        let to_kind = |resource: Resource| ApiKind {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: resource.kind,
            plural: resource.name,
            scope: if resource.namespaced { Scope::Namespaced } else { Scope::Cluster },
        };
        resources.into_iter().map(to_kind).map(Arc::new).collect()
    }
}

#[derive(Deserialize)]
struct GroupList {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    name: String,
    versions: Option<Vec<GroupVersion>>,
    preferred_version: Option<GroupVersion>,
}

#[derive(Deserialize, PartialEq)]
struct GroupVersion {
    version: String,
}

impl GroupList {
    fn versions_of(&self, name: &str) -> Vec<String> {
        let Some(group) = self.groups.iter().find(|group| group.name == name) else { return Vec::new() };
        let mut versions: Vec<&GroupVersion> = group.versions.iter().flatten().collect();
        versions.sort_by_key(|version| group.preferred_version.as_ref() != Some(version));
        versions.into_iter().map(|version| version.version.clone()).collect()
    }
}

/// A document that is fetched once for all who ask at the same time, and then kept.
struct Shared<T>(tokio::sync::Mutex<Fetched<T>>);

struct Fetched<T> {
    /// With the time at which it was requested.
    document: Option<(Arc<T>, Instant)>,
    /// With the time at which it failed.
    failure: Option<(Error, Instant)>,
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self(tokio::sync::Mutex::new(Fetched { document: None, failure: None }))
    }
}

impl<T> Shared<T> {
    /// A failure is shared with those who were waiting for it, and with nobody who `asked` later.
    async fn get<F: Future<Output = Result<T>>>(
        &self,
        asked: Instant,
        good_enough: impl FnOnce(&T, Instant) -> bool,
        fetch: impl FnOnce() -> F,
    ) -> Result<Arc<T>> {
        let mut fetched = self.0.lock().await;
        if let Some((document, requested)) = &fetched.document
            && good_enough(document, *requested)
        {
            return Ok(Arc::clone(document));
        }
        if let Some((error, _)) = fetched.failure.as_ref().filter(|(_, failed)| *failed > asked) {
            return Err(error.clone());
        }
        let requested = Instant::now();
        let result = fetch().await.map(Arc::new);
        match &result {
            Ok(document) => *fetched = Fetched { document: Some((Arc::clone(document), requested)), failure: None },
            Err(error) => fetched.failure = Some((error.clone(), Instant::now())),
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use futures::future::join_all;
    use serde_json::json;

    use super::*;

    #[test]
    fn subresources_and_request_only_resources_do_not_stand_for_a_kind() {
        let list = json!({ "groupVersion": "demo.test/v1", "resources": [
            { "name": "templates/status", "kind": "Template", "namespaced": true, "verbs": ["get"] },
            { "name": "processedtemplates", "kind": "Template", "namespaced": true, "verbs": ["create"] },
            { "name": "templates", "kind": "Template", "namespaced": false, "verbs": ["create", "get"] },
        ] });
        let kinds = serde_json::from_value::<ResourceList>(list).unwrap().into_kinds("demo.test", "v1");
        assert_eq!((kinds[0].plural.as_str(), kinds[0].scope), ("templates", Scope::Cluster));
    }

    #[test]
    fn other_json_is_not_taken_for_an_empty_api() {
        assert!(serde_json::from_str::<ResourceList>("{}").is_err());
        assert!(serde_json::from_str::<GroupList>("{}").is_err());
    }

    #[test]
    fn the_preferred_version_comes_first() {
        let list = json!({ "groups": [{
            "name": "demo.test",
            "versions": [{ "version": "v2" }, { "version": "v1" }, { "version": "v1beta1" }],
            "preferredVersion": { "version": "v1" },
        }] });
        assert_eq!(
            serde_json::from_value::<GroupList>(list).unwrap().versions_of("demo.test"),
            ["v1", "v2", "v1beta1"]
        );
    }

    /// Asks for a fresh document, which is the number of fetches so far.
    async fn ask(shared: &Shared<u32>, fetches: &Cell<u32>, succeed: bool) -> Result<Arc<u32>> {
        let asked = Instant::now();
        let fetch = || async {
            fetches.set(fetches.get() + 1);
            tokio::time::sleep(Duration::from_millis(1)).await;
            if succeed { Ok(fetches.get()) } else { Err(Error::Unavailable { api_version: String::new() }) }
        };
        shared.get(asked, |_, requested| requested >= asked, fetch).await
    }

    #[tokio::test]
    async fn misses_during_a_fetch_share_the_next_one() {
        let (shared, fetches) = (Shared::default(), Cell::new(0));
        let answers = join_all((0..20).map(|_| ask(&shared, &fetches, true))).await;
        assert!(answers.iter().all(Result::is_ok));
        assert!(fetches.get() <= 2, "{} fetches", fetches.get());
    }

    #[tokio::test]
    async fn a_failure_is_shared_but_not_kept() {
        let (shared, fetches) = (Shared::default(), Cell::new(0));
        assert!(join_all((0..20).map(|_| ask(&shared, &fetches, false))).await.iter().all(Result::is_err));
        assert_eq!(ask(&shared, &fetches, true).await, Ok(Arc::new(2)));
    }
}
