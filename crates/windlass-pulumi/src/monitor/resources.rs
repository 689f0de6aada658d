//! The ResourceMonitor service. Each handler decodes, asks the engine, and encodes.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tonic::{Request, Response, Status};
use windlass_engine::{Hook, InvokeError, NamedHook, Refused, Registered, Registration, Severity};
use windlass_model::{Map, flatten_references};

use super::Session;
use super::callbacks::{Callback, ErrorHook, ResourceTransform, StepHook};
use crate::wire::proto::resource_monitor_server::ResourceMonitor;
use crate::wire::proto::{self, Empty, RegistrationResult, ResourceMonitorFeature};
use crate::wire::{self, ORGANIZATION, RequestError};

type Reply<T> = Result<Response<T>, Status>;

/// Only what works. The SDKs refuse, or do without, the rest.
const FEATURES: [(&str, ResourceMonitorFeature); 12] = [
    ("secrets", ResourceMonitorFeature::Secrets),
    ("resourceReferences", ResourceMonitorFeature::ResourceReferences),
    ("outputValues", ResourceMonitorFeature::OutputValues),
    ("aliasSpecs", ResourceMonitorFeature::AliasSpecs),
    ("replacementTrigger", ResourceMonitorFeature::ReplacementTrigger),
    ("deletedWith", ResourceMonitorFeature::DeletedWith),
    ("replaceWith", ResourceMonitorFeature::ReplaceWith),
    ("transforms", ResourceMonitorFeature::Transforms),
    ("invokeTransforms", ResourceMonitorFeature::InvokeTransforms),
    ("parameterization", ResourceMonitorFeature::Parameterization),
    ("resourceHooks", ResourceMonitorFeature::ResourceHooks),
    ("errorHooks", ResourceMonitorFeature::ErrorHooks),
];

/// The SDKs ask about these from 3.207 on, and their inline programs signal their shutdown from 3.187 on.
const YOUNGER_THAN_SIGNAL: [&str; 3] = ["replaceWith", "replacementTrigger", "errorHooks"];

/// A status travels in a header, and Python drops one of more than 8 KiB along with its text.
const MAX_STATUS_CHARS: usize = 1500;

impl Session {
    fn reject(&self, subject: &str, error: impl Display) -> Status {
        self.fail(&format!("{subject}: {error}"))
    }

    fn callback(&self, subject: &str, wire: proto::Callback) -> Result<Callback, Status> {
        self.peer.callback(wire).map_err(|error| self.reject(subject, error))
    }

    fn encode(&self, mut members: Map, accepts_references: bool) -> Option<proto::Struct> {
        if !accepts_references {
            flatten_references(&mut members);
        }
        Some(self.peer.codec.encode(&members))
    }

    async fn registration(&self, mut request: proto::RegisterResourceRequest) -> Result<Registration, Status> {
        let subject = format!("{} `{}`", request.r#type, request.name);
        for option in wire::ignored_options(&request) {
            let message = format!("{subject}: Windlass ignores the `{option}` option");
            self.peer.monitor.log(Severity::Warning, None, &message);
        }
        let transforms = std::mem::take(&mut request.transforms);
        let mut registration =
            wire::registration(request, &self.peer.codec).map_err(|error| self.reject(&subject, error))?;
        self.peer.hash_assets(&mut registration.inputs).await.map_err(|error| self.reject(&subject, error))?;
        for wire in transforms {
            let owner = Some((registration.type_token.clone(), registration.name.clone()));
            registration
                .transforms
                .push(Arc::new(ResourceTransform { callback: self.callback(&subject, wire)?, owner }));
        }
        Ok(registration)
    }

    fn add_hook(
        &self,
        name: String,
        hook: impl Hook + 'static,
        in_previews: bool,
        ignore_errors: bool,
    ) -> Reply<Empty> {
        let subject = format!("the hook `{name}`");
        self.has_hooks.store(true, Ordering::SeqCst);
        if self.peer.monitor.register_hook(name, NamedHook { hook: Arc::new(hook), in_previews, ignore_errors }) {
            Ok(Response::new(Empty {}))
        } else {
            Err(self.reject(&subject, "another hook has that name"))
        }
    }
}

/// The program may recover from it, so it is the program's to report.
fn invoke_failure(error: InvokeError) -> Status {
    Status::unknown(error.to_string().chars().take(MAX_STATUS_CHARS).collect::<String>())
}

#[tonic::async_trait]
impl ResourceMonitor for Session {
    async fn get_deployment_info(&self, _: Request<Empty>) -> Reply<proto::DeploymentInfo> {
        self.expects_signal.store(true, Ordering::SeqCst);
        let settings = self.peer.monitor.settings();
        Ok(Response::new(proto::DeploymentInfo {
            project: settings.project.clone(),
            stack: settings.stack.clone(),
            organization: ORGANIZATION.to_owned(),
            dry_run: self.peer.monitor.is_dry_run(),
            parallel: settings.parallel.try_into().unwrap_or(i32::MAX),
            supported_features: FEATURES.iter().map(|(_, feature)| *feature as i32).collect(),
        }))
    }

