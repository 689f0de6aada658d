//! A stack's objects as one YAML stream, in an order in which they can be applied.

use std::collections::HashSet;

use serde_json::Value as Json;
use windlass_model::{EntryId, Map, PropertyPath, Resource, Role, Segment, Snapshot, Urn, Value};

use crate::inputs::{is_core, object_id, text};
use crate::token::is_patch;

/// It is not base64, so a server refuses a masked Secret.
const MASK: &str = "[secret]";
const RELEASE: &str = "kubernetes:helm.sh/v3:Release";
const LISTED_PATHS: usize = 5;

/// Where no dependency decides, these kinds come first and last, in this order.
const EARLY: &str = "Namespace CustomResourceDefinition PriorityClass StorageClass ResourceQuota LimitRange \
                     ServiceAccount Secret ConfigMap PersistentVolume PersistentVolumeClaim ClusterRole Role \
                     ClusterRoleBinding RoleBinding Service";
const LATE: &str = "APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration";

#[derive(Default)]
pub struct Printout {
    pub yaml: String,
    /// Each resource that is not in the YAML, and why.
    pub left_out: Vec<(Urn, String)>,
    pub has_masks: bool,
}

impl Printout {
    /// `snapshot` is the outcome of a preview, and `declared` what its program registered.
    pub fn new(snapshot: &Snapshot, declared: &HashSet<Urn>, show_secrets: bool) -> Self {
        let mut printout = Self::default();
        for resource in in_order(snapshot) {
            if resource.role != Role::Managed || resource.superseded || !declared.contains(&resource.urn) {
                continue;
            }
            let document = obstacle(resource).map_or_else(|| printout.document(&resource.inputs, show_secrets), Err);
            match document {
                Ok(document) => printout.yaml.extend(["---\n", &document]),
                Err(reason) => printout.left_out.push((resource.urn.clone(), reason)),
            }
        }
        printout
    }

    fn document(&mut self, object: &Map, show_secrets: bool) -> Result<String, String> {
        let field = |(name, value): (&String, &Value)| {
            let shown = match (name.as_str(), value.as_object()) {
                _ if show_secrets => value.to_json().unwrap_or_default(),
                // The type and the keys of these maps are no secret, and without them the rest cannot be read.
                ("apiVersion" | "kind", _) => value.to_json().unwrap_or_default(),
                (name, Some(members)) if name == "metadata" || (name == "data" && is_core(object, "Secret")) => {
                    members.iter().map(|(key, member)| (key, self.masked(member, value.is_secret()))).collect()
                }
                _ => self.masked(value, false),
            };
            (name.clone(), shown)
        };
        let document: Json = object.iter().map(field).collect();
        serde_saphyr::to_string(&document).map_err(|error| format!("it cannot be written as YAML: {error}"))
    }

    fn masked(&mut self, value: &Value, in_secret: bool) -> Json {
        match value {
            _ if in_secret || value.is_secret() => {
                self.has_masks = true;
                MASK.into()
            }
            Value::Array(items) => items.iter().map(|item| self.masked(item, false)).collect(),
            Value::Object(members) => members.iter().map(|(key, member)| (key, self.masked(member, false))).collect(),
            plain => plain.to_json().unwrap_or_default(),
        }
    }
}

/// Why a resource cannot be printed.
fn obstacle(resource: &Resource) -> Option<String> {
    if resource.urn.package() != "kubernetes" {
        return Some("it is not a Kubernetes object".into());
    }
    if resource.urn.type_token() == RELEASE {
        return Some("Helm makes the objects of a release; `preview --diff` shows them".into());
    }
    if is_patch(&resource.urn, &resource.inputs) {
        return Some("it is a patch, and applying it as a whole object could remove the other fields".into());
    }
    let mut unknown = Vec::new();
    for (name, value) in &resource.inputs {
        find_unknown(value, PropertyPath::of_keys([name]), &mut unknown);
    }
    let more = if unknown.len() > LISTED_PATHS { " and more" } else { "" };
    unknown.truncate(LISTED_PATHS);
    (!unknown.is_empty()).then(|| format!("only an update can tell the value of {}{more}", unknown.join(", ")))
}

fn find_unknown(value: &Value, path: PropertyPath, found: &mut Vec<String>) {
    match value {
        _ if !value.contains_unknown() => {}
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                find_unknown(item, path.child(Segment::Index(index)), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                find_unknown(member, path.child(Segment::Key(key.clone())), found);
            }
        }
        _ => found.push(format!("`{path}`")),
    }
}

