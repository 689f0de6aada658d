//! The Engine service as a plugin sees it, which is its log.

use std::io;
use std::net::SocketAddr;

use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status};
use windlass_engine::{Reporter, Severity};
use windlass_model::{STACK_TYPE, Urn};

use crate::own_user;
use crate::wire::proto::engine_server::{Engine, EngineServer};
use crate::wire::proto::{self, Empty};

/// Serves until it is dropped.
pub(super) struct LogServer {
    pub address: SocketAddr,
    _task: AbortOnDropHandle<Result<(), tonic::transport::Error>>,
}

struct Log {
    reporter: Reporter,
    provider: Urn,
}

impl LogServer {
    pub fn start(provider: &Urn, reporter: &Reporter) -> io::Result<Self> {
        let (address, incoming) = own_user::listen()?;
        let log = EngineServer::new(Log { reporter: reporter.clone(), provider: provider.clone() });
        let serving = tonic::transport::Server::builder().add_service(log).serve_with_incoming(incoming);
        Ok(Self { address, _task: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }
}

#[tonic::async_trait]
impl Engine for Log {
    async fn log(&self, request: Request<proto::LogRequest>) -> Result<Response<Empty>, Status> {
        let request = request.into_inner();
        let severity = Severity::from(request.severity());
        let message = String::from_utf8_lossy(&request.message);
        self.reporter.about(request.urn.parse().ok()).diagnostic(severity, message.trim_end());
        Ok(Response::new(Empty {}))
    }

    async fn set_root_resource(&self, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        Ok(Response::new(Empty {}))
    }

    async fn get_root_resource(&self, _: Request<Empty>) -> Result<Response<proto::GetRootResourceResponse>, Status> {
        let (stack, project) = (self.provider.stack(), self.provider.project());
        let root = Urn::new(stack, project, None, STACK_TYPE, &format!("{project}-{stack}"));
        let urn = root.map_err(|error| Status::internal(error.to_string()))?.to_string();
        Ok(Response::new(proto::GetRootResourceResponse { urn }))
    }

    /// The range is of Pulumi's versions, and says nothing about ours.
    async fn require_pulumi_version(
        &self,
        _: Request<proto::RequirePulumiVersionRequest>,
    ) -> Result<Response<Empty>, Status> {
        Ok(Response::new(Empty {}))
    }
}
