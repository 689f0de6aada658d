//! Waits for an object to be ready or gone, and says why while it is not. See `docs/readiness.md`.

mod definition;
mod diagnosis;
mod error;
mod facts;
mod investigation;
mod progress;
mod ready;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use self::diagnosis::{deletion_obstacles, deletion_status};
pub use self::error::{WaitError, WaitErrorKind};
pub use self::progress::Progress;
use self::progress::Reporter;
use self::ready::ReadyWait;
use crate::readiness::fields;
use crate::watch::{Latest, Watches, is_permanent, read_object};
use crate::{Cluster, Criteria, ObjectRef, Readiness};

/// How long each read may take that is made only because a wait is about to fail.
const LAST_LOOK: Duration = Duration::from_secs(2);

/// Waits on one cluster. Clones share their watches, and dropping the future of a wait cancels it.
#[derive(Clone)]
pub struct Waiter {
    watches: Watches,
}

impl Waiter {
    pub fn new(cluster: Cluster) -> Self {
        Self { watches: Watches::new(cluster) }
    }

    /// Judges a live object once. Only an unbound claim or a ServiceAccount without Secrets can cost a request.
    pub async fn is_ready(
        &self,
        target: &ObjectRef,
        object: &Value,
        criteria: &Criteria,
    ) -> Result<Readiness, WaitError> {
        let readiness = facts::assess_in(self.watches.cluster(), object, criteria).await;
        readiness.map_err(|error| WaitError::api(target, error).seen(object))
    }

    /// Waits until the object of which `written` is some earlier state, however old, is ready. Returns it as it then is.
    pub async fn until_ready(
        &self,
        target: &ObjectRef,
        written: Value,
        criteria: &Criteria,
        timeout: Duration,
        on_progress: impl FnMut(Progress),
    ) -> Result<Value, WaitError> {
        let started = Instant::now();
        let ready = ReadyWait::new(&self.watches, target, written, criteria, on_progress).run(timeout).await?;
        let remaining = timeout.saturating_sub(started.elapsed()).max(LAST_LOOK);
        let error = match tokio::time::timeout(remaining, definition::until_served(self.watches.cluster(), &ready))
            .await
        {
            Ok(Ok(())) => return Ok(ready),
            Ok(Err(error)) => WaitError::api(target, error),
            Err(_) => WaitError::not_ready(target, timeout, "it is established, but discovery does not list its kind"),
        };
        Err(error.seen(&ready))
    }

    /// Waits until the object with this UID no longer exists. It deletes nothing itself.
    pub async fn until_gone(
        &self,
        target: &ObjectRef,
        uid: &str,
        timeout: Duration,
        on_progress: impl FnMut(Progress),
    ) -> Result<(), WaitError> {
        let cluster = self.watches.cluster();
        let found = read_object(cluster, target).await.map_err(|error| WaitError::api(target, error))?;
        let Some(found) = found.filter(|found| fields::uid(found) == uid) else { return Ok(()) };

        let mut subscription = self.watches.follow(target, Arc::new(found));
        let mut reporter = Reporter::new(on_progress);
        let follow = async {
            loop {
                let latest = subscription.current();
                if latest.gone {
                    return Ok(());
                }
                if let Some(error) = latest.error.clone().filter(is_permanent) {
                    return Err(WaitError::api(target, error).seen(&latest.object));
                }
                // A Namespace's conditions are no problem yet: they are also set while it empties normally.
                reporter.report(&deletion_status(&latest.object), read_trouble(&latest).as_slice());
                subscription.changed().await;
            }
        };
        if let Ok(outcome) = tokio::time::timeout(timeout, follow).await {
            return outcome;
        }

        let mut latest = subscription.current();
        last_look(cluster, target, &mut latest).await;
        if latest.gone {
            return Ok(());
        }
        let details = deletion_obstacles(&latest.object).into_iter().chain(read_trouble(&latest));
        Err(WaitError::not_gone(target, timeout, &deletion_status(&latest.object))
            .seen(&latest.object)
            .with_details(details))
    }
}

/// Reads the object before a wait gives up, in case its watch has fallen silent.
async fn last_look(cluster: &Cluster, target: &ObjectRef, latest: &mut Latest) {
    match tokio::time::timeout(LAST_LOOK, read_object(cluster, target)).await {
        Ok(Ok(found)) => latest.refresh(found.map(Arc::new)),
        Ok(Err(error)) => latest.error = Some(error),
        Err(_) => latest.error = latest.error.take().or_else(|| Some(unanswered(cluster))),
    }
}

fn unanswered(cluster: &Cluster) -> crate::Error {
    crate::Error::Interrupted { server: cluster.server().to_owned(), cause: "the last read timed out".to_owned() }
}

fn read_trouble(latest: &Latest) -> Option<String> {
    latest.error.as_ref().map(|error| format!("its current state is unknown: {error}"))
}
