//! The provider's functions. They need no cluster.

use windlass_engine::ProviderError;
use windlass_kube::{GroupKind, Scope, manifest};
use windlass_model::{Map, PropertyPath, Value};

use crate::inputs::{group_kind, metadata_text, text};
use crate::scopes::{Definitions, is_definition};

pub fn invoke(token: &str, arguments: &Map, definitions: &Definitions) -> Result<Map, ProviderError> {
    match token {
        "kubernetes:yaml:decode" => decode(arguments, definitions),
        _ => Err(ProviderError::rejected(format!("the function {token} is not supported yet"))),
    }
}

/// The SDK expands lists and names the children, so a namespace filled in unasked would change their URNs.
fn decode(arguments: &Map, definitions: &Definitions) -> Result<Map, ProviderError> {
    let source =
        text(arguments, "text").ok_or_else(|| ProviderError::rejected("kubernetes:yaml:decode needs `text`"))?;
    let documents =
        manifest::parse(source, "the YAML text").map_err(|error| ProviderError::rejected(error.to_string()))?;
    let mut objects: Vec<(GroupKind, Map)> = Vec::new();
    for document in documents {
        if let Value::Object(object) = document.value.into()
            && let Some(kind) = group_kind(&object)
        {
            objects.push((kind, object));
        }
    }
    // The SDK registers a file's objects all at once, so an instance may be checked before its CRD.
    objects.iter().filter(|(kind, _)| is_definition(kind)).for_each(|(_, crd)| definitions.note(crd, false));
    if let Some(namespace) = text(arguments, "defaultNamespace").filter(|namespace| !namespace.is_empty()) {
        for (kind, object) in &mut objects {
            if definitions.offline_scope(kind) != Some(Scope::Cluster) && metadata_text(object, "namespace").is_none() {
                PropertyPath::of_keys(["metadata", "namespace"]).set(object, Some(namespace.into()));
            }
        }
    }
    let result = objects.into_iter().map(|(_, object)| Value::Object(object)).collect();
    Ok(Map::from([("result".into(), Value::Array(result))]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::map_from_json;

    use super::*;

    #[test]
    fn decoding_drops_what_is_no_object_and_fills_in_only_namespaced_kinds() {
        let text = "a: 1\n---\n{apiVersion: v1, kind: Namespace}\n---\n{apiVersion: v1, kind: Pod}";
        let arguments = map_from_json(json!({"text": text, "defaultNamespace": "shop"}));
        let expected = json!([{"apiVersion": "v1", "kind": "Namespace"},
                              {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop"}}]);
        assert_eq!(decode(&arguments, &Definitions::default()).unwrap()["result"], expected.into());
    }
}
