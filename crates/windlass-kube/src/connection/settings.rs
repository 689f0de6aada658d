//! What a caller decides about a connection.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

pub type WarningHandler = Arc<dyn Fn(&str) + Send + Sync>;

/// Has no `Debug`, because `kubeconfig` may hold credentials.
#[derive(Clone, Default)]
pub struct ConnectionSettings {
    /// A path, a list of paths as in `KUBECONFIG`, or YAML or JSON text.
    /// With `None`: `KUBECONFIG`, then `~/.kube/config`, then the service account of the pod that we run in.
    pub kubeconfig: Option<String>,
    /// Replaces the kubeconfig's current context.
    pub context: Option<String>,
    /// Replaces the context's cluster.
    pub cluster: Option<String>,
    /// For each attempt at a request. If unset or zero: two minutes, and 30 seconds until the server has answered.
    pub request_timeout: Option<Duration>,
    /// Requests a second. There is no limit unless this is positive.
    pub qps: Option<f64>,
    /// How many requests may go at once before `qps` holds them back. A second's worth if unset.
    pub burst: Option<u32>,
    pub slots: RequestSlots,
    pub access: Access,
    /// Gets each distinct warning from the server once, and notices about long retries and about credentials.
    pub on_warning: Option<WarningHandler>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    ReadWrite,
    /// Only reads and dry runs are sent.
    Preview,
    /// For a client that both plans and writes: a dry run gives up as soon as in a preview.
    PlanAndWrite,
}

/// Bounds the requests in flight, over every cluster that is given a clone. Open watches and back-off take no slot.
#[derive(Clone, Debug)]
pub struct RequestSlots(Arc<Semaphore>);

impl RequestSlots {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Semaphore::new(count.clamp(1, Semaphore::MAX_PERMITS))))
    }

    pub(super) async fn take(&self) -> Option<SemaphorePermit<'_>> {
        // Only a closed semaphore fails, and nothing closes this one.
        self.0.acquire().await.ok()
    }
}

impl Default for RequestSlots {
    fn default() -> Self {
        Self::new(32)
    }
}
