//! An upgrade deletes what has left the chart, and a Namespace or a CRD takes other things with it.

use windlass_charts::RESOURCE_POLICY;
use windlass_engine::Reporter;
use windlass_model::{Change, Map, Resource};

use super::{OnCluster, Result};
use crate::components::rejected;
use crate::inputs::{object_id, text};

const CONTAINERS: [&str; 2] = ["Namespace", "CustomResourceDefinition"];

impl<'a> OnCluster<'a> {
    /// Whether an upgrade needs a dry run first, which most releases are spared.
    pub(super) async fn could_cascade(&self, release: &'a Resource) -> Result<bool> {
        let Some(record) = self.installed(&release.inputs).await? else { return Ok(false) };
        Ok(record.manifests().map_err(rejected)?.objects.iter().any(|object| CONTAINERS.contains(&object.kind())))
    }

    pub(super) fn guard_cascades(&self, changes: &[Change], reporter: &Reporter) -> Result<()> {
        let removed = changes.iter().filter(|change| change.new.is_none() && change.path.segments().len() == 2);
        for object in removed.filter_map(|change| change.old.as_ref()?.as_object()).filter(|it| !is_kept(it)) {
            let Some(kind) = text(object, "kind").filter(|kind| CONTAINERS.contains(kind)) else { continue };
            let name = object_id(object);
            let stake = format!("the chart no longer has the {kind} {name}, so Helm deletes it with all that it holds");
            match (self.releases.components.allow_cascade, self.preview) {
                (true, _) => reporter.warn(stake),
                (false, true) => reporter.warn(format!("{stake}. That needs --allow-cascade.")),
                (false, false) => {
                    return Err(rejected(format!("{stake}. To go ahead, run again with --allow-cascade.")));
                }
            }
        }
        Ok(())
    }
}

/// Unlike an uninstall, an upgrade heeds only this very spelling.
fn is_kept(object: &Map) -> bool {
    let policy = || object.get("metadata")?.get("annotations")?.get(RESOURCE_POLICY)?.as_str();
    policy() == Some("keep")
}
