//! The requests that come before any about a resource, and how values travel to and from a plugin.

use windlass_engine::{ProviderError, StartRequest};
use windlass_model::{Map, Urn, Value, carry_secrets, flatten_references};

use super::connection::Connection;
use super::diff::demands_replacement;
use super::failure::accepted;
use super::wanted::Wanted;
use crate::wire::{INTERNAL, proto};

#[derive(Clone, Copy, Default)]
pub(super) struct Capabilities {
    pub secrets: bool,
    pub references: bool,
    /// It takes output values, in the inputs of a component or a method.
    pub outputs: bool,
    /// Without it, a create or update that is marked as a preview would be carried out.
    pub preview: bool,
}

impl Capabilities {
    /// The properties, less the kinds of value that the plugin does not take.
    pub fn fit(self, properties: &Map) -> Map {
        let mut properties = properties.clone();
        if !self.references {
            flatten_references(&mut properties);
        }
        if !self.secrets {
            properties.values_mut().for_each(unwrap_secrets);
        }
        properties
    }

    /// A plugin that was given a secret as plain text cannot say which results it went into.
    pub fn conceal_results(self, arguments: &Map, results: Map) -> Map {
        if self.secrets || !arguments.values().any(Value::contains_secret) {
            return results;
        }
        results.into_iter().map(|(name, value)| (name, value.into_secret())).collect()
    }
}

impl Connection {
    /// A plugin that has no handshake tells its capabilities when it is configured.
    pub async fn greet(&self, wanted: &Wanted) -> Result<Option<Capabilities>, ProviderError> {
        let home = self.home.as_ref().map(|home| home.to_string_lossy().into_owned());
        let request = proto::ProviderHandshakeRequest {
            engine_address: self.log.address.to_string(),
            root_directory: home.clone(),
            program_directory: home,
        };
        let capabilities = match self.send(async |mut client| client.handshake(request).await).await {
            Ok(reply) => Some(Capabilities {
                secrets: reply.accept_secrets,
                references: reply.accept_resources,
                outputs: reply.accept_outputs,
                preview: true,
            }),
            Err(failure) if failure.is_unimplemented() => None,
            Err(failure) => return Err(failure.into()),
        };
        if self.attached {
            let request = proto::PluginAttach { address: self.log.address.to_string() };
            self.send(async |mut client| client.attach(request).await).await?;
        }
        if let Some(parameter) = &wanted.parameter {
            let request = proto::ParameterizeRequest { value: Some(parameter.clone()) };
            let became = self.send(async |mut client| client.parameterize(request).await).await?.name;
            if became != parameter.name {
                return Err(ProviderError::rejected(format!(
                    "the plugin `{}` was to provide the package `{}`, and provides `{became}`",
                    self.name, parameter.name
                )));
            }
        }
        Ok(capabilities)
    }

    pub async fn schema(&self, wanted: &Wanted) -> Result<Option<String>, ProviderError> {
        let proto::ParameterValue { name, version, .. } = wanted.parameter.clone().unwrap_or_default();
        let request = proto::GetSchemaRequest { subpackage_name: name, subpackage_version: version };
        match self.send(async |mut client| client.get_schema(request).await).await {
            Err(failure) if failure.is_unimplemented() => Ok(None),
            reply => Ok(Some(reply?.schema).filter(|schema| !schema.is_empty())),
        }
    }

    /// The configuration to use and to store.
    pub async fn check_config(&self, start: &StartRequest<'_>) -> Result<Map, ProviderError> {
        let StartRequest { urn, config, .. } = *start;
        let request = proto::CheckRequest {
            urn: urn.to_string(),
            r#type: urn.type_token().into(),
            name: urn.name().into(),
            olds: self.plain_settings(start.previous_config.unwrap_or(&Map::new())),
            news: self.plain_settings(config),
            ..Default::default()
        };
        let reply = match self.send(async |mut client| client.check_config(request).await).await {
            Err(failure) if failure.is_unimplemented() => return Ok(config.clone()),
            reply => reply?,
        };
        accepted(&reply.failures)?;
        let mut checked = if reply.inputs.is_some() { self.decode(reply.inputs)? } else { config.clone() };
        carry_secrets(config, &mut checked);
        // These find the plugin again when there is no program to ask.
        let ours = config.iter().filter(|(key, _)| [INTERNAL, "version", "pluginDownloadURL"].contains(&key.as_str()));
        checked.extend(ours.map(|(key, value)| (key.clone(), value.clone())));
        Ok(checked)
    }

