//! Transforms and hooks: functions in the program, which we call through a server of its own.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use prost::Message;
use tonic::Code;
use tonic::transport::{Channel, Endpoint};
use windlass_engine::{
    Hook, HookCall, HookedOperation, Invocation, InvokeTransform, Monitor, Registration, Transform, hash_assets,
};
use windlass_model::{Map, Resource};

use crate::wire::proto::{self, callbacks_client::CallbacksClient};
use crate::wire::{self, Codec, MAX_MESSAGE_BYTES};

/// What the callbacks of one endpoint share. It may outlive the endpoint.
pub(super) struct Peer {
    pub monitor: Monitor,
    pub codec: Codec,
    /// Where the paths of its assets start.
    folder: Box<Path>,
    channels: Mutex<HashMap<String, Channel>>,
}

impl Peer {
    pub fn new(monitor: Monitor, folder: &Path) -> Self {
        Self { monitor, codec: Codec::default(), folder: folder.into(), channels: Mutex::default() }
    }

    pub async fn hash_assets(&self, properties: &mut Map) -> Result<(), String> {
        *properties = hash_assets(std::mem::take(properties), &self.folder).await.map_err(|error| error.to_string())?;
        Ok(())
    }

    pub fn callback(self: &Arc<Self>, wire: proto::Callback) -> Result<Callback, String> {
        let endpoint = Endpoint::from_shared(format!("http://{}", wire.target))
            .map_err(|_| format!("`{}` is not an address to call back", wire.target))?;
        let mut channels = self.channels.lock().unwrap_or_else(PoisonError::into_inner);
        let channel = channels.entry(wire.target).or_insert_with(|| endpoint.connect_lazy()).clone();
        Ok(Callback { peer: self.clone(), channel, token: wire.token })
    }
}

pub(super) struct Callback {
    peer: Arc<Peer>,
    channel: Channel,
    token: String,
}

impl Callback {
    async fn invoke<R: Message + Default>(&self, request: impl Message) -> Result<R, String> {
        let request =
            proto::CallbackInvokeRequest { token: self.token.clone(), request: request.encode_to_vec().into() };
        let mut client = CallbacksClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let response = client.invoke(request).await.map_err(|status| match status.code() {
            Code::Unavailable => "the program is no longer running".to_owned(),
            _ => {
                // How Python and Node begin the message.
                let (python, node) = (format!("Invoke callback {} error: ", self.token), "transform failed: ");
                status.message().trim_start_matches(&python).trim_start_matches(node).trim_end().to_owned()
            }
        })?;
        R::decode(response.into_inner().response).map_err(|error| format!("its answer cannot be decoded: {error}"))
    }
}

pub(super) struct ResourceTransform {
    pub callback: Callback,
    /// The type and name of the resource that has it as an option. As in Pulumi, only for that one does it see an
    /// input with dependencies as an `Output`.
    pub owner: Option<(String, String)>,
}

impl fmt::Debug for ResourceTransform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "transform {}", self.callback.token)
    }
}

#[async_trait]
impl Transform for ResourceTransform {
    async fn apply(&self, registration: Registration) -> Result<Registration, String> {
        let Peer { monitor, codec, .. } = &*self.callback.peer;
        let Registration { type_token, name, .. } = &registration;
        let is_own = self.owner.as_ref().is_some_and(|owner| (&owner.0, &owner.1) == (type_token, name));
        let response = self.callback.invoke(wire::transform_request(&registration, is_own, monitor, codec)).await?;
        let mut registration = wire::transformed(registration, response, codec).map_err(|error| error.to_string())?;
        self.callback.peer.hash_assets(&mut registration.inputs).await?;
        Ok(registration)
    }
}

#[async_trait]
impl InvokeTransform for Callback {
    async fn apply(&self, invocation: Invocation) -> Result<Invocation, String> {
        let Peer { monitor, codec, .. } = &*self.peer;
        let response = self.invoke(wire::invoke_transform_request(&invocation, monitor, codec)).await?;
        wire::transformed_invocation(invocation, response, codec).map_err(|error| error.to_string())
    }
}

pub(super) struct StepHook(pub Callback);

#[async_trait]
impl Hook for StepHook {
    async fn call(&self, call: HookCall<'_>) -> Result<bool, String> {
        let response: proto::ResourceHookResponse = self.0.invoke(describe(call, &self.0.peer.codec)).await?;
        if response.error.is_empty() { Ok(false) } else { Err(response.error) }
    }
}

pub(super) struct ErrorHook(pub Callback);

#[async_trait]
impl Hook for ErrorHook {
    async fn call(&self, call: HookCall<'_>) -> Result<bool, String> {
        let proto::ResourceHookRequest { urn, id, name, r#type, new_inputs, old_inputs, old_outputs, .. } =
            describe(call, &self.0.peer.codec);
        let operation = match call.operation {
            HookedOperation::Create => "create",
            HookedOperation::Update => "update",
            HookedOperation::Delete => "delete",
        };
        let request = proto::ErrorHookRequest {
            urn,
            id,
            name,
            r#type,
            new_inputs,
            old_inputs,
            old_outputs,
            failed_operation: operation.to_owned(),
            errors: call.errors.to_vec(),
        };
        let response: proto::ErrorHookResponse = self.0.invoke(request).await?;
        if response.error.is_empty() { Ok(response.retry) } else { Err(response.error) }
    }
}

fn describe(call: HookCall<'_>, codec: &Codec) -> proto::ResourceHookRequest {
    let Some(Resource { urn, .. }) = call.subject() else { return proto::ResourceHookRequest::default() };
    proto::ResourceHookRequest {
        urn: urn.to_string(),
        id: call.new.into_iter().chain(call.old).find_map(|resource| resource.id.clone()).unwrap_or_default(),
        name: urn.name().to_owned(),
        r#type: urn.type_token().to_owned(),
        new_inputs: call.new.map(|new| codec.encode(&new.inputs)),
        old_inputs: call.old.map(|old| codec.encode(&old.inputs)),
        new_outputs: call.new.filter(|new| !new.outputs.is_empty()).map(|new| codec.encode(&new.outputs)),
        old_outputs: call.old.map(|old| codec.encode(&old.outputs)),
    }
}
