//! What Helm keeps in the cluster about a release. Helm 3 and 4 keep the same, and reading it takes neither.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Deserialize;
use serde_json::Value;
use windlass_kube::{Cluster, ListOptions};

use crate::error::IoContext;
use crate::origin::Origin;
use crate::{Error, HelmSettings, Manifests, Metadata, Rendered, Result};

const MAX_RECORD_MIB: u64 = 256;

/// One revision of a release.
#[derive(Deserialize)]
pub struct Record {
    pub name: String,
    pub namespace: String,
    #[serde(rename = "version")]
    pub revision: u64,
    pub info: Info,
    pub chart: RecordedChart,
    /// The values that it was given, without the chart's own.
    #[serde(rename = "config", default)]
    pub values: Value,
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    hooks: Vec<RecordedHook>,
    #[serde(skip)]
    pub labels: BTreeMap<String, String>,
    /// The object that holds it.
    #[serde(skip)]
    holder: Value,
}

#[derive(Deserialize)]
pub struct Info {
    pub status: Status,
    #[serde(default)]
    pub description: String,
    /// The same in every revision since the install.
    #[serde(default)]
    pub first_deployed: String,
}

#[derive(Deserialize)]
pub struct RecordedChart {
    pub metadata: Metadata,
    pub(crate) templates: Option<Vec<Template>>,
}

#[derive(Deserialize)]
pub(crate) struct Template {
    pub name: String,
    pub data: Option<String>,
}

#[derive(Deserialize)]
struct RecordedHook {
    #[serde(default)]
    manifest: String,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Deployed,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[serde(other)]
    Unknown,
}

impl Status {
    /// Helm is at work on it, or was killed.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Deployed => "deployed",
            Self::Failed => "failed",
            Self::PendingInstall => "pending-install",
            Self::PendingUpgrade => "pending-upgrade",
            Self::PendingRollback => "pending-rollback",
            Self::Uninstalling => "uninstalling",
            Self::Uninstalled => "uninstalled",
            Self::Unknown => "unknown",
        }
    }
}

impl Record {
    pub fn manifests(&self) -> Result<Manifests> {
        let parts: Vec<&str> =
            [&self.manifest].into_iter().chain(self.hooks.iter().map(|it| &it.manifest)).map(|it| &**it).collect();
        Rendered {
            text: parts.join("\n---\n"),
            name: format!("the manifest of `{}`", self.name),
            origin: Origin::Chart(None),
        }
        .manifests()
    }
}

/// The revisions of one release.
pub struct History<'a> {
    cluster: &'a Cluster,
    kind: &'static str,
    namespace: &'a str,
    name: &'a str,
}

impl<'a> History<'a> {
    pub fn new(cluster: &'a Cluster, settings: &HelmSettings, namespace: &'a str, name: &'a str) -> Result<Self> {
        let kind = match settings.driver.as_deref().unwrap_or_default() {
            "" | "secret" | "secrets" => "Secret",
            "configmap" | "configmaps" => "ConfigMap",
            other => {
                return Err(Error::Invalid(format!(
                    "the Helm driver `{other}` is not supported: use `secret` or `configmap`"
                )));
            }
        };
        let is_part = |part: &str| {
            let is_letter = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
            part.starts_with(is_letter)
                && part.ends_with(is_letter)
                && part.chars().all(|it| is_letter(it) || it == '-')
        };
        if name.len() > 53 || !name.split('.').all(is_part) {
            return Err(Error::Invalid(format!(
                "`{name}` cannot be the name of a release: it must be at most 53 lower-case letters, digits, dashes and dots"
            )));
        }
        Ok(Self { cluster, kind, namespace, name })
    }

    pub async fn latest(&self) -> Result<Option<Record>> {
        let selector = format!("owner=helm,name={},status!=superseded", self.name);
        let options = ListOptions { label_selector: Some(selector), ..ListOptions::default() };
        let kind = self.cluster.resolve("v1", self.kind).await?;
        let holders = self.cluster.list(&kind, Some(self.namespace), &options).await?.items;
        let revision = |holder: &Value| holder["metadata"]["labels"]["version"].as_str()?.parse::<u64>().ok();
        let Some(holder) = holders.into_iter().max_by_key(revision) else { return Ok(None) };
        // The parser's own message could quote a value.
        let record: Record = serde_json::from_value(self.decode(&holder)?).map_err(|_| self.damaged())?;
        let labels = serde_json::from_value(holder["metadata"]["labels"].clone()).unwrap_or_default();
        Ok(Some(Record { labels, holder, ..record }))
    }

    /// Does what Helm does on an interrupt, for a Helm that was killed. It fails if the record has changed since.
    pub async fn mark_failed(&self, record: &Record, description: &str) -> Result<()> {
        let (mut holder, failed) = (record.holder.clone(), Status::Failed.as_str());
        let mut content = self.decode(&holder)?;
        (content["info"]["status"], content["info"]["description"]) = (failed.into(), description.into());
        holder["data"]["release"] = self.encode(&content)?.into();
        holder["metadata"]["labels"]["status"] = failed.into();
        let metadata = &record.holder["metadata"];
        let kind = self.cluster.resolve("v1", self.kind).await?;
        let target = kind.locate(Some(self.namespace), metadata["name"].as_str().unwrap_or_default())?;
        let written = self.cluster.put_if(&target, holder, metadata["resourceVersion"].as_str()).await?;
        written.map(drop).ok_or_else(|| Error::Invalid(format!("something else is changing the release {}", self.name)))
    }

    /// Helm's base64 of gzip of JSON, which a Secret wraps in base64 of its own.
    fn decode(&self, holder: &Value) -> Result<Value> {
        let decode = || {
            let mut bytes = BASE64_STANDARD.decode(holder["data"]["release"].as_str()?).ok()?;
            if self.kind == "Secret" {
                bytes = BASE64_STANDARD.decode(bytes).ok()?;
            }
            let mut json = Vec::new();
            GzDecoder::new(&bytes[..]).take(MAX_RECORD_MIB << 20).read_to_end(&mut json).ok()?;
            serde_json::from_slice(&json).ok()
        };
        decode().ok_or_else(|| self.damaged())
    }

    fn encode(&self, content: &Value) -> Result<String> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        let packed = packer.write_all(content.to_string().as_bytes()).and_then(|()| packer.finish());
        let text = BASE64_STANDARD.encode(packed.doing("compress a release")?);
        Ok(if self.kind == "Secret" { BASE64_STANDARD.encode(text) } else { text })
    }

    fn damaged(&self) -> Error {
        let Self { kind, namespace, name, .. } = self;
        Error::Invalid(format!("the {kind} in which Helm keeps the release {namespace}/{name} cannot be decoded"))
    }
}
