//! `helm template`.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use windlass_kube::manifest::{self, Document, Object};
use windlass_kube::{Access, Cluster};

use crate::error::IoContext;
use crate::origin::{HEADING, Origin};
use crate::run::Run;
use crate::{Capabilities, Chart, Helm, PostRenderer, Result, Values, values};

/// The annotation by which an object asks to outlive its release.
pub const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// As `helm uninstall` reads it.
pub fn is_keep_policy(policy: &str) -> bool {
    policy.trim().eq_ignore_ascii_case("keep")
}

#[derive(Clone, Default)]
pub struct Render {
    pub release: String,
    /// What `.Release.Namespace` says. Objects are not given one. `None` means `default`.
    pub namespace: Option<String>,
    pub values: Vec<Values>,
    /// Ignored with a `cluster`, whose own are used.
    pub capabilities: Capabilities,
    /// Where `lookup` reads. Helm cannot write there.
    pub cluster: Option<Cluster>,
    /// Add the chart's `crds/` folder.
    pub include_crds: bool,
    pub is_upgrade: bool,
    /// It is given hooks and CRDs too.
    pub post_renderer: Option<PostRenderer>,
}

/// YAML that Helm or Kustomize printed.
pub struct Rendered {
    pub text: String,
    pub(crate) name: String,
    pub(crate) origin: Origin,
}

pub struct Manifests {
    pub objects: Vec<Object>,
    pub hooks: Vec<Hook>,
}

/// An object that Helm would create at some moment of a release's life, and not keep as part of it.
#[derive(Clone, Debug)]
pub struct Hook {
    pub object: Object,
    /// Such as `pre-install`.
    pub events: Vec<String>,
}

impl Hook {
    /// Only `helm test` runs it.
    pub fn is_test(&self) -> bool {
        self.events.iter().any(|event| matches!(event.as_str(), "test" | "test-success" | "test-failure"))
    }
}

/// `Job migrate (pre-install, pre-upgrade)`.
impl std::fmt::Display for Hook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.object, self.events.join(", "))
    }
}

impl Rendered {
    /// Everything, hooks included, with nothing checked.
    pub fn documents(&self) -> Result<Vec<Document>> {
        let mut documents = manifest::parse(&self.text, &self.name)?;
        self.origin.trace(&self.text, &mut documents);
        Ok(documents)
    }

    pub fn manifests(&self) -> Result<Manifests> {
        Manifests::of(self.documents()?)
    }
}

impl Manifests {
    pub fn of(mut documents: Vec<Document>) -> Result<Self> {
        documents.retain(|document| document.value.as_object().is_none_or(|members| !members.is_empty()));
        // A hook may leave its name to the server.
        for metadata in documents.iter_mut().filter_map(|document| document.value.get_mut("metadata")) {
            if metadata["name"].is_null() && metadata["annotations"][HOOK].is_string() {
                metadata["name"] = metadata["generateName"].clone();
            }
        }
        let mut manifests = Manifests { objects: Vec::new(), hooks: Vec::new() };
        for object in manifest::objects(documents)? {
            match object.body()["metadata"]["annotations"][HOOK].as_str() {
                Some(events) => {
                    let events = events.split(',').map(|event| event.trim().to_lowercase()).collect();
                    manifests.hooks.push(Hook { object, events });
                }
                None => manifests.objects.push(object),
            }
        }
        Ok(manifests)
    }
}

const HOOK: &str = "helm.sh/hook";

impl Helm {
    pub async fn render(&self, chart: &Chart, request: &Render) -> Result<Rendered> {
        let _turn = self.tools.0.renders.acquire().await;
        let mut run = self.run("template")?;
        run.operand(&request.release).operand(chart.path());
        run.option("namespace", request.namespace.as_deref().unwrap_or("default"));
        run.flag("is-upgrade", request.is_upgrade);
        values::pass(&mut run, &request.values, self.folder())?;
        let mut text = match &request.cluster {
            None => offline(&mut run, &request.capabilities, request.include_crds).await?,
            Some(cluster) => {
                run.reach(cluster, Access::Preview).await?.option("dry-run", "server");
                if self.is_v4() {
                    self.without_validation(&mut run, request.include_crds).await?
                } else {
                    offline(&mut run, &Capabilities::of(cluster).await?, request.include_crds).await?
                }
            }
        };
        if let Some(post_renderer) = &request.post_renderer {
            text = post_renderer.apply(&text, self.folder()).await?;
        }
        let origin = Origin::Chart(chart.path().is_dir().then(|| chart.path().to_owned()));
        Ok(Rendered { text, name: format!("the chart of `{}`", request.release), origin })
    }

