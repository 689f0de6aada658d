//! The `pulumi` package, which the engine provides itself: stack references and stashes.

use std::sync::Arc;

use async_trait::async_trait;
use windlass_model::{Map, Resource, Urn, Value, diff};

use crate::{
    Checked, Deletion, Diff, Found, Identity, Observation, Provider, ProviderError, Reporter, Transition, Written,
};

pub(crate) const PACKAGE: &str = "pulumi";
const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
const STASH: &str = "pulumi:index:Stash";

/// Reads other stacks of the same backend.
#[async_trait]
pub trait StackReader: Send + Sync {
    /// `name` is as a program wrote it: `stack`, `organization/stack` or `organization/project/stack`.
    async fn outputs(&self, name: &str) -> Result<Map, String>;
}

pub(crate) struct Builtin(pub Option<Arc<dyn StackReader>>);

impl Builtin {
    async fn stack(&self, name: &str) -> Result<Map, ProviderError> {
        let reader = self.0.as_ref().ok_or_else(|| ProviderError::rejected("this run cannot read other stacks"))?;
        let outputs = reader.outputs(name).await.map_err(ProviderError::rejected)?;
        let secret_names =
            outputs.iter().filter(|(_, value)| value.contains_secret()).map(|(name, _)| name.as_str().into());
        Ok(Map::from([
            ("name".into(), name.into()),
            ("secretOutputNames".into(), Value::Array(secret_names.collect())),
            ("outputs".into(), Value::Object(outputs)),
        ]))
    }
}

/// A stash's `output` is the `input` that it was created with.
fn stashed(new: &Resource, old: Option<&Resource>) -> Written {
    let input = new.inputs.get("input").cloned().unwrap_or_default();
    let output = old.and_then(|old| old.outputs.get("output")).unwrap_or(&input).clone();
    let id = old.and_then(|old| old.id.clone()).unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    Written { id, uid: None, outputs: Map::from([("input".into(), input), ("output".into(), output)]), ready: true }
}

fn unknown_type(urn: &Urn) -> ProviderError {
    ProviderError::rejected(format!("`{}` is not a built-in type that can be used this way", urn.type_token()))
}

#[async_trait]
impl Provider for Builtin {
    async fn check(
        &self,
        urn: &Urn,
        _: Option<&Resource>,
        inputs: Map,
        _: &Reporter,
    ) -> Result<Checked, ProviderError> {
        if urn.type_token() == STASH {
            Ok(Checked { inputs, identity: Identity::None })
        } else {
            Err(unknown_type(urn))
        }
    }

    async fn observe(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        let refreshed = match resource.id.as_deref().filter(|_| resource.urn.type_token() == STACK_REFERENCE) {
            Some(name) => self.read(&resource.urn, name, Some(&resource.inputs)).await?,
            None => None,
        };
        Ok(Some(Observation { refreshed, ..Observation::default() }))
    }

    async fn diff(&self, Transition { old, new, .. }: Transition<'_>, _: &Reporter) -> Result<Diff, ProviderError> {
        Ok(Diff {
            changes: diff(&old.inputs, &new.inputs),
            predicted: stashed(new, Some(old)).outputs,
            ..Diff::default()
        })
    }

    async fn preview_create(&self, new: &Resource, _: bool, _: &Reporter) -> Result<Map, ProviderError> {
        Ok(stashed(new, None).outputs)
    }

    async fn create(&self, new: &Resource, _: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        Ok(stashed(new, None))
    }

    async fn update(&self, Transition { old, new, .. }: Transition<'_>) -> Result<Written, ProviderError> {
        Ok(stashed(new, Some(old)))
    }

    async fn delete(&self, _: &Resource) -> Result<Deletion, ProviderError> {
        Ok(Deletion::Gone)
    }

    async fn recover(&self, _: &Resource) -> Result<Option<Written>, ProviderError> {
        Ok(None)
    }

    async fn read(&self, urn: &Urn, id: &str, declared: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        if urn.type_token() != STACK_REFERENCE {
            return Err(unknown_type(urn));
        }
        Ok(Some(Found {
            id: None,
            key: None,
            uid: None,
            inputs: declared.cloned().unwrap_or_default(),
            outputs: self.stack(id).await?,
        }))
    }

    async fn read_external(&self, resource: &Resource, id: &str) -> Result<Option<Found>, ProviderError> {
        self.read(&resource.urn, resource.inputs.get("name").and_then(Value::as_str).unwrap_or(id), None).await
    }

    async fn invoke(&self, token: &str, arguments: &Map) -> Result<Map, ProviderError> {
        match (token, arguments.get("name").and_then(Value::as_str)) {
            ("pulumi:pulumi:readStackOutputs", Some(name)) => self.stack(name).await,
            _ => Err(ProviderError::rejected(format!("the function {token} is not supported"))),
        }
    }

    fn accepts_references(&self) -> bool {
        true
    }
}
