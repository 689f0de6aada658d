//! Programs that write to a log file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{Command, Stdio};

/// A command that writes to `log`, reads nothing and, on Linux, is killed when the thread that spawns it ends.
pub fn background_command(program: &Path, log: &Path) -> io::Result<Command> {
    let stdout = File::create(log)?;
    let stderr = stdout.try_clone()?;
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
    #[cfg(target_os = "linux")]
    die_with_parent(&mut command);
    Ok(command)
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the signal can only be requested between fork and exec")]
fn die_with_parent(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use nix::errno::Errno;
    use nix::sys::{prctl, signal::Signal};
    use nix::unistd::{getpid, getppid};

    let parent = getpid();
    let request_signal = move || {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        // A parent that died before the request would never cause the signal.
        if getppid() == parent { Ok(()) } else { Err(Errno::ESRCH.into()) }
    };
    // SAFETY: the closure makes two async-signal-safe system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(request_signal) };
}

/// The last lines of a log, for an error message.
pub fn log_tail(log: &Path) -> String {
    const BYTES: u64 = 4096;
    const LINES: usize = 12;
    let read = || -> io::Result<Vec<u8>> {
        let mut file = File::open(log)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES)))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    match read() {
        Ok(bytes) => {
            let text = String::from_utf8_lossy(&bytes);
            let lines: Vec<_> = text.lines().collect();
            lines[lines.len().saturating_sub(LINES)..].join("\n")
        }
        Err(error) => format!("(cannot read {}: {error})", log.display()),
    }
}
