//! Requests in the engine's terms. Whatever asks for a feature that we lack stops here.

use std::time::Duration;

use windlass_engine::{Alias, AliasParent, Import, Invocation, Placement, Reading, Registration};
use windlass_model::{PathError, PropertyPath, Timeouts, Urn, UrnError};

use super::codec::{Codec, ValueError, is_unknown};
use super::proto::{self, RegisterResourceRequest};

#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestError {
    #[error("Windlass does not support {0}")]
    Unsupported(&'static str),
    #[error("`{0}` is not a timeout such as 90s, 5m or 1h30m")]
    Timeout(String),
    #[error("the id to import is not known yet")]
    UnknownImport,
    #[error(transparent)]
    Urn(#[from] UrnError),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Value(#[from] ValueError),
}

type Result<T> = std::result::Result<T, RequestError>;

pub(crate) fn registration(request: RegisterResourceRequest, codec: &Codec) -> Result<Registration> {
    if let Some(feature) = missing_feature(&request) {
        return Err(RequestError::Unsupported(feature));
    }
    if is_unknown(&request.import_id) {
        return Err(RequestError::UnknownImport);
    }
    let old_style_aliases = request.alias_ur_ns.iter().map(|urn| Ok(Alias::Urn(urn.parse()?)));
    let aliases = request.aliases.into_iter().filter_map(|alias| alias.form).map(alias);
    let property_dependencies = request.property_dependencies.into_iter();
    let providers = request.providers.into_iter();
    Ok(Registration {
        type_token: request.r#type,
        name: request.name,
        custom: request.custom,
        inputs: codec.decode_inputs(request.object)?,
        placement: placement(&request.parent, &request.provider, request.version, &request.dependencies)?,
        property_dependencies: property_dependencies
            .map(|(property, dependencies)| Ok((property, urns(&dependencies.urns)?)))
            .collect::<Result<_>>()?,
        providers: providers.map(|(package, reference)| Ok((package, provider(&reference)?))).collect::<Result<_>>()?,
        aliases: old_style_aliases.chain(aliases).collect::<Result<_>>()?,
        protect: request.protect,
        retain_on_delete: request.retain_on_delete,
        delete_before_replace: request.delete_before_replace.then_some(true),
        ignore_changes: paths(&request.ignore_changes)?,
        replace_on_changes: paths(&request.replace_on_changes)?,
        additional_secret_outputs: request.additional_secret_outputs,
        timeouts: timeouts(request.custom_timeouts.unwrap_or_default())?,
        import: given(request.import_id).map(|id| Import { id, infer_inputs: false }),
        ..Registration::default()
    })
}

pub(crate) fn reading(request: proto::ReadResourceRequest) -> Result<Reading> {
    Ok(Reading {
        type_token: request.r#type,
        name: request.name,
        id: Some(request.id).filter(|id| !is_unknown(id)),
        placement: placement(&request.parent, &request.provider, request.version, &request.dependencies)?,
        additional_secret_outputs: request.additional_secret_outputs,
        ..Reading::default()
    })
}

pub(crate) fn invocation(request: proto::ResourceInvokeRequest, codec: &Codec) -> Result<Invocation> {
    Ok(Invocation {
        token: request.tok,
        arguments: codec.decode_inputs(request.args)?,
        placement: placement("", &request.provider, request.version, &[])?,
        ..Invocation::default()
    })
}

fn missing_feature(request: &RegisterResourceRequest) -> Option<&'static str> {
    // SDKs send an empty binding and a null trigger when the options are not used.
    let has_hooks = request.hooks.as_ref().is_some_and(|hooks| *hooks != proto::ResourceHooksBinding::default());
    let trigger = request.replacement_trigger.as_ref().and_then(|trigger| trigger.kind.as_ref());
    let features = [
        (request.remote, "components that a provider builds (remote components)"),
        (!request.deleted_with.is_empty(), "the `deletedWith` option"),
        (!request.replace_with.is_empty(), "the `replaceWith` option"),
        (!matches!(trigger, None | Some(proto::value::Kind::NullValue(_))), "the `replacementTrigger` option"),
        (!request.transforms.is_empty(), "the `transforms` option"),
        (has_hooks, "the `hooks` option"),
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

fn placement(parent: &str, reference: &str, version: String, dependencies: &[String]) -> Result<Placement> {
    Ok(Placement {
        parent: given(parent).map(str::parse).transpose()?,
        provider: given(reference).map(provider).transpose()?,
        plugin: given(version).map(|version| ("version".to_owned(), version.into())).into_iter().collect(),
        dependencies: urns(dependencies)?,
    })
}

/// A reference is `<urn>::<id>`. Within a run the URN is enough, and the id may be unknown.
fn provider(reference: &str) -> Result<Urn> {
    Ok(reference.rsplit_once("::").map_or(reference, |(urn, _id)| urn).parse()?)
}

fn alias(form: proto::alias::Form) -> Result<Alias> {
    Ok(match form {
        proto::alias::Form::Urn(urn) => Alias::Urn(urn.parse()?),
        proto::alias::Form::Spec(spec) => Alias::Spec {
            name: given(spec.name),
            type_token: given(spec.r#type),
            stack: given(spec.stack),
            project: given(spec.project),
            parent: match given(spec.parent_urn) {
                Some(urn) => AliasParent::Urn(urn.parse()?),
                None if spec.no_parent => AliasParent::None,
                None => AliasParent::Same,
            },
        },
    })
}

fn timeouts(wire: proto::CustomTimeouts) -> Result<Timeouts> {
    Ok(Timeouts { create: timeout(wire.create)?, update: timeout(wire.update)?, delete: timeout(wire.delete)? })
}

/// As in Pulumi, zero means the default.
fn timeout(text: String) -> Result<Option<Duration>> {
    let parse = |text: String| humantime::parse_duration(&text).map_err(|_| RequestError::Timeout(text));
    Ok(given(text).map(parse).transpose()?.filter(|duration| !duration.is_zero()))
}

fn urns(texts: &[String]) -> Result<Vec<Urn>> {
    texts.iter().map(|text| Ok(text.parse()?)).collect()
}

fn paths(texts: &[String]) -> Result<Vec<PropertyPath>> {
    texts.iter().map(|text| Ok(text.parse()?)).collect()
}

/// The wire has the empty string for what is absent.
fn given<T: AsRef<str>>(text: T) -> Option<T> {
    Some(text).filter(|text| !text.as_ref().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(request: RegisterResourceRequest) -> std::result::Result<Registration, String> {
        registration(request, &Codec::default()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_provider_is_named_by_its_urn_even_if_its_name_holds_the_separator() {
        let urn = "urn:pulumi:dev::shop::pulumi:providers:kubernetes::a::b";
        assert_eq!(provider(&format!("{urn}::some-id")).unwrap().as_str(), urn);
    }

    #[test]
    fn timeouts_are_go_durations() {
        let seconds = |text: &str| timeout(text.to_owned()).map(|duration| duration.map(|d| d.as_secs())).ok();
        assert_eq!(["1h30m", "1.5h", "5400s"].map(seconds), [Some(Some(5400)); 3]);
        assert_eq!(["", "0s"].map(seconds), [Some(None); 2]);
        assert_eq!(["soon", "-1s", "90"].map(seconds), [None; 3]);
    }

    #[test]
    fn unused_options_pass_and_used_ones_are_refused_by_name() {
        let mut request = RegisterResourceRequest {
            hooks: Some(proto::ResourceHooksBinding::default()),
            replacement_trigger: Some(proto::Value { kind: Some(proto::value::Kind::NullValue(0)) }),
            ..Default::default()
        };
        assert!(decode(request.clone()).is_ok());
        request.hooks = Some(proto::ResourceHooksBinding { before_delete: vec!["save".into()], ..Default::default() });
        assert_eq!(decode(request).unwrap_err(), "Windlass does not support the `hooks` option");
    }

    #[test]
    fn an_alias_tells_no_parent_from_the_same_parent() {
        let parent =
            |no_parent| match alias(proto::alias::Form::Spec(proto::AliasSpec { no_parent, ..Default::default() }))
                .unwrap()
            {
                Alias::Spec { parent, .. } => parent,
                Alias::Urn(_) => panic!(),
            };
        assert!(matches!((parent(true), parent(false)), (AliasParent::None, AliasParent::Same)));
    }
}
