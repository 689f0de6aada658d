//! Remote storage that loses replies, and writers whose leases fail them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use object_store::memory::InMemory;

use super::*;
use crate::stack::Medium;
use crate::storage::{Bucket, LOCK, Object, Storage, Version};
use crate::{RemoteOptions, storage};

const LONG: Duration = Duration::from_secs(3600);

/// One client's way to a bucket. Every write is sent twice, as after a lost reply.
pub(super) struct Link {
    bucket: Bucket,
    requests: AtomicUsize,
    renews: bool,
    writes_left: AtomicUsize,
}

impl Link {
    /// Later writes fail, as if the process had died, but for those that release its lease.
    pub(super) fn fail_after(&self, writes: usize) {
        self.writes_left.store(writes, SeqCst);
    }

    fn spend(&self, file: &str) -> Result<(), Error> {
        match file == LOCK || self.writes_left.try_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok() {
            true => Ok(()),
            false => Err(Error::Settings("cut short".into())),
        }
    }
}

impl Storage for Link {
    fn get(&self, stack: &StackName, file: &str) -> Result<Option<Object>, Error> {
        self.bucket.get(stack, file)
    }

    fn put(
        &self,
        stack: &StackName,
        file: &str,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> Result<Option<Version>, Error> {
        if file == LOCK && expected.is_some() && !self.renews {
            return Err(Error::Settings("unreachable".into()));
        }
        self.spend(file)?;
        self.requests.fetch_add(1, SeqCst);
        let written = self.bucket.put(stack, file, bytes, expected)?;
        if file == LOCK { Ok(written) } else { self.bucket.put(stack, file, bytes, expected) }
    }

    fn delete(&self, stack: &StackName, file: &str) -> Result<(), Error> {
        self.spend(file)?;
        self.bucket.delete(stack, file)
    }

    fn files(&self, stack: &StackName, except: &[&str]) -> Result<Vec<String>, Error> {
        self.bucket.files(stack, except)
    }

    fn stacks(&self, project: Option<&str>) -> Result<Vec<StackName>, Error> {
        self.bucket.stacks(project)
    }

    fn locate(&self, stack: &StackName, file: &str) -> String {
        self.bucket.locate(stack, file)
    }
}

pub(super) fn remote_home(lease: Duration, renews: bool) -> (Home, Arc<Link>) {
    let bucket = Bucket::new(Arc::new(InMemory::new()), "memory:".into(), "team", None).unwrap();
    let link = Arc::new(Link { bucket, requests: AtomicUsize::new(0), renews, writes_left: usize::MAX.into() });
    let options = RemoteOptions { section: None, lease, notify: Arc::new(|_| {}) };
    let home = Home { backend: Backend(Medium::Remote(link.clone(), options)), ..Home::new() };
    home.backend.create(&home.name).unwrap();
    (home, link)
}

#[tokio::test]
async fn a_writer_that_still_believes_in_its_lease_cannot_write_after_another_has_taken_over() {
    let (home, link) = remote_home(LONG, true);
    let (empty, mut stale) = home.open().await;
    stale.append(vec![put(1, "acknowledged")]).await.unwrap();
    // As if its clocks had stood still while the lease lapsed.
    link.delete(&home.name, LOCK).unwrap();
    for id in 2..6 {
        home.run(vec![put(id, "later")], &Map::new()).await;
    }
    let expected = home.read().unwrap();
    assert_eq!(expected.len(), 5);

    let refusals = [
        stale.append(vec![put(9, "stale")]).await.unwrap_err().to_string(),
        stale.checkpoint(empty).await.unwrap_err().to_string(),
        stale.begin("update", "", &Map::new()).await.unwrap_err().to_string(),
    ];
    assert!(refusals.iter().all(|message| message.contains("lost the stack's lock")), "{refusals:?}");
    assert_eq!(home.read().unwrap(), expected);
}

#[tokio::test]
async fn an_append_fails_once_the_lease_has_run_out_though_nobody_has_taken_it() {
    let lease = Duration::from_millis(100);
    let (home, _) = remote_home(lease, false);
    let (empty, mut store) = home.open().await;
    tokio::time::sleep(lease).await;
    assert!(store.append(vec![put(1, "a")]).await.unwrap_err().to_string().contains("could not be renewed"));
    assert_eq!(home.read().unwrap(), empty);
}

#[tokio::test]
async fn an_append_is_one_write_and_a_missing_segment_is_damage() {
    let (home, link) = remote_home(LONG, true);
    let (_, mut store) = home.open().await;
    store.begin("update", "", &Map::new()).await.unwrap();
    let before = link.requests.load(SeqCst);
    for id in 0..3 {
        store.append(vec![put(id, "a"), put(id + 10, "b")]).await.unwrap();
    }
    assert_eq!(link.requests.load(SeqCst) - before, 3);
    drop(store);

    let files = link.files(&home.name, &[storage::HEAD]).unwrap();
    link.delete(&home.name, files.iter().find(|file| file.ends_with(".1")).unwrap()).unwrap();
    assert!(home.read().unwrap_err().to_string().contains(".1: it is missing"));
    let restored = home.backend.restore(&home.name, &KEYRING, Duration::ZERO).await.unwrap().unwrap();
    assert_eq!((restored.resources, restored.incomplete), (2, true));
}
