//! The plugin process: go-plugin's handshake, and gRPC on a Unix socket.

mod convert;
mod resources;
mod service;
mod tls;

use std::os::unix::process::parent_id;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

use self::proto::grpc_controller_server::{GrpcController, GrpcControllerServer};
use self::proto::provider_server::ProviderServer;
use self::service::Service;
use self::tls::MutualTls;
use crate::context::Consent;

mod proto {
    tonic::include_proto!("tfplugin6");

    pub use controller::{Nothing as Shutdown, grpc_controller_server};

    mod controller {
        tonic::include_proto!("plugin");
    }
}

const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
const PROTOCOL: &str = "6";
/// What upstream's provider accepts.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const ORPHAN_CHECK: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("this Terraform speaks plugin protocol {0}, and Windlass needs {PROTOCOL}: upgrade Terraform")]
    Protocol(String),
    #[error("cannot secure the connection to Terraform: {0}")]
    Tls(String),
    #[error("cannot listen for Terraform in the temporary folder: {0}")]
    Listen(#[from] io::Error),
}

/// Whether Terraform or OpenTofu has started this process as a provider.
pub fn is_plugin_process() -> bool {
    env::var_os(COOKIE.0).is_some_and(|cookie| cookie == COOKIE.1) && env::args_os().len() == 1
}

pub struct Plugin {
    listener: UnixListener,
    tls: Option<MutualTls>,
    /// Only its owner can enter it.
    folder: TempDir,
}

impl Plugin {
    pub fn listen() -> Result<Self, ServeError> {
        let offered = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_else(|_| PROTOCOL.to_owned());
        if !offered.split(',').any(|version| version == PROTOCOL) {
            return Err(ServeError::Protocol(offered));
        }
        let client = env::var("PLUGIN_CLIENT_CERT").ok().filter(|pem| !pem.is_empty());
        let tls = client.map(|pem| MutualTls::new(&pem)).transpose().map_err(|it| ServeError::Tls(it.to_string()))?;
        let parent =
            env::var_os("PLUGIN_UNIX_SOCKET_DIR").filter(|it| !it.is_empty()).map_or_else(env::temp_dir, Into::into);
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("wl").permissions(private).tempdir_in(parent)?;
        Ok(Self { listener: UnixListener::bind(folder.path().join("s"))?, tls, folder })
    }

    /// The line that Terraform waits for on standard output.
    pub fn handshake(&self) -> String {
        let certificate = self.tls.as_ref().map(MutualTls::certificate).unwrap_or_default();
        format!("1|{PROTOCOL}|unix|{}|grpc|{certificate}", self.folder.path().join("s").display())
    }

    /// Serves until Terraform says to stop, or has died.
    pub async fn serve(self, consent: Consent) -> Result<(), ServeError> {
        // Ctrl-C reaches the whole process group. It is for Terraform to say what stops.
        let _ignored = signal(SignalKind::interrupt())?;
        let done = CancellationToken::new();
        let provider = ProviderServer::new(Service::new(consent)).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let routes = Routes::new(provider).add_service(GrpcControllerServer::new(Controller(done.clone()))).prepare();
        let (tls, parent) = (self.tls.map(Arc::new), parent_id());
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    let (stream, tls, routes) = (accepted?.0, tls.clone(), routes.clone());
                    tokio::spawn(async move {
                        match tls {
                            Some(tls) => converse(tls.acceptor.accept(stream).await.ok()?, routes).await,
                            None => converse(stream, routes).await,
                        }
                    });
                }
                () = done.cancelled() => return Ok(()),
                () = tokio::time::sleep(ORPHAN_CHECK) => if parent_id() != parent {
                    return Ok(());
                }
            }
        }
    }
}

/// A broken connection is the client's to report.
async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, routes: Routes) -> Option<()> {
    let mut http = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    http.max_concurrent_streams(None)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await
        .ok()
}

struct Controller(CancellationToken);

#[tonic::async_trait]
impl GrpcController for Controller {
    /// It is never answered: the client kills a plugin whose answer fails, and so must not hear before we have tidied up.
    async fn shutdown(&self, _: tonic::Request<proto::Shutdown>) -> tonic::Result<tonic::Response<proto::Shutdown>> {
        self.0.cancel();
        std::future::pending().await
    }
}
