//! Running a program that prints credentials.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::{Instant, interval_at, sleep, timeout};

use crate::WarningHandler;

/// Long enough for someone to log in with a browser.
const TIME_LIMIT: Duration = Duration::from_secs(300);
/// A program that takes this long may be waiting for its user, so what it has said is passed on.
const PROMPT_DELAY: Duration = Duration::from_secs(3);
/// How long output is awaited after the program has ended. A daemon that it started can hold the pipes for ever.
const DRAIN_LIMIT: Duration = Duration::from_millis(500);
const LONGEST_OUTPUT: u64 = 1 << 20;

pub(super) enum Failure {
    NotInstalled,
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotInstalled,
            _ => Self::Other(format!("it cannot be run: {error}")),
        }
    }
}

/// Runs a program with no terminal and returns its standard output, which no failure ever quotes.
pub(super) async fn output(mut command: Command, on_prompt: Option<&WarningHandler>) -> Result<Vec<u8>, Failure> {
    let name = command.as_std().get_program().to_string_lossy().into_owned();
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (mut stdout, mut stderr) = (Capture::of(child.stdout.take()), Capture::of(child.stderr.take()));
    let mut prompts = interval_at(Instant::now() + PROMPT_DELAY, PROMPT_DELAY);
    let mut limit = std::pin::pin!(sleep(TIME_LIMIT));
    let mut shown = 0;
    let status = loop {
        tokio::select! {
            status = child.wait() => break Some(status?),
            () = &mut limit => break None,
            () = stdout.read_some(), if stdout.is_open() => {}
            () = stderr.read_some(), if stderr.is_open() => {}
            _ = prompts.tick() => if let Some(on_prompt) = on_prompt.filter(|_| shown < stderr.bytes.len()) {
                on_prompt(&format!("`{name}` says: {}", String::from_utf8_lossy(&stderr.bytes[shown..]).trim()));
                shown = stderr.bytes.len();
            },
        }
    };
    let _ = timeout(DRAIN_LIMIT, async { tokio::join!(stdout.read_rest(), stderr.read_rest()) }).await;
    let ending = match status {
        Some(status) if status.success() => return Ok(stdout.bytes),
        Some(status) => format!("it failed ({status})"),
        None => format!("it did not finish in {} seconds", TIME_LIMIT.as_secs()),
    };
    Err(Failure::Other(match String::from_utf8_lossy(&stderr.bytes).trim() {
        "" => ending,
        said => format!("{ending}: {said}"),
    }))
}

/// What has come through a pipe. The pipe is closed at the size limit, which stops a program that never ends.
struct Capture<R> {
    pipe: Option<tokio::io::Take<R>>,
    bytes: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Capture<R> {
    fn of(pipe: Option<R>) -> Self {
        Self { pipe: pipe.map(|pipe| pipe.take(LONGEST_OUTPUT)), bytes: Vec::new() }
    }

    fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    async fn read_some(&mut self) {
        if let Some(pipe) = &mut self.pipe
            && !matches!(pipe.read_buf(&mut self.bytes).await, Ok(1..))
        {
            self.pipe = None;
        }
    }

    async fn read_rest(&mut self) {
        while self.is_open() {
            self.read_some().await;
        }
    }
}
