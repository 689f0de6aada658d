//! Turns what a program declared into the object that we apply: tidied, named and placed. No I/O.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use windlass_engine::{Checked, Identity, ProviderError, Reporter};
use windlass_kube::{GroupKind, Scope};
use windlass_model::{Map, ObjectKey, PropertyPath, Resource, Urn, Value};

use crate::annotations::{AUTONAMED, Annotations, LAST_APPLIED};
use crate::outputs::{Spelling, respell_schema};
use crate::scopes::{Definitions, built_in_scope, is_definition};
use crate::token::{Token, is_patch, spelled_out};

/// The server's own record. Dropping it lets a program pass a live object's `metadata` back in.
const SERVER_METADATA: &[&str] = &[
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
const SERVER_ANNOTATIONS: &[&str] = &[LAST_APPLIED, "deployment.kubernetes.io/revision"];
/// Maps whose keys are the user's. A key with a null value is there, and empty.
const FREE_FORM: &[&str] = &[
    "annotations",
    "binaryData",
    "data",
    "labels",
    "matchLabels",
    "nodeSelector",
    "parameters",
    "selector",
    "stringData",
];
/// As the server does, so that a generated name fits in a label.
const LONGEST_NAME_PREFIX: usize = 58;

pub fn text<'a>(object: &'a Map, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str()
}

pub fn metadata_text<'a>(object: &'a Map, key: &str) -> Option<&'a str> {
    object.get("metadata")?.get(key)?.as_str()
}

/// `None` if the object's type is not known yet.
pub fn group_kind(object: &Map) -> Option<GroupKind> {
    Some(GroupKind::of(text(object, "apiVersion")?, text(object, "kind")?))
}

pub fn is_core(object: &Map, kind: &str) -> bool {
    text(object, "apiVersion") == Some("v1") && text(object, "kind") == Some(kind)
}

/// `<namespace>/<name>`, or the name alone.
pub fn object_id(object: &Map) -> String {
    let parts: Vec<_> = ["namespace", "name"].iter().filter_map(|key| metadata_text(object, key)).collect();
    parts.join("/")
}

pub fn object_key(cluster: &str, kind: &GroupKind, namespace: Option<&str>, name: &str) -> ObjectKey {
    let GroupKind { group, kind } = kind.canonical();
    ObjectKey {
        cluster: cluster.to_owned(),
        group,
        kind,
        namespace: namespace.map(str::to_owned),
        name: name.to_owned(),
    }
}

/// Inputs that are tidied and named, and wait to be placed.
pub struct Declared {
    pub inputs: Map,
    patch: bool,
    generated: bool,
}

/// Where a provider puts objects. What it does not know yet is `None`.
pub struct Placement<'a> {
    pub cluster: Option<&'a str>,
    pub default_namespace: Option<&'a str>,
    pub scope: Option<Scope>,
}

impl Declared {
    pub fn new(
        urn: &Urn,
        old: Option<&Resource>,
        mut inputs: Map,
        definitions: &Definitions,
        reporter: &Reporter,
    ) -> Result<Self, ProviderError> {
        definitions.rendered_secrets.restore(urn, &mut inputs);
        let inputs = tidy(urn, inputs)?;
        let annotations = Annotations::of(&inputs);
        annotations.wait_for()?;
        annotations
            .warnings(text(&inputs, "kind").unwrap_or_default())
            .iter()
            .for_each(|warning| reporter.warn(warning));
        if group_kind(&inputs).is_some_and(|kind| is_definition(&kind)) {
            definitions.note(&inputs, false);
        }
        let mut declared = Self { patch: is_patch(urn, &inputs), generated: false, inputs };
        declared.drop_false_mark(old, reporter);
        declared.name(urn, old)?;
        declared.keep_managed_by(old);
        Ok(declared)
    }

