use std::ops::Deref;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::{env, fmt, fs};

use serde_json::{Value, json};
use windlass_sandbox::{Options, Sandbox};

use super::audit::AuditLog;
use super::{Api, Audited, Kubeconfig, Mark, Output, Process, WINDLASS, eventually};

/// `prefix` and a number that no other call in this process gives.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The options of the rig's sandboxes: the user's real cache, an audit log and webhooks.
pub fn sandbox_options(version: &str) -> Options {
    let cache = windlass_sandbox::default_cache().expect("no home folder for the cache");
    Options { version: Some(version.parse().unwrap()), audit: true, webhooks: true, ..Options::new(cache) }
}

pub fn start_sandbox(options: &Options) -> Result<Sandbox, windlass_sandbox::Error> {
    let mut supervisor = Command::new(WINDLASS);
    supervisor.args(["sandbox", "serve"]).env("GOGC", super::workspace::GOGC);
    Sandbox::start(options, supervisor, &|_| {})
}

struct ControlPlane {
    sandbox: Sandbox,
    admin: Kubeconfig,
    api: Api,
    audit: AuditLog,
}

/// The error is kept so that every test which needs the cluster reports the real cause.
type Started = Result<Arc<ControlPlane>, String>;

fn start(version: &str) -> Started {
    let sandbox = start_sandbox(&sandbox_options(version)).map_err(|error| error.to_string())?;
    let admin = Kubeconfig::read(&sandbox.kubeconfig());
    Ok(Arc::new(ControlPlane { api: Api::new(&admin), audit: AuditLog(sandbox.audit_log().unwrap()), admin, sandbox }))
}

/// A cluster as one user sees it.
///
/// [`Cluster::kubeconfig`] is that user's, and the audit queries return only that user's requests. The [`Api`] that
/// this dereferences to, and kubectl, act as the administrator, so a test's own requests never count.
#[derive(Clone)]
pub struct Cluster {
    plane: Arc<ControlPlane>,
    user: String,
    kubeconfig: Kubeconfig,
}

impl Cluster {
    /// A new all-powerful user of the Kubernetes 1.34 cluster, which starts on first use and ends with this process.
    pub fn shared() -> Self {
        static PLANE: LazyLock<Started> = LazyLock::new(|| start("1.34"));
        Self::with_new_user(PLANE.clone())
    }

    /// The same on Kubernetes 1.21.
    pub fn shared_1_21() -> Self {
        static PLANE: LazyLock<Started> = LazyLock::new(|| start("1.21"));
        Self::with_new_user(PLANE.clone())
    }

    /// A Kubernetes 1.34 cluster that ends when dropped. It costs seconds and half a gigabyte, so use it sparingly.
    pub fn private() -> Self {
        Self::with_new_user(start("1.34"))
    }

    fn with_new_user(started: Started) -> Self {
        let plane = started.unwrap_or_else(|error| panic!("{error}"));
        let user = unique("tester");
        let token = &plane.admin.user["token"];
        let kubeconfig = plane.admin.with_user(json!({ "token": token, "as": user, "as-groups": ["system:masters"] }));
        Self { plane, user, kubeconfig }
    }

    pub fn kubeconfig(&self) -> &Kubeconfig {
        &self.kubeconfig
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.plane.sandbox
    }

