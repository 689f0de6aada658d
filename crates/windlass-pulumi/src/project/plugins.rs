//! Plugins that a project keeps in folders of its own, and the file that says how a plugin's source code is run.

use std::path::{Path, PathBuf};

use semver::Version;
use serde_json::Value as Json;

use super::document::Document;
use super::{JsonMap, ProjectError};
use crate::Runtime;
use crate::plugin::parse_version;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LocalPlugin {
    pub name: String,
    /// Without one, it serves for every version.
    pub version: Option<Version>,
    pub folder: PathBuf,
}

/// Those under `plugins.providers`, and then the `packages` whose source is a folder. The SDK of any other package
/// says by itself where its plugin comes from.
pub(super) fn read_all(document: &Document) -> Result<Vec<LocalPlugin>, ProjectError> {
    let root = document.path.parent().unwrap_or(Path::new("."));
    let is_used = |kind: &&String| *kind != "providers" && document.has_content(&["plugins", kind]);
    if let Some(kind) = document.map(&["plugins"])?.keys().find(is_used) {
        let problem = format!("`plugins.{kind}` is not supported: the only plugins that Windlass runs are providers");
        return Err(document.error(&["plugins", kind], problem));
    }
    let bad = |problem: String| document.error(&["plugins", "providers"], problem);
    let shape = || bad("`plugins.providers` must be a list, and each item must have a `name` and a `path`".into());
    let listed = document.get(&["plugins", "providers"]).map(|list| list.as_array().ok_or_else(shape)).transpose()?;
    let mut plugins = Vec::new();
    for item in listed.into_iter().flatten() {
        let (name, path) = item["name"].as_str().zip(item["path"].as_str()).ok_or_else(shape)?;
        let version = match &item["version"] {
            Json::Null => None,
            Json::String(text) => Some(parse_version(text)),
            other => Some(parse_version(&other.to_string())),
        };
        let version = version.transpose().map_err(|error| bad(error.to_string()))?;
        plugins.push(LocalPlugin { name: name.to_owned(), version, folder: root.join(path) });
    }
    for (name, package) in document.map(&["packages"])? {
        let source = package.as_str().or(package["source"].as_str()).unwrap_or_default();
        if source.starts_with(['.', '/']) {
            plugins.push(LocalPlugin { name, version: None, folder: root.join(source) });
        }
    }
    Ok(plugins)
}

pub(crate) fn plugin_manifest(folder: &Path) -> Option<PathBuf> {
    super::EXTENSIONS.iter().map(|extension| folder.join(format!("PulumiPlugin.{extension}"))).find(|it| it.is_file())
}

pub(crate) fn plugin_runtime(manifest: &Path) -> Result<Runtime, ProjectError> {
    let document = Document::read(manifest)?;
    let (name, options) = match document.get(&["runtime"]) {
        Some(Json::Object(_)) => (document.string(&["runtime", "name"])?, document.map(&["runtime", "options"])?),
        _ => (document.string(&["runtime"])?, JsonMap::new()),
    };
    let name = name.filter(|name| name == "nodejs" || name == "python").ok_or_else(|| {
        document.error(&["runtime"], "a plugin runs from its source only if its `runtime` is `nodejs` or `python`")
    })?;
    Runtime::parse(&name, options).map_err(|error| document.error(&["runtime"], error.to_string()))
}