    /// On a name that the program chose, the mark would turn each edit of a ConfigMap into a delete and a create.
    fn drop_false_mark(&mut self, old: Option<&Resource>, reporter: &Reporter) {
        let Some(name) = metadata_text(&self.inputs, "name") else { return };
        // `ignoreChanges` can copy a generated name and its mark from the old inputs.
        let is_source = |old: &Resource| {
            Annotations::of(&old.inputs).autonamed() && metadata_text(&old.inputs, "name") == Some(name)
        };
        if Annotations::of(&self.inputs).autonamed() && !old.is_some_and(is_source) {
            reporter.warn(format!("{AUTONAMED} is ignored: only Windlass writes it, on a name that it made up"));
            PropertyPath::of_keys(["metadata", "annotations", AUTONAMED]).set(&mut self.inputs, None);
        }
    }

    /// With client-side apply, and before its version 4, Pulumi's provider gave every object this label, over any value
    /// that the program declared. It keeps it for the object's life, and so do we.
    fn keep_managed_by(&mut self, old: Option<&Resource>) {
        let path = PropertyPath::of_keys(["metadata", "labels", "app.kubernetes.io/managed-by"]);
        let Some(label) = old.and_then(|old| path.get(&old.inputs)) else { return };
        if label.as_str() == Some(std::env::var("PULUMI_KUBERNETES_MANAGED_BY_LABEL").as_deref().unwrap_or("pulumi")) {
            path.set(&mut self.inputs, Some(label));
        }
    }

    fn name(&mut self, urn: &Urn, old: Option<&Resource>) -> Result<(), ProviderError> {
        let Some(metadata) = self.inputs.get_mut("metadata").and_then(Value::as_object_mut) else { return Ok(()) };
        if metadata.contains_key("name") {
            return Ok(());
        }
        if self.patch {
            return Err(ProviderError::rejected(
                "a Patch resource needs the `metadata.name` of the object that it patches",
            ));
        }
        let reusable = |old: &&Resource| Annotations::of(&old.inputs).autonamed() || is_being_imported(old);
        let kept = old.filter(reusable).and_then(|old| metadata_text(&old.inputs, "name"));
        let random = uuid::Uuid::new_v4().simple().to_string();
        let name = match (kept, metadata.get("generateName")) {
            (Some(name), _) => name.into(),
            (None, None) => format!("{}-{}", urn.name(), &random[..8]).into(),
            // We pick the name and not the server, so that it is in the journal before the object exists.
            (None, Some(prefix)) => prefix.as_str().map_or(Value::Unknown, |prefix| {
                prefix.chars().take(LONGEST_NAME_PREFIX).chain(random[..5].chars()).collect::<String>().into()
            }),
        };
        metadata.insert("name".into(), name);
        PropertyPath::of_keys(["annotations", AUTONAMED]).set(metadata, Some("true".into()));
        self.generated = true;
        Ok(())
    }

    /// Settles the namespace, which a cluster-scoped object cannot have, and with it the object's identity.
    pub fn place<'a>(mut self, placement: impl FnOnce(&Map) -> Placement<'a>) -> Checked {
        let placement = &placement(&self.inputs);
        if let Some(metadata) = self.inputs.get_mut("metadata").and_then(Value::as_object_mut) {
            if placement.scope == Some(Scope::Cluster) {
                metadata.remove("namespace");
            } else if !metadata.contains_key("namespace") {
                metadata.insert("namespace".into(), placement.default_namespace.map_or(Value::Unknown, Value::from));
            }
        }
        let identity = match self.key(placement) {
            _ if self.patch => Identity::None,
            None => Identity::Undetermined,
            Some(key) if self.generated => Identity::Generated(key),
            Some(key) => Identity::Named(key),
        };
        Checked { inputs: self.inputs, identity }
    }

    fn key(&self, placement: &Placement<'_>) -> Option<ObjectKey> {
        let namespace = match placement.scope? {
            Scope::Cluster => None,
            Scope::Namespaced => Some(metadata_text(&self.inputs, "namespace")?),
        };
        Some(object_key(
            placement.cluster?,
            &group_kind(&self.inputs)?,
            namespace,
            metadata_text(&self.inputs, "name")?,
        ))
    }
}

/// The engine describes an object that it is about to import as a resource that was never created.
fn is_being_imported(old: &Resource) -> bool {
    old.options.import_id.is_some() && old.created.is_none()
}

