//! Components and methods, for which a plugin acts as a program does.

use std::collections::HashMap;

use windlass_engine::{Called, Invocation, Monitor, Origins, ProviderError, Registered, Registration};
use windlass_model::Map;

use super::failure::accepted;
use super::provider::Plugin;
use crate::monitor::Server;
use crate::wire::{ORGANIZATION, options_to_wire, proto, sources, sources_to_wire};

/// What a program would be started with.
struct Context {
    monitor_endpoint: String,
    project: String,
    stack: String,
    config: HashMap<String, String>,
    config_secret_keys: Vec<String>,
    parallel: i32,
}

impl Plugin {
    pub async fn construct_component(
        &self,
        registration: Registration,
        monitor: &Monitor,
    ) -> Result<Registered, ProviderError> {
        let Context { monitor_endpoint, project, stack, config, config_secret_keys, parallel } =
            self.context(monitor)?;
        let options = options_to_wire(&registration, monitor, &self.connection.codec);
        let request = proto::ConstructRequest {
            inputs: self.encode_sourced(&registration.inputs, &registration.origins),
            input_dependencies: sources_to_wire(&registration.property_dependencies),
            parent: registration.placement.parent.as_ref().map(ToString::to_string).unwrap_or_default(),
            r#type: registration.type_token,
            name: registration.name,
            monitor_endpoint,
            organization: ORGANIZATION.to_owned(),
            project,
            stack,
            config,
            config_secret_keys,
            dry_run: monitor.is_dry_run(),
            parallel,
            providers: options.providers,
            dependencies: options.depends_on,
            aliases: options.aliases,
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            delete_before_replace: options.delete_before_replace,
            deleted_with: options.deleted_with,
            replace_with: options.replace_with,
            replacement_trigger: options.replacement_trigger,
            ignore_changes: options.ignore_changes,
            replace_on_changes: options.replace_on_changes,
            additional_secret_outputs: options.additional_secret_outputs,
            custom_timeouts: options.custom_timeouts,
            resource_hooks: options.hooks,
        };
        let reply = self.connection.send(async |mut client| client.construct(request).await).await?;
        Ok(Registered {
            urn: reply.urn.parse().map_err(|error| self.bad_answer(error))?,
            id: None,
            outputs: self.connection.decode(reply.state)?,
            dependencies: sources(reply.state_dependencies, &Origins::new()).map_err(|error| self.bad_answer(error))?,
            skipped: false,
        })
    }

    pub async fn call_method(&self, invocation: Invocation, monitor: &Monitor) -> Result<Called, ProviderError> {
        let Context { monitor_endpoint, project, stack, config, config_secret_keys, parallel } =
            self.context(monitor)?;
        let request = proto::ProviderCallRequest {
            args: self.encode_sourced(&invocation.arguments, &invocation.origins),
            arg_dependencies: sources_to_wire(&invocation.argument_dependencies),
            tok: invocation.token,
            monitor_endpoint,
            organization: ORGANIZATION.to_owned(),
            project,
            stack,
            config,
            config_secret_keys,
            dry_run: monitor.is_dry_run(),
            parallel,
        };
        let reply = self.connection.send(async |mut client| client.call(request).await).await?;
        accepted(&reply.failures)?;
        Ok(Called {
            outputs: self.capabilities.conceal_results(&invocation.arguments, self.connection.decode(reply.r#return)?),
            dependencies: sources(reply.return_dependencies, &Origins::new())
                .map_err(|error| self.bad_answer(error))?,
        })
    }

    /// Without output values, an SDK makes an output of the whole of each input that has a dependency.
    fn encode_sourced(&self, inputs: &Map, origins: &Origins) -> Option<proto::Struct> {
        if !self.capabilities.outputs {
            return self.encode(inputs);
        }
        Some(self.connection.codec.encode_sourced(&self.capabilities.fit(inputs), origins))
    }

    fn context(&self, monitor: &Monitor) -> Result<Context, ProviderError> {
        let mut memory = self.memory();
        let server = match &mut memory.monitor {
            Some(server) => server,
            none => none.insert(Server::start(monitor.clone(), &self.folder).map_err(|error| {
                ProviderError::rejected(format!("cannot listen on loopback for the plugin: {error}"))
            })?),
        };
        let settings = monitor.settings();
        let config = || settings.config.iter();
        Ok(Context {
            monitor_endpoint: server.address.to_string(),
            project: settings.project.clone(),
            stack: settings.stack.clone(),
            config: config().map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into())).collect(),
            config_secret_keys: config().filter(|(_, value)| value.is_secret()).map(|(key, _)| key.clone()).collect(),
            // The engine bounds the requests. Told 1, the Node SDK would sit out each resource's wait before the next.
            parallel: i32::try_from(settings.parallel.max(2)).unwrap_or(i32::MAX),
        })
    }

    fn bad_answer(&self, error: impl std::fmt::Display) -> ProviderError {
        ProviderError::rejected(format!("the answer of the plugin `{}` is not valid: {error}", self.connection.name))
    }
}
