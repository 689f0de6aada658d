mod declared;
mod operators;
mod references;
mod scale;

use serde_json::Value;
use windlass_kube::manifest;

use super::*;

/// An object from `"group/version Kind [namespace/]name"` and its other fields in YAML.
fn object(header: &str, fields: &str) -> Object {
    let [api_version, kind, id] = header.split(' ').collect::<Vec<_>>()[..] else { panic!("bad header: {header}") };
    let (namespace, name) = id.split_once('/').map_or((None, id), |(namespace, name)| (Some(namespace), name));
    let mut documents = manifest::parse(&format!("{{{fields}}}"), "in").unwrap();
    let body = &mut documents[0].value;
    (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
    (body["metadata"]["name"], body["metadata"]["namespace"]) = (name.into(), Value::from(namespace));
    manifest::objects(documents).unwrap().remove(0)
}

fn plain(header: &str) -> Object {
    object(header, "")
}

/// A Deployment whose pods have the label `app: <name>`. `more` holds its other fields.
fn deployment_with(id: &str, pod: &str, more: &str) -> Object {
    let app = id.rsplit('/').next().unwrap();
    let template = format!("{{metadata: {{labels: {{app: {app}}}}}, spec: {{containers: [], {pod}}}}}");
    object(&format!("apps/v1 Deployment {id}"), &format!("spec: {{template: {template}}}, {more}"))
}

fn deployment(id: &str, pod: &str) -> Object {
    deployment_with(id, pod, "")
}

fn depends_on(references: &str) -> String {
    format!("metadata: {{annotations: {{{ANNOTATION}: '{references}'}}}}")
}

fn gadget_crd() -> Object {
    object(
        "apiextensions.k8s.io/v1 CustomResourceDefinition gadgets.example.com",
        "spec: {group: example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}}",
    )
}

fn binding(name: &str, role: &str, subject: &str) -> Object {
    let fields = format!("roleRef: {{kind: ClusterRole, name: {role}}}, subjects: [{{{subject}}}]");
    object(&format!("rbac.authorization.k8s.io/v1 ClusterRoleBinding {name}"), &fields)
}

/// A webhook served by the Service `ops/keeper`.
fn webhook(name: &str, group: &str, resource: &str) -> Object {
    let rules = format!("[{{apiGroups: ['{group}'], resources: ['{resource}']}}]");
    object(
        &format!("admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration {name}"),
        &format!("webhooks: [{{clientConfig: {{service: {{namespace: ops, name: keeper}}}}, rules: {rules}}}]"),
    )
}

fn keeper_service() -> Object {
    object("v1 Service ops/keeper", "spec: {selector: {app: keeper}}")
}

struct Ordered {
    objects: Vec<Object>,
    edges: Vec<Vec<Edge>>,
}

impl Ordered {
    fn new(objects: impl Into<Vec<Object>>) -> Self {
        Self::in_namespace(objects, None)
    }

    fn in_namespace(objects: impl Into<Vec<Object>>, default_namespace: Option<&str>) -> Self {
        let objects = objects.into();
        Self { edges: order(&objects, default_namespace).unwrap(), objects }
    }

    fn index(&self, name: &str) -> usize {
        self.objects.iter().position(|object| object.to_string() == name).unwrap()
    }

    /// Its direct dependencies, sorted, with those that must be ready marked so.
    fn needs(&self, name: &str) -> Vec<String> {
        let mark = |edge: &Edge| if edge.wait == Wait::Ready { "ready " } else { "" };
        let edges = self.edges[self.index(name)].iter();
        let mut names: Vec<_> = edges.map(|edge| format!("{}{}", mark(edge), self.objects[edge.on])).collect();
        names.sort();
        names
    }

    /// Everything that it comes after, directly or not.
    fn ancestors(&self, index: usize) -> std::collections::BTreeSet<usize> {
        let (mut seen, mut pending) = (std::collections::BTreeSet::new(), vec![index]);
        while let Some(node) = pending.pop() {
            pending.extend(self.edges[node].iter().map(|edge| edge.on).filter(|&on| seen.insert(on)));
        }
        seen
    }

    fn edge_count(&self) -> usize {
        self.edges.iter().map(Vec::len).sum()
    }
}
