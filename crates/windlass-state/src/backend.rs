//! The stacks in one place.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::spawn_blocking;
use windlass_engine::Config;
use windlass_model::{Resource, Snapshot};

use crate::format::Stored;
use crate::lock::Lock;
use crate::rename::Renaming;
use crate::stack::{Medium, Stack};
use crate::storage::{self, Disk, HEAD, disk};
use crate::tags::{self, Tags};
use crate::writer::Writer;
use crate::{
    Error, Keyring, Origin, RemoteOptions, Restored, Sealed, StackName, StackStore, Update, export, history, name,
    restore,
};

/// The methods that can wait for a lock are async; the others block.
#[derive(Clone)]
pub struct Backend(pub(crate) Medium);

#[derive(Debug)]
pub struct Listed {
    pub name: StackName,
    /// One unreadable stack does not hide the others.
    pub summary: Result<Summary, Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    /// `None` before the first update.
    pub last_update: Option<Timestamp>,
    pub resources: usize,
    /// Whether a process holds the stack's lock.
    pub in_progress: bool,
}

impl Backend {
    /// Stacks in a folder. Nothing is made on disk until the first stack is.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self(Medium::Disk(Arc::new(Disk { root: root.into() })))
    }

    /// Stacks at an `s3`, `gs`, `azblob` or `kubernetes` URL. It reads settings, and sends no request.
    pub fn remote(url: &str, options: RemoteOptions) -> Result<Self, Error> {
        Ok(Self(Medium::Remote(storage::connect(url, &options)?, options)))
    }

    /// Fails unless the backend can be reached, and can keep state safely.
    pub fn check(&self) -> Result<(), Error> {
        self.0.storage().check()
    }

    /// Makes an empty stack with a lineage of its own.
    pub fn create(&self, name: &StackName) -> Result<(), Error> {
        self.stack(name)?.create(None)
    }

    /// Makes an empty stack that is to be filled from `origin`. Until then its origin has no digest.
    pub fn create_from(&self, name: &StackName, origin: &Origin) -> Result<(), Error> {
        self.stack(name)?.create(Some(Origin { digest: String::new(), ..origin.clone() }))
    }

    /// A damaged stack exists.
    pub fn exists(&self, name: &StackName) -> Result<bool, Error> {
        self.stack(name)?.exists()
    }

    /// Where Pulumi keeps a stack of this name in the same bucket. For a folder, see [`find_pulumi_stack`].
    pub fn find_pulumi_stack(&self, name: &StackName) -> Result<Option<String>, Error> {
        self.0.storage().find_pulumi_stack(name)
    }

    /// The stacks of one project or of all, in order of name.
    pub fn list(&self, project: Option<&str>) -> Result<Vec<Listed>, Error> {
        project.map_or(Ok(()), |project| name::validate("project", project))?;
        let mut names = self.0.storage().stacks(project)?;
        names.sort();
        let listed = names.into_iter().map(|name| {
            let summary = summarize(&Stack { name: name.clone(), medium: self.0.clone() });
            Listed { name, summary }
        });
        Ok(listed.filter(|listed| !matches!(listed.summary, Err(Error::NotFound(_)))).collect())
    }

    /// What [`list`](Self::list) says of one stack.
    pub fn summary(&self, name: &StackName) -> Result<Summary, Error> {
        summarize(&self.stack(name)?)
    }

    /// The state at some moment during the call. Takes no lock and changes nothing.
    pub fn read(&self, name: &StackName, keyring: &Keyring) -> Result<Snapshot, Error> {
        Ok(self.load(name)?.decrypt(keyring)?)
    }

    /// As [`read`](Self::read), with no passphrase.
    pub fn read_sealed(&self, name: &StackName) -> Result<Sealed, Error> {
        Ok(Sealed::new(self.load(name)?))
    }

    /// The salt of the stack's key, if it has ever needed one.
    pub fn salt(&self, name: &StackName) -> Result<Option<String>, Error> {
        let stack = self.stack(name)?;
        stack.view(|head| Ok(stack.state(head)?.salt.or_else(|| head.salt.clone())))
    }

    /// The Pulumi stack that this one was migrated from.
    pub fn origin(&self, name: &StackName) -> Result<Option<Origin>, Error> {
        Ok(self.stack(name)?.head()?.0.origin)
    }

    /// The state as a Pulumi deployment. Secrets are in clear given a keyring, and ciphertext otherwise. `adapt` adds
    /// what a resource's provider needs in Pulumi.
    pub fn export(
        &self,
        name: &StackName,
        show_secrets: Option<&Keyring>,
        adapt: fn(&mut Resource),
    ) -> Result<String, Error> {
        export::deployment(self.load(name)?, show_secrets, adapt)
    }

    /// As [`export`](Self::export), for the state that an update in the history left.
    pub fn export_version(
        &self,
        name: &StackName,
        version: u64,
        show_secrets: Option<&Keyring>,
        adapt: fn(&mut Resource),
    ) -> Result<String, Error> {
        let stack = self.stack(name)?;
        export::deployment(stack.view(|head| history::state_of(&stack, head, version))?, show_secrets, adapt)
    }

    /// The stack's updates, newest first.
    pub fn history(&self, name: &StackName) -> Result<Vec<Update>, Error> {
        history::updates(&self.stack(name)?)
    }

    /// The configuration that an update ran with. Without a keyring, each secret holds the text `[secret]`.
    pub fn config_of(&self, name: &StackName, update: &Update, keyring: Option<&Keyring>) -> Result<Config, Error> {
        let Some(file) = &update.config else { return Ok(Config::new()) };
        Ok(self.stack(name)?.config(file).map_err(history::in_the_past)?.open(keyring)?)
    }

    /// Locks the stack, waiting up to `lock_wait` for it, and reads it. `salt` is the stack file's, which is used if the
    /// state has none yet.
    pub async fn open(
        &self,
        name: &StackName,
        keyring: &Keyring,
        salt: Option<&str>,
        lock_wait: Duration,
    ) -> Result<(Snapshot, StackStore), Error> {
        let (keyring, salt) = (keyring.clone(), salt.map(str::to_owned));
        let (snapshot, writer) =
            self.locked(name, lock_wait, move |stack, lock| Writer::open(stack, lock, keyring, salt)).await?;
        Ok((snapshot, StackStore::new(writer)))
    }

    /// Returns a damaged stack to its last good version. `None`, with no change, if it is not damaged.
    pub async fn restore(
        &self,
        name: &StackName,
        keyring: &Keyring,
        lock_wait: Duration,
    ) -> Result<Option<Restored>, Error> {
        let keyring = keyring.clone();
        self.locked(name, lock_wait, move |stack, lock| restore::restore(stack, lock, keyring)).await
    }

    /// Deletes the stack and its history. One that has resources, or is damaged, needs `force`.
    pub async fn remove(&self, name: &StackName, force: bool, lock_wait: Duration) -> Result<(), Error> {
        self.locked(name, lock_wait, move |stack, lock| remove(&stack, lock, force)).await
    }

    /// Locks a stack to give it another name. One whose renaming was cut short can be given only that name.
    pub async fn begin_rename(
        &self,
        name: &StackName,
        new_name: &StackName,
        keyring: &Keyring,
        lock_wait: Duration,
    ) -> Result<Renaming, Error> {
        let (target, keyring) = (self.stack(new_name)?, keyring.clone());
        self.locked(name, lock_wait, move |stack, lock| Renaming::begin(stack, lock, target, keyring)).await
    }

    /// Asks the run that holds the stack's lock to stop, and waits for that. Returns who it was, if anyone.
    pub async fn cancel(&self, name: &StackName, patience: Duration) -> Result<Option<String>, Error> {
        let stack = self.stack(name)?;
        spawn_blocking(move || stack.cancel(patience)).await?
    }

    pub fn tags(&self, name: &StackName) -> Result<Tags, Error> {
        let stack = self.stack(name)?;
        tags::read(&stack, &stack.head()?.0.lineage)
    }

    /// `None` removes the tag.
    pub async fn set_tag(
        &self,
        name: &StackName,
        tag: String,
        value: Option<String>,
        lock_wait: Duration,
    ) -> Result<(), Error> {
        self.locked(name, lock_wait, move |stack, _lock| tags::set(&stack, tag, value)).await
    }

    async fn locked<T: Send + 'static>(
        &self,
        name: &StackName,
        wait: Duration,
        work: impl FnOnce(Stack, Lock) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let stack = self.stack(name)?;
        spawn_blocking(move || stack.lock(wait).and_then(|lock| work(stack, lock))).await?
    }

    fn load(&self, name: &StackName) -> Result<Stored, Error> {
        let stack = self.stack(name)?;
        stack.view(|head| stack.state(head))
    }

    fn stack(&self, name: &StackName) -> Result<Stack, Error> {
        if let Medium::Disk(disk) = &self.0 {
            disk.refuse_case_collision(name)?;
        }
        Ok(Stack { name: name.clone(), medium: self.0.clone() })
    }
}

