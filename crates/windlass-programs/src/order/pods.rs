//! What pods need in order to start, and to go on working until they are gone.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::fields::{strings, text, values};
use super::graph::Graph;
use super::references::{NameField, named};
use super::set::{CLAIM, CONFIG_MAP, RBAC, SECRET, SERVICE_ACCOUNT, STORAGE_CLASS, Set};

const POD_FIELDS: &[NameField] = &[
    ("priorityClassName", ("scheduling.k8s.io", "PriorityClass")),
    ("runtimeClassName", ("node.k8s.io", "RuntimeClass")),
    ("volumes.configMap.name", CONFIG_MAP),
    ("volumes.projected.sources.configMap.name", CONFIG_MAP),
    ("volumes.persistentVolumeClaim.claimName", CLAIM),
    ("volumes.ephemeral.volumeClaimTemplate.spec.storageClassName", STORAGE_CLASS),
    ("containers.env.valueFrom.configMapKeyRef.name", CONFIG_MAP),
    ("containers.envFrom.configMapRef.name", CONFIG_MAP),
    ("initContainers.env.valueFrom.configMapKeyRef.name", CONFIG_MAP),
    ("initContainers.envFrom.configMapRef.name", CONFIG_MAP),
];

const SECRET_FIELDS: &[&str] = &[
    "imagePullSecrets.name",
    "volumes.secret.secretName",
    "volumes.projected.sources.secret.name",
    "volumes.csi.nodePublishSecretRef.name",
    "containers.env.valueFrom.secretKeyRef.name",
    "containers.envFrom.secretRef.name",
    "initContainers.env.valueFrom.secretKeyRef.name",
    "initContainers.envFrom.secretRef.name",
];

/// A namespace, and a name in it.
type Place<'a> = (&'a str, &'a str);

/// A Pod, or an object that makes pods.
#[derive(Clone, Copy)]
pub(super) struct Workload<'a> {
    pub index: usize,
    template: &'a Value,
    /// False for what runs to an end or on demand, which is no server and no controller.
    pub stays_up: bool,
}

impl<'a> Workload<'a> {
    pub fn all(set: &Set<'a>) -> Vec<Self> {
        (0..set.objects.len()).filter_map(|index| Self::new(set, index)).collect()
    }

    fn new(set: &Set<'a>, index: usize) -> Option<Self> {
        let body = set.body(index);
        let (template, stays_up) = match set.kind(index) {
            ("", "Pod") => (body, true),
            ("batch", "CronJob") => (&body["spec"]["jobTemplate"]["spec"]["template"], false),
            (group, _) => (&body["spec"]["template"], matches!(group, "" | "apps")),
        };
        template["spec"]["containers"].is_array().then_some(Self { index, template, stays_up })
    }

    pub fn labels(&self) -> &'a Value {
        &self.template["metadata"]["labels"]
    }

    fn account(&self) -> &'a str {
        let names = ["serviceAccountName", "serviceAccount"].map(|field| text(&self.template["spec"][field]));
        names.into_iter().find(|name| !name.is_empty()).unwrap_or("default")
    }
}

pub(super) fn link(set: &Set, graph: &mut Graph) {
    let workloads = Workload::all(set);
    let producers = secret_producers(set);
    for workload in &workloads {
        let (from, spec) = (workload.index, &workload.template["spec"]);
        graph.link(from, set.find_near(from, SERVICE_ACCOUNT, workload.account()));
        graph.link(from, named(set, from, spec, POD_FIELDS));
        for name in SECRET_FIELDS.iter().flat_map(|path| strings(spec, path)) {
            let producer = || producers.get(&(set.namespace(from), name)).copied();
            graph.link(from, set.find_near(from, SECRET, name).or_else(producer));
        }
    }
    for account in accounts(set, &workloads) {
        graph.link_groups(&account.workloads, &account.bindings);
    }
    link_limits(set, graph, &workloads);
}

/// The custom resources from which a controller makes a Secret: certificates, sealed and external secrets.
fn secret_producers<'a>(set: &Set<'a>) -> HashMap<Place<'a>, usize> {
    let produced = |index: usize| {
        let spec = &set.body(index)["spec"];
        let name = match set.kind(index) {
            kind if !set.is_custom(kind) => return None,
            (_, "Certificate") => spec["secretName"].as_str()?,
            (_, kind) if kind.ends_with("Secret") => {
                spec["target"]["name"].as_str().unwrap_or(set.objects[index].name())
            }
            _ => return None,
        };
        Some(((set.namespace(index), name), index))
    };
    (0..set.objects.len()).filter_map(produced).collect()
}

/// Limits and quotas act only on what is made after them.
fn link_limits(set: &Set, graph: &mut Graph, workloads: &[Workload]) {
    let mut namespaces = BTreeMap::<&str, (Vec<usize>, Vec<usize>)>::new();
    for &limit in set.of_kind(("", "LimitRange")).iter().chain(set.of_kind(("", "ResourceQuota"))) {
        namespaces.entry(set.namespace(limit)).or_default().1.push(limit);
    }
    for limited in workloads.iter().map(|workload| workload.index).chain(set.of_kind(CLAIM).iter().copied()) {
        namespaces.entry(set.namespace(limited)).or_default().0.push(limited);
    }
    namespaces.values().for_each(|(limited, limits)| graph.link_groups(limited, limits));
}

/// A ServiceAccount, which need not be in the set.
pub(super) struct Account {
    pub workloads: Vec<usize>,
    pub bindings: Vec<usize>,
}

/// The accounts that `workloads` run as.
pub(super) fn accounts<'a>(set: &Set<'a>, workloads: &[Workload<'a>]) -> Vec<Account> {
    let mut bound = HashMap::<Place, Vec<usize>>::new();
    for &binding in set.of_kind((RBAC, "RoleBinding")).iter().chain(set.of_kind((RBAC, "ClusterRoleBinding"))) {
        for place in values(set.body(binding), "subjects").into_iter().filter_map(|it| subject_place(set, binding, it))
        {
            bound.entry(place).or_default().push(binding);
        }
    }
    let mut users = BTreeMap::<Place, Vec<usize>>::new();
    for workload in workloads {
        let declared = set.find_near(workload.index, SERVICE_ACCOUNT, workload.account());
        let place = (set.namespace(declared.unwrap_or(workload.index)), workload.account());
        users.entry(place).or_default().push(workload.index);
    }
    let account = |(place, workloads): (Place, Vec<usize>)| {
        let subjects = [place, (place.0, ""), ("", "")];
        let bindings: BTreeSet<_> =
            subjects.iter().filter_map(|subject| bound.get(subject)).flatten().copied().collect();
        Account { workloads, bindings: bindings.into_iter().collect() }
    };
    users.into_iter().map(account).collect()
}

/// The accounts that a subject stands for. An empty part stands for any.
fn subject_place<'a>(set: &Set<'a>, binding: usize, subject: &'a Value) -> Option<Place<'a>> {
    let name = text(&subject["name"]);
    match text(&subject["kind"]) {
        "ServiceAccount" => {
            let namespace = subject["namespace"].as_str().filter(|namespace| !namespace.is_empty());
            let declared = set.find(SERVICE_ACCOUNT, namespace, name).filter(|_| namespace.is_some());
            Some((declared.map(|it| set.namespace(it)).or(namespace).unwrap_or(set.namespace(binding)), name))
        }
        "User" => name.strip_prefix("system:serviceaccount:")?.split_once(':'),
        "Group" => Some((name.strip_prefix("system:serviceaccounts")?.trim_start_matches(':'), "")),
        _ => None,
    }
}
