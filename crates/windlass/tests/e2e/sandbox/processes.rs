//! The sandbox's processes and sockets, as `/proc` shows them.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::rig::{Api, Cluster, Process, Workspace, eventually, sandbox_options, start_sandbox};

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

#[test]
fn only_etcd_and_the_api_server_listen_on_loopback_and_etcd_demands_a_certificate() {
    for cluster in [Cluster::shared(), Cluster::shared_1_21()] {
        let processes = processes_in(&cluster.sandbox().folder().canonicalize().unwrap());
        assert_eq!(processes.len(), 5);
        let listeners: Vec<_> = processes.into_iter().flat_map(listeners).collect();
        assert_eq!(listeners.len(), 3, "{listeners:?}");
        for listener in listeners {
            let port = listener.strip_prefix("0100007F:").unwrap_or_else(|| panic!("{listener} is not on loopback"));
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, u16::from_str_radix(port, 16).unwrap()));
            let client = Api::new(&cluster.kubeconfig().with_cluster_field("server", format!("https://{address}")));
            let answers = client.send("GET", "/version", "application/json", None).is_ok();
            assert_eq!(answers, address == cluster.kubeconfig().address(), "{address}");
        }
    }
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