    async fn supports_feature(
        &self,
        request: Request<proto::SupportsFeatureRequest>,
    ) -> Reply<proto::SupportsFeatureResponse> {
        self.expects_signal.fetch_or(YOUNGER_THAN_SIGNAL.contains(&&*request.get_ref().id), Ordering::SeqCst);
        let has_support = FEATURES.iter().any(|(id, _)| *id == request.get_ref().id);
        Ok(Response::new(proto::SupportsFeatureResponse { has_support }))
    }

    async fn register_resource(
        &self,
        request: Request<proto::RegisterResourceRequest>,
    ) -> Reply<proto::RegisterResourceResponse> {
        let agent = request.metadata().get("user-agent").and_then(|agent| agent.to_str().ok());
        let is_node = agent.is_some_and(|agent| agent.contains("grpc-node-js"));
        let mut request = request.into_inner();
        if is_node {
            wire::repair_old_node_aliases(&mut request);
        }
        let proto::RegisterResourceRequest { custom, remote, accept_resources, supports_result_reporting, .. } =
            request;
        let registration = self.registration(request).await?;
        let monitor = &self.peer.monitor;
        let result = if remote { monitor.construct(registration).await } else { monitor.register(registration).await };
        match result {
            Ok(Registered { urn, id, outputs, dependencies, skipped }) => {
                if urn.is_stack() {
                    self.stack.get_or_init(|| urn.clone());
                }
                // A local component's old outputs may refer to children that are not registered yet.
                let outputs = if custom || remote { outputs } else { Map::new() };
                Ok(Response::new(proto::RegisterResourceResponse {
                    urn: urn.to_string(),
                    id: id.unwrap_or_default(),
                    object: self.encode(outputs, accept_resources),
                    property_dependencies: wire::sources_to_wire(&dependencies),
                    result: if skipped { RegistrationResult::Skip } else { RegistrationResult::Success }.into(),
                }))
            }
            Err(Refused { urn }) => {
                let status = self.already_reported();
                let urn = urn.filter(|_| supports_result_reporting).ok_or(status)?;
                Ok(Response::new(proto::RegisterResourceResponse {
                    urn: urn.to_string(),
                    object: Some(proto::Struct::default()),
                    result: RegistrationResult::Fail.into(),
                    ..Default::default()
                }))
            }
        }
    }

    async fn register_resource_outputs(&self, request: Request<proto::RegisterResourceOutputsRequest>) -> Reply<Empty> {
        let request = request.into_inner();
        let subject = format!("the outputs of {}", request.urn);
        let urn = request.urn.parse().map_err(|error| self.reject(&subject, RequestError::Urn(error)))?;
        let mut outputs =
            self.peer.codec.decode_outputs(request.outputs).map_err(|error| self.reject(&subject, error))?;
        if let Some(outputs) = outputs.as_object_mut() {
            self.peer.hash_assets(outputs).await.map_err(|error| self.reject(&subject, error))?;
        }
        self.peer.monitor.register_outputs(urn, outputs);
        Ok(Response::new(Empty {}))
    }

