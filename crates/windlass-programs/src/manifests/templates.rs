//! Charts and kustomizations, which Helm and Kustomize turn into objects.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use windlass_charts::{Capabilities, ChartSource, HelmSettings, Kustomization, Render, Tools, Values};
use windlass_engine::Monitor;
use windlass_kube::manifest::{self, Object};
use windlass_kube::{Access, Cluster, ConnectionSettings};

use super::LoadError;

const CHART_FILE: &str = "Chart.yaml";
const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Template {
    /// A folder or an archive.
    Chart(PathBuf),
    Kustomization(PathBuf),
}

/// What a chart is rendered for.
#[derive(Default)]
pub struct Destination {
    /// In place of the ambient one.
    pub kubeconfig: Option<PathBuf>,
    /// Where the stack's objects go if they name no namespace and the configuration names none.
    pub pinned_namespace: Option<String>,
    /// With these, no cluster is asked.
    pub capabilities: Option<Capabilities>,
}

impl Template {
    /// What the user means by a path, unless it is plain manifests.
    pub fn named_by(path: &Path) -> Result<Option<Self>, LoadError> {
        if !path.is_dir() {
            let template = Self::marked_by(path).or_else(|| is_archive(path).then(|| Self::Chart(path.to_owned())));
            return Ok(template.filter(|_| path.is_file()));
        }
        let find = |names: &[&str]| names.iter().map(|name| path.join(name)).find(|file| is_spelt_so(file));
        match (find(&[CHART_FILE]), find(&KUSTOMIZATION_FILES)) {
            (Some(chart), Some(kustomization)) => Err(LoadError::Ambiguous { chart, kustomization }),
            (chart, kustomization) => Ok(chart.or(kustomization).and_then(|file| Self::marked_by(&file))),
        }
    }

    /// What a file of this name makes of its folder.
    pub fn marked_by(file: &Path) -> Option<Self> {
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        match file.file_name().and_then(OsStr::to_str)? {
            CHART_FILE => Some(Self::Chart(folder.to_owned())),
            name => KUSTOMIZATION_FILES.contains(&name).then(|| Self::Kustomization(folder.to_owned())),
        }
    }

    pub fn path(&self) -> &Path {
        let (Self::Chart(path) | Self::Kustomization(path)) = self;
        path
    }

    pub async fn objects(
        &self,
        values: &[Values],
        destination: &Destination,
        monitor: &Monitor,
    ) -> Result<Vec<Object>, LoadError> {
        let reporter = monitor.reporter().clone();
        let tools = Tools::new(".", move |progress| reporter.info(progress));
        // With a leading `./`, neither program can take the path for a URL or for a repository's name.
        let path = Path::new(".").join(self.path());
        let path = path.to_str().ok_or_else(|| LoadError::NotUnicode(path.clone()))?.to_owned();
        let objects = match self {
            Self::Chart(_) => chart(&tools, path, values, destination, monitor).await?,
            Self::Kustomization(_) => {
                let request = Kustomization { directory: path, helm: true, ..Kustomization::default() };
                manifest::objects(tools.kustomize(&request).await?.documents()?)?
            }
        };
        if objects.is_empty() { Err(LoadError::NoObjects(format!("the rendering of {self}"))) } else { Ok(objects) }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if matches!(self, Self::Chart(_)) { "chart" } else { "kustomization" };
        write!(f, "the {kind} {}", self.path().display())
    }
}

pub(super) fn is_archive(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.ends_with(".tgz") || name.ends_with(".tar.gz")
}

/// A file system that ignores case would take Flux's `chart.yaml` for a `Chart.yaml`.
fn is_spelt_so(file: &Path) -> bool {
    let mut siblings = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    file.is_file() && siblings.any(|entry| Some(&*entry.file_name()) == file.file_name())
}

async fn chart(
    tools: &Tools,
    path: String,
    values: &[Values],
    destination: &Destination,
    monitor: &Monitor,
) -> Result<Vec<Object>, LoadError> {
    let kubeconfig = destination.kubeconfig.as_ref().map(|path| path.to_string_lossy().into_owned());
    let cluster =
        Cluster::connect(ConnectionSettings { kubeconfig, access: Access::Preview, ..Default::default() }).await;
    let namespace = super::configured_namespace(monitor)
        .or(destination.pinned_namespace.as_deref())
        .or(cluster.as_ref().ok().map(Cluster::context_namespace))
        .map(str::to_owned);
    let (cluster, capabilities) = match destination.capabilities.clone() {
        Some(capabilities) => (None, capabilities),
        None => (Some(cluster.map_err(windlass_charts::Error::from)?), Capabilities::default()),
    };
    let request = Render {
        release: monitor.settings().project.clone(),
        namespace,
        values: values.to_vec(),
        capabilities,
        cluster,
        include_crds: true,
        ..Render::default()
    };
    let helm = tools.helm(HelmSettings::default()).await?;
    let chart = helm.fetch(&ChartSource::new(path)).await?;
    let manifests = helm.render(&chart, &request).await?.manifests()?;
    let hooks: Vec<_> = manifests.hooks.iter().filter(|hook| !hook.is_test()).map(ToString::to_string).collect();
    if !hooks.is_empty() {
        monitor.reporter().warn(format!("the chart's hooks will not run: {}", hooks.join("; ")));
    }
    Ok(manifests.objects)
}
