//! Requests to remote storage. They have a runtime of their own, so that a busy engine cannot delay a lease's renewal.

use std::sync::LazyLock;
use std::time::Duration;
use std::{io, panic, thread};

use tokio::runtime::{Builder, Runtime};

use super::{LOCK, Version};

/// A renewal that hangs must leave time for another.
const RENEWAL_PATIENCE: Duration = Duration::from_secs(6);

static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

/// Blocks until `request` ends, whether or not the caller is on another runtime.
pub(super) fn wait<T: Send>(request: impl Future<Output = Result<T, Failure>> + Send) -> Result<T, Failure> {
    let runtime = RUNTIME.as_ref().map_err(|error| io::Error::new(error.kind(), error.to_string()))?;
    thread::scope(|scope| {
        let waiter = thread::Builder::new().spawn_scoped(scope, || runtime.block_on(request))?;
        waiter.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

/// As [`wait`], for a write. One that renews a lease is given up early.
pub(super) fn wait_for_put<T: Send>(
    file: &str,
    expected: Option<&Version>,
    request: impl Future<Output = Result<T, Failure>> + Send,
) -> Result<T, Failure> {
    if file != LOCK || expected.is_none() {
        return wait(request);
    }
    wait(async { tokio::time::timeout(RENEWAL_PATIENCE, request).await.map_err(io::Error::from)? })
}

pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// An error with each of its causes that it does not quote already.
pub(super) fn describe(failure: &Failure) -> String {
    let mut text = failure.to_string();
    for cause in std::iter::successors(failure.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
