//! Watches shared by kind and namespace.
//!
//! Each has a task ([`feed`]) that keeps only what its subscribers asked for. It never lists the whole collection: a
//! subscriber starts from the object that it wrote or from a narrow read, and the stream takes it on from there.

mod feed;
mod machine;
mod source;
mod subscriber;
mod view;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;
use tokio::sync::{mpsc, watch};

use self::feed::Command;
pub(crate) use self::source::{is_permanent, read_object};
pub(crate) use self::subscriber::Selection;
use self::subscriber::{Interest, Subscriber};
pub(crate) use self::view::{Latest, Matches};
use crate::{ApiKind, Cluster, ObjectRef};

/// The objects of one kind in one namespace.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Collection {
    pub kind: Arc<ApiKind>,
    pub namespace: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Watches(Arc<Shared>);

struct Shared {
    cluster: Cluster,
    feeds: Mutex<HashMap<Collection, mpsc::UnboundedSender<Command>>>,
    next_id: AtomicU64,
    /// Each subscription to one object holds a clone.
    followers: Arc<()>,
}

/// A view that is kept current until this is dropped.
pub(crate) struct Subscription<T> {
    id: u64,
    view: watch::Receiver<T>,
    feed: mpsc::UnboundedSender<Command>,
    _follower: Option<Arc<()>>,
}

impl Watches {
    pub fn new(cluster: Cluster) -> Self {
        Self(Arc::new(Shared {
            cluster,
            feeds: Mutex::default(),
            next_id: AtomicU64::new(0),
            followers: Arc::default(),
        }))
    }

    pub fn cluster(&self) -> &Cluster {
        &self.0.cluster
    }

    /// How many single objects are being followed.
    pub fn followed(&self) -> u32 {
        u32::try_from(Arc::strong_count(&self.0.followers) - 1).unwrap_or(u32::MAX)
    }

    /// Follows one object, from the state that a write or a read has just returned.
    pub fn follow(&self, target: &ObjectRef, known: Arc<Value>) -> Subscription<Latest> {
        let collection = Collection { kind: Arc::clone(target.kind()), namespace: target.namespace().map(Into::into) };
        let (sender, view) = watch::channel(Latest::new(known));
        self.subscribe(collection, Interest::One(target.clone(), sender), view)
    }

    pub fn select(&self, collection: Collection, selection: Selection) -> Subscription<Matches> {
        let (sender, view) = watch::channel(Matches::default());
        self.subscribe(collection, Interest::Many(selection, sender), view)
    }

    fn subscribe<T>(&self, collection: Collection, interest: Interest, view: watch::Receiver<T>) -> Subscription<T> {
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        let follower = matches!(interest, Interest::One(..)).then(|| Arc::clone(&self.0.followers));
        let mut feeds = self.feeds();
        let feed = feeds.entry(collection).or_insert_with_key(|collection| {
            let (feed, commands) = mpsc::unbounded_channel();
            tokio::spawn(feed::run(self.clone(), collection.clone(), interest.position(), commands));
            feed
        });
        // Sent under the lock, which a feed takes to retire, so the feed is there to receive it.
        let _ = feed.send(Command::Join(id, Subscriber::new(interest)));
        Subscription { id, view, feed: feed.clone(), _follower: follower }
    }

    /// Forgets an idle feed, unless someone has just joined it.
    fn retire(&self, collection: &Collection, commands: &mpsc::UnboundedReceiver<Command>) -> bool {
        let mut feeds = self.feeds();
        commands.is_empty() && feeds.remove(collection).is_some()
    }

    fn feeds(&self) -> MutexGuard<'_, HashMap<Collection, mpsc::UnboundedSender<Command>>> {
        self.0.feeds.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Clone> Subscription<T> {
    pub fn current(&self) -> T {
        self.view.borrow().clone()
    }

    /// Returns once the view has changed since the last call. Safe to cancel.
    pub async fn changed(&mut self) {
        if self.view.changed().await.is_err() {
            // The feed only ends before its subscribers when the runtime shuts down.
            std::future::pending().await
        }
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        let _ = self.feed.send(Command::Leave(self.id));
    }
}
