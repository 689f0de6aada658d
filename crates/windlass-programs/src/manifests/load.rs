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

#[cfg(test)]
mod tests {
    use std::{fs, io};

    use tempfile::TempDir;

    use crate::Manifests;

    const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: dials}}";
    const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: keys}}";

    fn folder(files: &[(&str, &str)]) -> TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    fn refusal(root: &TempDir, names: &[&str]) -> String {
        let paths: Vec<_> = names.iter().map(|name| root.path().join(name)).collect();
        let error = Manifests::load(&paths, io::empty()).unwrap_err();
        error.to_string().replace(&format!("{}/", root.path().display()), "")
    }

    #[test]
    fn folders_files_and_standard_input_make_one_set() {
        let root = folder(&[
            ("app/deep/map.YAML", MAP),
            ("app/README.md", "# Shop: a: b"),
            ("app/Pulumi.yaml", "name: shop"),
            ("app/Pulumi.dev.yaml", "config: {}"),
            ("extra.txt", &MAP.replace("dials", "extra")),
        ]);
        let paths = [root.path().join("app"), root.path().join("extra.txt"), "-".into()];
        let manifests = Manifests::load(&paths, SECRET.as_bytes()).unwrap();
        let names: Vec<_> = manifests.objects.iter().map(|object| object.name()).collect();
        assert_eq!(names, ["dials", "extra", "keys"]);
        assert!(manifests.has_secrets());
        assert!(!Manifests::load(&paths[..2], io::empty()).unwrap().has_secrets());
    }

    #[test]
    fn a_path_that_gives_nothing_is_refused_even_beside_a_good_one() {
        let root = folder(&[("good.yaml", MAP), ("blank.yaml", "# Nothing yet.\n"), ("docs/README.md", "")]);
        assert!(refusal(&root, &["good.yaml", "blank.yaml"]).starts_with("blank.yaml holds no Kubernetes objects"));
        assert!(refusal(&root, &["good.yaml", "docs"]).starts_with("docs holds no Kubernetes objects"));
        assert!(refusal(&root, &["good.yaml", "typo"]).starts_with("cannot read typo: No such file"));
        for (paths, expected) in [
            (&["-"][..], "standard input holds no"),
            (&["-", "-"], "standard input (`-`) can be read only once"),
            (&[""], "the path to the manifests is empty"),
            (&[], "the path to the manifests is empty"),
        ] {
            assert!(Manifests::load(paths, io::empty()).unwrap_err().to_string().starts_with(expected));
        }
    }

    #[test]
    fn one_bad_file_refuses_the_set() {
        let root = folder(&[("a.yaml", MAP), ("z.yaml", "a: 1\nb: c: d")]);
        assert!(refusal(&root, &[""]).starts_with("z.yaml:2:5: invalid YAML"));
    }

    #[test]
    fn a_duplicate_names_both_places() {
        let root = folder(&[("a.yaml", MAP), ("b.yaml", &format!("{SECRET}\n---\n{MAP}"))]);
        assert_eq!(refusal(&root, &[""]), "ConfigMap dials is declared twice: at a.yaml:1 and at b.yaml:3");
    }

    #[test]
    fn kustomizations_charts_and_projects_are_refused_by_name() {
        let root = folder(&[
            ("overlay/a-patch.yaml", "- op: add"),
            ("overlay/prod/Kustomization", ""),
            ("chart/Chart.yaml", "name: shop"),
            ("Pulumi.yaml", "name: shop"),
        ]);
        assert!(refusal(&root, &["overlay"]).starts_with("overlay/prod/Kustomization belongs to a kustomization"));
        assert!(refusal(&root, &["chart"]).starts_with("chart/Chart.yaml belongs to a Helm chart"));
        assert!(refusal(&root, &["Pulumi.yaml"]).starts_with("Pulumi.yaml is a Pulumi project's file"));
    }
}
