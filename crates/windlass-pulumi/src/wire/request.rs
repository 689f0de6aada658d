//! Requests in the engine's terms. Whatever asks for a feature that we lack stops here.

use std::collections::HashMap;

use windlass_engine::{Invocation, Origins, Placement, Reading, Registration};
use windlass_model::{Map, PathError, Segment, Urn, UrnError, Value};

use super::codec::{Codec, Sources, ValueError, is_unknown};
use super::options::{provider, set_options};
use super::package::Plugin;
use super::proto::{self, RegisterResourceRequest};

const PROVIDER_TYPES: &str = "pulumi:providers:";

#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestError {
    #[error("Windlass does not support {0}")]
    Unsupported(&'static str),
    #[error("`{0}` is not a timeout such as 90s, 5m or 1h30m")]
    Timeout(String),
    #[error("the id to import is not known yet")]
    UnknownImport,
    #[error("it names a package that the program has not registered")]
    UnknownPackage,
    #[error(transparent)]
    Urn(#[from] UrnError),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Value(#[from] ValueError),
}

pub(super) type Result<T> = std::result::Result<T, RequestError>;

/// All but the transforms, which need a connection.
pub(crate) fn registration(request: RegisterResourceRequest, codec: &Codec) -> Result<Registration> {
    if let Some(feature) = missing_feature(&request) {
        return Err(RequestError::Unsupported(feature));
    }
    let (inputs, origins) = codec.decode_sourced(request.object)?;
    let plugin =
        Plugin { version: request.version, url: request.plugin_download_url, checksums: request.plugin_checksums };
    let mut registration = Registration {
        type_token: request.r#type,
        name: request.name,
        custom: request.custom,
        inputs,
        placement: placement(&request.parent, "", plugin.into_inputs(&request.package_ref)?, &[])?,
        property_dependencies: sources(request.property_dependencies, &origins)?,
        origins,
        source: super::source::position(request.source_position, request.stack_trace),
        ..Registration::default()
    };
    let old_style_aliases =
        request.alias_ur_ns.into_iter().map(|urn| proto::Alias { form: Some(proto::alias::Form::Urn(urn)) });
    // Go sets the option without saying that it is defined.
    let is_order_given = request.delete_before_replace_defined || request.delete_before_replace;
    let options = proto::TransformResourceOptions {
        depends_on: request.dependencies,
        provider: request.provider,
        providers: request.providers,
        aliases: old_style_aliases.chain(request.aliases).collect(),
        protect: request.protect,
        retain_on_delete: request.retain_on_delete,
        delete_before_replace: is_order_given.then_some(request.delete_before_replace),
        deleted_with: request.deleted_with,
        replace_with: request.replace_with,
        replacement_trigger: request.replacement_trigger,
        ignore_changes: request.ignore_changes,
        replace_on_changes: request.replace_on_changes,
        additional_secret_outputs: request.additional_secret_outputs,
        import: request.import_id,
        custom_timeouts: request.custom_timeouts,
        hooks: request.hooks,
        ..Default::default()
    };
    set_options(&mut registration, options, codec)?;
    note_plugin(&mut registration);
    Ok(registration)
}

/// An explicit provider's inputs say which plugin it runs, so that it can be started again from the state.
pub(super) fn note_plugin(registration: &mut Registration) {
    if registration.type_token.starts_with(PROVIDER_TYPES) {
        registration.inputs.extend(registration.placement.plugin.clone());
    }
}

/// Node SDKs that do not set `aliasSpecs` send "no parent" for the same parent, and the other way round.
pub(crate) fn repair_old_node_aliases(request: &mut RegisterResourceRequest) {
    for alias in request.aliases.iter_mut().filter(|_| !request.alias_specs) {
        if let Some(proto::alias::Form::Spec(spec)) = &mut alias.form {
            spec.no_parent = !spec.no_parent;
        }
    }
}

pub(crate) fn reading(request: proto::ReadResourceRequest, codec: &Codec) -> Result<Reading> {
    let plugin =
        Plugin { version: request.version, url: request.plugin_download_url, checksums: request.plugin_checksums };
    let plugin = plugin.into_inputs(&request.package_ref)?;
    Ok(Reading {
        type_token: request.r#type,
        name: request.name,
        id: Some(request.id).filter(|id| !is_unknown(id)),
        inputs: codec.decode_inputs(request.properties)?,
        placement: placement(&request.parent, &request.provider, plugin, &request.dependencies)?,
        additional_secret_outputs: request.additional_secret_outputs,
    })
}

pub(crate) fn invocation(request: proto::ResourceInvokeRequest, codec: &Codec) -> Result<Invocation> {
    let plugin =
        Plugin { version: request.version, url: request.plugin_download_url, checksums: request.plugin_checksums };
    Ok(Invocation {
        token: request.tok,
        arguments: codec.decode_inputs(request.args)?,
        placement: placement("", &request.provider, plugin.into_inputs(&request.package_ref)?, &[])?,
        ..Invocation::default()
    })
}

/// A method goes to the provider of its resource, unless the call names another. A provider's own goes to itself.
pub(crate) fn method_call(request: proto::ResourceCallRequest, codec: &Codec) -> Result<Invocation> {
    let (arguments, origins) = codec.decode_sourced(request.args)?;
    let receiver = arguments.get("__self__").and_then(|it| it.get("urn")).and_then(Value::as_str).unwrap_or_default();
    let plugin =
        Plugin { version: request.version, url: request.plugin_download_url, checksums: request.plugin_checksums };
    let mut placement = placement(receiver, &request.provider, plugin.into_inputs(&request.package_ref)?, &[])?;
    if request.tok.starts_with(PROVIDER_TYPES) {
        placement.provider = placement.parent.take();
    }
    let argument_dependencies = sources(request.arg_dependencies, &origins)?;
    Ok(Invocation { token: request.tok, arguments, argument_dependencies, origins, placement })
}

/// The dependencies that a message lists, together with those of its output values.
pub(crate) fn sources(listed: HashMap<String, proto::PropertyDependencies>, origins: &Origins) -> Result<Sources> {
    let mut found = Sources::new();
    for (path, urns) in origins {
        if let Some(Segment::Key(property)) = path.segments().first() {
            found.entry(property.clone()).or_default().extend(urns.iter().cloned());
        }
    }
    for (property, dependencies) in listed {
        found.entry(property).or_default().extend(urns(&dependencies.urns)?);
    }
    Ok(found)
}

pub(crate) fn sources_to_wire(sources: &Sources) -> HashMap<String, proto::PropertyDependencies> {
    let listed = |urns: &[Urn]| proto::PropertyDependencies { urns: urns.iter().map(Urn::to_string).collect() };
    sources.iter().map(|(property, urns)| (property.clone(), listed(urns))).collect()
}

fn missing_feature(request: &RegisterResourceRequest) -> Option<&'static str> {
    let features = [
        (!request.env_var_mappings.is_empty(), "the `envVarMappings` option"),
        (!request.state_migrations.is_empty(), "state migrations"),
    ];
    features.into_iter().find_map(|(asked, feature)| asked.then_some(feature))
}

