//! The kinds, by area. To serve another, describe it with the builders of [`super::field`] and list it here.

mod batch;
mod common;
mod config;
mod container;
mod network;
mod pod;
mod rbac;
mod secret;
mod storage;
mod volume;
mod workloads;

use super::kind::Kind;

pub type Table = fn() -> Kind;
/// A kind's plain name and its versioned one.
type Twins = [(&'static str, Table); 2];

/// The names of each resource type. State can be moved between the types of one line.
pub const RESOURCES: &[Twins] = &[
    twins("kubernetes_namespace", "kubernetes_namespace_v1", config::namespace),
    twins("kubernetes_config_map", "kubernetes_config_map_v1", config::config_map),
    twins("kubernetes_secret", "kubernetes_secret_v1", secret::secret),
    twins("kubernetes_service_account", "kubernetes_service_account_v1", config::service_account),
    twins("kubernetes_service", "kubernetes_service_v1", network::service),
    [("kubernetes_ingress", network::ingress_beta), ("kubernetes_ingress_v1", network::ingress)],
    twins("kubernetes_role", "kubernetes_role_v1", rbac::role),
    twins("kubernetes_role_binding", "kubernetes_role_binding_v1", rbac::role_binding),
    twins("kubernetes_cluster_role", "kubernetes_cluster_role_v1", rbac::cluster_role),
    twins("kubernetes_cluster_role_binding", "kubernetes_cluster_role_binding_v1", rbac::cluster_role_binding),
    twins("kubernetes_storage_class", "kubernetes_storage_class_v1", storage::storage_class),
    twins(
        "kubernetes_persistent_volume_claim",
        "kubernetes_persistent_volume_claim_v1",
        storage::persistent_volume_claim,
    ),
    twins("kubernetes_deployment", "kubernetes_deployment_v1", workloads::deployment),
    twins("kubernetes_daemonset", "kubernetes_daemon_set_v1", workloads::daemon_set),
    twins("kubernetes_stateful_set", "kubernetes_stateful_set_v1", workloads::stateful_set),
    twins("kubernetes_job", "kubernetes_job_v1", batch::job),
    [("kubernetes_cron_job", batch::cron_job_beta), ("kubernetes_cron_job_v1", batch::cron_job)],
];

/// Each data source, and the fields of its kind that a configuration may set besides `metadata`.
pub const DATA_SOURCES: &[(Twins, &[&str])] = &[
    (twins("kubernetes_namespace", "kubernetes_namespace_v1", config::namespace_with_spec), &[]),
    (twins("kubernetes_config_map", "kubernetes_config_map_v1", config::config_map), &["immutable"]),
    (twins("kubernetes_secret", "kubernetes_secret_v1", secret::secret), &["binary_data", "generate_name"]),
    (twins("kubernetes_service_account", "kubernetes_service_account_v1", config::service_account), &[]),
    (twins("kubernetes_service", "kubernetes_service_v1", network::service), &[]),
    ([("kubernetes_ingress", network::ingress_beta), ("kubernetes_ingress_v1", network::ingress)], &[]),
];

const fn twins(plain: &'static str, versioned: &'static str, table: Table) -> Twins {
    [(plain, table), (versioned, table)]
}
