//! Which failures are worth another attempt, when, and for how long.

use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;

use super::request::Repeat;
use crate::{Access, Error, Refusal};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// What is known when an attempt fails.
#[derive(Clone, Copy, Debug)]
pub(super) struct Circumstances {
    pub repeat: Repeat,
    pub access: Access,
    /// Whether the server has been answering. If not, a wrong address is likelier than a restart.
    pub in_contact: bool,
    pub earlier_failures: u32,
    /// Since the first attempt was sent.
    pub elapsed: Duration,
    pub retry_after: Option<Duration>,
}

/// How long to wait before the next attempt, or `None` to give up.
pub(super) fn delay(error: &Error, circumstances: Circumstances) -> Option<Duration> {
    match circumstances.repeat {
        Repeat::Never => return None,
        Repeat::IfSurelyRejected if error.outcome_unknown() => return None,
        Repeat::IfSurelyRejected | Repeat::Freely => {}
    }
    let back_off = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(circumstances.earlier_failures)).min(LONGEST_DELAY);
    // The jitter only ever adds, so that no attempt comes before the server asked for it.
    let delay = circumstances.retry_after.unwrap_or_default().max(back_off);
    let delay = delay.saturating_add(back_off.mul_f64(fastrand::f64() / 4.0));
    (circumstances.elapsed.saturating_add(delay) <= patience(error, circumstances)?).then_some(delay)
}

fn patience(error: &Error, circumstances: Circumstances) -> Option<Duration> {
    let seconds = match error {
        Error::Throttled { .. } => 300,
        // The run that is previewed may start the webhook, but the preview will not.
        Error::WebhookUnreachable { .. } if circumstances.access == Access::Preview => 2,
        Error::WebhookUnreachable { .. } => 60,
        Error::ServerFailure { transient: true, .. } | Error::Gateway { code: 502..=504, .. } => 30,
        Error::Unreachable { .. } | Error::Interrupted { .. } if circumstances.in_contact => 30,
        Error::Forbidden { reason: Refusal::NamespaceUnprepared, .. } => 10,
        Error::Interrupted { .. } | Error::Unavailable { .. } => 2,
        _ => return None,
    };
    Some(Duration::from_secs(seconds))
}

/// Reads `Retry-After`, which is a number of seconds or a date.
pub(super) fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(now).try_into().ok()
    })
}
