//! Every kind that a namespace can hold.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::join_all;

use super::{GroupList, Kinds, ResourceList};
use crate::connection::{Connection, Request};
use crate::error::Subject;
use crate::object::{api_path, join_api_version};
use crate::{ApiKind, Error, Result};

pub struct Catalogue {
    /// The kinds whose objects go when their namespace does, each at one version.
    pub kinds: Vec<Arc<ApiKind>>,
    /// The API versions that did not say what they serve.
    pub unanswered: Vec<String>,
}

/// Every version of every group is asked, since a group's preferred version need not have all of its kinds.
pub(crate) async fn fetch(connection: &Connection) -> Result<Catalogue> {
    let groups: GroupList = connection.json(Request::get("/apis".to_owned(), Subject::Server)).await?;
    let mut kinds = stored_kinds(connection, "", "v1").await?;
    let names = groups.groups.iter().map(|group| group.name.as_str());
    let apis: Vec<_> = names.flat_map(|name| groups.versions_of(name).into_iter().map(move |it| (name, it))).collect();
    let answers = join_all(apis.iter().map(|(group, version)| stored_kinds(connection, group, version))).await;

    let mut unanswered = Vec::new();
    for ((group, version), answer) in apis.iter().zip(answers) {
        match answer {
            Ok(found) => kinds.extend(found),
            Err(Error::NotServed { .. }) => {}
            Err(_) => unanswered.push(join_api_version(group, version)),
        }
    }
    Ok(Catalogue { kinds: one_version_each(kinds), unanswered })
}

async fn stored_kinds(connection: &Connection, group: &str, version: &str) -> Result<Kinds> {
    let api_version = join_api_version(group, version);
    let list: ResourceList =
        connection.json(Request::get(api_path(group, version)?, Subject::Api(&api_version))).await?;
    Ok(list.stored_in_namespaces().into_kinds(group, version))
}

impl ResourceList {
    /// What cannot be deleted, such as a pod's metrics, is computed and not stored.
    fn stored_in_namespaces(mut self) -> Self {
        self.resources.get_or_insert_default().retain(|resource| {
            let allows = |wanted| resource.verbs.iter().flatten().any(|verb| verb == wanted);
            resource.namespaced && allows("list") && allows("delete")
        });
        self
    }
}

/// Keeps the first version of each kind, and of one that moved between groups the first in its present group.
fn one_version_each(mut kinds: Kinds) -> Kinds {
    kinds.sort_by_key(|kind| kind.group_kind().canonical() != kind.group_kind());
    let mut seen = HashSet::new();
    kinds.retain(|kind| seen.insert(kind.group_kind().canonical()));
    kinds
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Scope;
    use crate::object::tests::api_kind;

    #[test]
    fn only_what_a_namespace_stores_is_in_the_catalogue() {
        let list = json!({ "groupVersion": "demo.test/v1", "resources": [
            { "name": "gadgets", "kind": "Gadget", "namespaced": true, "verbs": ["list", "delete"] },
            { "name": "readings", "kind": "Reading", "namespaced": true, "verbs": ["list"] },
            { "name": "factories", "kind": "Factory", "namespaced": false, "verbs": ["list", "delete"] },
        ] });
        let list = serde_json::from_value::<ResourceList>(list).unwrap();
        let expected = api_kind("demo.test/v1", "Gadget", "gadgets", Scope::Namespaced);
        assert_eq!(list.stored_in_namespaces().into_kinds("demo.test", "v1"), [expected]);
    }

    #[test]
    fn a_kind_is_listed_once_however_many_apis_serve_it() {
        let ingress = |api_version| api_kind(api_version, "Ingress", "ingresses", Scope::Namespaced);
        let served = ["extensions/v1beta1", "networking.k8s.io/v1", "networking.k8s.io/v1beta1"].map(ingress);
        assert_eq!(one_version_each(served.into()), [ingress("networking.k8s.io/v1")]);
    }
}