    /// Whether what was made under the `old` configuration is out of reach of the `new` one.
    pub async fn leads_elsewhere(&self, urn: &Urn, old: &Map, new: &Map) -> Result<bool, ProviderError> {
        if windlass_model::diff(&settings(old), &settings(new)).is_empty() {
            return Ok(false);
        }
        let request = proto::DiffRequest {
            urn: urn.to_string(),
            r#type: urn.type_token().into(),
            name: urn.name().into(),
            old_inputs: self.plain_settings(old),
            olds: self.plain_settings(old),
            news: self.plain_settings(new),
            ..Default::default()
        };
        match self.send(async |mut client| client.diff_config(request).await).await {
            Err(failure) if failure.is_unimplemented() => Ok(false),
            reply => Ok(demands_replacement(&reply?)),
        }
    }

    pub async fn configure(&self, package: &str, config: &Map) -> Result<Capabilities, ProviderError> {
        let settings = settings(config);
        let variables = settings.iter().filter(|(key, _)| *key != "version").filter_map(|(key, value)| {
            let text = value.as_str().map(str::to_owned).or_else(|| Some(value.to_json()?.to_string()))?;
            Some((format!("{package}:config:{key}"), text))
        });
        let request = proto::ConfigureRequest {
            variables: variables.collect(),
            args: Some(self.codec.encode(&settings)),
            accept_secrets: true,
            accept_resources: true,
            sends_old_inputs: true,
            sends_old_inputs_to_delete: true,
        };
        let reply = self.send(async |mut client| client.configure(request).await).await?;
        Ok(Capabilities {
            secrets: reply.accept_secrets,
            references: reply.accept_resources,
            outputs: reply.accept_outputs,
            preview: reply.supports_preview,
        })
    }

    fn plain_settings(&self, config: &Map) -> Option<proto::Struct> {
        self.encode(&settings(config), Capabilities::default())
    }

    /// Never `None`: Node plugins fail on a missing field where they accept an empty one.
    pub fn encode(&self, properties: &Map, capabilities: Capabilities) -> Option<proto::Struct> {
        Some(self.codec.encode(&capabilities.fit(properties)))
    }

    pub fn decode(&self, wire: Option<proto::Struct>) -> Result<Map, ProviderError> {
        match self.codec.decode_outputs(wire) {
            Ok(Value::Object(properties)) => Ok(properties),
            Ok(_) => Ok(Map::new()),
            Err(error) => Err(ProviderError::rejected(format!("in the answer of the plugin `{}`, {error}", self.name))),
        }
    }
}

fn settings(config: &Map) -> Map {
    let mut settings = config.clone();
    settings.remove(INTERNAL);
    settings
}

fn unwrap_secrets(value: &mut Value) {
    *value = std::mem::take(value.reveal_mut());
    match value {
        Value::Array(items) => items.iter_mut().for_each(unwrap_secrets),
        Value::Object(members) => members.values_mut().for_each(unwrap_secrets),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_is_secret_if_the_plugin_could_not_be_told_that_an_argument_is() {
        let is_secret = |secrets, key: Value| {
            let (arguments, results) = (Map::from([("key".into(), key)]), Map::from([("token".into(), "t".into())]));
            Capabilities { secrets, ..Capabilities::default() }.conceal_results(&arguments, results)["token"]
                .is_secret()
        };
        let secret = || Value::from("k").into_secret();
        assert_eq!(
            [is_secret(false, secret()), is_secret(true, secret()), is_secret(false, "k".into())],
            [true, false, false]
        );
    }
}
