//! Ctrl-C, SIGTERM and `cancel`. The first one stops a run cleanly; the second, or one outside a run, exits at once.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use windlass_state::CancelProbe;

use crate::display;
use crate::error::EXIT_CANCELLED;

/// A backend that has stalled must not hold the user up. The journal has all that the next run needs.
const LONGEST_STOP: Duration = Duration::from_millis(4800);
const CANCEL_POLL: Duration = Duration::from_millis(250);
const GAVE_UP: &str = "The run did not stop in time. The next one settles what was under way.\n";

static RUN: Mutex<Option<(CancellationToken, TaskTracker)>> = Mutex::new(None);

fn current_run() -> MutexGuard<'static, Option<(CancellationToken, TaskTracker)>> {
    RUN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn listen() -> io::Result<()> {
    let (mut interrupts, mut terminations) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                Some(()) = interrupts.recv() => {}
                Some(()) = terminations.recv() => {}
                else => return,
            }
            stop("Stopping. Interrupt again to exit at once.");
        }
    });
    Ok(())
}

/// Treats `windlass cancel` as a signal, until the result is dropped.
pub fn on_cancel(is_cancelled: CancelProbe) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        while !is_cancelled() {
            tokio::time::sleep(CANCEL_POLL).await;
        }
        display::print_note("`windlass cancel` has asked this run to stop.");
        stop("Stopping.");
    }))
}

fn stop(note: &str) {
    let Some((run, awaited)) = current_run().take() else {
        // The shell's prompt would otherwise follow a question of ours, or the terminal's `^C`, on the same line.
        display::exit(EXIT_CANCELLED, if io::stderr().is_terminal() { "\n" } else { "" })
    };
    run.cancel();
    tokio::spawn(async move {
        awaited.close();
        awaited.wait().await;
        tokio::time::sleep(LONGEST_STOP).await;
        display::exit(EXIT_CANCELLED, GAVE_UP)
    });
    display::print_note(note);
}

/// While `work` runs, the first signal cancels `token` and does not end the process.
pub async fn stopping_with<T>(token: &CancellationToken, work: impl Future<Output = T>) -> T {
    stopping_after(token, TaskTracker::new(), work).await
}

/// As [`stopping_with`], but the time allowed for stopping starts only when nothing is `awaited` any more.
pub async fn stopping_after<T>(token: &CancellationToken, awaited: TaskTracker, work: impl Future<Output = T>) -> T {
    *current_run() = Some((token.clone(), awaited));
    let result = work.await;
    *current_run() = None;
    result
}
