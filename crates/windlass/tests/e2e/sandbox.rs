//! The sandbox itself.

mod lifecycle;
mod node;
#[cfg(target_os = "linux")]
mod processes;
mod webhooks;

use crate::rig::Cluster;

/// `scripts/test` runs this first, so that no other test's deadline has to cover an installation.
#[test]
fn the_pinned_releases_install_and_start() {
    for (cluster, minor) in [(Cluster::shared(), "34"), (Cluster::shared_1_21(), "21")] {
        let versions = cluster.kubectl(["version", "--output", "json"]).success().json();
        assert_eq!(versions["serverVersion"]["minor"], minor);
    }
}
