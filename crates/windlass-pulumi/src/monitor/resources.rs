//! The ResourceMonitor service. Each handler decodes, asks the engine, and encodes.

use tonic::{Request, Response, Status};
use windlass_engine::{Refused, Severity};

use super::Session;
use crate::wire::proto::resource_monitor_server::ResourceMonitor;
use crate::wire::proto::{self, Empty, RegistrationResult, ResourceMonitorFeature};
use crate::wire::{self, ORGANIZATION, RequestError};

type Reply<T> = Result<Response<T>, Status>;

/// Only what works. The SDKs refuse, or do without, the rest.
const FEATURES: [(&str, ResourceMonitorFeature); 2] =
    [("secrets", ResourceMonitorFeature::Secrets), ("aliasSpecs", ResourceMonitorFeature::AliasSpecs)];

/// A status travels in a header, and Python drops one of more than 8 KiB along with its text.
const MAX_STATUS_CHARS: usize = 1500;

impl Session {
    fn reject(&self, subject: &str, error: impl Into<RequestError>) -> Status {
        self.fail(&format!("{subject}: {}", error.into()))
    }

    fn lack(&self, subject: &str, feature: &'static str) -> Reply<Empty> {
        Err(self.reject(subject, RequestError::Unsupported(feature)))
    }
}

#[tonic::async_trait]
impl ResourceMonitor for Session {
    async fn get_deployment_info(&self, _: Request<Empty>) -> Reply<proto::DeploymentInfo> {
        let settings = self.monitor.settings();
        Ok(Response::new(proto::DeploymentInfo {
            project: settings.project.clone(),
            stack: settings.stack.clone(),
            organization: ORGANIZATION.to_owned(),
            dry_run: self.monitor.is_preview(),
            parallel: settings.parallel.try_into().unwrap_or(i32::MAX),
            supported_features: FEATURES.iter().map(|(_, feature)| *feature as i32).collect(),
        }))
    }

    async fn supports_feature(
        &self,
        request: Request<proto::SupportsFeatureRequest>,
    ) -> Reply<proto::SupportsFeatureResponse> {
        let has_support = FEATURES.iter().any(|(id, _)| *id == request.get_ref().id);
        Ok(Response::new(proto::SupportsFeatureResponse { has_support }))
    }

    async fn register_resource(
        &self,
        request: Request<proto::RegisterResourceRequest>,
    ) -> Reply<proto::RegisterResourceResponse> {
        let request = request.into_inner();
        let subject = format!("{} `{}`", request.r#type, request.name);
        let understands_failure = request.supports_result_reporting;
        for option in wire::ignored_options(&request) {
            self.monitor.log(Severity::Warning, None, &format!("{subject}: Windlass ignores the `{option}` option"));
        }
        let registration = wire::registration(request, &self.codec).map_err(|error| self.reject(&subject, error))?;
        match self.monitor.register(registration).await {
            Ok(resource) => {
                if resource.urn.is_stack() {
                    self.stack.get_or_init(|| resource.urn.clone());
                }
                Ok(Response::new(proto::RegisterResourceResponse {
                    urn: resource.urn.to_string(),
                    id: resource.id.unwrap_or_default(),
                    object: Some(self.codec.encode(&resource.outputs)),
                    result: if resource.skipped { RegistrationResult::Skip } else { RegistrationResult::Success }
                        .into(),
                }))
            }
            Err(Refused { urn }) => {
                let status = self.already_reported();
                let urn = urn.filter(|_| understands_failure).ok_or(status)?;
                Ok(Response::new(proto::RegisterResourceResponse {
                    urn: urn.to_string(),
                    id: String::new(),
                    object: Some(proto::Struct::default()),
                    result: RegistrationResult::Fail.into(),
                }))
            }
        }
    }

    async fn register_resource_outputs(&self, request: Request<proto::RegisterResourceOutputsRequest>) -> Reply<Empty> {
        let request = request.into_inner();
        let subject = format!("the outputs of {}", request.urn);
        let urn = request.urn.parse().map_err(|error| self.reject(&subject, RequestError::Urn(error)))?;
        let outputs = self.codec.decode_outputs(request.outputs).map_err(|error| self.reject(&subject, error))?;
        self.monitor.register_outputs(urn, outputs);
        Ok(Response::new(Empty {}))
    }

    async fn read_resource(&self, request: Request<proto::ReadResourceRequest>) -> Reply<proto::ReadResourceResponse> {
        let request = request.into_inner();
        let subject = format!("{} `{}`", request.r#type, request.name);
        let reading = wire::reading(request).map_err(|error| self.reject(&subject, error))?;
        let resource = self.monitor.read(reading).await.map_err(|_| self.already_reported())?;
        let properties = Some(self.codec.encode(&resource.outputs));
        Ok(Response::new(proto::ReadResourceResponse { urn: resource.urn.to_string(), properties }))
    }

    async fn invoke(&self, request: Request<proto::ResourceInvokeRequest>) -> Reply<proto::ResourceInvokeResponse> {
        let request = request.into_inner();
        let subject = format!("the function {}", request.tok);
        let invocation = wire::invocation(request, &self.codec).map_err(|error| self.reject(&subject, error))?;
        let result = self.monitor.invoke(invocation).await;
        let result = result
            .map_err(|error| Status::unknown(error.to_string().chars().take(MAX_STATUS_CHARS).collect::<String>()))?;
        Ok(Response::new(proto::ResourceInvokeResponse {
            unknown: result.is_none(),
            r#return: Some(self.codec.encode(&result.unwrap_or_default())),
        }))
    }

    /// Deletes wait for the process to exit, so there is nothing to keep it alive for.
    async fn signal_and_wait_for_shutdown(&self, _: Request<Empty>) -> Reply<Empty> {
        Ok(Response::new(Empty {}))
    }

    async fn call(&self, request: Request<proto::ResourceCallRequest>) -> Reply<Empty> {
        self.lack(&request.get_ref().tok, "calling the methods of a resource")
    }

    async fn register_package(&self, request: Request<proto::RegisterPackageRequest>) -> Reply<Empty> {
        self.lack(&format!("the package `{}`", request.get_ref().name), "parameterized packages")
    }

    async fn register_stack_transform(&self, _: Request<Empty>) -> Reply<Empty> {
        self.lack("the stack", "resource transforms")
    }

    async fn register_stack_invoke_transform(&self, _: Request<Empty>) -> Reply<Empty> {
        self.lack("the stack", "invoke transforms")
    }

    async fn register_resource_hook(&self, request: Request<proto::RegisterResourceHookRequest>) -> Reply<Empty> {
        self.lack(&format!("the hook `{}`", request.get_ref().name), "resource hooks")
    }

    async fn register_error_hook(&self, request: Request<proto::RegisterErrorHookRequest>) -> Reply<Empty> {
        self.lack(&format!("the hook `{}`", request.get_ref().name), "error hooks")
    }
}
