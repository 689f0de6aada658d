//! Requests that another program makes through us.

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use tokio::time::Instant;
use tower::ServiceExt;

use super::credentials::Session;
use super::{Access, Connection, DEFAULT_TIMEOUT, MOST_RENEWALS, ReplyBody};
use crate::{Error, Result};

impl Connection {
    pub(crate) async fn relay(&self, request: Request<Bytes>) -> Result<Response<ReplyBody>> {
        if self.access == Access::Preview && request.method() != Method::GET {
            return Err(Error::WriteInPreview { request: format!("{} {}", request.method(), request.uri().path()) });
        }
        if let Some(limit) = &self.rate_limit {
            tokio::time::sleep(limit.reserve(Instant::now())).await;
        }
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let _slot = self.slots.take().await;
        let mut renewals = 0;
        loop {
            let session = self.authenticator.session().await?;
            let sending = self.authenticator.http(&session)?.oneshot(self.readdress(&session, &request)?);
            let reply = tokio::time::timeout(timeout, sending)
                .await
                .map_err(|_| self.interrupted(format!("timed out after {timeout:?}")))?
                .map_err(|error| self.transport_error(&error))?;
            if reply.status() != StatusCode::UNAUTHORIZED {
                session.accept();
                return Ok(reply);
            }
            if renewals == MOST_RENEWALS || !session.reject() {
                return Ok(reply);
            }
            renewals += 1;
        }
    }

    fn readdress(&self, session: &Session, request: &Request<Bytes>) -> Result<Request<Full<Bytes>>> {
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        let mut builder = Request::builder().method(request.method()).uri(format!("{}{target}", self.server));
        // The server names a field manager after the user agent.
        for name in [ACCEPT, CONTENT_TYPE, USER_AGENT] {
            if let Some(value) = request.headers().get(&name) {
                builder = builder.header(name, value);
            }
        }
        if let Some(authorization) = &session.authorization {
            builder = builder.header(AUTHORIZATION, authorization);
        }
        let body = Full::new(request.body().clone());
        builder.body(body).map_err(|error| Error::Rejected { code: 400, message: error.to_string() })
    }
}