/// One spelling for what can be written in several, without what only the server may write.
pub fn tidy(urn: &Urn, mut inputs: Map) -> Result<Map, ProviderError> {
    let token = Token::of(urn)?;
    inputs.retain(|_, value| *value.reveal() != Value::Null);
    inputs.get_or_insert_with("kind", || token.kind.into());
    let api_version = inputs.get_or_insert_with("apiVersion", || token.api_version.into());
    if let Value::String(text) = api_version.reveal_mut() {
        *text = spelled_out(text);
    }
    inputs.get_or_insert_with("metadata", || Value::Object(Map::new()));
    for key in ["apiVersion", "kind"] {
        expect_text(&inputs, key, key)?;
    }
    match inputs.get_mut("metadata").map(Value::reveal_mut) {
        Some(Value::Object(metadata)) => tidy_metadata(metadata)?,
        Some(Value::Unknown) => {}
        _ => return Err(ProviderError::rejected("`metadata` must be an object")),
    }

    let Some(kind) = group_kind(&inputs) else { return Ok(inputs) };
    if built_in_scope(&kind).is_some() {
        if kind.kind.ends_with("List") {
            return Err(ProviderError::rejected(format!(
                "a {} is not an object: declare each of its items",
                kind.kind
            )));
        }
        // No built-in kind takes its status from an apply.
        inputs.remove("status");
        // The empty list is a placeholder for what a controller fills in.
        let is_aggregated = kind.kind == "ClusterRole" && inputs.contains_key("aggregationRule");
        if is_aggregated && inputs.get("rules").and_then(Value::as_array).is_some_and(<[_]>::is_empty) {
            inputs.remove("rules");
        }
    }
    if is_definition(&kind) {
        respell_schema(&mut inputs, Spelling::Dashes);
    } else if built_in_scope(&kind).is_some() {
        drop_null_fields(&mut inputs);
    }
    if is_core(&inputs, "Secret") {
        fold_string_data(&mut inputs)?;
    }
    Ok(inputs)
}

/// In a built-in kind a null field is an unset one, as Python's `None` means it. An apply would claim it all the same,
/// and so conflict with whoever has set it.
fn drop_null_fields(fields: &mut Map) {
    fn descend(value: &mut Value) {
        match value.reveal_mut() {
            Value::Array(items) => items.iter_mut().for_each(descend),
            Value::Object(fields) => drop_null_fields(fields),
            _ => {}
        }
    }
    fields.retain(|_, value| *value.reveal() != Value::Null);
    fields.iter_mut().filter(|(key, _)| !FREE_FORM.contains(&key.as_str())).for_each(|(_, value)| descend(value));
}

fn expect_text(members: &Map, key: &str, shown_as: &str) -> Result<(), ProviderError> {
    match members.get(key).map(Value::reveal) {
        None | Some(Value::String(_) | Value::Unknown) => Ok(()),
        Some(_) => Err(ProviderError::rejected(format!("`{shown_as}` must be a string: put it in quotes"))),
    }
}

fn tidy_metadata(metadata: &mut Map) -> Result<(), ProviderError> {
    metadata.retain(|key, value| {
        !SERVER_METADATA.contains(&key.as_str()) && *value.reveal() != Value::Null && value.as_str() != Some("")
    });
    if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.retain(|key, _| !SERVER_ANNOTATIONS.contains(&key.as_str()));
    }
    metadata.retain(|_, value| value.as_object().is_none_or(|members| !members.is_empty()));
    ["name", "namespace", "generateName"]
        .iter()
        .try_for_each(|key| expect_text(metadata, key, &format!("metadata.{key}")))
}

