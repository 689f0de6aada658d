//! The provider service: finds the type that a call is about, and reports what went wrong with it.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use tokio_util::sync::CancellationToken;
use tonic::{Request, Response};

use super::convert::{self, decode, encode};
use super::proto::{self, Nothing};
use crate::config;
use crate::context::{Consent, Context, Provider};
use crate::diagnostic::{Diagnostic, Result};
use crate::functions::FUNCTIONS;
use crate::registry::Registry;

type Answer<T> = tonic::Result<Response<T>>;

pub struct Service {
    registry: Registry,
    provider: RwLock<Arc<Provider>>,
    consent: Consent,
    stopping: CancellationToken,
}

/// A message that has room for diagnostics.
trait Reply: Default {
    fn diagnostics(&mut self) -> &mut Vec<proto::Diagnostic>;
}

macro_rules! replies {
    ($($message:ident),*) => {$(
        impl Reply for proto::$message {
            fn diagnostics(&mut self) -> &mut Vec<proto::Diagnostic> {
                &mut self.diagnostics
            }
        }
    )*};
}

replies!(ApplyReply, IdentityReply, ImportReply, MoveReply, PlanReply, ProviderVerdict, ReadReply, StateReply, Verdict);

impl Service {
    pub fn new(consent: Consent) -> Self {
        let stopping = CancellationToken::new();
        let provider = RwLock::new(Arc::new(Provider::unconfigured(consent, stopping.clone())));
        Self { registry: Registry::complete(), provider, consent, stopping }
    }

