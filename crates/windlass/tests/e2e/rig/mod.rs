//! What end-to-end tests are made of. Everything blocks, and panics with the details when it fails.
//!
//! ```ignore
//! let cluster = Cluster::shared();          // this test's own identity on the shared cluster
//! let shop = cluster.namespace("shop");     // a new namespace, `shop-17`, and a client for it
//! let workspace = Workspace::new(&cluster); // an empty project folder and home
//! workspace.write_file("app.yaml", format!("... namespace: {shop} ..."));
//!
//! let mark = cluster.mark();
//! workspace.run(["up", "--yes", "--manifests", ".", "--app", "shop"]).success().says("1 created");
//! assert_eq!(shop.get("ConfigMap", "dials")["data"]["mode"], "fast");
//! assert_eq!(cluster.writes_since(mark).len(), 1);
//! ```
//!
//! Tests share a cluster and run in parallel. Give cluster-scoped objects and API groups a [`unique`] name and limit
//! webhooks to your namespace. For what disturbs everybody, such as a broken APIService, use [`Cluster::private`].

mod api;
mod audit;
mod cluster;
mod kubeconfig;
mod net;
pub mod objects;
mod process;
mod relay;
mod tunnel;
mod wait;
mod webhook;
mod workspace;

pub use api::Api;
pub use audit::{Audited, Mark};
pub use cluster::{Cluster, Namespace, sandbox_options, start_sandbox, unique};
pub use kubeconfig::Kubeconfig;
pub use net::{ClientAuthority, Port, Tls, whole};
pub use process::{Output, Process};
pub use relay::{Action, Relay, Relayed};
pub use tunnel::Tunnel;
pub use wait::{consistently, eventually};
pub use webhook::{Verdict, Webhook};
pub use workspace::Workspace;

const WINDLASS: &str = env!("CARGO_BIN_EXE_windlass");
