//! A lock on remote storage: a file that its holder keeps rewriting.
//!
//! No two clocks are compared. A contender takes a lease that it has itself watched stand still for a whole period, and
//! the holder stops trusting its lease a little before a period has passed since it *sent* its last good renewal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CANCEL_POLL, CancelProbe, Holder};
use crate::stack::random_id;
use crate::storage::{LOCK, Object, Storage, Version};
use crate::{Error, RemoteOptions, StackName};

const RENEWALS_PER_PERIOD: u32 = 5;
const POLLS_PER_PERIOD: u32 = 20;
/// The rest of the period allows for clocks that run at different rates.
const TRUSTED_SHARE: f64 = 0.9;
/// A lease that cannot be released in this time is left to lapse.
const RELEASE_PATIENCE: Duration = Duration::from_secs(10);

/// The content of the lock file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Claim {
    /// `None` once it is released.
    pub holder: Option<Holder>,
    token: String,
    pub period: Duration,
    pub renewed: Timestamp,
    /// Makes each write differ from the last, whatever the clock does.
    writes: u64,
    /// Set by `cancel`. The holder finds it when its next renewal conflicts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cancelled: bool,
}

impl Claim {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }
}

pub(crate) struct Lease {
    standing: Arc<Mutex<Standing>>,
    trusted_for: Duration,
    cancelled: Arc<AtomicBool>,
    stop: Sender<()>,
    /// Disconnects once the lease is released. The mutex only makes it `Sync`.
    released: Mutex<Receiver<()>>,
}

#[derive(Clone, Copy)]
enum Standing {
    /// By both clocks, because the monotonic one stands still while a laptop sleeps.
    RenewedAt(Instant, SystemTime),
    Taken,
}

impl Standing {
    fn now() -> Self {
        Self::RenewedAt(Instant::now(), SystemTime::now())
    }
}

impl Lease {
    /// Takes a free or lapsed lease. A holder that is seen to renew is given `wait` to finish.
    pub fn acquire(
        storage: &Arc<dyn Storage>,
        stack: &StackName,
        options: &RemoteOptions,
        wait: Duration,
    ) -> Result<Self, Error> {
        let (started, period) = (Instant::now(), options.lease);
        let claim =
            Claim { holder: None, token: random_id(), period, renewed: Timestamp::now(), writes: 0, cancelled: false };
        let mut keeper = Keeper {
            storage: Arc::clone(storage),
            stack: stack.clone(),
            claim,
            version: None,
            cancelled: Arc::default(),
        };
        let mut watched: Option<(Version, Instant)> = None;
        loop {
            let found = storage.get(stack, LOCK)?;
            if let Some((version, holder, period)) = found.as_ref().and_then(|found| held(found, period)) {
                match &watched {
                    None => {
                        (options.notify)(&format!("Waiting for the lock of {holder}, to see if that run is alive."))
                    }
                    Some((last, _)) if last != version && started.elapsed() >= wait => {
                        return Err(Error::Locked { holder });
                    }
                    Some(_) => {}
                }
                watched.take_if(|(last, _)| last != version);
                if watched.get_or_insert_with(|| (version.clone(), Instant::now())).1.elapsed() < period {
                    thread::sleep(period.min(options.lease) / POLLS_PER_PERIOD);
                    continue;
                }
            }
            keeper.version = found.map(|found| found.version);
            keeper.claim.holder = Some(Holder::this_process());
            let sent = Standing::now();
            if keeper.write()? {
                return Ok(keeper.start(sent));
            }
        }
    }

    pub fn cancel_probe(&self) -> CancelProbe {
        let cancelled = Arc::clone(&self.cancelled);
        Arc::new(move || cancelled.load(Ordering::SeqCst))
    }

