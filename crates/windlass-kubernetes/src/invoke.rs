//! The provider's functions. Each gives objects to a component in the SDK, which expands lists and names the children.
//! So a namespace filled in unasked would change their URNs.

use windlass_engine::ProviderError;
use windlass_kube::Scope;
use windlass_kube::manifest::{self, Document};
use windlass_model::{Map, PropertyPath, Value, map_from_json};

use crate::components::{Arguments, Components, rejected};
use crate::inputs::{group_kind, metadata_text};
use crate::scopes::Definitions;

pub async fn invoke(token: &str, arguments: &Map, components: &Components) -> Result<Map, ProviderError> {
    let (mut arguments, definitions) = (Arguments::new(arguments.clone()), &components.definitions);
    let objects = match token {
        "kubernetes:yaml:decode" => decode(arguments, definitions)?,
        "kubernetes:helm:template" => components.sdk_chart(&arguments.required_text("jsonOpts")?).await?,
        "kubernetes:kustomize:directory" => {
            objects_in(components.sdk_directory(arguments.required_text("directory")?).await?, definitions)
        }
        _ => return Err(rejected(format!("the Kubernetes provider has no function {token}"))),
    };
    Ok(Map::from([("result".into(), Value::Array(objects.into_iter().map(Value::Object).collect()))]))
}

fn objects_in(documents: Vec<Document>, definitions: &Definitions) -> Vec<Map> {
    let objects = documents.into_iter().map(|document| map_from_json(document.value));
    let objects: Vec<_> = objects.filter(|object| group_kind(object).is_some()).collect();
    definitions.note_all(&objects);
    objects
}

fn decode(mut arguments: Arguments, definitions: &Definitions) -> Result<Vec<Map>, ProviderError> {
    let text = arguments.exact_text("text")?.ok_or_else(|| rejected("kubernetes:yaml:decode needs `text`"))?;
    let mut objects = objects_in(manifest::parse(&text, "the YAML text").map_err(rejected)?, definitions);
    if let Some(namespace) = arguments.text("defaultNamespace")? {
        for object in &mut objects {
            let scope = group_kind(object).and_then(|kind| definitions.offline_scope(&kind));
            if scope != Some(Scope::Cluster) && metadata_text(object, "namespace").is_none() {
                PropertyPath::of_keys(["metadata", "namespace"]).set(object, Some(namespace.as_str().into()));
            }
        }
    }
    Ok(objects)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn decoding_drops_what_is_no_object_and_fills_in_only_namespaced_kinds() {
        let text = "a: 1\n---\n{apiVersion: v1, kind: Namespace}\n---\n{apiVersion: v1, kind: Pod}";
        let arguments = Arguments::new(map_from_json(json!({"text": text, "defaultNamespace": "shop"})));
        let expected = [
            json!({"apiVersion": "v1", "kind": "Namespace"}),
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop"}}),
        ];
        assert_eq!(decode(arguments, &Definitions::default()).unwrap(), expected.map(map_from_json));
    }
}
