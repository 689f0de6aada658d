//! Names a component's objects as Pulumi does, and registers them in order.

use std::collections::{BTreeSet, HashMap};

use windlass_engine::{Monitor, Registration, Reporter};
use windlass_kube::manifest::{self, Document, Object};
use windlass_kube::{GroupKind, Scope};
use windlass_model::{Map, PropertyPath, Urn, Value, map_from_json};
use windlass_programs::{Ordered, registration_of};

use super::{Components, Result, Site, rejected};
use crate::inputs::{metadata_text, text};

/// One object of a component.
pub struct Member {
    /// As it was written, to order it by.
    pub object: Object,
    /// What is registered, with its secrets and unknowns.
    pub inputs: Map,
    pub retained: bool,
}

impl From<Object> for Member {
    fn from(object: Object) -> Self {
        Self { inputs: map_from_json(object.body().clone()), object, retained: false }
    }
}

impl Member {
    pub fn parse(text: &str, source_name: &str) -> Result<Vec<Self>> {
        Self::all_of(manifest::parse(text, source_name).map_err(rejected)?)
    }

    pub fn all_of(mut documents: Vec<Document>) -> Result<Vec<Self>> {
        documents.retain(|document| document.value.as_object().is_none_or(|members| !members.is_empty()));
        Ok(manifest::objects(documents).map_err(rejected)?.into_iter().map(Self::from).collect())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object.body()["metadata"]["annotations"][key].as_str()
    }
}

/// What a component has found, and what it adds to each object.
pub struct Brood<'a> {
    pub members: Vec<Member>,
    pub parent: &'a Urn,
    pub prefix: &'a str,
    /// For the objects that name none. `None` if it is not known yet.
    pub namespace: Option<&'a str>,
    pub skip_await: bool,
    /// The SDK's version, which names the default provider.
    pub plugin: &'a Map,
    /// The resources that the namespace came from.
    pub dependencies: &'a [Urn],
}

type Scopes = HashMap<(String, String), Option<Scope>>;

pub fn scope_in(scopes: &Scopes, object: &Map) -> Option<Scope> {
    *scopes.get(&type_of(object))?
}

fn type_of(object: &Map) -> (String, String) {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| text(object, key).unwrap_or_default().to_owned());
    (api_version, kind)
}

pub fn lacks_namespace(object: &Map) -> bool {
    metadata_text(object, "namespace").is_none_or(str::is_empty)
}

pub fn set_namespace(object: &mut Map, namespace: &str) {
    PropertyPath::of_keys(["metadata", "namespace"]).set(object, Some(namespace.into()));
}

impl Components {
    /// The scope of each type of which an object names no namespace.
    pub(super) async fn scopes(&self, objects: &[&Map]) -> Scopes {
        self.definitions.note_all(objects.iter().copied());
        let types: BTreeSet<_> = objects.iter().filter(|it| lacks_namespace(it)).map(|it| type_of(it)).collect();
        let look_up = async |(api_version, kind): (String, String)| {
            let group_kind = GroupKind::of(&api_version, &kind);
            let served = match &self.site {
                Site::Cluster(Ok(cluster)) if self.definitions.scope(&group_kind).is_none() => {
                    cluster.resolve(&api_version, &kind).await.ok().map(|served| served.scope)
                }
                _ => None,
            };
            ((api_version, kind), served.or_else(|| self.definitions.offline_scope(&group_kind)))
        };
        futures::future::join_all(types.into_iter().map(look_up)).await.into_iter().collect()
    }

    /// Returns the children once all are ready, or `None` if their names depend on what is not known yet.
    pub(super) async fn register_children(
        &self,
        brood: Brood<'_>,
        monitor: &Monitor,
        reporter: &Reporter,
    ) -> Result<Option<Vec<Urn>>> {
        let scopes = self.scopes(&brood.members.iter().map(|member| &member.inputs).collect::<Vec<_>>()).await;
        let is_placed = |member: &Member| match scope_in(&scopes, &member.inputs) {
            _ if !lacks_namespace(&member.inputs) => true,
            Some(Scope::Cluster) => true,
            Some(Scope::Namespaced) => brood.namespace.is_some(),
            None => brood.namespace.is_some() && !matches!(self.site, Site::Unknown { .. }),
        };
        if !brood.members.iter().all(is_placed) {
            return Ok(None);
        }

        let Brood { members, parent, prefix, namespace, skip_await, plugin, dependencies } = brood;
        let child = |Member { object, mut inputs, retained }: Member| {
            let scope = scope_in(&scopes, &inputs);
            // A kind that nothing defines yet has no namespace in its name, but must not stray if it needs one.
            if let Some(namespace) = namespace.filter(|_| lacks_namespace(&inputs) && scope != Some(Scope::Cluster)) {
                set_namespace(&mut inputs, namespace);
            }
            if skip_await {
                skip_awaiting(&mut inputs);
            }
            let in_name = object.namespace().or(namespace.filter(|_| scope == Some(Scope::Namespaced)));
            let mut registration = registration_of(&object, in_name, parent);
            if !prefix.is_empty() {
                registration.name = format!("{prefix}:{}", registration.name);
            }
            (registration.placement.plugin, registration.placement.dependencies) =
                (plugin.clone(), dependencies.into());
            (object, Registration { inputs, retain_on_delete: retained.then_some(true), ..registration })
        };
        let (objects, mut registrations): (Vec<_>, Vec<_>) =
            without_repeats(members.into_iter().map(child).collect(), reporter).into_iter().unzip();
        let ordered = Ordered::new(&objects, namespace).map_err(rejected)?;
        ordered.submit(monitor, |index| std::mem::take(&mut registrations[index])).await.map(Some).map_err(rejected)
    }
}

fn skip_awaiting(object: &mut Map) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    let annotations = metadata.get_or_insert_with("annotations", Value::default).reveal_mut();
    if *annotations == Value::Null {
        *annotations = Value::Object(Map::new());
    }
    if let Value::Object(annotations) = annotations {
        annotations.insert("pulumi.com/skipAwait".into(), "true".into());
    }
}

/// Published charts and bundles do repeat objects, and Pulumi takes the last.
fn without_repeats(children: Vec<(Object, Registration)>, reporter: &Reporter) -> Vec<(Object, Registration)> {
    let mut places = HashMap::new();
    let mut kept: Vec<(Object, Registration)> = Vec::new();
    for (object, registration) in children {
        let key = (GroupKind::new(object.group(), object.kind()), registration.name.clone());
        let place = *places.entry(key).or_insert(kept.len());
        let Some(earlier) = kept.get_mut(place) else {
            kept.push((object, registration));
            continue;
        };
        if earlier.0.body() != object.body() {
            let (first, last) = (earlier.0.source(), object.source());
            reporter.warn(format!("{object} is declared at {first} and, differently, at {last}; the last one counts"));
        }
        *earlier = (object, registration);
    }
    kept
}
