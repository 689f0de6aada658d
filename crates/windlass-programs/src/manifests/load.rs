//! From the paths that the user gave to objects.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use windlass_charts::Values;
use windlass_kube::manifest::{self, Document, ManifestError, Object, Source};

use super::Manifests;
use super::templates::{Template, is_archive};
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
    #[error(transparent)]
    Tool(#[from] windlass_charts::Error),
    #[error(
        "{} holds {template}, whose files are not manifests as they stand; \
         give it a `--manifests` of its own, and name the other files or folders one by one", folder.display()
    )]
    Nested { folder: PathBuf, template: String },
    #[error("there are both {} and {}; name the file that you mean", chart.display(), kustomization.display())]
    Ambiguous { chart: PathBuf, kustomization: PathBuf },
    #[error("{0} is a kustomization, which Kustomize reads only from a file named kustomization.yaml")]
    Misnamed(Source),
    #[error("an app is one release, so it takes one chart; {0} needs an app of its own")]
    SecondChart(String),
    #[error("`--values` and `--set` are for a chart, and `--manifests` names none")]
    NoChart,
    #[error("{0}: a chart's values must be a mapping")]
    BadValues(Source),
    #[error("the path {} is not UTF-8", .0.display())]
    NotUnicode(PathBuf),
    #[error("{} is a Pulumi project's file, not a manifest; to run the project, leave out `--manifests`", .0.display())]
    ProjectFile(PathBuf),
}

pub(super) fn all(paths: &[impl AsRef<Path>], mut stdin: impl Read) -> Result<Manifests, LoadError> {
    let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
    if paths.is_empty() || paths.iter().any(|path| path.as_os_str().is_empty()) {
        return Err(LoadError::NoPath);
    }
    if paths.iter().filter(|path| is_stdin(path)).count() > 1 {
        return Err(LoadError::StdinTwice);
    }
    let mut manifests = Manifests::default();
    for path in paths {
        if is_stdin(path) {
            manifests.objects.extend(objects(manifest::read(&mut stdin, STDIN)?, STDIN)?);
            continue;
        }
        match Template::named_by(path)? {
            Some(chart @ Template::Chart(_)) if manifests.has_chart() => {
                return Err(LoadError::SecondChart(chart.to_string()));
            }
            Some(template) => manifests.templates.push(template),
            None => {
                let documents = read_path(path, &mut manifests.passed_over)?;
                manifests.objects.extend(objects(documents, &path.to_string_lossy())?);
            }
        }
    }
    Ok(manifests)
}

fn objects(documents: Vec<Document>, origin: &str) -> Result<Vec<Object>, LoadError> {
    let is_kustomization = |document: &&Document| {
        document.value["apiVersion"].as_str().is_some_and(|version| version.starts_with("kustomize.config.k8s.io/"))
    };
    if let Some(document) = documents.iter().find(is_kustomization) {
        return Err(LoadError::Misnamed(document.source.clone()));
    }
    let objects = manifest::objects(documents)?;
    // Other paths' objects are no excuse: what this one used to hold would be pruned.
    if objects.is_empty() { Err(LoadError::NoObjects(origin.to_owned())) } else { Ok(objects) }
}

fn read_path(path: &Path, passed_over: &mut Vec<PathBuf>) -> Result<Vec<Document>, LoadError> {
    if !path.is_dir() {
        if is_project_file(path) {
            return Err(LoadError::ProjectFile(path.to_owned()));
        }
        return Ok(manifest::read_file(path)?);
    }
    let files = manifest::list_folder(path)?;
    let templates = files.iter().filter_map(|file| Template::marked_by(file));
    if let Some(outermost) = templates.min_by_key(|template| template.path().components().count()) {
        return Err(LoadError::Nested { folder: path.to_owned(), template: outermost.to_string() });
    }
    passed_over.extend(files.iter().filter(|file| is_archive(file)).cloned());
    let wanted = files.par_iter().filter(|file| manifest::has_manifest_extension(file) && !is_project_file(file));
    let mut documents = Vec::new();
    // Gathered first, so that the error is always that of the first bad file.
    for file in wanted.map(|file| manifest::read_file(file)).collect::<Vec<_>>() {
        documents.extend(file?);
    }
    Ok(documents)
}

/// Helm reads YAML as kubectl does. Reading it here gives any encoding, our limits, and errors with a column.
pub(super) fn values(files: &[PathBuf]) -> Result<Vec<Values>, LoadError> {
    let mut layers = Vec::new();
    for file in files {
        for Document { value, source } in manifest::read_file(file)? {
            layers
                .push(Values::Json(Some(value).filter(|value| value.is_object()).ok_or(LoadError::BadValues(source))?));
        }
    }
    Ok(layers)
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

    use super::{LoadError, Manifests, Template};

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
        let error = Manifests::load(&paths, io::empty()).err().unwrap();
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
            assert!(Manifests::load(paths, io::empty()).err().unwrap().to_string().starts_with(expected));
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
    fn a_template_is_recognised_when_named_and_refused_among_plain_files() {
        let root = folder(&[
            ("overlay/a-patch.yaml", "- op: add"),
            ("overlay/prod/Kustomization", ""),
            ("all/shop/charts/a/Chart.yaml", ""),
            ("all/shop/Chart.yaml", ""),
            ("both/Chart.yaml", ""),
            ("both/kustomization.yaml", ""),
            ("misnamed/Kustomization.YAML", "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}"),
            ("plain/chart.yaml", MAP),
            ("plain/shop-1.0.0.TGZ", ""),
            ("Pulumi.yaml", "name: shop"),
        ]);
        let path = |name: &str| root.path().join(name);
        let load = |name: &str| Manifests::load(&[path(name)], io::empty()).unwrap();
        assert_eq!(load("overlay/prod").templates, [Template::Kustomization(path("overlay/prod"))]);
        assert_eq!(load("both/Chart.yaml").templates, [Template::Chart(path("both"))]);
        assert_eq!(load("plain/shop-1.0.0.TGZ").templates, [Template::Chart(path("plain/shop-1.0.0.TGZ"))]);
        assert_eq!((load("plain").objects.len(), load("plain").passed_over), (1, vec![path("plain/shop-1.0.0.TGZ")]));
        for (names, expected) in [
            (&["overlay"][..], "overlay holds the kustomization overlay/prod,"),
            (&["all"], "all holds the chart all/shop,"),
            (&["both"], "there are both both/Chart.yaml and both/kustomization.yaml"),
            (&["misnamed"], "misnamed/Kustomization.YAML:1 is a kustomization"),
            (&["all/shop", "both/Chart.yaml"], "an app is one release"),
            (&["typo/Chart.yaml"], "cannot read typo/Chart.yaml"),
            (&["Pulumi.yaml"], "Pulumi.yaml is a Pulumi project's file"),
        ] {
            assert!(refusal(&root, names).starts_with(expected), "{}", refusal(&root, names));
        }
    }

    #[test]
    fn values_need_a_chart_and_must_be_mappings() {
        let root = folder(&[("chart/Chart.yaml", ""), ("map.yaml", MAP), ("list.yaml", "- a"), ("none.yaml", "# a")]);
        let set = |path: &str, file: &str| {
            Manifests::load(&[root.path().join(path)], io::empty())
                .unwrap()
                .set_values(&[root.path().join(file)], vec![])
        };
        assert!(matches!(set("map.yaml", "none.yaml"), Err(LoadError::NoChart)));
        assert!(matches!(set("chart", "list.yaml"), Err(LoadError::BadValues(_))));
        set("chart", "none.yaml").unwrap();
    }
}
