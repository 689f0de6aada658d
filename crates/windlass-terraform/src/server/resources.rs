//! The calls about one resource.

use super::convert::{decode, encode, path};
use super::proto;
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::private::Private;
use crate::registry::Entry;
use crate::resource::{Change, Failure, Import, Instance, Plan, Resource};
use crate::value::{CodecError, Value};

struct Packed {
    state: Option<proto::Encoded>,
    private: Vec<u8>,
    identity: Option<proto::Identity>,
}

impl Entry<dyn Resource> {
    fn pack(&self, Instance { mut state, private }: Instance) -> Result<Packed> {
        self.schema().block.fill(&mut state);
        Ok(Packed {
            state: encode(&state, self.ty())?,
            private: private.encode(self.handler.private_format()),
            identity: self.handler.identity_shape().encode(self.handler.identity(&state))?,
        })
    }

    fn unpack_change(&self, cx: &Context, request: &proto::ChangeRequest) -> Result<Change> {
        Ok(Change {
            prior: self.unpack(cx, request.prior.as_ref())?,
            proposed: decode(request.proposed.as_ref(), self.ty())?,
            config: self.unpack(cx, request.config.as_ref())?,
            private: Private::decode(&request.private),
        })
    }

    fn upgraded(&self, version: i64, raw: Option<proto::RawState>) -> Result<Value> {
        let Some(raw) = raw.filter(|raw| !raw.json.is_empty()) else {
            let detail = "It was written by Terraform 0.11 or earlier. Refresh it once with hashicorp/kubernetes.";
            return Err(Diagnostic::error("Unsupported state", detail));
        };
        let stored = windlass_kube::json::parse(&raw.json).map_err(|error| CodecError::Malformed(error.to_string()))?;
        let mut state = Value::from_state(&self.handler.upgrade(version, stored)?, self.ty())?;
        self.schema().block.fill(&mut state);
        Ok(state)
    }

    pub(super) fn upgrade(&self, request: proto::StoredState) -> Result<proto::StateReply> {
        let state = encode(&self.upgraded(request.version, request.raw)?, self.ty())?;
        Ok(proto::StateReply { state, ..Default::default() })
    }

    pub(super) fn upgrade_identity(&self, request: proto::StoredState) -> Result<proto::IdentityReply> {
        let ty = self.handler.identity_shape().ty();
        // State from before identities has none, and gets one at its refresh.
        let stored = request.raw.unwrap_or_default().json;
        let identity = if stored.is_empty() { Value::Null } else { Value::from_state_bytes(&stored, &ty)? };
        let data = encode(&identity, &ty)?;
        Ok(proto::IdentityReply { identity: Some(proto::Identity { data }), ..Default::default() })
    }

    pub(super) fn move_here(&self, request: proto::MoveRequest) -> Result<proto::MoveReply> {
        let (from, to) = (&request.source_type_name, &request.type_name);
        if from != to && !self.handler.moves_from(from) {
            let detail = format!("State cannot move from {from} to {to}. Use a `removed` block and an `import` block.");
            return Err(Diagnostic::error("Unsupported move", detail));
        }
        let state = self.upgraded(request.source_version, request.source_state)?;
        let Packed { state, private, identity } =
            self.pack(Instance { state, private: Private::decode(&request.private) })?;
        Ok(proto::MoveReply { state, private, identity, ..Default::default() })
    }

    pub(super) async fn import(&self, cx: &Context, request: proto::ImportRequest) -> Result<proto::ImportReply> {
        let import = match &request.identity {
            Some(identity) if request.id.is_empty() => {
                Import::Identity(self.handler.identity_shape().decode(identity)?)
            }
            _ => Import::Id(request.id),
        };
        let Packed { state, private, identity } = self.pack(self.handler.import(cx, import).await?)?;
        let imported = vec![proto::Imported { type_name: request.type_name, state, private, identity }];
        Ok(proto::ImportReply { imported, ..Default::default() })
    }

    pub(super) async fn read(&self, cx: &Context, request: proto::ReadRequest) -> Result<proto::ReadReply> {
        let mut instance =
            Instance { state: self.unpack(cx, request.state.as_ref())?, private: Private::decode(&request.private) };
        if !cx.is_unknown() {
            instance = self.handler.read(cx, instance).await?.unwrap_or_default();
        }
        let Packed { state, private, identity } = self.pack(instance)?;
        Ok(proto::ReadReply { state, private, identity, ..Default::default() })
    }

    pub(super) async fn plan(&self, cx: &Context, request: proto::ChangeRequest) -> Result<proto::PlanReply> {
        let change = self.unpack_change(cx, &request)?;
        if change.proposed.is_null() {
            self.handler.plan_delete(cx, &Instance { state: change.prior, private: change.private }).await?;
            return Ok(proto::PlanReply { state: request.proposed, private: request.private, ..Default::default() });
        }
        let Plan { planned, requires_replace } = self.handler.plan(cx, change).await?;
        let Packed { state, private, identity } = self.pack(planned)?;
        Ok(proto::PlanReply {
            state,
            private,
            identity,
            requires_replace: requires_replace.into_iter().map(path).collect(),
            legacy_type_system: self.handler.legacy_type_system(),
            diagnostics: Vec::new(),
        })
    }

    /// A failure is reported through `cx`, since the reply must say what state it leaves.
    pub(super) async fn apply(&self, cx: &Context, request: proto::ChangeRequest) -> Result<proto::ApplyReply> {
        let change = self.unpack_change(cx, &request)?;
        let prior = Instance { state: change.prior.clone(), private: change.private.clone() };
        let outcome = if change.proposed.is_null() {
            self.handler.delete(cx, prior.clone()).await.map(|()| Instance::default()).map_err(Failure::from)
        } else {
            self.handler.apply(cx, change).await
        };
        let instance = outcome.unwrap_or_else(|Failure { diagnostic, written }| {
            cx.warn(diagnostic);
            written.map_or(prior, |written| *written)
        });
        let Packed { state, private, identity } = self.pack(instance)?;
        let legacy_type_system = self.handler.legacy_type_system();
        Ok(proto::ApplyReply { state, private, identity, legacy_type_system, diagnostics: Vec::new() })
    }
}

impl<T: ?Sized> Entry<T> {
    /// Decodes a value of this type, and has its secrets masked from now on.
    pub(super) fn unpack(&self, cx: &Context, encoded: Option<&proto::Encoded>) -> Result<Value> {
        let value = decode(encoded, self.ty())?;
        self.schema().block.for_each_secret(&value, &mut |secret| cx.hide(secret));
        Ok(value)
    }
}
