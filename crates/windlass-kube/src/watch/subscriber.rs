//! One subscriber of a feed: what it wants, and whether it may have missed something.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;

use super::machine::State;
use super::source::{Answer, Query, is_permanent};
use super::view::{Change, Effect, Latest, Matches, resource_version, version};
use crate::readiness::fields::name;
use crate::{ObjectRef, Result};

/// Which objects of a collection to keep.
pub(crate) struct Selection {
    /// The selectors only narrow the lists; `keeps` decides.
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub keeps: Box<dyn Fn(&Value) -> bool + Send + Sync>,
}

pub(super) enum Interest {
    One(ObjectRef, watch::Sender<Latest>),
    Many(Selection, watch::Sender<Matches>),
}

impl Interest {
    /// The resource version up to which the subscriber knows all that it wants.
    pub fn position(&self) -> Option<String> {
        let Self::One(_, latest) = self else { return None };
        let object = &latest.borrow().object;
        version(object).map(|_| resource_version(object).to_owned())
    }
}

pub(super) struct Subscriber {
    interest: Interest,
    /// It needs a read, because the stream alone may not bring it up to date.
    stale: bool,
    /// We may not make its read, so it is not tried again.
    refused: bool,
}

impl Subscriber {
    pub fn new(interest: Interest) -> Self {
        Self { interest, stale: false, refused: false }
    }

    pub fn join(&mut self, state: &State) {
        self.stale = match (state, &self.interest) {
            // The list that is under way is followed by reads.
            (State::Listing { .. }, _) => false,
            (_, Interest::One(_, latest)) => !state.covers(version(&latest.borrow().object)),
            (_, Interest::Many(..)) => true,
        };
    }

    pub fn mark_stale(&mut self) {
        self.stale = !self.refused;
    }

    pub fn is_stale(&self) -> bool {
        self.stale
    }

    pub fn query(&self) -> Query {
        match &self.interest {
            Interest::One(target, _) => Query::Get(target.clone()),
            Interest::Many(Selection { labels, fields, .. }, _) => {
                Query::List { labels: labels.clone(), fields: fields.clone() }
            }
        }
    }

    pub fn take_change(&mut self, change: &Change) {
        match &self.interest {
            Interest::One(target, _) if target.name() != name(&change.object) => false,
            Interest::One(_, latest) => latest.send_if_modified(|latest| {
                let effect = latest.apply(change);
                self.stale |= effect == Effect::Unordered;
                effect == Effect::Updated
            }),
            Interest::Many(selection, matches) => {
                matches.send_if_modified(|matches| matches.apply(change, (selection.keeps)(&change.object)))
            }
        };
    }

    pub fn take_answer(&mut self, answer: &Result<Answer>) {
        self.refused = answer.as_ref().is_err_and(is_permanent);
        self.stale = answer.is_err() && !self.refused;
        match (&self.interest, answer) {
            (Interest::One(target, latest), Ok(answer)) => {
                let found = answer.objects.iter().find(|object| name(object) == target.name());
                latest.send_modify(|latest| latest.refresh(found.cloned()));
            }
            (Interest::One(_, latest), Err(error)) => latest.send_modify(|latest| latest.error = Some(error.clone())),
            (Interest::Many(selection, matches), Ok(answer)) => {
                let kept = answer.objects.iter().filter(|object| (selection.keeps)(object)).map(Arc::clone);
                matches.send_replace(Matches::listed(kept, &answer.resource_version));
            }
            (Interest::Many(_, matches), Err(_)) => matches.send_modify(|matches| matches.answered = true),
        }
    }
}
