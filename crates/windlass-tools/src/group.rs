//! Child processes that end with us, along with everything they start.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// From SIGINT to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const WATCHDOG: &str =
    r#"trap '' HUP INT TERM TTIN TTOU; read -r line; [ $# = 0 ] || /bin/rm -rf -- "$1"; kill -s KILL 0"#;

/// A process group, killed when this is dropped.
pub struct Group {
    id: Pid,
    /// Waits on a pipe that only we hold, and kills the group when that closes. This covers our own death by SIGKILL
    /// on every Unix. As the group's leader it also keeps the id from being reused while we may still signal it.
    _watchdog: Child,
}

impl Group {
    /// `scratch` is a folder to remove if we die while the group lives.
    pub fn new(scratch: Option<&Path>) -> io::Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "sh"])
            .args(scratch)
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| io::Error::other(format!("/bin/sh: {error}")))?;
        let id = watchdog.id().and_then(|id| id.try_into().ok()).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Self { id: Pid::from_raw(id), _watchdog: watchdog })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id.as_raw()).spawn()
    }

    /// Waits for `child`, or interrupts it when `stop` comes first, which gives `None`.
    pub async fn end_with(self, mut child: Child, stop: impl Future<Output = ()>) -> io::Result<Option<ExitStatus>> {
        tokio::select! {
            status = child.wait() => return status.map(Some),
            () = stop => self.signal(Signal::SIGINT),
        }
        if timeout(GRACE, child.wait()).await.is_err() {
            child.kill().await?;
        }
        Ok(None)
    }

    fn signal(&self, signal: Signal) {
        // It fails only if nothing is left to signal.
        let _ = killpg(self.id, signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_watchdog_ends_the_group_and_removes_its_folder_when_its_pipe_closes() {
        let scratch = tempfile::tempdir().unwrap();
        let mut group = Group::new(Some(scratch.path())).unwrap();
        let mut child = group.spawn(Command::new("sleep").arg("1000")).unwrap();
        drop(group._watchdog.stdin.take());
        assert_eq!(child.wait().await.unwrap().code(), None);
        assert!(!scratch.path().exists());
    }
}