    /// Creates a namespace with a unique name, ready for pods.
    pub fn namespace(&self, prefix: &str) -> Namespace {
        let name = unique(prefix);
        self.create(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } }));
        let api = self.within(&name);
        api.wait_for("ServiceAccount", "default", |_| true);
        Namespace { name, api, kubeconfig: self.kubeconfig.clone() }
    }

    /// The same cluster as a new ServiceAccount that has these RBAC rules everywhere.
    pub fn with_rules(&self, rules: Value) -> Self {
        self.service_account(None, rules)
    }

    /// The same cluster as a new ServiceAccount that has these RBAC rules in one namespace only.
    pub fn with_rules_in(&self, namespace: &str, rules: Value) -> Self {
        self.service_account(Some(namespace), rules)
    }

    fn service_account(&self, namespace: Option<&str>, mut rules: Value) -> Self {
        const RBAC: &str = "rbac.authorization.k8s.io";
        const HOME: &str = "kube-public";
        let name = unique("account");
        let user = format!("system:serviceaccount:{HOME}:{name}");
        let accounts = self.within(HOME);
        accounts.create(json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": name } }));

        // A right to nothing real, to tell when the authorizer has seen the role and its binding.
        rules
            .as_array_mut()
            .unwrap()
            .push(json!({ "apiGroups": ["rig.test"], "resources": ["probes"], "verbs": ["get"] }));
        self.create(json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "metadata": { "name": name }, "rules": rules,
        }));
        self.create(json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
            "metadata": { "name": name, "namespace": namespace },
            "roleRef": { "apiGroup": RBAC, "kind": "ClusterRole", "name": name },
            "subjects": [{ "kind": "ServiceAccount", "namespace": HOME, "name": name }],
        }));
        let probe = json!({ "group": "rig.test", "resource": "probes", "verb": "get", "namespace": namespace });
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": { "user": user, "resourceAttributes": probe },
        });
        eventually("the rules to take effect", || self.create(review.clone())["status"]["allowed"] == true);

        let path = accounts.path("ServiceAccount", &format!("{name}/token"));
        let granted = self.request("POST", &path, Some(&json!({ "spec": {} }))).success();
        let kubeconfig = self.kubeconfig.with_user(json!({ "token": granted["status"]["token"] }));
        eventually("the token to be accepted", || Api::new(&kubeconfig).request("GET", "/api", None).into_result());
        Self { plane: self.plane.clone(), user, kubeconfig }
    }

    pub fn mark(&self) -> Mark {
        self.plane.audit.mark(self)
    }

    /// This user's requests since `mark`, in the order that they ended (or, for a watch, began).
    pub fn requests_since(&self, mark: Mark) -> Vec<Audited> {
        self.plane.audit.between(mark, self.mark(), &self.user)
    }

    /// This user's creates, updates, patches and deletes since `mark`, dry runs aside.
    pub fn writes_since(&self, mark: Mark) -> Vec<Audited> {
        self.requests_since(mark).into_iter().filter(Audited::is_write).collect()
    }

    /// Runs conda-forge's kubectl as the administrator.
    pub fn kubectl<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Output {
        self.kubectl_with_input(arguments, "")
    }

    /// The same with text on standard input, for `-f -`.
    pub fn kubectl_with_input<'a>(&self, arguments: impl IntoIterator<Item = &'a str>, input: &str) -> Output {
        let kubectl = windlass_sandbox::install_kubectl(&sandbox_options("1.34").cache, &|_| {});
        let home = tempfile::tempdir().unwrap();
        let kubeconfig = home.path().join("kubeconfig");
        fs::write(&kubeconfig, self.plane.admin.to_string()).unwrap();
        let mut command = Command::new(kubectl.unwrap_or_else(|error| panic!("{error}")));
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", home.path()).env("KUBECONFIG", kubeconfig).args(arguments);
        Process::spawn(command, input.as_bytes()).wait()
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.plane.api
    }
}

impl AsRef<Kubeconfig> for Cluster {
    fn as_ref(&self) -> &Kubeconfig {
        &self.kubeconfig
    }
}

/// A namespace and the administrator's client for it. It displays and serializes as its name.
#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    api: Api,
    kubeconfig: Kubeconfig,
}

/// That of the user it was made for, whose requests that user's [`Cluster`] audits.
impl AsRef<Kubeconfig> for Namespace {
    fn as_ref(&self) -> &Kubeconfig {
        &self.kubeconfig
    }
}

impl Namespace {
    /// Lets `sim/held` pods here turn Ready, those to come too.
    pub fn release_pods(&self) {
        self.annotate("Namespace", &self.name, "sim/released", "true");
    }

    /// Undoes [`Self::release_pods`] for pods to come.
    pub fn hold_new_pods(&self) {
        self.annotate("Namespace", &self.name, "sim/released", Value::Null);
    }
}

impl Deref for Namespace {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl serde::Serialize for Namespace {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name)
    }
}
