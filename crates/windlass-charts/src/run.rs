//! One run of a program, with a private folder for what must stay off its command line.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, io};

use serde::de::DeserializeOwned;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use windlass_kube::{Access, Cluster};
use windlass_tools::Group;

use crate::error::IoContext;
use crate::gateway::Gateway;
use crate::{Error, Result};

const MAX_OUTPUT_MIB: u64 = 256;
/// With these, a program would reach a cluster of its own choosing, or print values.
const WITHHELD: [&str; 4] = ["HELM_KUBE", "HELM_NAMESPACE", "HELM_DEBUG", "KUBERNETES_"];
/// The name is reserved, and never resolves.
const NO_CLUSTER: &str = "https://no-cluster.invalid";

/// A file, or what it would hold.
#[derive(Clone, PartialEq, Eq)]
pub enum Content {
    Path(PathBuf),
    Bytes(Vec<u8>),
}

impl Content {
    pub(crate) fn read(&self, folder: &Path) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::Path(path) => fs::read(folder.join(path)).map(Cow::Owned).doing_to("read", path),
            Self::Bytes(bytes) => Ok(bytes.into()),
        }
    }
}

/// A folder that only we can read, removed when this is dropped.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("windlass-").permissions(Permissions::from_mode(0o700)).tempdir();
        folder.map(Self).doing("create a temporary folder")
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(self.path()))?;
            fs::write(&path, content)?;
            fs::set_permissions(&path, Permissions::from_mode(0o600))
        };
        write().doing_to("write", &path)?;
        Ok(path)
    }
}

pub(crate) struct Run {
    /// How errors name it.
    label: String,
    command: Command,
    operands: Vec<OsString>,
    gateway: Option<Gateway>,
    explains_on_stdout: bool,
    pub scratch: Scratch,
}

