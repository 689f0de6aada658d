//! What a chart sees as `.Capabilities`.

use bytes::Bytes;
use futures::future::join_all;
use http_body_util::BodyExt;
use serde_json::Value;
use windlass_kube::Cluster;

use crate::{Error, Result};

/// Whatever is left out is Helm's built-in default.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    pub kube_version: Option<String>,
    /// Such as `apps/v1` and `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
}

impl Capabilities {
    /// Asks the cluster afresh, since the run may have added kinds.
    pub async fn of(cluster: &Cluster) -> Result<Self> {
        let (version, groups) = futures::try_join!(get(cluster, "/version"), get(cluster, "/apis"))?;
        let versions = items(&groups["groups"]).flat_map(|group| items(&group["versions"]));
        let versions = versions.filter_map(|version| version["groupVersion"].as_str()).chain(["v1"]);
        let mut api_versions = join_all(versions.map(|version| with_kinds(cluster, version))).await.concat();
        api_versions.sort();
        api_versions.dedup();
        Ok(Self { kube_version: version["gitVersion"].as_str().map(str::to_owned), api_versions })
    }
}

/// As in Helm, an API whose server is down counts, though its kinds do not.
async fn with_kinds(cluster: &Cluster, version: &str) -> Vec<String> {
    let root = if version == "v1" { "api" } else { "apis" };
    let list = get(cluster, &format!("/{root}/{version}")).await.unwrap_or_default();
    let kinds = items(&list["resources"]).filter_map(|resource| resource["kind"].as_str());
    kinds.map(|kind| format!("{version}/{kind}")).chain([version.to_owned()]).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

async fn get(cluster: &Cluster, path: &str) -> Result<Value> {
    let failed = |message: String| Error::Failed { command: format!("GET {}{path}", cluster.server()), message };
    let request = http::Request::get(path).body(Bytes::new()).map_err(|error| failed(error.to_string()))?;
    let reply = cluster.relay(request).await?;
    if !reply.status().is_success() {
        return Err(failed(reply.status().to_string()));
    }
    let body = reply.into_body().collect().await.map_err(|error| failed(error.to_string()))?;
    serde_json::from_slice(&body.to_bytes()).map_err(|error| failed(error.to_string()))
}
