//! The owner's hold on a supervisor process.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::error::{Error, IoContext};
use crate::layout::{PLAN, SUPERVISOR_LOG};
use crate::protocol::{DETACH, Outcome, Plan};

/// Ends the supervisor, and waits for it, when dropped.
#[derive(Debug)]
pub struct Supervisor(Option<Child>);

impl Supervisor {
    /// Returns once the sandbox in `folder` is ready.
    pub fn start(mut command: Command, folder: &Path, plan: &Plan) -> Result<Self, Error> {
        let (plan_file, log) = (folder.join(PLAN), folder.join(SUPERVISOR_LOG));
        let json = serde_json::to_vec(plan).map_err(io::Error::from);
        json.and_then(|json| fs::write(&plan_file, json)).doing_to("write", &plan_file)?;
        command.arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(File::create(&log).doing_to("create", &log)?);
        let mut child = command.spawn().doing_to("run", command.get_program().as_ref())?;

        let mut line = String::new();
        let read = child.stdout.as_mut().map(|stdout| BufReader::new(stdout).read_line(&mut line));
        let supervisor = Self(Some(child));
        read.transpose().doing("hear from the sandbox's supervisor")?;
        serde_json::from_str::<Outcome>(&line)
            .unwrap_or_else(|_| Err(format!("its supervisor ended early\n{}", windlass_tools::log_tail(&log))))
            .map_err(Error::Supervisor)?;
        Ok(supervisor)
    }

    /// Lets the supervisor outlive this process.
    pub fn detach(mut self) -> Result<(), Error> {
        if let Some(stdin) = self.0.as_mut().and_then(|child| child.stdin.as_mut()) {
            stdin.write_all(DETACH.as_bytes()).doing("detach the sandbox's supervisor")?;
        }
        self.0 = None;
        Ok(())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let Some(mut child) = self.0.take() else { return };
        drop(child.stdin.take());
        if let Some(mut stdout) = child.stdout.take() {
            // Waits for the exit without reaping, so the id below cannot have passed to another process.
            let _ = io::copy(&mut stdout, &mut io::sink());
        }
        if let Ok(group) = i32::try_from(child.id()) {
            // Finds something only if the supervisor was killed, on a system where its children survive that.
            let _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
        }
        let _ = child.wait();
    }
}
