//! Waits, credentials and bad connections, through the binary.

mod cost;
mod credentials;
mod crowded;
mod lifetimes;
mod readiness;
mod retries;
mod rollouts;
mod routes;
mod watches;
mod webhooks;

use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::rig::objects::config_map;
use crate::rig::{Cluster, Kubeconfig, Namespace, Output, Process, Workspace, consistently, unique};

/// For what takes a second or two on an idle machine. It is shorter than the life of a watch, so a missed change shows.
const PROMPT: Duration = Duration::from_secs(15);

/// A set of manifests with a stack of its own.
struct App {
    workspace: Workspace,
    namespace: String,
}

impl App {
    fn new(route: &impl AsRef<Kubeconfig>, namespace: &impl ToString, objects: &[Value]) -> Self {
        let app = Self { workspace: Workspace::new(route), namespace: namespace.to_string() };
        app.declare(objects);
        app
    }

    /// One ConfigMap, for a test that is about the way to the cluster.
    fn small(route: &impl AsRef<Kubeconfig>, space: &Namespace) -> Self {
        Self::new(route, space, &[config_map(&unique("note"), json!({ "a": "1" }))])
    }

    fn declare(&self, objects: &[Value]) {
        self.write_manifests("app.yaml", objects);
    }

    fn start(&self, line: &str) -> Process {
        let mut words: Vec<_> = line.split_whitespace().chain(["--app", "app"]).collect();
        if matches!(words[0], "up" | "preview") {
            words.extend(["--manifests", "app.yaml", "--namespace", &self.namespace]);
        }
        self.spawn(words)
    }

    fn start_up(&self) -> Process {
        self.start("up --yes --skip-preview")
    }

    #[track_caller]
    fn up(&self) -> Output {
        self.start_up().wait()
    }

    fn start_destroy(&self) -> Process {
        self.start("destroy --yes --skip-preview")
    }

    /// The objects in the state, as they were last seen.
    #[track_caller]
    fn recorded(&self) -> Vec<Value> {
        let state = self.start("stack export --show-secrets").wait().success().json();
        let resources = state["deployment"]["resources"].as_array().into_iter().flatten();
        resources.map(|resource| resource["outputs"].clone()).filter(|outputs| outputs["kind"].is_string()).collect()
    }
}

impl Deref for App {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl DerefMut for App {
    fn deref_mut(&mut self) -> &mut Workspace {
        &mut self.workspace
    }
}

fn shared(prefix: &str) -> (Cluster, Namespace) {
    let cluster = Cluster::shared();
    let space = cluster.namespace(prefix);
    (cluster, space)
}

fn config_maps(count: usize) -> Vec<Value> {
    (0..count).map(|index| config_map(&format!("note-{index}"), json!({ "a": "1" }))).collect()
}

/// `object` with a value set at a path such as `spec/paused`.
fn with(mut object: Value, path: &str, value: impl Into<Value>) -> Value {
    *path.split('/').fold(&mut object, |parent, key| &mut parent[key]) = value.into();
    object
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

fn with_timeout(object: Value, seconds: u32) -> Value {
    annotated(object, "pulumi.com/timeoutSeconds", &seconds.to_string())
}

#[track_caller]
fn keeps_waiting(run: &mut Process) {
    consistently(
        Duration::from_secs(2),
        "the run goes on",
        || if run.is_running() { Ok(()) } else { Err(run.output()) },
    );
}

/// Runs `action`, which must end within `bound`. `--nocapture` shows what it took.
#[track_caller]
#[allow(clippy::print_stderr, reason = "the test harness captures it")]
fn within<T>(bound: Duration, what: &str, action: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = action();
    let took = started.elapsed();
    eprintln!("{what} took {took:.1?}");
    assert!(took < bound, "{what} took {took:?}, which is over {bound:?}");
    result
}