    async fn read_resource(&self, request: Request<proto::ReadResourceRequest>) -> Reply<proto::ReadResourceResponse> {
        let request = request.into_inner();
        let subject = format!("{} `{}`", request.r#type, request.name);
        let accepts_references = request.accept_resources;
        let reading = wire::reading(request, &self.peer.codec).map_err(|error| self.reject(&subject, error))?;
        let resource = self.peer.monitor.read(reading).await.map_err(|_| self.already_reported())?;
        let properties = self.encode(resource.outputs, accepts_references);
        Ok(Response::new(proto::ReadResourceResponse { urn: resource.urn.to_string(), properties }))
    }

    async fn invoke(&self, request: Request<proto::ResourceInvokeRequest>) -> Reply<proto::ResourceInvokeResponse> {
        let request = request.into_inner();
        let subject = format!("the function {}", request.tok);
        let accepts_references = request.accept_resources;
        let invocation = wire::invocation(request, &self.peer.codec).map_err(|error| self.reject(&subject, error))?;
        let result = self.peer.monitor.invoke(invocation).await.map_err(invoke_failure)?;
        Ok(Response::new(proto::ResourceInvokeResponse {
            unknown: result.is_none(),
            r#return: self.encode(result.unwrap_or_default(), accepts_references),
        }))
    }

    async fn call(&self, request: Request<proto::ResourceCallRequest>) -> Reply<proto::CallResponse> {
        let request = request.into_inner();
        let subject = format!("the method {}", request.tok);
        let invocation = wire::method_call(request, &self.peer.codec).map_err(|error| self.reject(&subject, error))?;
        let called = self.peer.monitor.call(invocation).await.map_err(invoke_failure)?;
        Ok(Response::new(proto::CallResponse {
            r#return: self.encode(called.outputs, true),
            return_dependencies: wire::sources_to_wire(&called.dependencies),
            failures: Vec::new(),
        }))
    }

    async fn register_package(
        &self,
        request: Request<proto::RegisterPackageRequest>,
    ) -> Reply<proto::RegisterPackageResponse> {
        let subject = format!("the package `{}`", request.get_ref().name);
        let reference = wire::package_reference(request.into_inner()).map_err(|error| self.reject(&subject, error))?;
        Ok(Response::new(proto::RegisterPackageResponse { r#ref: reference }))
    }

    async fn register_stack_transform(&self, request: Request<proto::Callback>) -> Reply<Empty> {
        let callback = self.callback("a transform", request.into_inner())?;
        self.peer.monitor.register_stack_transform(Arc::new(ResourceTransform { callback, owner: None }));
        Ok(Response::new(Empty {}))
    }

    async fn register_stack_invoke_transform(&self, request: Request<proto::Callback>) -> Reply<Empty> {
        self.peer.monitor.register_invoke_transform(Arc::new(self.callback("a transform", request.into_inner())?));
        Ok(Response::new(Empty {}))
    }

    async fn register_resource_hook(&self, request: Request<proto::RegisterResourceHookRequest>) -> Reply<Empty> {
        let request = request.into_inner();
        let callback = self.callback("a hook", request.callback.unwrap_or_default())?;
        self.add_hook(request.name, StepHook(callback), request.on_dry_run, request.ignore_errors)
    }

    async fn register_error_hook(&self, request: Request<proto::RegisterErrorHookRequest>) -> Reply<Empty> {
        let request = request.into_inner();
        let callback = self.callback("a hook", request.callback.unwrap_or_default())?;
        self.add_hook(request.name, ErrorHook(callback), false, false)
    }

    async fn signal_and_wait_for_shutdown(&self, _: Request<Empty>) -> Reply<Empty> {
        self.signalled.store(true, Ordering::SeqCst);
        if self.must_complete_alive().await {
            self.peer.monitor.complete().await;
        }
        Ok(Response::new(Empty {}))
    }
}
