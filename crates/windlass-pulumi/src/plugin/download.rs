//! Gets a plugin's archive.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{Context, SHA256};
use semver::Version;
use windlass_engine::Reporter;

use super::http::{Body, Get};
use super::source::{self, OVERRIDES, Source};
use super::unpack::MAX_BYTES;
use super::{PluginError, Release, parse_version, variable};

const PROGRESS_EVERY: Duration = Duration::from_secs(3);
const ARCHIVE: &str = "application/octet-stream";
const JSON: &str = "application/json";

pub enum Origin {
    /// With no `url`, Pulumi's own places. The `checksums` are SHA-256 in hexadecimal, by platform.
    Server { url: Option<String>, checksums: BTreeMap<String, String> },
    /// An archive on this machine.
    File(PathBuf),
}

impl Origin {
    /// `checksum` is that of this platform's archive.
    pub fn server(url: Option<String>, checksum: Option<String>) -> Self {
        Self::Server { url, checksums: checksum.map(|checksum| (platform(), checksum)).into_iter().collect() }
    }

    pub(super) async fn latest_version(&self, release: &Release) -> Result<Version, PluginError> {
        let failed = |problem| PluginError::Download { release: release.clone(), problem };
        let urls = match self {
            Self::Server { url, .. } => candidates(release, url.as_deref())?,
            Self::File(_) => Vec::new(),
        };
        let request = match urls.first().map(|url| Source::parse(url)).transpose().map_err(failed)? {
            Some(Source::GitHub { host, repository }) => github(&host, &format!("repos/{repository}/releases/latest")),
            Some(Source::GitLab { host, project }) => gitlab(&host, &project, "permalink/latest", JSON),
            _ => return Err(failed("its source cannot say which version is the latest; name a version".into())),
        };
        let latest = async { request.send().await?.json().await }.await.map_err(failed)?;
        parse_version(latest["tag_name"].as_str().unwrap_or_default())
    }

    /// A download goes into `scratch`.
    pub(super) async fn fetch(
        &self,
        release: &Release,
        version: &Version,
        scratch: &Path,
        reporter: &Reporter,
    ) -> Result<File, PluginError> {
        let (url, checksums) = match self {
            Self::File(path) => return File::open(path).map_err(PluginError::at(path)),
            Self::Server { url, checksums } => (url, checksums),
        };
        let failed = |problem| PluginError::Download { release: release.clone(), problem };
        let mut problems = Vec::new();
        for url in candidates(release, url.as_deref())? {
            let mut file = tempfile::tempfile_in(scratch).map_err(PluginError::at(scratch))?;
            let attempt = async {
                let body = request_archive(&Source::parse(&url)?, &release.name, version).await?;
                save(body, &mut file, release, reporter).await
            };
            match (attempt.await, checksums.get(&platform())) {
                (Ok(found), Some(expected)) if !found.eq_ignore_ascii_case(expected) => {
                    return Err(failed(format!("its checksum is {found}, and should be {expected}")));
                }
                (Ok(_), _) => return file.rewind().map(|()| file).map_err(PluginError::at(scratch)),
                (Err(problem), _) => problems.push(problem),
            }
        }
        Err(failed(problems.join("; and ")))
    }
}

fn platform() -> String {
    let (system, processor) = source::platform();
    format!("{system}-{processor}")
}

fn candidates(release: &Release, url: Option<&str>) -> Result<Vec<String>, PluginError> {
    source::candidates(&release.name, url, &variable(OVERRIDES).unwrap_or_default())
}

fn github(host: &str, path: &str) -> Get {
    let authorization = variable("GITHUB_TOKEN").map(|token| format!("token {token}"));
    Get { url: format!("https://{host}/{path}"), accept: JSON, authorization }
}

fn gitlab(host: &str, project: &str, path: &str, accept: &'static str) -> Get {
    let authorization = variable("GITLAB_TOKEN").map(|token| format!("Bearer {token}"));
    Get { url: format!("https://{host}/api/v4/projects/{project}/releases/{path}"), accept, authorization }
}

async fn request_archive(source: &Source, name: &str, version: &Version) -> Result<Body, String> {
    let anonymous = |url| Get { url, accept: ARCHIVE, authorization: None };
    let archive = source::archive_name(name, version);
    let (host, repository) = match source {
        Source::Folder(folder) => return anonymous(source::archive_url(folder, name, version)).send().await,
        Source::GitLab { host, project } => {
            return gitlab(host, project, &format!("v{version}/downloads/{archive}"), ARCHIVE).send().await;
        }
        Source::GitHub { host, repository } => (host, repository),
    };
    // This serves only public repositories, but unlike the API it has no rate limit.
    if host == "api.github.com" {
        let public = anonymous(format!("https://github.com/{repository}/releases/download/v{version}/{archive}"));
        if let Ok(body) = public.send().await {
            return Ok(body);
        }
    }
    let release = github(host, &format!("repos/{repository}/releases/tags/v{version}")).send().await;
    let release = release.map_err(|problem| format!("{problem} (a private repository needs GITHUB_TOKEN)"))?;
    let release = release.json().await?;
    let asset = release["assets"].as_array().into_iter().flatten().find(|asset| asset["name"] == archive.as_str());
    let id = asset.and_then(|asset| asset["id"].as_u64()).ok_or_else(|| format!("the release has no {archive}"))?;
    Get { accept: ARCHIVE, ..github(host, &format!("repos/{repository}/releases/assets/{id}")) }.send().await
}

/// Returns the checksum.
async fn save(mut body: Body, file: &mut File, release: &Release, reporter: &Reporter) -> Result<String, String> {
    let megabytes = |bytes: u64| format!("{:.1} MB", bytes as f64 / 1e6);
    let total = body.length.map_or_else(|| "an unknown size".to_owned(), megabytes);
    reporter.info(format!("downloading the plugin {release} ({total})"));
    let (mut digest, mut bytes, mut last_report) = (Context::new(&SHA256), 0, Instant::now());
    while let Some(chunk) = body.next(MAX_BYTES).await? {
        digest.update(&chunk);
        file.write_all(&chunk).map_err(|error: io::Error| format!("cannot store it: {error}"))?;
        bytes += chunk.len() as u64;
        if last_report.elapsed() >= PROGRESS_EVERY {
            last_report = Instant::now();
            reporter.info(format!("downloading the plugin {release}: {} of {total}", megabytes(bytes)));
        }
    }
    Ok(hex::encode(digest.finish()))
}
