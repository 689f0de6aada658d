//! The flags and configuration files of the four programs.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::credentials::{
    CA_CERTIFICATE, CERTIFICATE, ETCD_CA_CERTIFICATE, ETCD_CERTIFICATE, ETCD_KEY, KEY, SIGNING_KEY, SYSTEM_USER,
    TOKENS, VERIFYING_KEY,
};
use crate::Version;
use crate::layout::AUDIT_LOG;
use crate::protocol::Plan;

pub const AUDIT_POLICY: &str = "audit-policy.json";
pub const EGRESS_CONFIG: &str = "egress.json";
pub const SYSTEM_KUBECONFIG: &str = "system.kubeconfig";

macro_rules! flags {
    ($($flag:literal),* $(,)?) => { vec![$(format!($flag)),*] };
}

pub fn etcd(clients: SocketAddr, peers: SocketAddr) -> Vec<String> {
    flags![
        "--data-dir=etcd",
        "--listen-client-urls=https://{clients}",
        "--advertise-client-urls=https://{clients}",
        "--cert-file={ETCD_CERTIFICATE}",
        "--key-file={ETCD_KEY}",
        "--trusted-ca-file={ETCD_CA_CERTIFICATE}",
        "--client-cert-auth",
        "--listen-peer-urls=https://{peers}",
        "--initial-advertise-peer-urls=https://{peers}",
        "--initial-cluster=default=https://{peers}",
        "--peer-cert-file={ETCD_CERTIFICATE}",
        "--peer-key-file={ETCD_KEY}",
        "--peer-trusted-ca-file={ETCD_CA_CERTIFICATE}",
        "--peer-client-cert-auth",
        // The only member elects itself sooner.
        "--heartbeat-interval=20",
        "--election-timeout=100",
        // The data never outlives the process.
        "--unsafe-no-fsync",
        // Without it the API server's idle watch caches never advance, and lists from them time out.
        "--experimental-watch-progress-notify-interval=1s",
    ]
}

pub fn api_server(plan: &Plan, address: SocketAddr, etcd: SocketAddr) -> Vec<String> {
    let (ip, port) = (address.ip(), address.port());
    // No node lifecycle controller runs to lift the taint that this plugin puts on a new node.
    let mut disabled = "TaintNodesByCondition".to_owned();
    if !plan.webhooks {
        disabled += ",MutatingAdmissionWebhook,ValidatingAdmissionWebhook";
    }
    let mut flags = flags![
        "--bind-address={ip}",
        "--advertise-address={ip}",
        "--secure-port={port}",
        "--tls-cert-file={CERTIFICATE}",
        "--tls-private-key-file={KEY}",
        "--etcd-servers=https://{etcd}",
        "--etcd-cafile={ETCD_CA_CERTIFICATE}",
        "--etcd-certfile={ETCD_CERTIFICATE}",
        "--etcd-keyfile={ETCD_KEY}",
        "--anonymous-auth=false",
        "--token-auth-file={TOKENS}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file={VERIFYING_KEY}",
        "--service-account-signing-key-file={SIGNING_KEY}",
        "--allow-privileged",
        "--disable-admission-plugins={disabled}",
        "--service-cluster-ip-range=10.96.0.0/16",
        // Endpoints refuse the loopback address that the server would publish.
        "--endpoint-reconciler-type=none",
        "--egress-selector-config-file={EGRESS_CONFIG}",
    ];
    if plan.audit {
        // The size is in megabytes, and keeps the log from being rotated under its readers.
        flags.extend(flags![
            "--audit-policy-file={AUDIT_POLICY}",
            "--audit-log-path={AUDIT_LOG}",
            "--audit-log-maxsize=100000",
        ]);
    }
    flags
}

pub fn controller_manager(version: Version) -> Vec<String> {
    let own = flags![
        "--service-account-private-key-file={SIGNING_KEY}",
        "--root-ca-file={CA_CERTIFICATE}",
        "--flex-volume-plugin-dir=flexvolume",
        // The node needs no heartbeat, so a sandbox survives a laptop's sleep. The built-in volume plugins stay idle,
        // because some would call the storage service that a StorageClass names.
        "--controllers=*,-nodelifecycle,-attachdetach,-persistentvolume-expander",
        "--enable-dynamic-provisioning=false",
    ];
    [client(version), own].concat()
}

pub fn scheduler(version: Version) -> Vec<String> {
    client(version)
}

/// A client of the API server that listens on no port.
fn client(version: Version) -> Vec<String> {
    let mut flags = flags![
        "--kubeconfig={SYSTEM_KUBECONFIG}",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
    ];
    if version.minor() < 23 {
        // These also serve plain HTTP on every interface.
        flags.push("--port=0".to_owned());
    }
    flags
}

pub fn audit_policy() -> Value {
    let system = [SYSTEM_USER, "system:apiserver"];
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            { "level": "None", "users": system },
            { "level": "Request", "verbs": ["delete", "deletecollection"] },
            { "level": "Metadata" },
        ],
    })
}
