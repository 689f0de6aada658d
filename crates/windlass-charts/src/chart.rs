//! From the name of a chart to a folder or an archive on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use windlass_kube::manifest;

use crate::error::IoContext;
use crate::run::Scratch;
use crate::{Content, Error, Helm, Repository, Result};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct ChartSource {
    /// A folder, an archive, a URL, `oci://…`, `repository/chart`, or a name in `repository.repo`.
    pub chart: String,
    /// A version or a range. A local chart is taken as it is.
    pub version: Option<String>,
    /// With no `version`, prereleases count too.
    pub devel: bool,
    pub repository: Repository,
    pub verify: bool,
    pub keyring: Option<Content>,
    /// Fetch a folder's missing dependencies by its Chart.yaml. Otherwise they are fetched only by a Chart.lock.
    pub dependency_update: bool,
}

impl ChartSource {
    pub fn new(chart: impl Into<String>) -> Self {
        Self { chart: chart.into(), ..Self::default() }
    }

    /// Where the chart is, if it is on this machine. A repository's URL wins over a folder of the chart's name.
    pub fn local_path(&self, folder: &Path) -> Option<PathBuf> {
        let path = folder.join(&self.chart);
        let remote = self.repository.repo.as_ref().is_some_and(|repo| repo.contains("://"));
        (!remote && (path.is_file() || path.join("Chart.yaml").is_file())).then_some(path)
    }
}

/// A chart on this machine. One that was downloaded is removed when this is dropped.
pub struct Chart {
    path: PathBuf,
    _download: Option<Scratch>,
}

impl Chart {
    /// A folder or an archive.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub version: String,
    pub app_version: String,
}

impl Helm {
    pub async fn fetch(&self, source: &ChartSource) -> Result<Chart> {
        if source.chart.is_empty() {
            return Err(Error::Invalid("the chart's name is empty".to_owned()));
        }
        let _turn = self.tools.0.renders.acquire().await;
        let Some(path) = source.local_path(self.folder()) else { return self.download(source).await };
        if source.verify {
            self.verify(&path, source).await?;
        }
        if path.is_dir() {
            self.complete(&path, source.dependency_update).await?;
        }
        Ok(Chart { path, _download: None })
    }

    pub async fn metadata(&self, chart: &Chart) -> Result<Metadata> {
        let mut run = self.run("show chart")?;
        let document = manifest::parse(&run.operand(chart.path()).text().await?, "Chart.yaml")?.pop();
        serde_json::from_value(document.map(|it| it.value).unwrap_or_default()).map_err(|error| run.bad_output(error))
    }

    async fn download(&self, source: &ChartSource) -> Result<Chart> {
        let download = Scratch::new()?;
        let mut pull = self.run("pull")?;
        let version = source.version.as_ref().filter(|version| !version.is_empty());
        pull.option("destination", download.path()).option_some("version", version);
        pull.flag("devel", source.devel).flag("verify", source.verify);
        if let Some(keyring) = source.keyring.as_ref().filter(|_| source.verify) {
            let keyring = pull.scratch.write("keyring.gpg", keyring.read(self.folder())?)?;
            pull.option("keyring", keyring);
        }
        self.aim(&mut pull, source).await?;
        pull.text().await?;
        let files = fs::read_dir(download.path()).doing_to("list", download.path())?.flatten();
        let path = files.map(|file| file.path()).find(|path| path.extension().is_none_or(|ending| ending != "prov"));
        Ok(Chart { path: path.ok_or_else(|| pull.bad_output("it saved no chart"))?, _download: Some(download) })
    }

    async fn verify(&self, path: &Path, source: &ChartSource) -> Result<()> {
        let mut run = self.run("verify")?;
        if let Some(keyring) = &source.keyring {
            let keyring = run.scratch.write("keyring.gpg", keyring.read(self.folder())?)?;
            run.option("keyring", keyring);
        }
        run.operand(path).text().await.map(drop)
    }

    /// Fetches the dependencies that a folder lacks into its `charts/`.
    async fn complete(&self, folder: &Path, update: bool) -> Result<()> {
        if !update && !["Chart.lock", "requirements.lock"].iter().any(|lock| folder.join(lock).exists()) {
            return Ok(());
        }
        let _alone = self.tools.0.dependencies.lock().await;
        let table = self.run("dependency list")?.operand(folder).text().await?;
        if table.lines().map(str::trim_end).any(|row| row.ends_with("\tmissing") || row.ends_with("\twrong version")) {
            let mut run = self.run(if update { "dependency update" } else { "dependency build" })?;
            run.operand(folder).explains_on_stdout().text().await?;
        }
        Ok(())
    }
}
