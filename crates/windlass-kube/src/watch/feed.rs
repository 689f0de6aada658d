//! The task behind one shared watch.
//!
//! It takes no change from the stream while it reads. So every read is at least as new as all that came before it.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::machine::{Action, State, read_interval};
use super::source::{Query, Report, Source, read_all};
use super::subscriber::Subscriber;
use super::{Collection, Watches};

/// How long a feed outlives its last subscriber, since the next resource often needs the same one.
const LINGER: Duration = Duration::from_secs(2);
const CONCURRENT_READS: usize = 8;
/// One list stands in for many reads, unless it would bring more than this many objects for each.
const MOST_STRANGERS: usize = 10;

pub(super) enum Command {
    Join(u64, Subscriber),
    Leave(u64),
}

struct Feed {
    watches: Watches,
    collection: Collection,
    state: State,
    source: Source,
    subscribers: HashMap<u64, Subscriber>,
    last_left: Instant,
    /// No round of reads starts before this.
    next_round: Instant,
    failed_rounds: u32,
}

pub(super) async fn run(
    watches: Watches,
    collection: Collection,
    position: Option<String>,
    mut commands: mpsc::UnboundedReceiver<Command>,
) {
    let mut feed = Feed::new(watches, collection, position.as_deref());
    loop {
        let has_stale = feed.subscribers.values().any(Subscriber::is_stale);
        tokio::select! {
            Some(command) = commands.recv() => feed.obey(command),
            Some(report) = feed.source.reports.recv() => feed.hear(report),
            () = sleep_until(feed.next_round), if has_stale => {
                // Those who have left need no read, and those who have joined can share this round.
                while let Ok(command) = commands.try_recv() {
                    feed.obey(command);
                }
                feed.read_stale().await;
            }
            () = sleep_until(feed.last_left + LINGER), if feed.subscribers.is_empty() => {
                if feed.watches.retire(&feed.collection, &commands) {
                    return;
                }
            }
        }
    }
}

impl Feed {
    fn new(watches: Watches, collection: Collection, position: Option<&str>) -> Self {
        let state = State::starting_at(position);
        Self {
            source: Source::start(watches.cluster(), &collection, &state),
            watches,
            collection,
            state,
            subscribers: HashMap::new(),
            last_left: Instant::now(),
            next_round: Instant::now(),
            failed_rounds: 0,
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Join(id, mut subscriber) => {
                subscriber.join(&self.state);
                self.subscribers.insert(id, subscriber);
            }
            Command::Leave(id) => {
                self.subscribers.remove(&id);
                self.last_left = Instant::now();
            }
        }
    }

    fn hear(&mut self, Report { input, change }: Report) {
        if let Some(change) = &change {
            self.subscribers.values_mut().for_each(|subscriber| subscriber.take_change(change));
        }
        let action;
        (self.state, action) = self.state.step(input);
        if matches!(action, Action::Read | Action::CatchUp) {
            self.subscribers.values_mut().for_each(Subscriber::mark_stale);
        }
        if matches!(action, Action::Connect | Action::CatchUp) {
            self.source = Source::start(self.watches.cluster(), &self.collection, &self.state);
        }
    }

    async fn read_stale(&mut self) {
        let mut askers: HashMap<Query, Vec<&mut Subscriber>> = HashMap::new();
        for subscriber in self.subscribers.values_mut().filter(|subscriber| subscriber.is_stale()) {
            askers.entry(subscriber.query()).or_default().push(subscriber);
        }
        let mut reads = Vec::new();
        let (cluster, collection) = (self.watches.cluster(), &self.collection);
        if askers.len() > CONCURRENT_READS
            && self.state != State::Polling
            && let Some(all) = read_all(cluster, collection, askers.len() * MOST_STRANGERS).await
        {
            let answer = Ok(all);
            askers.drain().flat_map(|(_, askers)| askers).for_each(|asker| asker.take_answer(&answer));
        }
        for (query, askers) in askers {
            reads.push(async move {
                let answer = query.run(cluster, collection).await;
                askers.into_iter().for_each(|asker| asker.take_answer(&answer));
            });
        }
        stream::iter(reads).buffer_unordered(CONCURRENT_READS).collect::<()>().await;
        self.plan_next_round();
    }

    fn plan_next_round(&mut self) {
        let failed = self.subscribers.values().any(Subscriber::is_stale);
        self.failed_rounds = if failed { self.failed_rounds.saturating_add(1) } else { 0 };
        if self.state == State::Polling {
            self.subscribers.values_mut().for_each(Subscriber::mark_stale);
        }
        if failed || !self.state.is_healthy() {
            self.next_round = Instant::now() + read_interval(self.subscribers.len(), self.failed_rounds);
        }
    }
}
