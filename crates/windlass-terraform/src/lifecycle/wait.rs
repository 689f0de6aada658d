//! Waits for an object to exist, and to be ready.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::{Instant, sleep};
use windlass_kube::{Criteria, Progress, Readiness};

use super::{Live, fetch};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::private::Private;
use crate::resource::Address;

const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(1));

/// The object as it was last seen, and why the wait failed if it did. A failure is remembered in `private`.
pub async fn wait(
    cx: &Context,
    live: Live,
    criteria: &Criteria,
    timeout: Duration,
    private: &mut Private,
) -> (Json, Option<Diagnostic>) {
    let Live { target, object } = live;
    let (mut status, mut problems) = (String::new(), String::new());
    let note = |progress| match progress {
        Progress::Status(text) => status = text,
        Progress::Problem(text) => problems.extend(["\n  ", &text]),
    };
    let waiting =
        async { Ok(cx.session()?.waiter.until_ready(&target, object.clone(), criteria, timeout, note).await) };
    let (seen, failure) = match cx.until_stopped(waiting).await {
        Ok(Ok(ready)) => (ready, None),
        Ok(Err(mut error)) => (error.last_seen.take().unwrap_or(object), Some(error.into())),
        // Terraform shows nothing of a provider's until its call ends, so this is how to learn early what is wrong.
        Err(stopped) => {
            let detail = format!("{}\n  {target}: {status}{problems}", stopped.detail);
            (object, Some(Diagnostic { detail, ..stopped }))
        }
    };
    private.unready = failure.is_some();
    (seen, failure)
}

pub async fn is_ready(cx: &Context, address: &Address, object: &Json, criteria: &Criteria) -> Result<bool> {
    let Ok(target) = address.resolve(cx).await? else { return Ok(false) };
    Ok(cx.session()?.waiter.is_ready(&target, object, criteria).await? == Readiness::Ready)
}

/// An object that is not ours. With `until`, it waits for the object to exist and then to meet the criteria.
pub async fn find(cx: &Context, address: &Address, until: Option<(&Criteria, Duration)>) -> Result<Option<Json>> {
    let Some((criteria, timeout)) = until else { return Ok(fetch(cx, address).await?.map(|live| live.object)) };
    let started = Instant::now();
    let live =
        poll(timeout, || async { Ok(fetch(cx, address).await?.ok_or(format!("{address} does not exist"))) }).await?;
    let (object, failure) =
        wait(cx, live, criteria, timeout.saturating_sub(started.elapsed()), &mut Private::default()).await;
    failure.map_or(Ok(Some(object)), Err)
}

/// Repeats `look` until it finds something, for what cannot be watched: even its kind may not exist yet. The inner
/// error says what is still missing.
pub async fn poll<T, F>(timeout: Duration, look: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<Result<T, String>>>,
{
    let (started, mut pause) = (Instant::now(), PAUSES.0);
    loop {
        match look().await? {
            Ok(found) => return Ok(found),
            Err(why) if started.elapsed() >= timeout => {
                return Err(Diagnostic::error("Wait failed", format!("After {}s, {why}.", timeout.as_secs())));
            }
            Err(_) => sleep(pause).await,
        }
        pause = (pause * 2).min(PAUSES.1);
    }
}
