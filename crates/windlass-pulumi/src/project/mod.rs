//! `Pulumi.yaml`, stack files, and the configuration that they add up to.

mod config;
mod declaration;
mod document;
mod edit;
mod key;
mod mangled;
mod plugins;
mod scalar;
mod stack_file;

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

pub use config::{ConfigValue, StackConfig};
use declaration::Declaration;
use document::Document;
pub use key::ConfigKey;
pub(crate) use plugins::{LocalPlugin, plugin_manifest, plugin_runtime};
pub use stack_file::{StackFile, replace_ciphertexts};

type JsonMap = serde_json::Map<String, Json>;

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{}:{line}:{column}: {problem}", path.display())]
    Invalid { path: PathBuf, line: usize, column: usize, problem: String },
    #[error("cannot make this edit to {} without changing other values; edit the file by hand", .0.display())]
    Uneditable(PathBuf),
    #[error("invalid configuration key `{key}`: {problem}")]
    Key { key: String, problem: String },
    #[error("Stack '{stack}' is missing configuration {keys}; set each with `windlass config set`")]
    Missing { stack: String, keys: String },
    #[error("Stack '{stack}' with configuration key '{key}' {problem}")]
    Value { stack: String, key: String, problem: String },
}

#[derive(Debug)]
pub struct Project {
    pub name: String,
    /// Absent from a project that only holds configuration.
    pub runtime: Option<String>,
    pub runtime_options: JsonMap,
    pub main: Option<String>,
    pub backend_url: Option<String>,
    pub always_refresh: bool,
    pub required_pulumi_version: Option<String>,
    pub(crate) plugins: Vec<LocalPlugin>,
    path: PathBuf,
    stack_config_dir: Option<String>,
    declarations: Vec<Declaration>,
}

impl Project {
    /// The nearest project at or above `folder`.
    pub fn find(folder: &Path) -> Result<Option<Self>, ProjectError> {
        let candidates = |folder: &Path| EXTENSIONS.map(|extension| folder.join(format!("Pulumi.{extension}")));
        let path = folder.ancestors().flat_map(candidates).find(|path| path.is_file());
        path.map(|path| Self::from_document(&Document::read(&path)?)).transpose()
    }

    fn from_document(document: &Document) -> Result<Self, ProjectError> {
        let name = document.string(&["name"])?.ok_or_else(|| document.error(&[], "the project has no `name`"))?;
        if !is_name(&name) {
            let problem = "a project's name is 1 to 100 letters, digits, hyphens, underscores and periods";
            return Err(document.error(&["name"], problem));
        }
        let (runtime, runtime_options) = match document.get(&["runtime"]) {
            Some(Json::Object(_)) => (document.string(&["runtime", "name"])?, document.map(&["runtime", "options"])?),
            _ => (document.string(&["runtime"])?, JsonMap::new()),
        };
        // `config` once named the folder of the stack files.
        let (legacy_dir, declarations) = match document.get(&["config"]) {
            Some(Json::String(folder)) => (Some(folder.clone()), Vec::new()),
            _ => (None, Declaration::read_all(document, &name)?),
        };
        document.map(&["backend"])?;
        Ok(Self {
            runtime,
            runtime_options,
            main: document.string(&["main"])?,
            backend_url: document.string(&["backend", "url"])?,
            always_refresh: always_refresh(document)?,
            required_pulumi_version: document.string(&["requiredPulumiVersion"])?,
            plugins: plugins::read_all(document)?,
            path: document.path.clone(),
            stack_config_dir: document.string(&["stackConfigDir"])?.or(legacy_dir),
            declarations,
            name,
        })
    }

    /// The folder of the project file.
    pub fn root(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    /// Where a stack's file is, or would be. It has the project file's extension, unless only another one exists.
    pub fn stack_file_path(&self, stack: &str) -> PathBuf {
        let folder = self.stack_config_dir.iter().fold(self.root().to_owned(), |root, folder| root.join(folder));
        let with = |extension: &str| folder.join(format!("Pulumi.{stack}.{extension}"));
        let usual = with(&self.path.extension().unwrap_or_default().to_string_lossy());
        [usual.clone()].into_iter().chain(EXTENSIONS.map(with)).find(|path| path.is_file()).unwrap_or(usual)
    }

    /// A missing file reads as an empty one.
    pub fn stack_file(&self, stack: &str) -> Result<StackFile, ProjectError> {
        self.stack_file_at(&self.stack_file_path(stack))
    }

    /// As [`Self::stack_file`], for a file that the user names.
    pub fn stack_file_at(&self, path: &Path) -> Result<StackFile, ProjectError> {
        StackFile::read(path, &self.name)
    }

    /// The stack's values, and the project's where the stack has none.
    pub fn config(&self, stack: &str, file: &StackFile) -> Result<StackConfig, ProjectError> {
        StackConfig::new(stack, file.values(), &self.declarations)
    }
}

/// Pulumi's rule for the names of projects.
fn is_name(text: &str) -> bool {
    (1..=100).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn always_refresh(document: &Document) -> Result<bool, ProjectError> {
    if let Some(other) = document.map(&["options"])?.keys().find(|key| *key != "refresh") {
        return Err(document.error(&["options", other], format!("`options.{other}` is not supported")));
    }
    match document.string(&["options", "refresh"])?.as_deref() {
        None => Ok(false),
        Some("always") => Ok(true),
        Some(_) => Err(document.error(&["options", "refresh"], "`options.refresh` can only be `always`")),
    }
}

#[cfg(test)]
mod tests;
