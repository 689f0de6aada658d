//! Asks the cluster for what a readiness rule cannot see in the object.

use serde_json::Value;

use crate::readiness::fields::{group_kind, text};
use crate::{Cluster, Criteria, Error, Facts, Readiness, Result, ServerVersion, assess};

const FIRST_WITHOUT_TOKEN_SECRETS: ServerVersion = ServerVersion { major: 1, minor: 24 };

/// Makes a request only for an unbound claim, and once for the server's version.
pub(super) async fn assess_in(cluster: &Cluster, object: &Value, criteria: &Criteria) -> Result<Readiness> {
    let mut facts = Facts::default();
    let unaided = assess(object, criteria, facts);
    match group_kind(object) {
        _ if unaided == Readiness::Ready || criteria.wait_for.is_some() => return Ok(unaided),
        ("", "ServiceAccount") => facts.tokenless_accounts = cluster.version().await? >= FIRST_WITHOUT_TOKEN_SECRETS,
        ("", "PersistentVolumeClaim") => facts.binds_on_first_use = binds_on_first_use(cluster, object).await?,
        _ => return Ok(unaided),
    }
    Ok(assess(object, criteria, facts))
}

/// Whether the verdict can change while the object does not: a claim's class may be created after it.
pub(super) fn may_change_unseen(object: &Value) -> bool {
    group_kind(object) == ("", "PersistentVolumeClaim")
}

async fn binds_on_first_use(cluster: &Cluster, claim: &Value) -> Result<bool> {
    let class = claim["metadata"]["annotations"].get("volume.beta.kubernetes.io/storage-class");
    let classes = cluster.resolve("storage.k8s.io/v1", "StorageClass").await?;
    let Ok(class) = classes.locate(None, text(class.unwrap_or(&claim["spec"]["storageClassName"]))) else {
        return Ok(false);
    };
    match cluster.get(&class).await {
        Ok(class) => Ok(class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer")),
        // Waiting on a wrong guess would block the very pod that binds the claim.
        Err(Error::Forbidden { .. }) => Ok(true),
        Err(error) => Err(error),
    }
}
