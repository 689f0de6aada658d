//! The steps under way and what each waits for, as the live view and the heartbeat show them.
//!
//! They are kept in the order that they are shown in, so a frame costs the same however many there are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use windlass_model::{Step, Urn};

use super::Kind;
use super::label::{self, Verb};
use super::style::{CHANGED, FAINT, PLAIN, duration, paint, printable, wrapped};

const LISTED_KINDS: usize = 3;
const MARGIN: usize = 5;
/// A cause tends to stand at the end of its message, so a problem gets this many lines, as does any of a few waits.
const MESSAGE_LINES: usize = 3;
const FEW_STEPS: usize = 3;
/// More than those lines hold in any window.
const KEPT_CHARACTERS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Problem,
    Waiting,
    Working,
}

/// The number is the step's place among those started.
type Rank = (Urgency, u64);

#[derive(Default)]
pub struct Running {
    activities: BTreeMap<Rank, Activity>,
    /// A URN can have several steps at once: the deletes of what it replaced.
    ranks: HashMap<Urn, Vec<Rank>>,
    kinds: BTreeMap<String, usize>,
    started: u64,
}

struct Activity {
    step: Arc<Step>,
    since: Duration,
    /// The first line of the latest progress message.
    waiting_for: String,
}

impl Running {
    pub fn start(&mut self, step: Arc<Step>, now: Duration) {
        self.started += 1;
        let rank = (Urgency::Working, self.started);
        self.ranks.entry(step.urn.clone()).or_default().push(rank);
        *self.kinds.entry(label::kind(&step.urn)).or_default() += 1;
        self.activities.insert(rank, Activity { step, since: now, waiting_for: String::new() });
    }

    pub fn progress(&mut self, urn: &Urn, message: &str, problem: bool) {
        for rank in self.ranks.get_mut(urn).into_iter().flatten() {
            let Some(activity) = self.activities.remove(rank) else { continue };
            let waiting_for = message.lines().next().unwrap_or_default().chars().take(KEPT_CHARACTERS).collect();
            rank.0 = if problem { Urgency::Problem } else { Urgency::Waiting };
            self.activities.insert(*rank, Activity { waiting_for, ..activity });
        }
    }

    /// Returns how long the step took.
    pub fn end(&mut self, step: &Arc<Step>, now: Duration) -> Option<Duration> {
        let ranks = self.ranks.get_mut(&step.urn)?;
        let is_it = |rank| self.activities.get(rank).is_some_and(|activity| Arc::ptr_eq(&activity.step, step));
        let index = ranks.iter().position(is_it)?;
        let ended = self.activities.remove(&ranks.swap_remove(index))?;
        if ranks.is_empty() {
            self.ranks.remove(&step.urn);
        }
        *self.kinds.get_mut(&label::kind(&step.urn))? -= 1;
        Some(now.saturating_sub(ended.since))
    }

    pub fn count(&self) -> usize {
        self.activities.len()
    }

    /// At most `rows` lines: steps with a problem, then those that wait, each in the order that they started.
    pub fn lines(&self, kind: Kind, now: Duration, rows: usize, columns: usize) -> Vec<String> {
        let (mut lines, mut shown) = (Vec::new(), Vec::new());
        for (&(urgency, _), activity) in &self.activities {
            let limit = if urgency == Urgency::Problem || self.count() <= FEW_STEPS { MESSAGE_LINES } else { 1 };
            let mut more = vec![activity.heading(kind, now)];
            more.extend(activity.message(urgency, limit, columns));
            let is_last = shown.len() + 1 == self.count();
            if lines.len() + more.len() + usize::from(!is_last) > rows {
                lines.push(self.rest(&shown));
                break;
            }
            lines.extend(more);
            shown.push(label::kind(&activity.step.urn));
        }
        lines
    }

    /// Counts the steps that have no room, by kind.
    fn rest(&self, shown: &[String]) -> String {
        let left = |(kind, count): (&String, &usize)| count - shown.iter().filter(|it| *it == kind).count();
        let mut kinds: Vec<_> = self.kinds.iter().map(|entry| (Reverse(left(entry)), entry.0)).collect();
        kinds.retain(|(count, _)| count.0 > 0);
        kinds.sort_unstable();
        let listed = kinds.iter().take(LISTED_KINDS).map(|(count, kind)| format!("{} {kind}", count.0));
        let others = if kinds.len() > LISTED_KINDS { ", ..." } else { "" };
        format!("   and {} more: {}{others}", self.count() - shown.len(), listed.collect::<Vec<_>>().join(", "))
    }
}

impl Activity {
    fn heading(&self, kind: Kind, now: Duration) -> String {
        let verb = Verb::of(self.step.op, kind);
        let word = if kind.is_preview() { "planning" } else { verb.running };
        let time = paint(FAINT, format_args!("{:>6}", duration(now.saturating_sub(self.since))));
        format!("{} {time} {}", verb.column(word, 10), label::step(&self.step, None))
    }

    fn message(&self, urgency: Urgency, limit: usize, columns: usize) -> Vec<String> {
        let style = if urgency == Urgency::Problem { CHANGED } else { PLAIN };
        let mut detail = wrapped(printable(&self.waiting_for).split_whitespace(), columns.saturating_sub(MARGIN));
        if detail.len() > limit {
            // The terminal cuts what is too long.
            let rest = detail.split_off(limit - 1).join(" ");
            detail.push(rest);
        }
        detail.iter().map(|line| format!("{:MARGIN$}{}", "", paint(style, line))).collect()
    }
}
