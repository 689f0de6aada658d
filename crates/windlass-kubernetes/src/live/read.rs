//! Reads an object by its id, for `.get` and for an import.

use windlass_engine::{Found, ProviderError};
use windlass_kube::fields::{self, FieldPath};
use windlass_kube::{Error, GroupKind};
use windlass_model::{Map, PropertyPath, Urn, Value, carry_secrets, map_from_json};

use super::failure::read_failed;
use super::observe::locate;
use super::{Live, uid_of};
use crate::annotations::AUTONAMED;
use crate::inputs::{object_key, tidy};
use crate::outputs;
use crate::token::{Token, is_patch};

impl Live {
    pub(super) async fn read_by_id(
        &self,
        urn: &Urn,
        id: &str,
        declared: Option<&Map>,
    ) -> Result<Option<Found>, ProviderError> {
        if declared.is_some_and(|inputs| is_patch(urn, inputs)) {
            return Err(ProviderError::rejected("a Patch resource owns no object, so it cannot import one"));
        }
        let session = self.session().await?;
        let Token { api_version, kind } = Token::of(urn)?;
        let served = match (session.cluster.resolve(&api_version, kind).await, kind.strip_suffix("Patch")) {
            (Err(Error::NotServed { .. }), Some(patched)) => session.cluster.resolve(&api_version, patched).await,
            (result, _) => result,
        };
        let served = match served {
            Err(Error::NotServed { served, .. }) if served.is_empty() => return Ok(None),
            served => served.map_err(read_failed)?,
        };
        // As in Pulumi, a bare name is in `default` whatever the provider's namespace.
        let (namespace, name) = id.split_once('/').unwrap_or(("default", id));
        let target = served.locate(Some(namespace), name).map_err(read_failed)?;
        let Some(live) = session.cluster.get(&target).await.map_err(read_failed)? else { return Ok(None) };

        let mut inputs = map_from_json(live.clone());
        if declared.is_none() {
            leave_out(&mut inputs, &fields::attached_by_others(&live));
        }
        inputs.remove("status");
        PropertyPath::of_keys(["metadata", "annotations", AUTONAMED]).set(&mut inputs, None);
        let mut inputs = tidy(urn, inputs)?;
        if let Some(declared) = declared {
            let mut shape = tidy(urn, declared.clone())?;
            for key in ["name", "namespace"] {
                PropertyPath::of_keys(["metadata", key]).set(&mut shape, Some(Value::Null));
            }
            cut_members(&mut inputs, &shape);
            carry_secrets(&shape, &mut inputs);
        }
        Ok(Some(Found {
            id: None,
            key: Some(object_key(
                &session.identity,
                &GroupKind::of(&api_version, &served.kind),
                target.namespace(),
                name,
            )),
            uid: uid_of(&live).map(str::to_owned),
            outputs: outputs::from_live(live, &inputs, &Map::new()),
            inputs,
        }))
    }
}

/// What is left out of an import's inputs stays with its owner, so no later update removes it.
fn leave_out(inputs: &mut Map, fields: &[FieldPath]) {
    for field in fields {
        if let (path, true) = locate(field, inputs) {
            path.set(inputs, None);
        }
    }
}

/// Drops from `live` what `shape` does not mention: an import leaves that alone, so it is no change.
fn cut_members(live: &mut Map, shape: &Map) {
    live.retain(|key, value| shape.get(key).map(|shape| cut(value, shape)).is_some());
}

fn cut(live: &mut Value, shape: &Value) {
    match (live.reveal_mut(), shape.reveal()) {
        (Value::Object(live), Value::Object(shape)) => cut_members(live, shape),
        (Value::Array(live), Value::Array(shape)) => {
            live.iter_mut().zip(shape).for_each(|(live, shape)| cut(live, shape))
        }
        _ => {}
    }
}
