//! The steps under way and what each waits for, as the live view and the heartbeat show them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use windlass_model::{Step, Urn};

use super::Kind;
use super::label::{self, Verb};
use super::style::{CHANGED, FAINT, PLAIN, duration, paint, printable};

/// With two lines for each, the view takes at most 14 of a small window's 24.
const SHOWN_STEPS: usize = 6;

/// A URN can have several steps at once: the deletes of what it replaced.
#[derive(Default)]
pub struct Running(HashMap<Urn, Vec<Activity>>);

struct Activity {
    step: Arc<Step>,
    since: Duration,
    /// The first line of the latest progress message.
    waiting_for: String,
    has_problem: bool,
}

impl Running {
    pub fn start(&mut self, step: Arc<Step>, now: Duration) {
        let activities = self.0.entry(step.urn.clone()).or_default();
        activities.push(Activity { step, since: now, waiting_for: String::new(), has_problem: false });
    }

    pub fn progress(&mut self, urn: &Urn, message: &str, problem: bool) {
        for activity in self.0.get_mut(urn).into_iter().flatten() {
            // A tab has no width that a line could be cut by.
            activity.waiting_for = printable(message.lines().next().unwrap_or_default()).replace('\t', " ");
            activity.has_problem = problem;
        }
    }

    /// Returns how long the step took.
    pub fn end(&mut self, step: &Arc<Step>, now: Duration) -> Option<Duration> {
        let activities = self.0.get_mut(&step.urn)?;
        let ended = activities.swap_remove(activities.iter().position(|activity| Arc::ptr_eq(&activity.step, step))?);
        if activities.is_empty() {
            self.0.remove(&step.urn);
        }
        Some(now.saturating_sub(ended.since))
    }

    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// Those with a problem first, then those that have waited longest.
    pub fn lines(&self, kind: Kind, now: Duration) -> Vec<String> {
        let mut activities: Vec<_> = self.0.values().flatten().collect();
        activities.sort_unstable_by_key(|&activity| (!activity.has_problem, activity.since, &activity.step.urn));
        let mut lines = Vec::new();
        for Activity { step, since, waiting_for, has_problem } in activities.iter().take(SHOWN_STEPS) {
            let verb = Verb::of(step.op, kind);
            let word = if kind.is_preview() { "planning" } else { verb.running };
            let time = paint(FAINT, format_args!("{:>6}", duration(now.saturating_sub(*since))));
            lines.push(format!("{} {time} {}", verb.column(word, 10), label::step(step, None)));
            if !waiting_for.is_empty() {
                lines.push(format!("     {}", paint(if *has_problem { CHANGED } else { PLAIN }, waiting_for)));
            }
        }
        if activities.len() > SHOWN_STEPS {
            lines.push(format!("   and {} more", activities.len() - SHOWN_STEPS));
        }
        lines
    }
}
