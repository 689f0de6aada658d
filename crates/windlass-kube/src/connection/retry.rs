//! Which failures are worth another attempt, when, and for how long.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;

use super::request::Repeat;
use crate::{Error, Refusal};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// A failed attempt.
pub(super) struct Failure {
    pub error: Error,
    pub retry_after: Option<Duration>,
    /// From sending to failing. Time in the queue for a slot is not the server's fault, and is left out.
    pub took: Duration,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, retry_after: None, took: Duration::ZERO }
    }
}

/// The retries of one request.
pub(super) struct Retries {
    repeat: Repeat,
    is_planning: bool,
    back_off: Duration,
    /// Each sort of failure has its own deadline, so that a long wait for a webhook leaves time for a dropped reply.
    spent: HashMap<Discriminant<Error>, Duration>,
}

impl Retries {
    pub(super) fn new(repeat: Repeat, is_planning: bool) -> Self {
        Self { repeat, is_planning, back_off: FIRST_DELAY, spent: HashMap::new() }
    }

    /// How long to wait before the next attempt, or `None` to give up.
    /// `in_contact` says that the server has been answering; if not, a wrong address is likelier than a restart.
    pub(super) fn next_delay(&mut self, failure: &Failure, in_contact: bool) -> Option<Duration> {
        let patience = self.patience(&failure.error, in_contact)?;
        // The jitter only ever adds, so that no attempt comes before the server asked for it.
        let jitter = self.back_off.mul_f64(fastrand::f64() / 4.0);
        let delay = failure.retry_after.unwrap_or_default().max(self.back_off).saturating_add(jitter);
        self.back_off = LONGEST_DELAY.min(self.back_off * 2);
        let spent = self.spent.entry(discriminant(&failure.error)).or_default();
        *spent = spent.saturating_add(failure.took).saturating_add(delay);
        (*spent <= patience).then_some(delay)
    }

    fn patience(&self, error: &Error, in_contact: bool) -> Option<Duration> {
        let seconds = match error {
            _ if self.repeat == Repeat::Never => return None,
            _ if self.repeat == Repeat::IfSurelyRejected && error.outcome_unknown() => return None,
            Error::Throttled { .. } => 300,
            // The run that is previewed may start the webhook, but the preview will not.
            Error::WebhookUnreachable { .. } if self.is_planning => 2,
            Error::WebhookUnreachable { .. } => 60,
            Error::ServerFailure { transient: true, .. } | Error::Gateway { code: 502..=504, .. } => 30,
            Error::Unreachable { .. } | Error::Interrupted { .. } if in_contact => 30,
            Error::Forbidden { reason: Refusal::NamespaceUnprepared, .. } => 10,
            Error::Interrupted { .. } | Error::Unavailable { .. } => 2,
            _ => return None,
        };
        Some(Duration::from_secs(seconds))
    }
}

/// Reads `Retry-After`, which is a number of seconds or a date.
pub(super) fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(now).try_into().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn throttled() -> Error {
        Error::Throttled { message: String::new() }
    }

    fn webhook() -> Error {
        Error::WebhookUnreachable { message: String::new() }
    }

    fn dropped() -> Error {
        Error::Interrupted { server: String::new(), cause: String::new() }
    }

    fn refused() -> Error {
        Error::Unreachable { server: String::new(), cause: String::new() }
    }

    fn usual() -> Retries {
        Retries::new(Repeat::Freely, false)
    }

    /// The whole seconds spent waiting if every attempt fails so, or `None` if there is no second attempt.
    fn persistence(retries: &mut Retries, error: Error, in_contact: bool) -> Option<u64> {
        let failure = Failure::from(error);
        std::iter::from_fn(|| retries.next_delay(&failure, in_contact)).reduce(|a, b| a + b).map(|sum| sum.as_secs())
    }

    #[test]
    fn no_retry_comes_before_retry_after() {
        let failure = Failure { retry_after: Some(Duration::from_secs(7)), ..throttled().into() };
        let mut retries = usual();
        let delays: Vec<_> = std::iter::from_fn(|| retries.next_delay(&failure, true)).collect();
        assert!(delays.len() > 30);
        assert!(delays.iter().all(|delay| *delay >= Duration::from_secs(7)));
    }

    #[test]
    fn retry_after_beyond_the_deadline_fails_at_once() {
        let failure = Failure { retry_after: Some(Duration::MAX), ..throttled().into() };
        assert_eq!(usual().next_delay(&failure, true), None);
    }

    #[test]
    fn a_webhook_gets_a_minute_except_in_a_preview() {
        assert!(matches!(persistence(&mut usual(), webhook(), true), Some(57..=60)));
        assert_eq!(persistence(&mut Retries::new(Repeat::Freely, true), webhook(), true), Some(1));
    }

    #[test]
    fn definite_answers_are_never_retried() {
        let message = String::new;
        for error in [
            Error::Forbidden { reason: Refusal::Admission, message: message() },
            Error::Forbidden { reason: Refusal::Rbac, message: message() },
            Error::UnknownFields(Vec::new()),
            Error::Unauthorized { server: message() },
            Error::ServerFailure { code: 500, message: message(), transient: false },
            Error::Gateway { server: message(), code: 404, message: message() },
        ] {
            assert_eq!(persistence(&mut usual(), error, true), None);
        }
    }

    #[test]
    fn a_refused_connection_is_retried_only_after_contact() {
        assert_eq!(persistence(&mut usual(), refused(), false), None);
        assert!(matches!(persistence(&mut usual(), refused(), true), Some(27..=30)));
    }

    #[test]
    fn a_request_that_may_not_repeat_is_retried_only_if_surely_rejected() {
        let careful = || Retries::new(Repeat::IfSurelyRejected, false);
        assert_eq!(persistence(&mut careful(), dropped(), true), None);
        assert!(persistence(&mut careful(), throttled(), true).is_some());
    }

    #[test]
    fn one_sort_of_failure_does_not_use_up_the_time_for_another() {
        let mut retries = usual();
        persistence(&mut retries, webhook(), true);
        assert!(matches!(persistence(&mut retries, dropped(), true), Some(27..=30)));
    }

    #[test]
    fn slow_attempts_count_towards_the_deadline() {
        assert_eq!(usual().next_delay(&Failure { took: Duration::from_secs(31), ..dropped().into() }, true), None);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let read = |text: &str| {
            let headers = HeaderMap::from_iter([(http::header::RETRY_AFTER, text.parse().unwrap())]);
            retry_after(&headers, "2031-04-05T10:00:00Z".parse().unwrap())
        };
        assert_eq!(read("3"), Some(Duration::from_secs(3)));
        assert_eq!(read("Sat, 05 Apr 2031 10:00:09 GMT"), Some(Duration::from_secs(9)));
        assert_eq!(read("Sat, 05 Apr 2031 09:00:00 GMT"), None);
        assert_eq!(read("soon"), None);
    }
}
