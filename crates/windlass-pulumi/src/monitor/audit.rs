//! Notices the requests that fail outside their handlers: too large, undecodable, or abandoned. A resource that went
//! unheard must not pass for one that the program no longer wants.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::NamedService;
use tonic::{Code, Status};

use super::Session;

#[derive(Clone)]
pub(super) struct Audited<S> {
    pub service: S,
    pub session: Arc<Session>,
}

impl<S: NamedService> NamedService for Audited<S> {
    const NAME: &'static str = S::NAME;
}

impl<S, In, Out> Service<http::Request<In>> for Audited<S>
where
    S: Service<http::Request<In>, Response = http::Response<Out>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<S::Response, S::Error>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.service.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<In>) -> Self::Future {
        let (session, uri) = (self.session.clone(), request.uri().clone());
        session.unanswered.fetch_add(1, Ordering::SeqCst);
        let response = self.service.call(request);
        Box::pin(async move {
            let response = response.await?;
            // Our handlers fail with UNKNOWN, and SDKs probe for newer methods and fall back on UNIMPLEMENTED.
            let is_expected = |status: &Status| matches!(status.code(), Code::Ok | Code::Unknown | Code::Unimplemented);
            if let Some(status) = Status::from_header_map(response.headers()).filter(|status| !is_expected(status)) {
                session.fail(&format!("the program's request to {} failed: {}", uri.path(), status.message()));
            }
            session.unanswered.fetch_sub(1, Ordering::SeqCst);
            Ok(response)
        })
    }
}
