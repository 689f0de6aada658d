//! Runs a child process in a group that ends with us, and reports its output by line.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;
use windlass_engine::{Reporter, Stream};
use windlass_tools::Group;

/// Linux refuses to start a process with a variable of more than 128 KiB.
pub(crate) const MAX_VARIABLE_BYTES: usize = 120 << 10;
/// How long we read on after the end, in case a process that left the group still holds the pipes.
const DRAIN: Duration = Duration::from_secs(1);
/// A longer line is reported in pieces.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// Runs `command` to its end, reporting its output. `None` if `stop` came first.
pub(crate) async fn supervise(
    mut command: Command,
    reporter: &Reporter,
    stop: impl Future<Output = ()>,
) -> io::Result<Option<ExitStatus>> {
    let group = Group::new(None)?;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = group.spawn(&mut command)?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let output =
        futures::future::join(relay(stdout, Stream::Stdout, reporter), relay(stderr, Stream::Stderr, reporter));
    let ending = group.end_with(child, stop);
    tokio::pin!(output, ending);
    tokio::select! {
        _ = &mut output => ending.await,
        status = &mut ending => {
            let _ = timeout(DRAIN, output).await;
            status
        }
    }
}

async fn relay(pipe: Option<impl AsyncRead + Unpin>, stream: Stream, reporter: &Reporter) {
    let Some(mut reader) = pipe.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        reporter.output(stream, String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']));
        line.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
    use windlass_engine::Event;

    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        command
    }

    async fn next_line(events: &mut UnboundedReceiver<Event>) -> String {
        let Some(Event::ProgramOutput { line, .. }) = events.recv().await else { panic!("no more output") };
        line
    }

    #[tokio::test]
    async fn output_comes_by_line_and_a_grandchild_on_the_pipes_does_not_hold_us() {
        let (sender, mut events) = unbounded_channel();
        let script = r"sleep 1000 & cat; printf 'a\377\r\nlast'; exit 3";
        let status = supervise(shell(script), &Reporter::new(sender), pending()).await.unwrap();
        assert_eq!(status.unwrap().code(), Some(3));
        assert_eq!([next_line(&mut events).await, next_line(&mut events).await], ["a\u{fffd}", "last"]);
    }

    #[tokio::test]
    async fn a_child_that_ignores_the_interrupt_is_killed() {
        let (sender, mut events) = unbounded_channel();
        let stop = async { assert_eq!(next_line(&mut events).await, "ready") };
        let status = supervise(shell("trap '' INT; echo ready; sleep 1000"), &Reporter::new(sender), stop).await;
        assert_eq!(status.unwrap(), None);
    }
}