    pub fn check(&self) -> Result<(), Error> {
        match *lock(&self.standing) {
            Standing::Taken => Err(Error::LockLost("another run has taken it")),
            Standing::RenewedAt(steady, wall)
                if steady.elapsed().max(wall.elapsed().unwrap_or_default()) > self.trusted_for =>
            {
                Err(Error::LockLost("its lease could not be renewed in time"))
            }
            Standing::RenewedAt(..) => Ok(()),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = lock(&self.released).recv_timeout(RELEASE_PATIENCE);
    }
}

/// The version, holder and period of a lock that is not free. One that cannot be read is held until it lapses.
fn held(found: &Object, own_period: Duration) -> Option<(&Version, String, Duration)> {
    match Claim::decode(&found.bytes) {
        Some(claim) => Some((&found.version, claim.holder?.to_string(), claim.period)),
        None => Some((&found.version, "a process that has not named itself".to_owned(), own_period)),
    }
}

/// Whether the lease looks alive. This compares clocks, so it is for display only.
pub(crate) fn seems_held(storage: &dyn Storage, stack: &StackName) -> Result<bool, Error> {
    let claim = storage.get(stack, LOCK)?.and_then(|found| Claim::decode(&found.bytes));
    let is_fresh = |claim: &Claim| Timestamp::now().duration_since(claim.renewed).unsigned_abs() < claim.period;
    Ok(claim.is_some_and(|claim| claim.holder.is_some() && is_fresh(&claim)))
}

/// Marks the lease, and waits until its holder releases it. One that stands still for a period is released here.
pub(crate) fn cancel(storage: &dyn Storage, stack: &StackName, patience: Duration) -> Result<Option<String>, Error> {
    let started = Instant::now();
    let mut asked: Option<(String, String)> = None;
    let mut watched: Option<(Version, Instant)> = None;
    while let Some(found) = storage.get(stack, LOCK)?
        && let Some(mut claim) = Claim::decode(&found.bytes)
        && let Some(holder) = claim.holder.as_ref().map(Holder::to_string)
        && asked.as_ref().is_none_or(|(token, _)| *token == claim.token)
    {
        watched.take_if(|(last, _)| *last != found.version);
        let has_lapsed =
            watched.get_or_insert_with(|| (found.version.clone(), Instant::now())).1.elapsed() > claim.period;
        if asked.is_none() || has_lapsed {
            claim.holder.take_if(|_| has_lapsed);
            claim.cancelled = true;
            let written = storage.put_own(stack, LOCK, &serde_json::to_vec(&claim)?, Some(&found.version))?;
            asked = asked.or(written.map(|_| (claim.token, holder)));
        } else if started.elapsed() > patience.saturating_add(claim.period) {
            return Err(Error::StillRunning { holder });
        } else {
            thread::sleep(CANCEL_POLL);
        }
    }
    Ok(asked.map(|(_, holder)| holder))
}

/// Clears away the released lock of a stack that is gone.
pub(crate) fn discard_if_free(storage: &dyn Storage, stack: &StackName) -> Result<(), Error> {
    match storage.get(stack, LOCK)? {
        Some(found) if held(&found, Duration::ZERO).is_none() => storage.discard(stack, LOCK, &found.version),
        _ => Ok(()),
    }
}

/// Writes the lock file for as long as it is ours.
struct Keeper {
    storage: Arc<dyn Storage>,
    stack: StackName,
    claim: Claim,
    version: Option<Version>,
    cancelled: Arc<AtomicBool>,
}

impl Keeper {
    /// False if the file has become another's.
    fn write(&mut self) -> Result<bool, Error> {
        self.claim.renewed = Timestamp::now();
        self.claim.writes += 1;
        let bytes = serde_json::to_vec(&self.claim)?;
        loop {
            if let Some(version) = self.storage.put(&self.stack, LOCK, &bytes, self.version.as_ref())? {
                self.version = Some(version);
                return Ok(true);
            }
            // The conflict may be with a write of our own whose reply was lost, or with a request to stop.
            let is_ours = |found: &Object| Claim::decode(&found.bytes).is_some_and(|it| it.token == self.claim.token);
            match self.storage.get(&self.stack, LOCK)?.filter(is_ours) {
                Some(found) if self.version.as_ref() != Some(&found.version) => {
                    self.cancelled
                        .fetch_or(Claim::decode(&found.bytes).is_some_and(|it| it.cancelled), Ordering::SeqCst);
                    self.version = Some(found.version);
                }
                _ => return Ok(false),
            }
        }
    }

    fn start(mut self, sent: Standing) -> Lease {
        let (standing, period) = (Arc::new(Mutex::new(sent)), self.claim.period);
        let ((stop, stopped), (releasing, released)) = (mpsc::channel(), mpsc::channel());
        let (shared, cancelled) = (Arc::clone(&standing), Arc::clone(&self.cancelled));
        thread::spawn(move || {
            let _releasing = releasing;
            // Paced from when each was sent, as trust is, so that slow renewals do not also come later.
            let mut due = Instant::now() + period / RENEWALS_PER_PERIOD;
            while stopped.recv_timeout(due.saturating_duration_since(Instant::now())) == Err(RecvTimeoutError::Timeout)
            {
                let sent = Standing::now();
                due = Instant::now() + period / RENEWALS_PER_PERIOD;
                match self.write() {
                    Ok(true) => *lock(&shared) = sent,
                    Ok(false) => return *lock(&shared) = Standing::Taken,
                    // The next renewal may get through. If none does, the lease runs out.
                    Err(_) => {}
                }
            }
            self.claim.holder = None;
            let _ = self.write();
        });
        Lease { standing, cancelled, trusted_for: period.mul_f64(TRUSTED_SHARE), stop, released: Mutex::new(released) }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
