//! The life of one shared watch, as states and a step function.

use std::time::Duration;

/// Short enough that a watch which keeps failing still notices a change about as fast as polling would.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum State {
    /// Asking for the collection's current resource version, to watch from.
    Listing { failures: u32 },
    /// Every change after `position` is still to be delivered. `advanced` says that this connection has moved it.
    Watching { position: String, advanced: bool, failures: u32 },
    /// We may not list or watch, so what is awaited is read over and over.
    Polling,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Input {
    /// The collection is at this resource version.
    Listed(String),
    /// The stream delivered a change or a bookmark with this resource version.
    Heard(String),
    /// The request is still unanswered, and being retried or queued.
    Delayed,
    /// The stream ended before its time.
    Cut,
    /// The stream ended when we had asked the server to end it.
    Closed,
    /// The stream stayed open without a word for longer than the server should have kept it.
    Silent,
    /// The request failed in a way that may pass, or the position has expired.
    Failed,
    /// The server does not let us make the request.
    Refused,
}

/// What the driver must do on entering the next state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// Keep reading the same stream.
    Continue,
    /// Read all that is awaited, and leave the request running.
    Read,
    /// Make the state's request.
    Connect,
    /// Changes may have been missed: read all that is awaited, and make the state's request.
    CatchUp,
}

impl State {
    /// A waiter's own write is a position to start from, which saves the list.
    pub fn starting_at(position: Option<&str>) -> Self {
        match position {
            Some(position) => Self::Watching { position: position.to_owned(), advanced: false, failures: 0 },
            None => Self::Listing { failures: 0 },
        }
    }

    pub fn step(&self, input: Input) -> (Self, Action) {
        let failures = self.failures();
        match (self, input) {
            (Self::Polling, _) => (Self::Polling, Action::Continue),
            (_, Input::Delayed) => (self.clone(), Action::Read),
            (_, Input::Refused) => (Self::Polling, Action::CatchUp),
            (_, Input::Listed(position)) => (Self::Watching { position, advanced: false, failures }, Action::CatchUp),
            (Self::Watching { position, .. }, Input::Heard(heard)) if *position == heard => {
                (self.clone(), Action::Continue)
            }
            (_, Input::Heard(position)) => (Self::Watching { position, advanced: true, failures: 0 }, Action::Continue),
            // Only a stream that delivered something has shown that resuming works.
            (Self::Watching { position, advanced: true, .. }, Input::Closed | Input::Cut) => {
                (Self::starting_at(Some(position)), Action::Connect)
            }
            (_, Input::Closed | Input::Silent) => (Self::Listing { failures: 0 }, Action::Connect),
            (Self::Watching { .. }, Input::Cut | Input::Failed) => {
                (Self::Listing { failures: failures.saturating_add(1) }, Action::Connect)
            }
            // Single reads may work while the list does not.
            (Self::Listing { .. }, Input::Cut | Input::Failed) => {
                (Self::Listing { failures: failures.saturating_add(1) }, Action::CatchUp)
            }
        }
    }

    /// How long to hold back this state's request. The first failure, often just an expired position, costs nothing.
    pub fn pause(&self) -> Duration {
        match *self {
            Self::Listing { failures } if failures > 1 => {
                (Duration::from_millis(250) * (1 << (failures - 2).min(8))).min(LONGEST_PAUSE)
            }
            _ => Duration::ZERO,
        }
    }

    /// Whether the stream will deliver every change made after `version`.
    pub fn covers(&self, version: Option<u64>) -> bool {
        let Self::Watching { position, .. } = self else { return false };
        position.parse::<u64>().ok().zip(version).is_some_and(|(position, version)| position <= version)
    }

    /// Whether reads are only the odd supplement to a stream, and so need no pacing.
    pub fn is_healthy(&self) -> bool {
        matches!(self, Self::Watching { failures: 0 | 1, .. })
    }