/// The options that we lack and that cannot change what is deployed.
pub(crate) fn ignored_options(request: &RegisterResourceRequest) -> impl Iterator<Item = &'static str> + use<> {
    let read_timeout = request.custom_timeouts.as_ref().is_some_and(|timeouts| !timeouts.read.is_empty());
    let options = [(!request.hide_diffs.is_empty(), "hideDiffs"), (read_timeout, "customTimeouts.read")];
    options.into_iter().filter_map(|(asked, option)| asked.then_some(option))
}

fn placement(parent: &str, reference: &str, plugin: Map, dependencies: &[String]) -> Result<Placement> {
    Ok(Placement {
        parent: given(parent).map(str::parse).transpose()?,
        provider: given(reference).map(provider).transpose()?,
        plugin,
        dependencies: urns(dependencies)?,
    })
}

pub(super) fn urns(texts: &[String]) -> Result<Vec<Urn>> {
    texts.iter().map(|text| Ok(text.parse()?)).collect()
}

/// The wire has the empty string for what is absent.
pub(super) fn given<T: AsRef<str>>(text: T) -> Option<T> {
    Some(text).filter(|text| !text.as_ref().is_empty())
}

#[cfg(test)]
mod tests {
    use windlass_engine::{Alias, AliasParent};

    use super::*;

    fn decode(request: RegisterResourceRequest) -> std::result::Result<Registration, String> {
        registration(request, &Codec::default()).map_err(|error| error.to_string())
    }

    #[test]
    fn unused_options_are_absent_and_those_that_we_lack_are_refused_by_name() {
        let mut request = RegisterResourceRequest {
            hooks: Some(proto::ResourceHooksBinding::default()),
            replacement_trigger: Codec::default().encode_value(&Value::Null),
            ..Default::default()
        };
        let plain = decode(request.clone()).unwrap();
        assert!(plain.hooks.is_empty() && plain.replacement_trigger.is_none());
        request.env_var_mappings.insert("A".into(), "B".into());
        assert_eq!(decode(request).unwrap_err(), "Windlass does not support the `envVarMappings` option");
    }

    #[test]
    fn the_order_of_a_replacement_is_the_providers_choice_unless_it_is_given() {
        let order = |(delete_before_replace, delete_before_replace_defined)| {
            let request =
                RegisterResourceRequest { delete_before_replace, delete_before_replace_defined, ..Default::default() };
            decode(request).unwrap().delete_before_replace
        };
        assert_eq!([(false, false), (false, true), (true, false)].map(order), [None, Some(false), Some(true)]);
    }

    #[test]
    fn the_parent_in_an_old_node_alias_is_read_as_it_was_meant() {
        let is_same_parent = |alias_specs| {
            let spec = proto::AliasSpec { no_parent: true, ..Default::default() };
            let aliases = vec![proto::Alias { form: Some(proto::alias::Form::Spec(spec)) }];
            let mut request = RegisterResourceRequest { aliases, alias_specs, ..Default::default() };
            repair_old_node_aliases(&mut request);
            matches!(decode(request).unwrap().aliases[0], Alias::Spec { parent: AliasParent::Same, .. })
        };
        assert_eq!([false, true].map(is_same_parent), [true, false]);
    }
}