    fn context(&self) -> Context {
        Context::new(self.provider.read().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

fn answer<T: Reply>(cx: Context, outcome: Result<T>) -> Answer<T> {
    let mut reply = outcome.unwrap_or_else(|error| {
        cx.warn(error);
        T::default()
    });
    reply.diagnostics().extend(cx.into_diagnostics().into_iter().map(convert::diagnostic));
    Ok(Response::new(reply))
}

fn verdict<T: Reply>(cx: Context, findings: Result<Vec<Diagnostic>>) -> Answer<T> {
    findings.unwrap_or_else(|error| vec![error]).into_iter().for_each(|finding| cx.warn(finding));
    answer(cx, Ok(T::default()))
}

fn functions() -> HashMap<String, proto::Function> {
    FUNCTIONS.iter().map(|function| (function.name.to_owned(), convert::function(function))).collect()
}

#[tonic::async_trait]
impl proto::provider_server::Provider for Service {
    async fn get_provider_schema(&self, _: Request<Nothing>) -> Answer<proto::Schemas> {
        let Registry { resources, data_sources } = &self.registry;
        Ok(Response::new(proto::Schemas {
            provider: Some(convert::schema(&config::schema())),
            resources: resources.iter().map(|(name, it)| (name.to_string(), convert::schema(it.schema()))).collect(),
            data_sources: data_sources
                .iter()
                .map(|(name, it)| (name.to_string(), convert::schema(it.schema())))
                .collect(),
            functions: functions(),
            capabilities: Some(proto::Capabilities {
                plan_destroy: true,
                get_provider_schema_optional: true,
                move_resource_state: true,
            }),
        }))
    }

    async fn get_resource_identity_schemas(&self, _: Request<Nothing>) -> Answer<proto::IdentitySchemas> {
        let resources = self.registry.resources.iter();
        let schemas =
            resources.filter_map(|(name, it)| Some((name.to_string(), it.handler.identity_shape().schema()?)));
        Ok(Response::new(proto::IdentitySchemas { resources: schemas.collect() }))
    }

    async fn get_functions(&self, _: Request<Nothing>) -> Answer<proto::Functions> {
        Ok(Response::new(proto::Functions { functions: functions() }))
    }

    async fn validate_provider_config(
        &self,
        request: Request<proto::ProviderConfig>,
    ) -> Answer<proto::ProviderVerdict> {
        let block = decode(request.get_ref().config.as_ref(), &config::schema().block.ty());
        verdict(self.context(), block.map(|block| config::validate(&block)))
    }

    async fn configure_provider(&self, request: Request<proto::Configuration>) -> Answer<proto::Verdict> {
        let configure = async {
            let block = decode(request.get_ref().config.as_ref(), &config::schema().block.ty())?;
            let provider =
                config::configure(&block, Provider::unconfigured(self.consent, self.stopping.clone())).await?;
            *self.provider.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(provider);
            Ok(proto::Verdict::default())
        };
        let outcome = configure.await;
        answer(self.context(), outcome)
    }

    async fn stop_provider(&self, _: Request<Nothing>) -> Answer<Nothing> {
        self.stopping.cancel();
        Ok(Response::new(Nothing {}))
    }

    async fn validate_resource_config(&self, request: Request<proto::TypedConfig>) -> Answer<proto::Verdict> {
        let (cx, request) = (self.context(), request.into_inner());
        let resource = self.registry.resource(&request.type_name);
        let findings = resource.and_then(|it| Ok(it.handler.validate(&it.unpack(&cx, request.config.as_ref())?)));
        verdict(cx, findings)
    }

    async fn upgrade_resource_state(&self, request: Request<proto::StoredState>) -> Answer<proto::StateReply> {
        let request = request.into_inner();
        answer(self.context(), self.registry.resource(&request.type_name).and_then(|it| it.upgrade(request)))
    }

    async fn upgrade_resource_identity(&self, request: Request<proto::StoredState>) -> Answer<proto::IdentityReply> {
        let request = request.into_inner();
        answer(self.context(), self.registry.resource(&request.type_name).and_then(|it| it.upgrade_identity(request)))
    }

    async fn move_resource_state(&self, request: Request<proto::MoveRequest>) -> Answer<proto::MoveReply> {
        let request = request.into_inner();
        answer(self.context(), self.registry.resource(&request.type_name).and_then(|it| it.move_here(request)))
    }

    async fn import_resource_state(&self, request: Request<proto::ImportRequest>) -> Answer<proto::ImportReply> {
        let (cx, request) = (self.context(), request.into_inner());
        let outcome =
            cx.until_stopped(async { self.registry.resource(&request.type_name)?.import(&cx, request).await }).await;
        answer(cx, outcome)
    }

    async fn read_resource(&self, request: Request<proto::ReadRequest>) -> Answer<proto::ReadReply> {
        let (cx, request) = (self.context(), request.into_inner());
        let read = async { self.registry.resource(&request.type_name)?.read(&cx, request).await };
        let outcome = cx.hearing_warnings(cx.until_stopped(read)).await;
        answer(cx, outcome)
    }

    async fn plan_resource_change(&self, request: Request<proto::ChangeRequest>) -> Answer<proto::PlanReply> {
        let (cx, request) = (self.context(), request.into_inner());
        let plan = async { self.registry.resource(&request.type_name)?.plan(&cx, request).await };
        let outcome = cx.hearing_warnings(cx.until_stopped(plan)).await;
        answer(cx, outcome)
    }

    /// A stop ends only its waits, so that what was written reaches the state.
    async fn apply_resource_change(&self, request: Request<proto::ChangeRequest>) -> Answer<proto::ApplyReply> {
        let (cx, request) = (self.context(), request.into_inner());
        let apply = async { self.registry.resource(&request.type_name)?.apply(&cx, request).await };
        let outcome = cx.hearing_warnings(apply).await;
        answer(cx, outcome)
    }

    async fn validate_data_resource_config(&self, request: Request<proto::TypedConfig>) -> Answer<proto::Verdict> {
        let (cx, request) = (self.context(), request.into_inner());
        let source = self.registry.data_source(&request.type_name);
        let findings = source.and_then(|it| Ok(it.handler.validate(&it.unpack(&cx, request.config.as_ref())?)));
        verdict(cx, findings)
    }

    async fn read_data_source(&self, request: Request<proto::TypedConfig>) -> Answer<proto::StateReply> {
        let (cx, request) = (self.context(), request.into_inner());
        let read = async {
            let source = self.registry.data_source(&request.type_name)?;
            let mut state = source.handler.read(&cx, source.unpack(&cx, request.config.as_ref())?).await?;
            source.schema().block.fill(&mut state);
            Ok(proto::StateReply { state: encode(&state, source.ty())?, ..Default::default() })
        };
        let outcome = cx.hearing_warnings(cx.until_stopped(read)).await;
        answer(cx, outcome)
    }

    async fn call_function(&self, request: Request<proto::CallRequest>) -> Answer<proto::CallReply> {
        let request = request.into_inner();
        let function = FUNCTIONS.iter().find(|function| function.name == request.name);
        let function =
            function.ok_or_else(|| tonic::Status::not_found(format!("there is no function {}", request.name)))?;
        let result = decode(request.arguments.first(), &function.takes).and_then(|argument| (function.call)(&argument));
        Ok(Response::new(match result.and_then(|result| encode(&result, &function.returns)) {
            Ok(result) => proto::CallReply { result, error: None },
            Err(error) => proto::CallReply {
                result: None,
                error: Some(proto::CallError { text: error.detail, argument: Some(0) }),
            },
        }))
    }
}