/// Each resource after its dependencies. A program registers in no fixed order, so all else goes by kind and name.
fn in_order(snapshot: &Snapshot) -> Vec<&Resource> {
    let backwards = |ids: &mut dyn Iterator<Item = EntryId>| {
        let mut entries: Vec<_> = ids.filter_map(|id| Some((id, &**snapshot.get(id)?, false))).collect();
        entries.sort_by_cached_key(|(_, resource, _)| std::cmp::Reverse(sort_key(resource)));
        entries
    };
    let (mut ordered, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = backwards(&mut snapshot.entries().map(|(id, _)| id));
    while let Some((id, resource, links_done)) = pending.pop() {
        if links_done {
            ordered.push(resource);
        } else if seen.insert(id) {
            pending.push((id, resource, true));
            pending.extend(backwards(&mut resource.links.all()));
        }
    }
    ordered
}

fn sort_key(resource: &Resource) -> (usize, &str, String, String) {
    let kind = text(&resource.inputs, "kind").unwrap_or_default();
    let place = |kinds: &str| kinds.split(' ').position(|listed| listed == kind);
    let middle = EARLY.len();
    let rank = place(EARLY).or(place(LATE).map(|place| middle + 1 + place)).unwrap_or(middle);
    // A component comes when a child needs it, so that its dependencies do not jump the queue.
    let rank = if resource.role == Role::Managed { rank } else { usize::MAX };
    (rank, kind, object_id(&resource.inputs), resource.urn.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_kube::manifest;
    use windlass_model::{Record, map_from_json};

    use super::*;

    fn resource(kind: &str, name: &str, after: &[u64]) -> Resource {
        let urn = Urn::new("s", "p", None, &format!("kubernetes:core/v1:{kind}"), name).unwrap();
        let mut resource = Resource::new(urn, Role::Managed);
        resource.inputs = map_from_json(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}));
        resource.links.dependencies = after.iter().copied().map(EntryId).collect();
        resource
    }

    fn print(resources: Vec<Resource>, show_secrets: bool) -> (Vec<Json>, Printout) {
        let declared = resources.iter().map(|resource| resource.urn.clone()).collect();
        let mut snapshot = Snapshot::new("lineage".into());
        for (id, resource) in (0..).zip(resources.into_iter().chain([resource("Pod", "dropped", &[])])) {
            snapshot.apply(Record::Put(EntryId(id), resource.into()));
        }
        let printout = Printout::new(&snapshot, &declared, show_secrets);
        let documents = manifest::parse(&printout.yaml, "printout").unwrap();
        (documents.into_iter().map(|document| document.value).collect(), printout)
    }

    #[test]
    fn dependencies_come_first_and_the_rest_goes_by_kind_and_name() {
        let resources = vec![
            resource("APIService", "late", &[]),
            resource("Pod", "b", &[]),
            resource("Pod", "a", &[]),
            resource("ConfigMap", "needs-a-job", &[4]),
            resource("Job", "job", &[]),
            resource("Namespace", "early", &[]),
        ];
        let objects = print(resources, false).0;
        let names: Vec<_> = objects.iter().map(|object| &object["metadata"]["name"]).collect();
        assert_eq!(names, ["early", "job", "needs-a-job", "a", "b", "late"]);
    }

    #[test]
    fn a_secret_is_masked_whole_but_a_secrets_keys_show() {
        let hidden = Value::from(json!({"key": "aHVudGVyMg=="})).into_secret();
        let [mut map, mut secret] = ["ConfigMap", "Secret"].map(|kind| resource(kind, "one", &[]));
        map.inputs.insert("data".into(), hidden.clone());
        secret.inputs.insert("data".into(), hidden);
        let (objects, printout) = print(vec![secret.clone(), map], false);
        assert_eq!([&objects[0]["data"], &objects[1]["data"]], [&json!({"key": MASK}), &json!(MASK)]);
        assert!(printout.has_masks);
        let (objects, printout) = print(vec![secret], true);
        assert!(objects[0]["data"]["key"] == "aHVudGVyMg==" && !printout.has_masks);
    }

    #[test]
    fn long_and_odd_text_reads_back_as_a_key_and_as_a_value() {
        let long = ["word  ".repeat(40) + "end", "k".repeat(2000), " two words\n".repeat(30) + "\n"];
        for text in long.iter().map(String::as_str).chain(["<<", "on", "0b-1", "a\r\n\u{85}\u{2028}", "---\n...\n"]) {
            let mut pod = resource("Pod", "web", &[]);
            pod.inputs.insert("spec".into(), json!({text: [text]}).into());
            assert_eq!(print(vec![pod], false).0[0]["spec"], json!({text: [text]}));
        }
    }

    #[test]
    fn an_object_with_an_unknown_is_left_out_and_the_field_is_named() {
        let mut pod = resource("Pod", "web", &[]);
        pod.inputs.insert("spec".into(), Value::Array(vec![Value::Null, Value::Unknown.into_secret()]));
        let (objects, printout) = print(vec![pod], true);
        assert!(objects.is_empty());
        assert_eq!(printout.left_out[0].1, "only an update can tell the value of `spec[1]`");
    }
}
