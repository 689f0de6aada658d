//! The wait for one object to become ready.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::investigation::{Findings, Investigation};
use super::progress::Reporter;
use super::{LAST_LOOK, Progress, WaitError, WaitErrorKind, facts, last_look};
use crate::readiness::fields::uid;
use crate::readiness::runs_once;
use crate::watch::{Latest, Watches, is_permanent, read_object};
use crate::{Criteria, ObjectRef, Readiness};

/// Most waits are over sooner, and need no pods or events.
const INVESTIGATE_AFTER: Duration = Duration::from_secs(1);
/// Among many rollouts each takes longer, and looking into all of them would slow them further.
const PATIENCE_PER_WAIT: Duration = Duration::from_millis(100);
const LONGEST_PATIENCE: Duration = Duration::from_secs(10);
/// How long a failure's message may wait for the pods, events and logs that explain it.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(10);
const RECHECK_FACTS: Duration = Duration::from_secs(2);

pub(super) struct ReadyWait<'a, F> {
    watches: &'a Watches,
    target: &'a ObjectRef,
    criteria: &'a Criteria,
    reporter: Reporter<F>,
    latest: Latest,
    /// Why the object is not ready.
    status: String,
    investigation: Option<Investigation>,
    /// The last problems found. They are kept when the pods go, as those of a failed Job do.
    problems: Vec<String>,
}

impl<'a, F: FnMut(Progress)> ReadyWait<'a, F> {
    pub fn new(watches: &'a Watches, target: &'a ObjectRef, written: Value, criteria: &'a Criteria, report: F) -> Self {
        Self {
            watches,
            target,
            criteria,
            reporter: Reporter::new(report),
            latest: Latest::new(Arc::new(written)),
            status: "the cluster did not answer in time".to_owned(),
            investigation: None,
            problems: Vec::new(),
        }
    }

    pub async fn run(mut self, limit: Duration) -> Result<Value, WaitError> {
        let outcome = match timeout(limit, self.follow()).await {
            Ok(outcome) => outcome,
            Err(_) => self.give_up(limit).await,
        };
        match outcome {
            Ok(()) => Ok(Arc::unwrap_or_clone(self.latest.object)),
            Err(error) => Err(self.explain(error).await),
        }
    }

    async fn follow(&mut self) -> Result<(), WaitError> {
        self.catch_up().await;
        if self.is_ready().await? {
            return Ok(());
        }
        let mut subscription = self.watches.follow(self.target, Arc::clone(&self.latest.object));
        let started = Instant::now();
        let mut investigate_at = started + INVESTIGATE_AFTER;
        let mut recheck_at = Instant::now() + RECHECK_FACTS;
        loop {
            self.report()?;
            let investigating = self.investigation.is_some();
            tokio::select! {
                biased;
                () = subscription.changed() => self.latest = subscription.current(),
                () = sleep_until(recheck_at), if facts::may_change_unseen(&self.latest.object) => {
                    recheck_at = Instant::now() + RECHECK_FACTS;
                }
                () = sleep_until(investigate_at), if !investigating => {
                    let patience = LONGEST_PATIENCE.min(PATIENCE_PER_WAIT * self.watches.followed());
                    investigate_at += INVESTIGATE_AFTER;
                    if started.elapsed() >= patience {
                        self.investigation = Some(Investigation::start(self.watches, &self.latest.object));
                    }
                    continue;
                }
                Some(()) = OptionFuture::from(self.investigation.as_mut().map(Investigation::changed)) => continue,
            }
            if self.is_ready().await? {
                return Ok(());
            }
        }
    }

    /// The state that we were given may be an earlier run's, and neither it nor the changes since then count now.
    /// If the read brings nothing, the watch tells what became of the object.
    async fn catch_up(&mut self) {
        if let Ok(Some(live)) = read_object(self.watches.cluster(), self.target).await
            && uid(&live) == uid(&self.latest.object)
        {
            self.latest = Latest::new(Arc::new(live));
        }
    }

    async fn is_ready(&mut self) -> Result<bool, WaitError> {
        let Latest { object, gone, error } = &self.latest;
        let readiness = facts::assess_in(self.watches.cluster(), object, self.criteria).await;
        match readiness.map_err(|error| WaitError::api(self.target, error))? {
            // A Job with a short time to live may be gone before we look, and has run all the same.
            Readiness::Ready if !gone || runs_once(object) => Ok(true),
            Readiness::Failed(why) if !gone || runs_once(object) => Err(WaitError::failed(self.target, &why)),
            Readiness::Waiting(why) if !gone => {
                self.status = why;
                let refusal = error.clone().filter(is_permanent);
                refusal.map_or(Ok(false), |error| Err(WaitError::api(self.target, error)))
            }
            _ => Err(WaitError::deleted(self.target, object)),
        }
    }

    fn report(&mut self) -> Result<(), WaitError> {
        let Findings { mut problems, fatal } = self.findings();
        // With `wait_for`, the user may not need the pods to run at all.
        if fatal && self.criteria.wait_for.is_none() {
            return Err(WaitError::failed(self.target, "a pod can never start"));
        }
        problems.extend(super::read_trouble(&self.latest));
        self.reporter.report(&self.status, &problems);
        Ok(())
    }

    fn findings(&mut self) -> Findings {
        let findings = self.investigation.as_mut().map(|it| it.findings(&self.latest.object)).unwrap_or_default();
        if !findings.problems.is_empty() {
            self.problems.clone_from(&findings.problems);
        }
        findings
    }

    async fn give_up(&mut self, limit: Duration) -> Result<(), WaitError> {
        last_look(self.watches.cluster(), self.target, &mut self.latest).await;
        match timeout(LAST_LOOK, self.is_ready()).await {
            Ok(Ok(true)) => Ok(()),
            Ok(Err(error)) => Err(error),
            Ok(Ok(false)) | Err(_) => Err(WaitError::not_ready(self.target, limit, &self.status)),
        }
    }

    /// Adds what pods, events and logs have to say, for which a quick failure has left no time yet.
    async fn explain(mut self, error: WaitError) -> WaitError {
        let error = error.seen(&self.latest.object);
        if !matches!(error.kind, WaitErrorKind::Failed | WaitErrorKind::TimedOut) {
            return error;
        }
        let object = &self.latest.object;
        let mut investigation = self.investigation.unwrap_or_else(|| Investigation::start(self.watches, object));
        // A cluster that has stopped answering is not worth a longer wait.
        let patience = if self.latest.error.is_some() { LAST_LOOK } else { TIME_TO_EXPLAIN };
        let mut patience = std::pin::pin!(sleep(patience));
        let mut problems = investigation.findings(object).problems;
        while !investigation.is_complete() {
            tokio::select! {
                () = investigation.changed() => problems = investigation.findings(object).problems,
                () = &mut patience => break,
            }
        }
        if !problems.is_empty() {
            self.problems = problems;
        } else if error.kind == WaitErrorKind::TimedOut {
            self.problems.iter_mut().for_each(|problem| problem.insert_str(0, "earlier: "));
        }
        error.with_details(self.problems.into_iter().chain(super::read_trouble(&self.latest)))
    }
}
