//! From the paths that the user gave to objects.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use windlass_kube::manifest::{self, Document, ManifestError, Object};

use crate::OrderError;

const STDIN: &str = "standard input";

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error(transparent)]
    Order(#[from] OrderError),
    #[error("the path to the manifests is empty; name a file, a folder, or `-` for standard input")]
    NoPath,
    #[error("standard input (`-`) can be read only once")]
    StdinTwice,
    #[error("{0} holds no Kubernetes objects; to delete everything that was deployed, use `windlass destroy`")]
    NoObjects(String),
    #[error(
        "{} belongs to a kustomization, which cannot be deployed directly; \
         pipe the output of `kustomize build` to `--manifests -`", .0.display()
    )]
    Kustomization(PathBuf),
    #[error(
        "{} belongs to a Helm chart, which cannot be deployed directly; \
         pipe the output of `helm template` to `--manifests -`", .0.display()
    )]
    Chart(PathBuf),
    #[error("{} is a Pulumi project's file, not a manifest; to run the project, leave out `--manifests`", .0.display())]
    ProjectFile(PathBuf),
}

pub(super) fn objects(paths: &[impl AsRef<Path>], mut stdin: impl Read) -> Result<Vec<Object>, LoadError> {
    let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
    if paths.is_empty() || paths.iter().any(|path| path.as_os_str().is_empty()) {
        return Err(LoadError::NoPath);
    }
    if paths.iter().filter(|path| is_stdin(path)).count() > 1 {
        return Err(LoadError::StdinTwice);
    }
    let mut objects = Vec::new();
    for path in paths {
        let documents = if is_stdin(path) { manifest::read(&mut stdin, STDIN)? } else { read_path(path)? };
        let found = manifest::objects(documents)?;
        // Other paths' objects are no excuse: what this one used to hold would be pruned.
        if found.is_empty() {
            return Err(LoadError::NoObjects(if is_stdin(path) { STDIN.into() } else { path.display().to_string() }));
        }
        objects.extend(found);
    }
    Ok(objects)
}

fn read_path(path: &Path) -> Result<Vec<Document>, LoadError> {
    if !path.is_dir() {
        refuse_templates(path)?;
        if is_project_file(path) {
            return Err(LoadError::ProjectFile(path.to_owned()));
        }
        return Ok(manifest::read_file(path)?);
    }
    let files = manifest::list_folder(path)?;
    files.iter().try_for_each(|file| refuse_templates(file))?;
    let mut documents = Vec::new();
    for file in files.iter().filter(|file| manifest::has_manifest_extension(file) && !is_project_file(file)) {
        documents.extend(manifest::read_file(file)?);
    }
    Ok(documents)
}

/// The files around these are patches and templates, which would be wrong to apply as they stand.
fn refuse_templates(file: &Path) -> Result<(), LoadError> {
    match file_name(file) {
        "kustomization.yaml" | "kustomization.yml" | "Kustomization" => Err(LoadError::Kustomization(file.to_owned())),
        "Chart.yaml" => Err(LoadError::Chart(file.to_owned())),
        _ => Ok(()),
    }
}

fn is_project_file(file: &Path) -> bool {
    matches!(file_name(file).split_once('.'), Some(("Pulumi" | "PulumiPlugin" | "PulumiPolicy", _)))
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn file_name(file: &Path) -> &str {
    file.file_name().and_then(OsStr::to_str).unwrap_or_default()
}
