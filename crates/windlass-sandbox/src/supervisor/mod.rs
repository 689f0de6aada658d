//! The process that runs a sandbox. Its working directory is the sandbox's folder, and every path here is relative to
//! that, which also keeps the egress socket's path within the system's short limit.

mod children;
mod commands;
mod credentials;
mod egress;
mod startup;

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;
use std::{env, future, panic, thread};

use nix::sys::stat::{Mode, umask};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::error::{Error, IoContext};
use crate::layout::{PLAN, remove_folder};
use crate::protocol::{DETACH, Lifetime, Outcome, Plan};
use children::Children;

/// Runs the sandbox that an owner prepared in `folder`, until it is told to end.
///
/// This takes over the process: its session, working directory, umask, signals, standard input and standard output.
pub fn serve(folder: &Path) -> Result<(), Error> {
    // What the terminal sends to the owner's process group must not cut the cleanup short.
    nix::unistd::setsid().map_err(io::Error::from).doing("start a session for the sandbox")?;
    umask(Mode::S_IRWXG | Mode::S_IRWXO);
    env::set_current_dir(folder).doing_to("enter", folder)?;
    let folder = env::current_dir().doing_to("resolve", folder)?;
    let plan_file = File::open(PLAN).doing_to("open", &folder.join(PLAN))?;
    plan_file.try_lock().map_err(io::Error::from).doing_to("lock", &folder.join(PLAN))?;
    let plan: Plan = serde_json::from_reader(BufReader::new(&plan_file))
        .map_err(io::Error::from)
        .doing_to("read", &folder.join(PLAN))?;

    // A thread of its own, in case the caller's already drives a runtime.
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().doing("start a runtime")?;
        runtime.block_on(supervise(&plan, &plan_file))
    };
    let result = thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|cause| panic::resume_unwind(cause));
    if plan.lifetime == Lifetime::Throwaway {
        remove_folder(&folder)?;
    }
    result
}

async fn supervise(plan: &Plan, plan_file: &File) -> Result<(), Error> {
    let listen = |kind| signal(kind).doing("listen for signals");
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let mut children = Children::default();
    tokio::select! {
        error = run(plan, &mut children) => Err(error),
        () = owner_gone() => Ok(()),
        () = removed(plan_file) => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

/// Starts the sandbox, tells the owner how that went, and returns only if a part of it fails.
async fn run(plan: &Plan, children: &mut Children) -> Error {
    let started = startup::start(plan, children).await;
    report(&started.as_ref().map_err(Error::to_string).copied());
    match started {
        Ok(()) => children.first_exit().await,
        Err(error) => error,
    }
}

fn report(outcome: &Outcome) {
    // This fails only if the owner is gone, which `owner_gone` notices.
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(outcome));
}

async fn owner_gone() {
    let (sender, closed) = oneshot::channel();
    // Not tokio's stdin: a runtime cannot shut down while that is being read.
    thread::spawn(move || sender.send(io::read_to_string(io::stdin()).unwrap_or_default()));
    if closed.await.is_ok_and(|said| said == DETACH) {
        future::pending().await
    }
}

async fn removed(file: &File) {
    while file.metadata().is_ok_and(|metadata| metadata.nlink() > 0) {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn write(name: &str, content: impl AsRef<[u8]>) -> Result<(), Error> {
    fs::write(name, content).doing_to("write", name.as_ref())
}
