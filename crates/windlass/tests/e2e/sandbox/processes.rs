//! The processes and sockets of the sandbox and of a run, as `/proc` shows them.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::rig::{Cluster, Process, Workspace, eventually, sandbox_options, start_sandbox};
use crate::sdk::Language::Python;

/// The processes that work in `folder`, even if it has been removed.
fn processes_in(folder: &Path) -> Vec<i32> {
    let works_there = |pid: &i32| {
        let cwd = fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default();
        Path::new(cwd.to_string_lossy().trim_end_matches(" (deleted)")) == folder
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(works_there).collect()
}

/// The local addresses of the process's listening TCP sockets, in the kernel's notation.
fn listeners(pid: i32) -> Vec<String> {
    const LISTEN: &str = "0A";
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    let open: Vec<_> = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()).collect();
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/{pid}/net/{name}")).unwrap_or_default());
    let rows = tables.iter().flat_map(|table| table.lines()).map(|row| row.split_whitespace().collect::<Vec<_>>());
    let mut addresses: Vec<_> = rows
        .filter(|row| row[3] == LISTEN && open.contains(&PathBuf::from(format!("socket:[{}]", row[9]))))
        .map(|row| row[1].to_owned())
        .collect();
    addresses.dedup();
    addresses
}

#[track_caller]
fn on_loopback(listener: &str) -> SocketAddr {
    let port = listener.strip_prefix("0100007F:").unwrap_or_else(|| panic!("{listener} is not on loopback"));
    (Ipv4Addr::LOCALHOST, u16::from_str_radix(port, 16).unwrap()).into()
}

/// Any user can read these.
fn command_lines(processes: &[i32]) -> String {
    processes.iter().map(|pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()).collect()
}

/// Whether the sandbox's server at `address` answers over TLS, with or without the client certificate for etcd.
fn answers(folder: &Path, address: SocketAddr, with_certificate: bool) -> bool {
    let certificate = |name| CertificateDer::from_pem_file(folder.join(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(["ca.crt", "etcd-ca.crt"].map(certificate));
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let config = if with_certificate {
        let key = PrivateKeyDer::from_pem_file(folder.join("etcd.key")).unwrap();
        config.with_client_auth_cert(vec![certificate("etcd.crt")], key).unwrap()
    } else {
        config.with_no_client_auth()
    };
    let connection = ClientConnection::new(config.into(), address.ip().into()).unwrap();
    let (mut stream, mut reply) = (StreamOwned::new(connection, TcpStream::connect(address).unwrap()), [0; 4]);
    let exchange = stream.write_all(b"GET /version HTTP/1.0\r\n\r\n").and_then(|()| stream.read_exact(&mut reply));
    exchange.is_ok() && reply == *b"HTTP"
}

#[test]
fn only_etcd_and_the_api_server_listen_on_loopback_and_etcd_demands_a_certificate() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let folder = cluster.sandbox().folder().canonicalize().unwrap();
        let processes = processes_in(&folder);
        assert_eq!(processes.len(), 5);
        assert!(!command_lines(&processes).contains(cluster.kubeconfig().user["token"].as_str().unwrap()));
        let listeners: Vec<_> = processes.into_iter().flat_map(listeners).collect();
        assert_eq!(listeners.len(), 3, "{listeners:?}");
        for address in listeners.iter().map(|listener| on_loopback(listener)) {
            assert!(answers(&folder, address, true), "{address}");
            assert_eq!(answers(&folder, address, false), address == cluster.kubeconfig().address(), "{address}");
        }
    }
}