impl Run {
    pub fn new(label: impl Into<String>, program: &Path, folder: &Path) -> Result<Self> {
        let mut command = Command::new(program);
        command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for (name, _) in env::vars_os() {
            if WITHHELD.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
                command.env_remove(name);
            }
        }
        Ok(Self {
            label: label.into(),
            command,
            operands: Vec::new(),
            gateway: None,
            explains_on_stdout: false,
            scratch: Scratch::new()?,
        })
    }

    /// Arguments as they are. For text of the user's, see [`Self::option`] and [`Self::operand`].
    pub fn words(&mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> &mut Self {
        self.command.args(words);
        self
    }

    pub fn flag(&mut self, name: &str, on: bool) -> &mut Self {
        self.words(on.then(|| format!("--{name}")))
    }

    pub fn option(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        let mut argument = OsString::from(format!("--{name}="));
        argument.push(value);
        self.words([argument])
    }

    pub fn option_some(&mut self, name: &str, value: Option<impl AsRef<OsStr>>) -> &mut Self {
        match value {
            Some(value) => self.option(name, value),
            None => self,
        }
    }

    /// For an option that is read as a line of CSV.
    pub fn list_option(&mut self, name: &str, value: &str) -> &mut Self {
        self.option(name, format!("\"{}\"", value.replace('"', "\"\"")))
    }

    /// Operands go last, after `--`.
    pub fn operand(&mut self, operand: impl AsRef<OsStr>) -> &mut Self {
        self.operands.push(operand.as_ref().to_owned());
        self
    }

    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.command.env(name, value);
        self
    }

    pub fn input(&mut self, text: &str) -> Result<&mut Self> {
        let path = self.scratch.write("input", text)?;
        self.command.stdin(fs::File::open(&path).doing_to("open", &path)?);
        Ok(self)
    }

    /// For a command that gives the cause of a failure on standard output, where it prints nothing secret.
    pub fn explains_on_stdout(&mut self) -> &mut Self {
        self.explains_on_stdout = true;
        self
    }

    /// Without this, the program reaches no cluster.
    pub async fn reach(&mut self, cluster: &Cluster, access: Access) -> Result<&mut Self> {
        self.gateway = Some(Gateway::open(cluster.clone(), access).await?);
        Ok(self)
    }

    /// Runs the program to its end and returns what it printed. Dropping the future kills it.
    pub async fn text(&mut self) -> Result<String> {
        self.point_at_gateway()?;
        if !self.operands.is_empty() {
            self.command.arg("--").args(&self.operands);
        }
        let (status, stdout, stderr) = self.collect().await.doing(&format!("run {}", self.label))?;
        if status.success() {
            return Ok(stdout);
        }
        let mut message =
            Some(complaint(&stderr)).filter(|text| !text.is_empty()).unwrap_or_else(|| status.to_string());
        if self.explains_on_stdout {
            message = format!("{message}\n{}", stdout.trim());
        }
        let message = match &self.gateway {
            Some(gateway) => gateway.with_real_address(&message),
            None => message,
        };
        Err(Error::Failed { command: self.label.clone(), message })
    }

    pub async fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_str(&self.text().await?).map_err(|error| self.bad_output(error))
    }

    pub fn bad_output(&self, problem: impl ToString) -> Error {
        Error::BadOutput { command: self.label.clone(), problem: problem.to_string() }
    }

    fn point_at_gateway(&mut self) -> Result<()> {
        let server = self.gateway.as_ref().map_or(NO_CLUSTER, Gateway::url);
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "windlass", "cluster": {"server": server}}],
            "contexts": [{"name": "windlass", "context": {"cluster": "windlass"}}],
            "current-context": "windlass",
        });
        self.command.env("KUBECONFIG", self.scratch.write("kubeconfig", kubeconfig.to_string())?);
        self.command.env("KUBECACHEDIR", self.scratch.path().join("discovery"));
        Ok(())
    }

    async fn collect(&mut self) -> io::Result<(std::process::ExitStatus, String, String)> {
        let group = Group::new(Some(self.scratch.path()))?;
        let mut child = group.spawn(&mut self.command)?;
        let (stdout, stderr) = (read(child.stdout.take()), read(child.stderr.take()));
        // The group goes as soon as the program has, so that nothing which it started holds the pipes open.
        let ended = async move { child.wait().await.inspect(|_| drop(group)) };
        tokio::try_join!(ended, stdout, stderr)
    }
}

async fn read(pipe: Option<impl AsyncReadExt + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    let limit = MAX_OUTPUT_MIB << 20;
    if let Some(pipe) = pipe
        && pipe.take(limit).read_to_end(&mut bytes).await? as u64 == limit
    {
        return Err(io::Error::other(format!("it printed more than {MAX_OUTPUT_MIB} MiB")));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// What a program said about its failure, without its log before that and its advice on flags that users cannot pass.
fn complaint(stderr: &str) -> String {
    let from = stderr.find("\nError: ").filter(|_| !stderr.starts_with("Error: ")).map_or(0, |index| index + 1);
    let message = stderr[from..].trim_start_matches("Error: ");
    message.replace("Use --debug flag to render out invalid YAML", "").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn text_of_the_users_stays_one_argument_and_is_never_a_flag() {
        let mut run = Run::new("printf", Path::new("/bin/sh"), Path::new("/")).unwrap();
        run.words(["-c", r#"printf '%s\n' "$@""#, "sh"]).operand("--debug").option("version", "$(id) --x");
        run.list_option("values", "a,\"b");
        assert_eq!(run.text().await.unwrap(), "--version=$(id) --x\n--values=\"a,\"\"b\"\n--\n--debug\n");
    }

    #[tokio::test]
    async fn a_failure_gives_the_programs_own_words_and_does_not_wait_for_what_it_started() {
        let mut run = Run::new("helm pull", Path::new("/bin/sh"), Path::new("/")).unwrap();
        run.words(["-c", r"sleep 1000 & printf 'level=WARN old\nError: no chart\n  here\n' >&2; exit 1"]);
        assert_eq!(run.text().await.unwrap_err().to_string(), "helm pull failed: no chart\n  here");
    }
}
