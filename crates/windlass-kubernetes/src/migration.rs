//! Translates between Pulumi's record of a Kubernetes resource and ours. No I/O.

use windlass_model::{Map, PropertyPath, Resource, Role, Stage, Value, carry_secrets, diff};

use crate::annotations::AUTONAMED;
use crate::inputs::{group_kind, metadata_text, object_key, text, tidy};
use crate::outputs::{self, CLUSTER, DATA_REVISION, FIELD_MANAGER, INHERITED, Spelling};
use crate::release::{self, is_release};
use crate::render::DIRECTORY_PREFIX;
use crate::rollout::is_sealed;
use crate::scopes::built_in_scope;
use crate::settings::CONTEXT_NAMESPACE;
use crate::token::is_patch;

/// Starts what stands for the cluster of an imported object, until first contact finds out which one it is.
pub const IMPORTED: &str = "imported:";
const PACKAGE: &str = "kubernetes";
/// Pulumi's provider takes the old inputs from this output, and not from the engine.
const INPUTS: &str = "__inputs";
const INITIAL_API_VERSION: &str = "__initialApiVersion";
/// The part of a provider's inputs that Pulumi's engine keeps from the provider.
const INTERNAL: &str = "__internal";

fn is_object(resource: &Resource) -> bool {
    resource.role != Role::Component && resource.urn.package() == PACKAGE && !is_release(&resource.urn)
}

/// Completes a resource that was read from a deployment.
pub fn from_pulumi(resource: &mut Resource, provider: Option<&Resource>) {
    if resource.role == Role::Provider {
        [&mut resource.inputs, &mut resource.outputs].into_iter().for_each(restore_settings);
    }
    if let Some(provider) = provider.filter(|_| is_release(&resource.urn) && resource.role == Role::Managed) {
        return release::from_pulumi(resource, &format!("{IMPORTED}{}", provider.id.as_deref().unwrap_or_default()));
    }
    let Some(provider) = provider.filter(|_| is_object(resource)) else { return };
    let recorded_inputs = unwrap_outputs(&mut resource.outputs);
    if resource.role == Role::External {
        return;
    }
    let exported_home = resource.outputs.remove(CLUSTER).and_then(|home| home.as_str().map(str::to_owned));
    let is_as_exported = exported_home.is_some()
        && recorded_inputs.as_ref().and_then(Value::as_object).is_some_and(|it| diff(it, &resource.inputs).is_empty());
    let directory = text(&provider.inputs, "renderYamlToDirectory").filter(|directory| !directory.is_empty());
    if !is_as_exported {
        respell_inputs(resource);
        if directory.is_none() {
            inherit(resource);
        }
    }
    let home = exported_home.unwrap_or_else(|| match directory {
        Some(directory) => format!("{DIRECTORY_PREFIX}{directory}"),
        None => format!("{IMPORTED}{}", provider.id.as_deref().unwrap_or_default()),
    });
    locate(resource, home);
}

/// Adds what Pulumi's provider needs to carry on, and what lets [`from_pulumi`] restore the rest. Secrets stay unread.
pub fn to_pulumi(resource: &mut Resource) {
    if resource.role == Role::Provider {
        [&mut resource.inputs, &mut resource.outputs].into_iter().for_each(hide_settings);
    }
    if is_release(&resource.urn) && resource.role == Role::Managed {
        return release::to_pulumi(resource);
    }
    if !is_object(resource) || resource.role != Role::Managed {
        return;
    }
    let Resource { inputs, outputs, key, .. } = resource;
    outputs.extend(key.as_ref().map(|key| (CLUSTER.to_owned(), key.cluster.as_str().into())));
    outputs.extend(text(inputs, "apiVersion").map(|version| (INITIAL_API_VERSION.to_owned(), version.into())));
    outputs.insert(INPUTS.into(), Value::Object(inputs.clone()));
}

/// Pulumi would take a setting of ours for a change to the provider.
fn hide_settings(settings: &mut Map) {
    if let Some(namespace) = settings.remove(CONTEXT_NAMESPACE) {
        let internal = settings.get_or_insert_with(INTERNAL, || Value::Object(Map::new()));
        internal.as_object_mut().map(|internal| internal.insert(CONTEXT_NAMESPACE.into(), namespace));
    }
}

fn restore_settings(settings: &mut Map) {
    let Some(internal) = settings.get_mut(INTERNAL).and_then(Value::as_object_mut) else { return };
    let namespace = internal.remove(CONTEXT_NAMESPACE).map(|value| (CONTEXT_NAMESPACE.to_owned(), value));
    if internal.is_empty() {
        settings.remove(INTERNAL);
    }
    settings.extend(namespace);
}

/// Leaves the live object, and returns the inputs that were kept with it.
fn unwrap_outputs(outputs: &mut Map) -> Option<Value> {
    // The provider's earliest versions kept the two side by side.
    if let (Some(live), Some(inputs)) = (outputs.get("live").and_then(Value::as_object), outputs.get("inputs")) {
        let inputs = inputs.clone();
        *outputs = live.clone();
        return Some(inputs);
    }
    outputs.remove(INITIAL_API_VERSION);
    outputs.remove(INPUTS)
}

