use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, IoContext};

/// A command that writes to `log`, reads nothing and, on Linux, is killed when the thread that spawns it ends.
pub fn background_command(program: &Path, log: &Path) -> Result<Command, Error> {
    let stdout = File::create(log).doing_to("create", log)?;
    let stderr = stdout.try_clone().doing_to("open", log)?;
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
