//! Webhooks and aggregated APIs: the API server calls them, so they come after their servers and before their clients.

use serde_json::Value;

use super::fields::{strings, text, values};
use super::graph::Graph;
use super::pods::Workload;
use super::set::{ADMISSION, API_SERVICE, CRD, Kind, SERVICE, Set};

const CONFIGURATIONS: [Kind; 2] =
    [(ADMISSION, "MutatingWebhookConfiguration"), (ADMISSION, "ValidatingWebhookConfiguration")];

pub(super) fn link_backends(set: &Set, graph: &mut Graph) {
    let workloads = Workload::all(set);
    let backends = |from: usize, path: &str| -> Vec<usize> {
        values(set.body(from), path).into_iter().flat_map(|service| backend(set, &workloads, service)).collect()
    };
    for from in configurations(set) {
        graph.link(from, backends(from, "webhooks.clientConfig.service"));
    }
    for &from in set.of_kind(API_SERVICE) {
        graph.link(from, backends(from, "spec.service"));
    }
    // A conversion webhook's server needs the CRD in order to start. It is the instances that need the server.
    for (kind, instances) in set.kinds() {
        if let Some(definition) = set.definition(kind) {
            graph.link_groups(instances, &backends(definition, "spec.conversion.webhook.clientConfig.service"));
        }
    }
}

pub(super) fn link_clients(set: &Set, graph: &mut Graph) {
    for &api in set.of_kind(API_SERVICE) {
        let served = set.kinds().filter(|((group, _), _)| set.body(api)["spec"]["group"] == *group);
        served.for_each(|(_, clients)| graph.link_groups(clients, &[api]));
    }
    let workloads: Vec<_> = Workload::all(set).iter().map(|workload| workload.index).collect();
    for configuration in configurations(set) {
        for webhook in values(set.body(configuration), "webhooks") {
            // A webhook's server may need a CRD in order to start, and no webhook sees another's configuration.
            let kinds = set.kinds().filter(|(kind, _)| *kind != CRD && kind.0 != ADMISSION);
            for (kind, objects) in kinds.chain([(("", "Pod"), workloads.as_slice())]) {
                graph.link_groups(&clients(set, webhook, kind, objects), &[configuration]);
            }
        }
    }
}

fn configurations<'a>(set: &'a Set) -> impl Iterator<Item = usize> + 'a {
    CONFIGURATIONS.into_iter().flat_map(|kind| set.of_kind(kind).to_vec())
}

/// The Service that a reference names, and the workloads that it selects.
fn backend(set: &Set, workloads: &[Workload], reference: &Value) -> Vec<usize> {
    let Some(service) = set.find(SERVICE, reference["namespace"].as_str(), text(&reference["name"])) else {
        return Vec::new();
    };
    let selector = set.body(service)["spec"]["selector"].as_object().filter(|selector| !selector.is_empty());
    let selected = workloads.iter().filter(|workload| {
        workload.stays_up
            && set.namespace(workload.index) == set.namespace(service)
            && selector.is_some_and(|selector| selector.iter().all(|(key, value)| workload.labels()[key] == *value))
    });
    [service].into_iter().chain(selected.map(|workload| workload.index)).collect()
}

/// Those of `objects`, which are or make a `kind`, that should come after a webhook.
fn clients(set: &Set, webhook: &Value, kind: Kind, objects: &[usize]) -> Vec<usize> {
    let rules: Vec<_> = values(webhook, "rules").into_iter().filter(|rule| covers(set, rule, kind)).collect();
    if rules.is_empty() {
        return Vec::new();
    }
    if !rules.iter().all(|rule| is_catch_all(rule, kind)) {
        return objects.to_vec();
    }
    // A rule for everything also covers what its own server needs in order to start, in ways that we cannot see.
    let home = text(&webhook["clientConfig"]["service"]["namespace"]);
    objects.iter().copied().filter(|&object| !set.is_cluster_scoped(object) && set.namespace(object) != home).collect()
}

fn covers(set: &Set, rule: &Value, kind: Kind) -> bool {
    strings(rule, "apiGroups").any(|group| group == "*" || group == kind.0)
        && strings(rule, "resources").any(|name| matches!(name, "*" | "*/*") || set.is_resource_name(kind, name))
}

fn is_catch_all(rule: &Value, kind: Kind) -> bool {
    strings(rule, "resources").any(|name| name.starts_with('*'))
        && (kind.0.is_empty() || !strings(rule, "apiGroups").any(|group| group == kind.0))
}