/// Makes the inputs what our own check would have stored, as far as that needs no cluster.
fn respell_inputs(resource: &mut Resource) {
    let Resource { urn, inputs, outputs, .. } = resource;
    if let Ok(tidied) = tidy(urn, inputs.clone()) {
        *inputs = tidied;
    }
    let set = |inputs: &mut Map, keys: &[&str], text: Option<&str>| {
        PropertyPath::of_keys(["metadata"].iter().chain(keys).copied()).set(inputs, text.map(Value::from));
    };
    // With `generateName`, only the outputs have the name.
    if let (None, Some(name)) = (metadata_text(inputs, "name"), metadata_text(outputs, "name")) {
        set(inputs, &["name"], Some(name));
        set(inputs, &["annotations", AUTONAMED], Some("true"));
    }
    let is_cluster_scoped =
        group_kind(inputs).and_then(|it| built_in_scope(&it)) == Some(windlass_kube::Scope::Cluster);
    let witness = if metadata_text(outputs, "uid").is_some() { &*outputs } else { &*inputs };
    let namespace = metadata_text(witness, "namespace").filter(|_| !is_cluster_scoped).map(str::to_owned);
    if namespace.as_deref() != metadata_text(inputs, "namespace") {
        set(inputs, &["namespace"], namespace.as_deref());
    }
}

/// Marks a resource that Pulumi wrote last, and gives its outputs our spelling and our secrets.
fn inherit(resource: &mut Resource) {
    let mut recorded = std::mem::take(&mut resource.outputs);
    // Pulumi respells these in every kind, and we only in a CRD.
    outputs::respell_schema(&mut recorded, Spelling::Dashes);
    resource.outputs = outputs::from_live(outputs::to_live(&recorded), &resource.inputs, &recorded);
    carry_secrets(&recorded, &mut resource.outputs);
    resource.outputs.insert(INHERITED.into(), Value::Bool(true));
    if is_sealed(&resource.inputs) {
        resource.outputs.insert(DATA_REVISION.into(), Value::Null);
    }
}

/// Fills in what tells the object from all others.
fn locate(resource: &mut Resource, home: String) {
    let Resource { urn, inputs, outputs, .. } = resource;
    let uid = metadata_text(outputs, "uid").filter(|_| resource.stage != Stage::Creating).map(str::to_owned);
    if is_patch(urn, inputs) {
        resource.uid = uid.map(|uid| format!("{uid}/{}", text(outputs, FIELD_MANAGER).unwrap_or_default()));
        outputs.extend((!home.starts_with(DIRECTORY_PREFIX)).then(|| (CLUSTER.to_owned(), home.into())));
    } else if let Some((kind, name)) = group_kind(inputs).zip(metadata_text(inputs, "name")) {
        resource.key = Some(object_key(&home, &kind, metadata_text(inputs, "namespace"), name));
        resource.uid = uid;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};
    use windlass_model::{Urn, map_from_json};

    use super::*;

    fn resource(token: &str, role: Role, inputs: Json, outputs: Json) -> Resource {
        let urn = Urn::new("s", "p", None, token, "n").unwrap();
        let (inputs, outputs) = (map_from_json(inputs), map_from_json(outputs));
        Resource { id: Some("id".into()), inputs, outputs, ..Resource::new(urn, role) }
    }

    fn provider(settings: Json) -> Resource {
        resource("pulumi:providers:kubernetes", Role::Provider, settings.clone(), settings)
    }

    fn imported(mut resource: Resource, settings: Json) -> Resource {
        from_pulumi(&mut resource, Some(&provider(settings)));
        resource
    }

    fn gadget(metadata: Json, live: Json) -> Resource {
        let object = |metadata| json!({"apiVersion": "demo.test/v1", "kind": "Gadget", "metadata": metadata});
        let outputs = json!({"inputs": object(metadata.clone()), "live": object(live)});
        resource("kubernetes:demo.test/v1:Gadget", Role::Managed, object(metadata), outputs)
    }

    #[test]
    fn the_live_object_decides_the_name_and_the_scope() {
        let declared = json!({"generateName": "g-", "namespace": "default"});
        let gadget = imported(gadget(declared, json!({"name": "g-x", "uid": "u"})), json!({}));
        let key = gadget.key.unwrap();
        assert_eq!((&*key.cluster, key.namespace, &*key.name), ("imported:id", None, "g-x"));
        assert_eq!(gadget.uid.as_deref(), Some("u"));
        let metadata = json!({"generateName": "g-", "name": "g-x", "annotations": {AUTONAMED: "true"}});
        assert_eq!(gadget.inputs["metadata"], metadata.into());
    }

    #[test]
    fn a_rendered_object_lives_in_its_folder() {
        let named = json!({"name": "g", "namespace": "shop"});
        let gadget = imported(gadget(named.clone(), named), json!({"renderYamlToDirectory": "out"}));
        assert_eq!((&*gadget.key.unwrap().cluster, gadget.uid), ("directory:out", None));
    }

    #[test]
    fn what_we_export_comes_back_as_it_was_unless_pulumi_has_changed_it() {
        let mut ours = imported(gadget(json!({"name": "g"}), json!({"name": "g", "uid": "u"})), json!({}));
        ours.outputs.remove(INHERITED);
        ours.key.as_mut().unwrap().cluster = "known".into();
        let settings = provider(json!({CONTEXT_NAMESPACE: "shop"}));
        for original in [&ours, &settings] {
            let mut exported = original.clone();
            to_pulumi(&mut exported);
            assert!(!exported.inputs.contains_key(CONTEXT_NAMESPACE));
            assert_eq!(&imported(exported, json!({})), original);
        }
        to_pulumi(&mut ours);
        ours.inputs.insert("spec".into(), "normalised".into());
        assert!(imported(ours, json!({})).outputs.contains_key(INHERITED));
    }
}
