//! The gRPC server that a program talks to: ResourceMonitor and Engine on one loopback port.

mod audit;
mod callbacks;
mod engine;
mod resources;

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use windlass_engine::{Monitor, Severity};
use windlass_model::Urn;

use self::callbacks::Peer;
use crate::own_user;
use crate::wire::MAX_MESSAGE_BYTES;
use crate::wire::proto::engine_server::EngineServer;
use crate::wire::proto::resource_monitor_server::ResourceMonitorServer;

/// The text of the status for a request whose failure we have reported. When the program logs it back, we know it.
const ALREADY_REPORTED: &str = "Windlass has reported why this request failed";

/// Serves one program, or one plugin that registers resources, until it is dropped.
pub(crate) struct Server {
    pub address: SocketAddr,
    session: Arc<Session>,
    _task: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

struct Session {
    peer: Arc<Peer>,
    stack: OnceLock<Urn>,
    signalled: AtomicBool,
    /// The SDK has asked about a feature that is younger than the shutdown signal of inline programs.
    expects_signal: AtomicBool,
    /// An error has been reported, by the program, the engine or us.
    failed: AtomicBool,
    /// Requests that are under way or were abandoned.
    unanswered: AtomicUsize,
    has_hooks: AtomicBool,
    voucher: OnceLock<Box<dyn Fn() -> BoxFuture<'static, bool> + Send + Sync>>,
}

impl Server {
    /// The paths of assets start at `folder`.
    pub fn start(monitor: Monitor, folder: &Path) -> io::Result<Self> {
        let (address, incoming) = own_user::listen()?;
        let session = Arc::new(Session {
            peer: Arc::new(Peer::new(monitor, folder)),
            stack: OnceLock::new(),
            signalled: AtomicBool::new(false),
            expects_signal: AtomicBool::new(false),
            failed: AtomicBool::new(false),
            unanswered: AtomicUsize::new(0),
            has_hooks: AtomicBool::new(false),
            voucher: OnceLock::new(),
        });
        let resources = ResourceMonitorServer::from_arc(session.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let serving = tonic::transport::Server::builder()
            .add_service(audit::Audited { service: resources, session: session.clone() })
            .add_service(EngineServer::from_arc(session.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .serve_with_incoming(incoming);
        Ok(Self { address, session, _task: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }

    /// `has_finished` says whether a program that signals its shutdown has truly run to its end. Without that word,
    /// nothing is deleted while it lives, and so its delete hooks cannot run.
    pub fn vouch_with<F>(&self, has_finished: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.session.voucher.get_or_init(|| Box::new(move || Box::pin(has_finished())));
    }

    pub fn has_reported_error(&self) -> bool {
        self.session.has_failed()
    }

    /// Whether the program has said that it is shutting down.
    pub fn has_signalled(&self) -> bool {
        self.session.signalled.load(Ordering::SeqCst)
    }

    /// Whether its SDK is known to send that signal after every program that has not thrown.
    pub fn expects_signal(&self) -> bool {
        self.session.expects_signal.load(Ordering::SeqCst)
    }

    /// Whether the program registered its stack, and every request of its was answered.
    pub fn heard_everything(&self) -> bool {
        self.session.stack.get().is_some() && self.session.unanswered.load(Ordering::SeqCst) == 0
    }
}

impl Session {
    fn has_failed(&self) -> bool {
        self.failed.load(Ordering::SeqCst)
    }

    /// Whether the deletes must start now, during the shutdown signal. Any other program first has to exit cleanly.
    async fn must_complete_alive(&self) -> bool {
        let Some(has_finished) = self.voucher.get().filter(|_| self.has_hooks.load(Ordering::SeqCst)) else {
            return false;
        };
        let is_vouched_for = has_finished().await;
        let heard_all_else = self.stack.get().is_some() && self.unanswered.load(Ordering::SeqCst) == 1;
        is_vouched_for && heard_all_else && !self.has_failed()
    }

    /// Fails the run, whatever the program makes of the status.
    fn fail(&self, message: &str) -> Status {
        self.peer.monitor.log(Severity::Error, None, message);
        self.already_reported()
    }

    fn already_reported(&self) -> Status {
        self.failed.store(true, Ordering::SeqCst);
        Status::unknown(ALREADY_REPORTED)
    }
}