    /// With a cluster, Helm 4 refuses objects that exist already or whose kind is not served yet. So a post-renderer
    /// takes the templates' output aside, and leaves Helm only the `crds/` folder.
    async fn without_validation(&self, run: &mut Run, include_crds: bool) -> Result<String> {
        let aside = run.scratch.write("rendered.yaml", "")?;
        let arguments = [OsStr::new("-c"), OsStr::new(r##"cat > "$0" && echo "#""##), aside.as_os_str()];
        self.post_render(run, Path::new("/bin/sh"), &arguments)?;
        run.flag("include-crds", include_crds).words(["--take-ownership", "--disable-openapi-validation"]);
        let definitions = run.text().await?;
        let templates = fs::read_to_string(&aside).doing_to("read", &aside)?;
        Ok(format!("{definitions}\n---\n{}", without_file_names(&with_headings(&templates))))
    }
}

async fn offline(run: &mut Run, capabilities: &Capabilities, include_crds: bool) -> Result<String> {
    run.flag("include-crds", include_crds).option_some("kube-version", capabilities.kube_version.as_ref());
    for version in &capabilities.api_versions {
        run.list_option("api-versions", version);
    }
    run.text().await
}

/// Heads each document with its template's name, as Helm does when there is no post-renderer.
fn with_headings(text: &str) -> String {
    let headed = |document: &str| {
        let name = document.split_once("postrender-filename").and_then(|(_, rest)| rest.split_once(": '"));
        match name.and_then(|(_, rest)| rest.split(['\'', '\n']).next()) {
            Some(name) => format!("{HEADING}{name}\n{document}"),
            None => document.to_owned(),
        }
    };
    text.split_inclusive("\n---\n").map(headed).collect()
}

/// Helm 4 notes each object's template in a last annotation, for the time of post-rendering. It is cut out of the
/// text, so that a post-renderer of the user's gets the YAML as the chart wrote it.
fn without_file_names(text: &str) -> Cow<'_, str> {
    const NOTE: &str = r#"["']?postrenderer\.helm\.sh/postrender-filename["']?: '(?:[^']|'')*'"#;
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let in_block_style = format!(r"(?m)^(?: +annotations:\n)? +{NOTE}\n");
        Regex::new(&format!(r"{in_block_style}|(?:, |^ +)annotations: \{{{NOTE}\}}|(?:, )?{NOTE}")).ok()
    });
    PATTERN.as_ref().map_or(text.into(), |pattern| pattern.replace_all(text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_note_of_helm_4_goes_in_either_style_and_leaves_no_empty_annotations() {
        let cases = [
            ("m:\n  name: a\n  annotations:\n    NOTE\ndata: 1\n", "m:\n  name: a\ndata: 1\n"),
            ("m:\n  annotations:\n    a: b\n    NOTE\n  name: a\n", "m:\n  annotations:\n    a: b\n  name: a\n"),
            ("m: {name: a, annotations: {NOTE}}\n", "m: {name: a}\n"),
            ("m: {annotations: {a: b, NOTE}}\n", "m: {annotations: {a: b}}\n"),
        ];
        for (noted, plain) in cases {
            let noted = noted.replace("NOTE", "postrenderer.helm.sh/postrender-filename: 'c/it''s.yaml'");
            assert_eq!(without_file_names(&noted), plain);
        }
    }

    #[test]
    fn hooks_are_set_apart_even_without_a_name() {
        let text = "{apiVersion: v1, kind: Pod, metadata: {generateName: t-, annotations: {helm.sh/hook: Test}}}\n\
                    ---\n{apiVersion: v1, kind: Pod, metadata: {name: a}}";
        let Manifests { objects, hooks } =
            Rendered { text: text.into(), name: "chart".into(), origin: Origin::Chart(None) }.manifests().unwrap();
        assert_eq!((objects.len(), hooks[0].to_string(), hooks[0].is_test()), (1, "Pod t- (test)".into(), true));
    }
}
