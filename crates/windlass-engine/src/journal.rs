//! Carries records to the store. Whatever queues up during one append goes into the next, so commits are grouped.

use tokio::sync::{mpsc, oneshot};
use windlass_model::Record;

use crate::run::Halt;
use crate::{Store, StoreError};

enum Message {
    Record(Record),
    /// Answered once everything before it is durable, and dropped if that fails.
    Barrier(oneshot::Sender<()>),
}

pub(crate) struct Journal(mpsc::UnboundedSender<Message>);

pub(crate) struct Queue(mpsc::UnboundedReceiver<Message>);

pub(crate) struct Totals {
    pub any_records: bool,
    /// No append failed.
    pub complete: bool,
}

pub(crate) fn channel() -> (Journal, Queue) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Journal(sender), Queue(receiver))
}

impl Journal {
    pub fn push(&self, record: Record) {
        // The queue outlives every journal that has a store.
        let _ = self.0.send(Message::Record(record));
    }

    /// Ends when all that was pushed so far is durable.
    pub fn durable(&self) -> impl Future<Output = Result<(), Halt>> + use<> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.0.send(Message::Barrier(sender));
        async { receiver.await.map_err(|_| Halt::Stopped) }
    }
}

impl Queue {
    /// Runs until the journal is dropped. After a failure nothing more is appended, so the store holds a prefix.
    pub async fn write_to(mut self, store: &mut dyn Store, on_failure: impl Fn(StoreError)) -> Totals {
        let mut totals = Totals { any_records: false, complete: true };
        let mut batch = Vec::new();
        while self.0.recv_many(&mut batch, usize::MAX).await > 0 {
            let (mut records, mut barriers) = (Vec::new(), Vec::new());
            for message in batch.drain(..) {
                match message {
                    Message::Record(record) => records.push(record),
                    Message::Barrier(barrier) => barriers.push(barrier),
                }
            }
            if totals.complete && !records.is_empty() {
                totals.any_records = true;
                if let Err(error) = store.append(records).await {
                    totals.complete = false;
                    on_failure(error);
                }
            }
            for barrier in barriers.into_iter().filter(|_| totals.complete) {
                let _ = barrier.send(());
            }
        }
        totals
    }
}