#[test]
fn a_run_opens_one_loopback_port_and_leaves_nothing_that_other_users_can_read() {
    const PROGRAM: &str = "import os, time, pulumi
pulumi.export('token', pulumi.Config().require_secret('token'))
print('running', flush=True)
while not os.path.exists('go'): time.sleep(0.05)";
    let workspace = Workspace::without_cluster();
    workspace.init_project(Python);
    workspace.write_program(Python, PROGRAM);
    workspace.run(["config", "set", "--secret", "token", "canary-token"]).success();
    let mut up = workspace.spawn(["up", "--skip-preview"]);
    up.wait_for_output("running");

    let processes = processes_in(&workspace.project());
    assert!(processes.len() >= 2 && !command_lines(&processes).contains("canary-token"));
    let ports: Vec<_> = processes.into_iter().flat_map(listeners).map(|listener| on_loopback(&listener)).collect();
    assert_eq!(ports.len(), 1, "{ports:?}");
    let temporary = fs::read_dir(workspace.home().with_file_name("tmp")).unwrap().map(|entry| entry.unwrap().path());
    let private: Vec<_> = temporary.chain(workspace.stored_files().into_keys()).collect();
    assert!(private.len() > 2);
    for path in private {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    workspace.write_file("go", "");
    up.wait().success();
}

/// Runs a second copy of itself as the owner.
#[test]
fn killing_the_owner_of_a_throwaway_sandbox_leaves_no_process_and_no_file() {
    const AS_OWNER: &str = "WINDLASS_TEST_AS_OWNER";
    if env::var_os(AS_OWNER).is_some() {
        let sandbox = start_sandbox(&sandbox_options("1.34")).unwrap();
        eprintln!("{} is ready", sandbox.folder().display());
        // Bounded, in case the first copy is itself killed.
        thread::sleep(Duration::from_secs(120));
        return;
    }
    let workspace = Workspace::without_cluster();
    let this_test = thread::current().name().unwrap().to_owned();
    let mut command = workspace.command(env::current_exe().unwrap(), ["--exact", &this_test, "--nocapture"]);
    command.env(AS_OWNER, "1");
    let mut owner = Process::spawn(command, b"");
    owner.wait_for_output(" is ready\n");
    let folder = PathBuf::from(owner.output().stderr.trim_end_matches(" is ready\n"));
    assert_eq!(processes_in(&folder).len(), 5);

    owner.kill();
    eventually("the processes and the folder to go", || processes_in(&folder).is_empty() && !folder.exists());
}

/// Returns once the supervisor, etcd and the API server exist, which is well before the cluster is ready.
fn begin_up(workspace: &Workspace) -> (Process, PathBuf) {
    let folder = workspace.windlass_home().join("sandbox/cluster");
    let mut up = workspace.spawn(["sandbox", "up"]);
    up.wait_until("the API server's process", |_| processes_in(&folder).len() >= 3);
    (up, folder)
}

#[test]
fn killing_up_before_it_is_done_leaves_no_process() {
    let workspace = Workspace::without_cluster();
    let (up, folder) = begin_up(&workspace);
    up.kill();
    eventually("the processes to go", || processes_in(&folder).is_empty());
}

#[test]
fn killing_the_supervisor_takes_its_children_along() {
    let workspace = Workspace::without_cluster();
    let (mut up, folder) = begin_up(&workspace);
    let leads_session = |pid: &Pid| nix::unistd::getsid(Some(*pid)) == Ok(*pid);
    let supervisor = processes_in(&folder).into_iter().map(Pid::from_raw).find(leads_session).unwrap();
    // Stopped, the owner cannot do the cleaning up itself.
    up.signal(Signal::SIGSTOP);
    kill(supervisor, Signal::SIGKILL).unwrap();
    eventually("the processes to go", || processes_in(&folder).is_empty());
    up.signal(Signal::SIGCONT);
    up.wait().failure().says("its supervisor ended early");
}

#[test]
fn removing_the_home_folder_ends_the_sandbox() {
    let workspace = Workspace::without_cluster();
    let (_up, folder) = begin_up(&workspace);
    eventually("the folder to be removed", || fs::remove_dir_all(workspace.windlass_home()));
    eventually("the processes to go", || processes_in(&folder).is_empty());
}
