//! The gRPC server that a program talks to: ResourceMonitor and Engine on one loopback port.

mod audit;
mod engine;
mod resources;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::transport::server::TcpIncoming;
use windlass_engine::{Monitor, Severity};
use windlass_model::Urn;

use crate::wire::Codec;
use crate::wire::proto::engine_server::EngineServer;
use crate::wire::proto::resource_monitor_server::ResourceMonitorServer;

/// The SDKs' own limit.
const MAX_MESSAGE_BYTES: usize = 400 << 20;

/// The text of the status for a request whose failure we have reported. When the program logs it back, we know it.
const ALREADY_REPORTED: &str = "Windlass has reported why this request failed";

/// Serves one run of one program, until it is dropped.
pub(crate) struct Server {
    pub address: SocketAddr,
    session: Arc<Session>,
    _task: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

struct Session {
    monitor: Monitor,
    codec: Codec,
    stack: OnceLock<Urn>,
    /// An error has been reported, by the program, the engine or us.
    failed: AtomicBool,
    /// Requests that are under way or were abandoned.
    unanswered: AtomicUsize,
}

impl Server {
    pub fn start(monitor: Monitor) -> io::Result<Self> {
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into())?.with_nodelay(Some(true));
        let address = incoming.local_addr()?;
        let session = Arc::new(Session {
            monitor,
            codec: Codec::default(),
            stack: OnceLock::new(),
            failed: AtomicBool::new(false),
            unanswered: AtomicUsize::new(0),
        });
        let resources = ResourceMonitorServer::from_arc(session.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let serving = tonic::transport::Server::builder()
            .add_service(audit::Audited { service: resources, session: session.clone() })
            .add_service(EngineServer::from_arc(session.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .serve_with_incoming(incoming);
        Ok(Self { address, session, _task: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }

    pub fn has_reported_error(&self) -> bool {
        self.session.has_failed()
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

    /// Fails the run, whatever the program makes of the status.
    fn fail(&self, message: &str) -> Status {
        self.monitor.log(Severity::Error, None, message);
        self.already_reported()
    }

    fn already_reported(&self) -> Status {
        self.failed.store(true, Ordering::SeqCst);
        Status::unknown(ALREADY_REPORTED)
    }
}
