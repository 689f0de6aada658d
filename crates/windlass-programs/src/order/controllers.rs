//! A custom resource must be gone before its controller is, or nobody clears its finalizers.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fields::{strings, values};
use super::graph::Graph;
use super::pods::{Workload, accounts};
use super::references::role_of;
use super::set::{Kind, Set};

/// What a role says of its holder's part in a kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    None,
    /// It may change anything, in any group.
    Incidental,
    Specific,
}

/// Links instances to the workloads that have the right to change them. Returns the kinds that are defined in the set,
/// and for which no role singles out a controller.
pub(super) fn link_known<'a>(set: &Set<'a>, graph: &mut Graph) -> Vec<Kind<'a>> {
    let accounts = accounts(set, &candidates(set));
    let mut unclaimed = Vec::new();
    for (kind, instances) in set.kinds().filter(|(kind, _)| set.is_custom(*kind)) {
        let mut controllers = BTreeSet::new();
        let mut strongest = Claim::None;
        for account in &accounts {
            let claim =
                account.bindings.iter().map(|&binding| claim_of(set, binding, kind)).max().unwrap_or(Claim::None);
            strongest = strongest.max(claim);
            let counts = |&&workload: &&usize| match claim {
                Claim::None => false,
                Claim::Incidental => !graph.is_gated(workload),
                Claim::Specific => true,
            };
            controllers.extend(account.workloads.iter().filter(counts));
        }
        graph.link_groups(instances, &Vec::from_iter(controllers));
        if strongest < Claim::Specific && set.definition(kind).is_some() {
            unclaimed.push(kind);
        }
    }
    unclaimed
}

/// A set that defines a kind is likely to run its controller, so with no better sign any workload may be it.
pub(super) fn link_possible<'a>(set: &Set<'a>, graph: &mut Graph, kinds: &[Kind<'a>]) {
    let workloads = candidates(set).into_iter().map(|workload| workload.index);
    let workloads: Vec<_> = workloads.filter(|&workload| !graph.is_gated(workload)).collect();
    kinds.iter().for_each(|&kind| graph.link_groups(set.of_kind(kind), &workloads));
}

fn candidates<'a>(set: &Set<'a>) -> Vec<Workload<'a>> {
    Workload::all(set).into_iter().filter(|workload| workload.stays_up).collect()
}

fn claim_of(set: &Set, binding: usize, kind: Kind) -> Claim {
    match role_of(set, binding) {
        Some(role) => {
            let rules = values(set.body(role), "rules").into_iter();
            rules.map(|rule| claim_in(set, rule, kind)).max().unwrap_or(Claim::None)
        }
        None if set.body(binding)["roleRef"]["name"] == "cluster-admin" => Claim::Incidental,
        None => Claim::None,
    }
}

fn claim_in(set: &Set, rule: &Value, kind: Kind) -> Claim {
    let claim = strings(rule, "apiGroups").map(|group| match group {
        "*" => Claim::Incidental,
        _ if group == kind.0 => Claim::Specific,
        _ => Claim::None,
    });
    let Some(claim) = claim.max().filter(|claim| *claim != Claim::None) else { return Claim::None };
    let mut resources = strings(rule, "resources").filter_map(|resource| resource.split('/').next());
    let may_change = strings(rule, "verbs").any(|verb| matches!(verb, "*" | "update" | "patch"))
        && resources.any(|resource| resource == "*" || set.is_resource_name(kind, resource));
    if may_change { claim } else { Claim::None }
}