fn summarize(stack: &Stack) -> Result<Summary, Error> {
    stack.view(|head| {
        let stored = stack.state(head)?;
        let last_run = head.updates.last().map(|update| update.ended.unwrap_or(update.started));
        let last_update = last_run.max(stored.updated);
        Ok(Summary { last_update, resources: stored.snapshot.len(), in_progress: stack.is_locked()? })
    })
}

fn remove(stack: &Stack, lock: Lock, force: bool) -> Result<(), Error> {
    let version = stack.storage().get(&stack.name, HEAD)?.map(|found| found.version);
    if !stack.exists()? {
        return Err(stack.not_found());
    }
    if !force && let resources @ 1.. = stack.state(&stack.head()?.0)?.snapshot.len() {
        return Err(Error::NotEmpty { name: stack.name.clone(), resources });
    }
    stack.erase(lock, version.as_ref())
}

/// Where a self-managed Pulumi backend may keep this stack. Its older layout has no folders for projects.
pub(crate) fn pulumi_checkpoints(name: &StackName) -> Vec<String> {
    let stems = [format!("{}/{}", name.project(), name.stack()), name.stack().to_owned()];
    let forms = |stem: &String| ["", ".gz", ".zst"].map(|packing| format!(".pulumi/stacks/{stem}.json{packing}"));
    stems.iter().flat_map(forms).collect()
}

/// The checkpoint of this stack in a self-managed Pulumi backend, where `root` is the folder that holds `.pulumi`.
pub fn find_pulumi_stack(root: &Path, name: &StackName) -> Result<Option<PathBuf>, Error> {
    for path in pulumi_checkpoints(name).into_iter().map(|relative| root.join(relative)) {
        if disk::exists(&path)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}
