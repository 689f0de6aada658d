//! Whole objects, written and deleted on condition of their version: what a record store needs.

use http::Method;
use serde_json::{Value, json};

use super::Cluster;
use crate::connection::Request;
use crate::{Error, ObjectRef, Result};

impl Cluster {
    /// Replaces the object that has this `resourceVersion`, or with `None` creates it. Returns `None`, having changed
    /// nothing, if it is otherwise. That includes meeting an earlier attempt of this very call, whose reply was lost.
    pub async fn put_if(&self, object: &ObjectRef, mut body: Value, version: Option<&str>) -> Result<Option<Value>> {
        body["apiVersion"] = object.kind().api_version().into();
        body["kind"] = object.kind().kind.as_str().into();
        body["metadata"]["name"] = object.name().into();
        body["metadata"]["resourceVersion"] = version.into();
        let request = match version {
            Some(_) => Request::write(Method::PUT, object, "application/json", &body)?,
            None => Request::write(Method::POST, object, "application/json", &body)?
                .at(object.kind().collection_path(object.namespace())?),
        };
        match self.send_for_object(request).await {
            Ok((_, written)) => Ok(Some(written)),
            Err(error) if is_unmet_condition(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Deletes the object, given a `resourceVersion` only if it still has that. It is no error if nothing is deleted.
    pub async fn delete_if(&self, object: &ObjectRef, version: Option<&str>) -> Result<()> {
        let options = json!({ "preconditions": { "resourceVersion": version } });
        match self.send_for_object(Request::write(Method::DELETE, object, "application/json", &options)?).await {
            Err(error) if !is_unmet_condition(&error) => Err(error),
            _ => Ok(()),
        }
    }
}

fn is_unmet_condition(error: &Error) -> bool {
    matches!(
        error.latest(),
        Error::AlreadyExists { .. }
            | Error::Conflict { .. }
            | Error::NotFound { .. }
            | Error::ResourceVersionRefused { .. }
    )
}