/// The server records no ownership of the keys that it moves from `stringData` to `data`, so one that the program
/// dropped later would stay. We move them ourselves.
fn fold_string_data(secret: &mut Map) -> Result<(), ProviderError> {
    let mut folded = Map::new();
    for field in ["data", "stringData"] {
        let Some(given) = secret.remove(field) else { continue };
        if given.is_unknown() {
            secret.remove("stringData");
            secret.insert("data".into(), Value::Unknown.into_secret());
            return Ok(());
        }
        let members = given.as_object().ok_or_else(|| ProviderError::rejected(format!("`{field}` must be a map")))?;
        for (key, value) in members {
            let problem = |problem| ProviderError::rejected(format!("`{field}.{key}` {problem}"));
            let encoded = match value.reveal() {
                Value::Unknown => Value::Unknown,
                Value::Null => "".into(),
                Value::String(text) if field == "stringData" => STANDARD.encode(text).into(),
                Value::String(text) => {
                    let unwrapped = text.replace(['\r', '\n'], "");
                    STANDARD
                        .decode(&unwrapped)
                        .map_err(|_| problem("is not base64: encode it, or put it in `stringData`"))?;
                    unwrapped.into()
                }
                _ => return Err(problem("must be a string: put it in quotes")),
            };
            folded.insert(key.clone(), encoded);
        }
    }
    if !folded.is_empty() {
        secret.insert("data".into(), Value::Object(folded).into_secret());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::{Role, map_from_json, map_to_json};

    use super::*;

    fn urn(kind: &str) -> Urn {
        Urn::new("s", "p", None, &format!("kubernetes:core/v1:{kind}"), "web").unwrap()
    }

    fn check(kind: &str, old: Option<&Map>, inputs: serde_json::Value) -> Result<Checked, ProviderError> {
        let reporter = Reporter::new(tokio::sync::mpsc::unbounded_channel().0);
        let old = old.map(|inputs| Resource { inputs: inputs.clone(), ..Resource::new(urn(kind), Role::Managed) });
        let declared =
            Declared::new(&urn(kind), old.as_ref(), map_from_json(inputs), &Definitions::default(), &reporter)?;
        let scope = built_in_scope(&GroupKind::new("", kind));
        Ok(declared.place(|_| Placement { cluster: Some("c"), default_namespace: Some("shop"), scope }))
    }

    #[test]
    fn a_generated_name_is_kept_until_there_is_no_old_resource() {
        let first = check("ConfigMap", None, json!({})).unwrap();
        let Identity::Generated(key) = &first.identity else { panic!("{:?}", first.identity) };
        assert_eq!((&key.name[..4], key.name.len(), key.namespace.as_deref()), ("web-", 12, Some("shop")));
        assert_eq!(check("ConfigMap", Some(&first.inputs), json!({})).unwrap().inputs, first.inputs);
        assert_ne!(check("ConfigMap", None, json!({})).unwrap().identity, first.identity);
    }

    #[test]
    fn a_cluster_scoped_object_loses_its_namespace() {
        let checked = check("Namespace", None, json!({"metadata": {"name": "a", "namespace": "b"}})).unwrap();
        assert_eq!(map_to_json(&checked.inputs).unwrap()["metadata"], json!({"name": "a"}));
        assert_eq!(checked.identity.key().unwrap().namespace, None);
    }

    #[test]
    fn live_metadata_is_accepted() {
        let live = json!({"metadata": {"name": "a", "uid": "u", "resourceVersion": "1", "managedFields": [], "labels": null,
                                       "annotations": {LAST_APPLIED: "{}"}}, "status": {}});
        let expected = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "namespace": "shop"}});
        assert_eq!(check("Service", None, live).unwrap().inputs, map_from_json(expected));
    }

    #[test]
    fn a_null_field_is_unset_and_a_null_label_is_kept() {
        let pod =
            json!({"metadata": {"labels": {"a": null}}, "spec": {"priority": null, "volumes": [{"emptyDir": null}]}});
        let inputs = map_to_json(&check("Pod", None, pod).unwrap().inputs).unwrap();
        assert_eq!((&inputs["spec"], &inputs["metadata"]["labels"]), (&json!({"volumes": [{}]}), &json!({"a": null})));
    }

    #[test]
    fn string_data_becomes_secret_data() {
        let secret = json!({"data": {"a": "b2\nxk", "b": "b2xk"}, "stringData": {"b": "new"}});
        let inputs = check("Secret", None, secret).unwrap().inputs;
        assert_eq!(inputs["data"], Value::from(json!({"a": "b2xk", "b": "bmV3"})).into_secret());
        assert!(!inputs.contains_key("stringData"));
    }

    #[test]
    fn a_bad_secret_value_is_named_and_not_quoted() {
        let error = check("Secret", None, json!({"data": {"key": "hunter2!"}})).err().unwrap();
        assert_eq!(error.message, "`data.key` is not base64: encode it, or put it in `stringData`");
    }
}
