//! Roles and their bindings.

use super::common::{label_selector, metadata, metadata_fields, namespace};
use crate::typed::field::*;
use crate::typed::kind::Kind;

const API_VERSION: &str = "rbac.authorization.k8s.io/v1";
const NAME: Check = Check::Text(
    |name| !name.contains(['/', '%']) && name != "." && name != "..",
    "free of `/` and `%`, and neither `.` nor `..`",
);

pub fn role() -> Kind {
    let rule = vec![
        string("api_groups").set().required(),
        string("resources").set().required(),
        string("resource_names").set(),
        string("verbs").set().required(),
    ];
    Kind::new(API_VERSION, "Role", vec![named(vec![namespace()]), blocks("rule", rule).required()])
}

pub fn cluster_role() -> Kind {
    let rule = vec![
        string("api_groups").list(),
        string("resources").list(),
        string("resource_names").list(),
        string("non_resource_urls").list().api("nonResourceURLs"),
        string("verbs").list().required(),
    ];
    let aggregation_rule = block("aggregation_rule", vec![blocks("cluster_role_selectors", label_selector())]);
    Kind::new(API_VERSION, "ClusterRole", vec![named(vec![]), blocks("rule", rule).or_computed(), aggregation_rule])
}

pub fn role_binding() -> Kind {
    Kind::new(API_VERSION, "RoleBinding", binding(named(vec![namespace()])))
}

pub fn cluster_role_binding() -> Kind {
    Kind::new(API_VERSION, "ClusterRoleBinding", binding(named(vec![])))
}

fn binding(metadata: Field) -> Vec<Field> {
    let role_ref = vec![
        string("api_group").required().one_of(&["rbac.authorization.k8s.io"]),
        string("kind").required().one_of(&["Role", "ClusterRole"]),
        string("name").required(),
    ];
    let subject = vec![
        // What the server chose for an earlier subject in this place must not go to an account.
        string("api_group").or_computed().only_if(|subject| subject["kind"].as_str() != Some("ServiceAccount")),
        string("kind").required(),
        string("name").required(),
        string("namespace").default("default"),
    ];
    vec![metadata, block("role_ref", role_ref).required().replaces(), blocks("subject", subject).required()]
}

/// These names need not fit in DNS.
fn named(scope: Vec<Field>) -> Field {
    metadata([altered(metadata_fields(), "name", |name| name.check(NAME)), scope].concat())
}
