//! A release's objects, dressed as resources of the stack, so that the cascade guard judges them as it does the rest.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use windlass_charts::{RESOURCE_POLICY, is_keep_policy};
use windlass_kube::manifest::Object;
use windlass_kube::{GroupKind, Scope};
use windlass_model::{ObjectKey, Resource, Role, map_from_json};

use super::{OnCluster, Result};
use crate::components::rejected;
use crate::inputs::object_key;
use crate::scopes::built_in_scope;

pub struct Contents {
    release: Arc<Resource>,
    /// Under the release's URN.
    objects: Vec<Resource>,
    /// They are the release's too, but an uninstall leaves them.
    hooks: HashSet<ObjectKey>,
}

impl<'a> OnCluster<'a> {
    pub async fn contents(&self, release: &'a Arc<Resource>) -> Result<Contents> {
        let mut contents = Contents { release: release.clone(), objects: Vec::new(), hooks: HashSet::new() };
        let Some(record) = self.installed(&release.inputs).await? else { return Ok(contents) };
        let manifests = record.manifests().map_err(rejected)?;
        for object in manifests.objects {
            let key = Some(self.key_of(&object, &record.namespace).await);
            let inputs = map_from_json(object.body().clone());
            let mut resource = Resource { key, inputs, ..Resource::new(release.urn.clone(), Role::Managed) };
            let policy = object.body()["metadata"]["annotations"][RESOURCE_POLICY].as_str();
            resource.options.retain_on_delete = policy.is_some_and(is_keep_policy);
            contents.objects.push(resource);
        }
        for hook in manifests.hooks {
            contents.hooks.insert(self.key_of(&hook.object, &record.namespace).await);
        }
        Ok(contents)
    }

    async fn key_of(&self, object: &Object, namespace: &str) -> ObjectKey {
        let kind = GroupKind::new(object.group(), object.kind());
        let scope = match built_in_scope(&kind) {
            Some(scope) => Some(scope),
            None => self.cluster.resolve_any(&kind).await.ok().flatten().map(|served| served.scope),
        };
        let namespace = (scope != Some(Scope::Cluster)).then(|| object.namespace().unwrap_or(namespace));
        object_key(self.identity, &kind, namespace, object.name())
    }
}

impl Contents {
    pub fn is_among(&self, resources: &[Arc<Resource>]) -> bool {
        resources.iter().any(|resource| resource.key == self.release.key)
    }

    /// What an uninstall deletes.
    pub fn deleted(&self) -> impl Iterator<Item = Arc<Resource>> {
        self.objects.iter().filter(|object| !object.options.retain_on_delete).cloned().map(Arc::new)
    }

    /// Those of the `live` objects, given with their UIDs, that belong to the release. Helm's own records do too.
    pub fn among(&self, live: &HashMap<ObjectKey, &str>) -> Vec<Arc<Resource>> {
        let is_record = |key: &ObjectKey| {
            self.release.key.as_ref().is_some_and(|own| {
                let revision = key.name.strip_prefix(&format!("sh.helm.release.v1.{}.v", own.name));
                own.namespace == key.namespace && revision.is_some_and(|revision| revision.parse::<u64>().is_ok())
            })
        };
        let extra = live.keys().filter(|key| self.hooks.contains(key) || is_record(key));
        let extra = extra
            .map(|key| Resource { key: Some(key.clone()), ..Resource::new(self.release.urn.clone(), Role::Managed) });
        let with_uid = |object: Resource| {
            let uid = Some((*live.get(object.key.as_ref()?)?).to_owned());
            Some(Arc::new(Resource { uid, ..object }))
        };
        self.objects.iter().cloned().chain(extra).filter_map(with_uid).collect()
    }
}
