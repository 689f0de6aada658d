//! The end of the wait for a CRD: the server marks it established a moment before discovery lists it.

use std::time::Duration;

use serde_json::Value;

use crate::readiness::fields::{condition, group_kind, items, text};
use crate::{Cluster, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Returns once each version that an established CRD serves can be resolved, and at once for any other object.
pub(super) async fn until_served(cluster: &Cluster, object: &Value) -> Result<()> {
    if group_kind(object) != ("apiextensions.k8s.io", "CustomResourceDefinition")
        || condition(object, "Established", "True").is_none()
    {
        return Ok(());
    }
    let spec = &object["spec"];
    for version in items(&spec["versions"]).iter().filter(|version| version["served"] == true) {
        let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
        // What is cached may describe an earlier CRD of the same kind.
        cluster.forget(&api_version);
        // Discovery cannot be watched.
        let mut pause = FIRST_PAUSE;
        while let Err(error) = cluster.resolve(&api_version, text(&spec["names"]["kind"])).await {
            if !matches!(error, Error::NotServed { .. } | Error::Unavailable { .. }) {
                return Err(error);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
    Ok(())
}
