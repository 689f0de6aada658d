use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::{Kubeconfig, Output, Process, WINDLASS};

/// The control plane, Helm and Terraform would otherwise spend much of a short life collecting garbage.
pub(super) const GOGC: &str = "400";

type Environment = BTreeMap<OsString, OsString>;

/// A project folder with a home of its own, in which to run `windlass`. All of it goes when this is dropped.
pub struct Workspace {
    root: PathBuf,
    environment: Environment,
    _folder: TempDir,
}

impl Workspace {
    pub const PASSPHRASE: &str = "correct horse";

    /// `cluster` is a [`Cluster`](super::Cluster), a [`Relay`](super::Relay) or a [`Kubeconfig`].
    pub fn new(cluster: &impl AsRef<Kubeconfig>) -> Self {
        let workspace = Self::without_cluster();
        workspace.use_cluster(cluster);
        workspace
    }

    /// `KUBECONFIG` names a file that does not exist.
    pub fn without_cluster() -> Self {
        let folder = tempfile::Builder::new().prefix("windlass-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project", "home", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let mut workspace = Self { root: root.clone(), environment: toolchain_environment(), _folder: folder };
        workspace.set_env("HOME", root.join("home")).set_env("TMPDIR", root.join("tmp"));
        workspace.set_env("WINDLASS_HOME", workspace.windlass_home());
        workspace.set_env("KUBECONFIG", workspace.kubeconfig_path());
        workspace.set_env("WINDLASS_CACHE", windlass_sandbox::default_cache().unwrap());
        // No plugin is ever fetched from a real host: a test that wants one names a server of its own.
        workspace.set_env("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", ".*=nowhere://");
        workspace.set_env("PULUMI_CONFIG_PASSPHRASE", Self::PASSPHRASE);
        // Most of what pip installs is never imported.
        workspace.set_env("PIP_COMPILE", "0").set_env("GOGC", GOGC);
        workspace
    }

    /// Rewrites the file that `KUBECONFIG` names.
    pub fn use_cluster(&self, cluster: &impl AsRef<Kubeconfig>) {
        fs::write(self.kubeconfig_path(), cluster.as_ref().to_string()).unwrap();
    }

    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.environment.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn remove_env(&mut self, name: &str) -> &mut Self {
        self.environment.remove(OsStr::new(name));
        self
    }

    /// The project folder, where commands run.
    pub fn project(&self) -> PathBuf {
        self.root.join("project")
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.project().join(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn windlass_home(&self) -> PathBuf {
        self.root.join("windlass-home")
    }

    pub fn kubeconfig_path(&self) -> PathBuf {
        self.root.join("kubeconfig")
    }

    /// Writes a file in the project, with any folders that it needs, and returns its path.
    pub fn write_file(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn write_script(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = fs::File::create(&path).unwrap();
        file.write_all(content.as_ref()).unwrap();
        // A file cannot be run while another test's child, between fork and exec, has it open for writing. The lock
        // lasts as long as any such copy.
        file.lock().unwrap();
        drop(file);
        fs::File::open(&path).unwrap().lock_shared().unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Writes objects as the documents of a YAML file.
    pub fn write_manifests(&self, relative: impl AsRef<Path>, objects: &[Value]) -> PathBuf {
        self.write_file(relative, objects.iter().map(|object| format!("---\n{object:#}\n")).collect::<String>())
    }

    pub fn read_file(&self, relative: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// Every file under `WINDLASS_HOME` with its content, to compare or to search.
    pub fn stored_files(&self) -> BTreeMap<PathBuf, String> {
        let files = walkdir::WalkDir::new(self.windlass_home()).into_iter().flatten();
        let read = |path: PathBuf| (path.clone(), String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
        files.filter(|entry| entry.file_type().is_file()).map(|entry| read(entry.into_path())).collect()
    }

    /// Runs `windlass` to its end.
    #[track_caller]
    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
        self.spawn(arguments).wait()
    }

    #[track_caller]
    pub fn run_with_input(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: impl AsRef<[u8]>,
    ) -> Output {
        Process::spawn(self.command(WINDLASS, arguments), input.as_ref()).wait()
    }

    /// Starts `windlass` and returns while it runs.
    pub fn spawn(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Process {
        Process::spawn(self.command(WINDLASS, arguments), b"")
    }

    /// Any program in the workspace's folder and environment, for [`Process::spawn`].
    pub fn command(
        &self,
        program: impl AsRef<OsStr>,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.project()).env_clear().envs(&self.environment);
        command
    }
}

/// What language runtimes and package managers need from the real environment, with their real caches and settings.
fn toolchain_environment() -> Environment {
    const NAMES: [&str; 9] = [
        "PATH",
        "LANG",
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "NODE_EXTRA_CA_CERTS",
        "REQUESTS_CA_BUNDLE",
        "CURL_CA_BUNDLE",
        "CONDARC",
        "RUST_BACKTRACE",
    ];
    const PREFIXES: [&str; 9] =
        ["SSL_CERT_", "NPM_CONFIG_", "YARN_", "COREPACK_", "VOLTA_", "PIP_", "UV_", "PYENV_", "MAMBA_"];
    const UNDER_HOME: [(&str, &str); 9] = [
        ("npm_config_cache", ".npm"),
        ("npm_config_userconfig", ".npmrc"),
        ("COREPACK_HOME", ".cache/node/corepack"),
        ("PIP_CACHE_DIR", ".cache/pip"),
        ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
        ("PIP_CONFIG_FILE", ".pip/pip.conf"),
        ("UV_CACHE_DIR", ".cache/uv"),
        ("PYENV_ROOT", ".pyenv"),
        ("CONDARC", ".condarc"),
    ];
    let wanted = |name: &str| NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let mut environment: Environment =
        env::vars_os().filter(|(name, _)| wanted(&name.to_string_lossy().to_uppercase())).collect();
    let home = env::home_dir().unwrap();
    for (name, relative) in UNDER_HOME {
        let path = home.join(relative);
        let is_cache = name.to_uppercase().contains("CACHE");
        if (is_cache || path.exists()) && !environment.keys().any(|set| set.eq_ignore_ascii_case(name)) {
            environment.insert(name.into(), path.into());
        }
    }
    if environment.keys().any(|name| name.eq_ignore_ascii_case("HTTPS_PROXY")) {
        let others = env::var("NO_PROXY").or_else(|_| env::var("no_proxy")).unwrap_or_default();
        let direct = format!("127.0.0.1,localhost,{others}");
        environment.extend(["NO_PROXY", "no_proxy"].map(|name| (name.into(), direct.trim_end_matches(',').into())));
    }
    environment
}
