//! The Engine service, which is mostly the program's log.

use std::sync::atomic::Ordering;

use tonic::{Request, Response, Status};
use windlass_engine::Severity;

use super::{ALREADY_REPORTED, Session};
use crate::wire::proto::{self, Empty, engine_server::Engine};

/// How SDKs end their complaint about a feature that we do not advertise.
const SDK_ADVICE: &str = "Please update the Pulumi CLI";
/// How newer SDKs restate a registration that was answered with FAIL.
const SDK_ECHO: &str = "] failed to register";

#[tonic::async_trait]
impl Engine for Session {
    async fn log(&self, request: Request<proto::LogRequest>) -> Result<Response<Empty>, Status> {
        let request = request.into_inner();
        let severity = Severity::from(request.severity());
        let mut message = String::from_utf8_lossy(&request.message).into_owned();
        if severity == Severity::Error {
            let had_failed = self.failed.swap(true, Ordering::SeqCst);
            if had_failed && (message.contains(ALREADY_REPORTED) || message.contains(SDK_ECHO)) {
                return Ok(Response::new(Empty {}));
            }
            message = message.replace(SDK_ADVICE, "Windlass, which stands in for it here, lacks this feature");
        }
        self.peer.monitor.log(severity, request.urn.parse().ok(), &message);
        Ok(Response::new(Empty {}))
    }

    /// The root is the stack, which we know from its registration.
    async fn set_root_resource(&self, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        Ok(Response::new(Empty {}))
    }

    async fn get_root_resource(&self, _: Request<Empty>) -> Result<Response<proto::GetRootResourceResponse>, Status> {
        let urn = self.stack.get().map(ToString::to_string).unwrap_or_default();
        Ok(Response::new(proto::GetRootResourceResponse { urn }))
    }

    async fn require_pulumi_version(
        &self,
        request: Request<proto::RequirePulumiVersionRequest>,
    ) -> Result<Response<Empty>, Status> {
        let range = request.into_inner().pulumi_version_range;
        let message = format!("the program asks for Pulumi {range}, which does not apply to Windlass");
        self.peer.monitor.log(Severity::Warning, None, &message);
        Ok(Response::new(Empty {}))
    }
}
