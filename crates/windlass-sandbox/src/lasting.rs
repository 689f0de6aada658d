//! A sandbox that outlives the command that started it.
//!
//! No process id is ever stored or signalled. The supervisor is alive exactly while it holds the lock on its plan,
//! and removing the plan tells it to end.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Error, IoContext};
use crate::layout::{KUBECONFIG, PLAN, create_private_folder, remove_folder};
use crate::owner::Supervisor;
use crate::protocol::{Lifetime, Plan};
use crate::{Options, Programs, Progress};

const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// Starts a sandbox under `root`, unless one that satisfies `options` runs there, and returns its kubeconfig's path.
///
/// `supervisor` must pass the argument added to it to [`serve`](crate::serve).
pub fn up(root: &Path, options: &Options, supervisor: Command, progress: &dyn Fn(Progress)) -> Result<PathBuf, Error> {
    let slot = Slot::lock(root)?;
    let kubeconfig = slot.folder.join(KUBECONFIG);
    if let Some(file) = slot.held_plan()?
        && kubeconfig.exists()
    {
        return match serde_json::from_reader::<_, Plan>(BufReader::new(file)) {
            Ok(plan) if plan.satisfies(options) => Ok(kubeconfig),
            Ok(plan) => Err(Error::AlreadyRunning { running: describe(&plan) }),
            Err(_) => Err(Error::AlreadyRunning { running: "started by another version of Windlass".to_owned() }),
        };
    }
    let plan = Plan::new(Programs::find(options, progress)?, options, Lifetime::Lasting);
    progress(Progress::Starting(plan.version()));
    slot.clear()?;
    create_private_folder(&slot.folder)?;
    Supervisor::start(supervisor, &slot.folder, &plan)?.detach()?;
    Ok(kubeconfig)
}

/// Ends the sandbox under `root` and removes its files. Returns whether one was running.
pub fn down(root: &Path) -> Result<bool, Error> {
    if root.exists() { Slot::lock(root)?.clear() } else { Ok(false) }
}

fn describe(plan: &Plan) -> String {
    format!("Kubernetes {}, webhooks {}", plan.version(), if plan.webhooks { "on" } else { "off" })
}

/// The place of a lasting sandbox, held by one `up` or `down` at a time.
struct Slot {
    folder: PathBuf,
    _lock: File,
}

impl Slot {
    fn lock(root: &Path) -> Result<Self, Error> {
        let root = path::absolute(root).doing_to("resolve", root)?;
        create_private_folder(&root)?;
        let path = root.join("lock");
        let lock = File::create(&path).doing_to("create", &path)?;
        lock.lock().doing_to("lock", &path)?;
        Ok(Self { folder: root.join("cluster"), _lock: lock })
    }

    /// The plan's file, if a supervisor holds it.
    fn held_plan(&self) -> Result<Option<File>, Error> {
        let path = self.folder.join(PLAN);
        match File::open(&path) {
            Ok(file) => Ok(is_held(&file)?.then_some(file)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).doing_to("open", &path),
        }
    }

    /// Returns whether there was a supervisor to end.
    fn clear(&self) -> Result<bool, Error> {
        let held = self.held_plan()?;
        if let Some(file) = &held {
            let path = self.folder.join(PLAN);
            fs::remove_file(&path).doing_to("remove", &path)?;
            wait_for_release(file)?;
        }
        remove_folder(&self.folder)?;
        Ok(held.is_some())
    }
}

fn is_held(plan: &File) -> Result<bool, Error> {
    match plan.try_lock() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error).doing("tell whether the sandbox is running"),
    }
}

fn wait_for_release(plan: &File) -> Result<(), Error> {
    let started = Instant::now();
    while is_held(plan)? {
        if started.elapsed() > STOP_TIMEOUT {
            let cause = "its supervisor (`windlass sandbox serve`) is still running".to_owned();
            return Err(Error::Timeout { what: "the sandbox to end", seconds: STOP_TIMEOUT.as_secs(), cause });
        }
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
