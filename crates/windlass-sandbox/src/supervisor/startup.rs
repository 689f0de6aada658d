//! Brings the parts of a sandbox up in order.

use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use kube::Client;
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::children::Children;
use super::commands::{self, AUDIT_POLICY, EGRESS_CONFIG, SYSTEM_KUBECONFIG};
use super::credentials::Credentials;
use super::{egress, write};
use crate::error::{Error, IoContext};
use crate::layout::{KUBECONFIG, remove_folder};
use crate::node;
use crate::protocol::Plan;

const STEP_TIMEOUT: Duration = Duration::from_secs(180);
const PORT_ATTEMPTS: usize = 3;

pub async fn start(plan: &Plan, children: &mut Children) -> Result<(), Error> {
    let credentials = Credentials::create()?;
    write(EGRESS_CONFIG, egress::configuration().to_string())?;
    write(AUDIT_POLICY, commands::audit_policy().to_string())?;
    if plan.webhooks {
        egress::start_webhook_proxy()?;
    }
    let server = start_servers_on_free_ports(plan, &credentials, children).await?;

    write(SYSTEM_KUBECONFIG, credentials.kubeconfig(server, &credentials.system_token))?;
    let (programs, version) = (&plan.programs, plan.version());
    children.spawn("kube-controller-manager", &programs.controller_manager, &commands::controller_manager(version))?;
    children.spawn("kube-scheduler", &programs.scheduler, &commands::scheduler(version))?;
    let client = credentials.system_client(server)?;
    node::start(client.clone(), version).await?;
    // No pod is admitted before this exists, and it shows that the controllers run.
    let account = "/api/v1/namespaces/default/serviceaccounts/default";
    wait_for("the default ServiceAccount", children, async || get(&client, account).await).await?;
    write(KUBECONFIG, credentials.kubeconfig(server, &credentials.admin_token))
}

/// The programs cannot be handed an open port, so another process may take one between our choice and their bind.
async fn start_servers_on_free_ports(
    plan: &Plan,
    credentials: &Credentials,
    children: &mut Children,
) -> Result<SocketAddr, Error> {
    for _ in 1..PORT_ATTEMPTS {
        match start_servers(plan, credentials, children).await {
            Err(Error::Exited { log, .. }) if log.contains("address already in use") => {
                *children = Children::default();
                remove_folder("etcd".as_ref())?;
            }
            result => return result,
        }
    }
    start_servers(plan, credentials, children).await
}

/// Starts etcd and the API server, and returns the latter's address.
async fn start_servers(plan: &Plan, credentials: &Credentials, children: &mut Children) -> Result<SocketAddr, Error> {
    let [etcd, peers, server] = free_addresses().doing("find a free port on 127.0.0.1")?;
    children.spawn("etcd", &plan.programs.etcd, &commands::etcd(etcd, peers))?;
    wait_for("etcd", children, async || TcpStream::connect(etcd).await).await?;
    children.spawn("kube-apiserver", &plan.programs.api_server, &commands::api_server(plan, server, etcd))?;
    let client = credentials.system_client(server)?;
    wait_for("the API server", children, async || get(&client, "/readyz").await).await?;
    Ok(server)
}

fn free_addresses() -> std::io::Result<[SocketAddr; 3]> {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let [a, b, c] = [bind()?, bind()?, bind()?];
    Ok([a.local_addr()?, b.local_addr()?, c.local_addr()?])
}

async fn get(client: &Client, path: &str) -> Result<String, kube::Error> {
    client.request_text(http::Request::get(path).body(Vec::new()).map_err(kube::Error::HttpError)?).await
}

/// Repeats `check` until it passes, a child ends or time runs out.
async fn wait_for<T, E: Display>(
    what: &'static str,
    children: &mut Children,
    check: impl AsyncFn() -> Result<T, E>,
) -> Result<(), Error> {
    let mut cause = "no answer".to_owned();
    let passes = async {
        while let Err(error) = check().await {
            cause = error.to_string();
            sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        () = passes => Ok(()),
        error = children.first_exit() => Err(error),
        () = sleep(STEP_TIMEOUT) => Err(Error::Timeout { what, seconds: STEP_TIMEOUT.as_secs(), cause }),
    }
}
