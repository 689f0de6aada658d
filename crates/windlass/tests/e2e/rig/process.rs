use std::fmt;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::eventually;

/// Only a hang takes this long, even with a package install on a busy machine. It outlasts the product's own
/// timeout, so that a stuck wait gets to say why.
const HANG: Duration = Duration::from_secs(900);

/// A command running with no terminal, in a process group of its own. Dropping it kills the group.
pub struct Process {
    child: Child,
    command: String,
    /// Files, not pipes: they never fill up, and can be read at any time.
    streams: TempDir,
    started: Instant,
}

impl Process {
    pub fn spawn(mut command: Command, input: &[u8]) -> Self {
        let streams = tempfile::tempdir().unwrap();
        let path = |name| streams.path().join(name);
        fs::write(path("stdin"), input).unwrap();
        command.stdin(File::open(path("stdin")).unwrap()).process_group(0);
        command.stdout(File::create(path("stdout")).unwrap()).stderr(File::create(path("stderr")).unwrap());
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        Self { child, command: line, streams, started: Instant::now() }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        let status = self.child.try_wait().unwrap();
        let read = |name| String::from_utf8_lossy(&fs::read(self.streams.path().join(name)).unwrap()).into_owned();
        let (stdout, stderr) = (read("stdout"), read("stderr"));
        Output { command: self.command.clone(), status, stdout, stderr, elapsed: self.started.elapsed() }
    }

    /// Waits until either stream holds `text`.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_until(&format!("the output {text:?}"), |output| output.text().contains(text));
    }

    /// Waits for `condition`, such as an object appearing, and fails at once if the command ends without it.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Output) -> bool) {
        loop {
            let output = self.output();
            if condition(&output) {
                return;
            }
            assert!(output.status.is_none() && output.elapsed < HANG, "waited in vain for {what}\n{output}");
            sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Output {
        self.wait_until("the command to end", |output| output.status.is_some());
        self.output()
    }

    /// Signals the command alone.
    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        kill(self.live_id(), signal).unwrap();
    }

    /// Sends SIGINT to the whole group, as Ctrl-C does.
    #[track_caller]
    pub fn interrupt(&mut self) {
        killpg(self.live_id(), Signal::SIGINT).unwrap();
    }

    /// Sends SIGKILL to the whole group.
    #[track_caller]
    pub fn kill(mut self) -> Output {
        killpg(self.live_id(), Signal::SIGKILL).unwrap();
        eventually("the killed command to end", || !self.is_running());
        self.output()
    }

    /// Once a child is reaped its id may belong to another process.
    #[track_caller]
    fn live_id(&mut self) -> Pid {
        assert!(self.is_running(), "the command has ended already\n{}", self.output());
        Pid::from_raw(self.child.id().try_into().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = killpg(Pid::from_raw(self.child.id().try_into().unwrap()), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

/// What a command printed and how it ended. The assertions chain, and show all of it when they fail.
#[derive(Clone)]
pub struct Output {
    command: String,
    /// `None` while it runs.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Output {
    pub fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits_with(0)
    }

    /// An orderly failure: neither a signal nor a panic.
    #[track_caller]
    pub fn failure(self) -> Self {
        let orderly = self.code().is_some_and(|code| code != 0) && !self.stderr.contains("panicked at");
        self.expect(orderly, format_args!("an orderly failure"))
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        let holds = self.code() == Some(code);
        self.expect(holds, format_args!("exit code {code}"))
    }

    /// Either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let holds = self.text().contains(text);
        self.expect(holds, format_args!("{text:?} in the output"))
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let holds = !self.text().contains(text);
        self.expect(holds, format_args!("no {text:?} in the output"))
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        let holds = self.stdout.contains(text);
        self.expect(holds, format_args!("{text:?} on standard output"))
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        let holds = self.stderr.contains(text);
        self.expect(holds, format_args!("{text:?} on standard error"))
    }

    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON on standard output: {error}\n{self}"),
        }
    }

    #[track_caller]
    fn expect(self, holds: bool, what: fmt::Arguments<'_>) -> Self {
        assert!(holds, "expected {what}\n{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, stdout, stderr, elapsed, .. } = self;
        let status = self.status.map_or_else(|| "still running".to_owned(), |status| status.to_string());
        write!(f, "$ {command}\n--- stdout\n{stdout}--- stderr\n{stderr}--- {status}, after {elapsed:.1?}")
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
