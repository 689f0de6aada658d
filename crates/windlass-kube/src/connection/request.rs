//! A request, described without any I/O.

use std::fmt::{Display, Write};
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use serde::Serialize;

use crate::error::Subject;
use crate::object::url_encoded;
use crate::{Error, ObjectRef, Result, json};

/// When a failed request may be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Repeat {
    /// Sending it twice does what sending it once does.
    Freely,
    IfSurelyRejected,
    /// Nice to have, and not worth a wait.
    Never,
}

pub(crate) struct Request<'a> {
    pub(super) method: Method,
    /// The path and the query.
    pub(super) target: String,
    pub(super) body: Option<(&'static str, Bytes)>,
    pub(super) subject: Subject<'a>,
    pub(super) repeat: Repeat,
    /// Shortens the connection's timeout for each attempt.
    pub(super) timeout: Duration,
    pub(super) accept: &'static str,
    /// Whether the server's warnings are passed on.
    pub(super) warns: bool,
    pub(super) dry_run: bool,
}

impl<'a> Request<'a> {
    pub(crate) fn get(path: String, subject: Subject<'a>) -> Self {
        Self {
            method: Method::GET,
            target: path,
            body: None,
            subject,
            repeat: Repeat::Freely,
            timeout: Duration::MAX,
            accept: "application/json, */*",
            warns: true,
            dry_run: false,
        }
    }

    pub(crate) fn write(
        method: Method,
        object: &'a ObjectRef,
        content_type: &'static str,
        body: &impl Serialize,
    ) -> Result<Self> {
        let body = json::encode(body).map_err(|error| Error::Rejected { code: 400, message: error.to_string() })?;
        Ok(Self {
            method,
            body: Some((content_type, body.into())),
            ..Self::get(object.path()?, Subject::Object(object))
        })
    }

    /// Sends it elsewhere than to its subject, and without any query so far.
    pub(crate) fn with_path(self, path: String) -> Self {
        Self { target: path, ..self }
    }

    pub(crate) fn query(mut self, key: &'static str, value: impl Display) -> Self {
        let separator = if self.target.contains('?') { '&' } else { '?' };
        // Writing to a string cannot fail.
        let _ = write!(self.target, "{separator}{key}={}", url_encoded(&value.to_string()));
        self
    }

    pub(crate) fn query_some(self, key: &'static str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.query(key, value),
            None => self,
        }
    }

    pub(crate) fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self.query_some("dryRun", dry_run.then_some("All")) }
    }

    pub(crate) fn within(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub(crate) fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json", ..self }
    }

    /// The user did not choose its kind, so a deprecation is no news for them.
    pub(crate) fn without_warnings(self) -> Self {
        Self { warns: false, ..self }
    }

    pub(crate) fn not_repeatable(self) -> Self {
        Self { repeat: Repeat::IfSurelyRejected, ..self }
    }

    pub(crate) fn best_effort(self) -> Self {
        Self { repeat: Repeat::Never, ..self }
    }

    /// Whether it can change the cluster.
    pub(super) fn writes(&self) -> bool {
        self.method != Method::GET && !self.dry_run
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_value_cannot_add_a_parameter() {
        let request = Request::get("/api".into(), Subject::Server).query("a", "x=1&dryRun=All").query("b", 2);
        assert_eq!(request.target, "/api?a=x%3D1%26dryRun%3DAll&b=2");
    }
}