    fn failures(&self) -> u32 {
        match *self {
            Self::Listing { failures } | Self::Watching { failures, .. } => failures,
            Self::Polling => 0,
        }
    }
}

/// The time between rounds of reads: a second, and longer for many objects or after rounds that failed.
pub(super) fn read_interval(awaited: usize, failed_rounds: u32) -> Duration {
    let paced = Duration::from_millis(20).saturating_mul(u32::try_from(awaited).unwrap_or(u32::MAX));
    paced.max(Duration::from_secs(1 << failed_rounds.saturating_sub(1).min(2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(version: &str) -> Input {
        Input::Heard(version.to_owned())
    }

    fn after(inputs: impl IntoIterator<Item = Input>) -> (State, Action) {
        inputs
            .into_iter()
            .fold((State::starting_at(Some("10")), Action::Connect), |(state, _), input| state.step(input))
    }

    #[test]
    fn a_cut_stream_resumes_where_it_was_without_any_read() {
        assert_eq!(after([heard("12")]).1, Action::Continue);
        assert_eq!(after([heard("12"), Input::Cut]), (State::starting_at(Some("12")), Action::Connect));
    }

    #[test]
    fn an_expired_silent_or_fruitless_stream_is_followed_at_once_by_a_list_and_fresh_reads() {
        for inputs in [
            vec![heard("12"), Input::Failed],
            vec![heard("12"), Input::Silent],
            vec![Input::Closed],
            vec![heard("10"), Input::Cut],
        ] {
            let (listing, _) = after(inputs);
            assert!(matches!(listing, State::Listing { .. }), "{listing:?}");
            assert_eq!(listing.pause(), Duration::ZERO);
            let (watching, action) = listing.step(Input::Listed("40".to_owned()));
            assert_eq!(action, Action::CatchUp);
            assert!(watching.covers(Some(40)) && !watching.covers(Some(39)));
        }
    }

    #[test]
    fn a_watch_that_always_fails_backs_off_until_it_delivers_again() {
        let mut state = State::starting_at(Some("10"));
        let mut pauses = Vec::new();
        for _ in 0..40 {
            (state, _) = state.step(Input::Failed);
            pauses.push(state.pause().as_millis());
            (state, _) = state.step(Input::Listed("10".to_owned()));
        }
        assert_eq!(pauses[..6], [0, 250, 500, 1000, 2000, 2000]);
        assert_eq!(pauses.last(), Some(&2000));
        assert_eq!(state.step(heard("11")).0.step(Input::Failed).0.pause(), Duration::ZERO);
    }

    #[test]
    fn objects_are_still_read_while_a_request_fails_or_hangs() {
        assert_eq!(after([Input::Delayed]), (State::starting_at(Some("10")), Action::Read));
        assert_eq!(after([Input::Failed, Input::Failed]), (State::Listing { failures: 2 }, Action::CatchUp));
    }

    #[test]
    fn a_refused_list_or_watch_leads_to_polling() {
        assert_eq!(after([Input::Refused]), (State::Polling, Action::CatchUp));
        assert_eq!(after([Input::Failed, Input::Refused]), (State::Polling, Action::CatchUp));
    }

    #[test]
    fn only_an_open_stream_with_ordered_versions_covers_a_newcomer() {
        assert!(State::starting_at(Some("9")).covers(Some(10)));
        assert!(!State::starting_at(Some("9")).covers(None));
        assert!(!State::starting_at(Some("opaque")).covers(Some(10)));
        assert!(!State::starting_at(None).covers(Some(10)));
        assert!(!State::Polling.covers(Some(10)));
    }

    #[test]
    fn polling_slows_down_for_many_objects_and_for_failures() {
        let seconds = |awaited, failed| read_interval(awaited, failed).as_secs();
        assert_eq!([seconds(1, 0), seconds(50, 0), seconds(500, 0)], [1, 1, 10]);
        assert_eq!([seconds(1, 1), seconds(1, 2), seconds(1, 3), seconds(1, 99)], [1, 2, 4, 4]);
    }
}
