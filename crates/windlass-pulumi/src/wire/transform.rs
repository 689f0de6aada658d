//! What a transform is shown, and what becomes of its answer. SDKs lose some things on the way, which we put back.

use std::collections::HashMap;

use windlass_engine::{Invocation, Monitor, Registration};
use windlass_model::{PropertyPath, Urn};

use super::codec::Codec;
use super::options::{provider, set_options};
use super::package::Plugin;
use super::request::{Result, given, note_plugin, sources};
use super::{options_to_wire, proto, provider_reference};

/// A property with dependencies that holds no output value is shown as an `Output` only `with_sources`.
pub(crate) fn transform_request(
    registration: &Registration,
    with_sources: bool,
    monitor: &Monitor,
    codec: &Codec,
) -> proto::TransformRequest {
    let mut origins = registration.origins.clone();
    for (property, urns) in
        registration.property_dependencies.iter().filter(|(_, urns)| with_sources && !urns.is_empty())
    {
        let whole = PropertyPath::of_keys([property]);
        if !origins.keys().any(|path| whole.covers(path)) {
            origins.insert(whole, urns.clone());
        }
    }
    let mut options = options_to_wire(registration, monitor, codec);
    // The Python SDK fails to send back a trigger that it was shown.
    options.replacement_trigger.clear();
    proto::TransformRequest {
        r#type: registration.type_token.clone(),
        name: registration.name.clone(),
        custom: registration.custom,
        parent: registration.placement.parent.as_ref().map(Urn::to_string).unwrap_or_default(),
        properties: Some(codec.encode_sourced(&registration.inputs, &origins)),
        options: Some(options),
    }
}

pub(crate) fn transformed(
    mut registration: Registration,
    response: proto::TransformResponse,
    codec: &Codec,
) -> Result<Registration> {
    if response.properties.is_some() {
        // An SDK answers with plain values, so a property keeps the dependencies that it had.
        let (inputs, origins) = codec.decode_sourced(response.properties)?;
        let kept = &mut registration.property_dependencies;
        kept.retain(|property, _| inputs.contains_key(property));
        for (property, urns) in sources(HashMap::new(), &origins)? {
            kept.entry(property).or_default().extend(urns);
        }
        registration.origins.extend(origins);
        registration.inputs = inputs;
    }
    if let Some(options) = response.options {
        take_options(&mut registration, options, codec)?;
    }
    note_plugin(&mut registration);
    Ok(registration)
}

fn take_options(
    registration: &mut Registration,
    mut options: proto::TransformResourceOptions,
    codec: &Codec,
) -> Result<()> {
    options.protect = flag(registration.protect, options.protect);
    options.retain_on_delete = flag(registration.retain_on_delete, options.retain_on_delete);
    options.delete_before_replace = flag(registration.delete_before_replace, options.delete_before_replace);
    let (version, url) = (options.version.clone(), options.plugin_download_url.clone());
    Plugin { version, url, checksums: options.plugin_checksums.clone() }.amend(&mut registration.placement.plugin);

    // Node answers with no providers, and Python with no `replaceWith`, whatever they were shown.
    let (providers, replace_with) = (registration.providers.clone(), registration.replace_with.clone());
    let trigger = registration.replacement_trigger.take();
    set_options(registration, options, codec)?;
    registration.replacement_trigger = registration.replacement_trigger.take().or(trigger);
    if registration.providers.is_empty() {
        registration.providers = providers;
    }
    if registration.replace_with.is_empty() {
        registration.replace_with = replace_with;
    }
    Ok(())
}

/// Node answers `false` for unset, and Python unset for `false`. Neither is a change.
fn flag(shown: Option<bool>, answered: Option<bool>) -> Option<bool> {
    let is_set = answered.unwrap_or_default();
    if is_set == shown.unwrap_or_default() { shown } else { Some(is_set) }
}

pub(crate) fn invoke_transform_request(
    invocation: &Invocation,
    monitor: &Monitor,
    codec: &Codec,
) -> proto::TransformInvokeRequest {
    let plugin = Plugin::from_inputs(&invocation.placement.plugin);
    let provider = invocation.placement.provider.as_ref().map(|urn| provider_reference(urn, monitor));
    proto::TransformInvokeRequest {
        token: invocation.token.clone(),
        args: Some(codec.encode(&invocation.arguments)),
        options: Some(proto::TransformInvokeOptions {
            provider: provider.unwrap_or_default(),
            version: plugin.version,
            plugin_download_url: plugin.url,
            plugin_checksums: plugin.checksums,
        }),
    }
}

pub(crate) fn transformed_invocation(
    mut invocation: Invocation,
    response: proto::TransformInvokeResponse,
    codec: &Codec,
) -> Result<Invocation> {
    if response.args.is_some() {
        invocation.arguments = codec.decode_inputs(response.args)?;
    }
    if let Some(options) = response.options {
        invocation.placement.provider = given(options.provider.as_str()).map(provider).transpose()?;
        let plugin =
            Plugin { version: options.version, url: options.plugin_download_url, checksums: options.plugin_checksums };
        plugin.amend(&mut invocation.placement.plugin);
    }
    Ok(invocation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_changes_only_if_its_meaning_does() {
        assert_eq!([flag(None, Some(false)), flag(Some(false), None)], [None, Some(false)]);
        assert_eq!([flag(None, Some(true)), flag(Some(true), None)], [Some(true), Some(false)]);
    }
}
