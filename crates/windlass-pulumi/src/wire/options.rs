//! Resource options, to and from the one message that holds them all.

use std::collections::BTreeMap;
use std::time::Duration;

use windlass_engine::HookedOperation::{Create, Delete, Update};
use windlass_engine::{Alias, AliasParent, HookPoint, Import, Monitor, Registration};
use windlass_model::{PropertyPath, Timeouts, Urn, Value};

use super::codec::{Codec, UNKNOWN, is_unknown};
use super::package::Plugin;
use super::proto::{self, TransformResourceOptions};
use super::request::{RequestError, Result, given, urns};

/// Sets every option of `registration` but its plugin and its transforms.
pub(super) fn set_options(
    registration: &mut Registration,
    wire: TransformResourceOptions,
    codec: &Codec,
) -> Result<()> {
    if is_unknown(&wire.import) {
        return Err(RequestError::UnknownImport);
    }
    let trigger = codec.decode_value("replacementTrigger", wire.replacement_trigger)?;
    let providers = wire.providers.into_iter().map(|(package, reference)| Ok((package, provider(&reference)?)));
    registration.placement.dependencies = urns(&wire.depends_on)?;
    registration.placement.provider = given(&wire.provider).map(|reference| provider(reference)).transpose()?;
    registration.providers = providers.collect::<Result<_>>()?;
    registration.aliases = wire.aliases.into_iter().filter_map(|alias| alias.form).map(alias).collect::<Result<_>>()?;
    registration.protect = wire.protect;
    registration.retain_on_delete = wire.retain_on_delete;
    registration.delete_before_replace = wire.delete_before_replace;
    registration.deleted_with = given(&wire.deleted_with).map(|urn| urn.parse()).transpose()?;
    registration.replace_with = urns(&wire.replace_with)?;
    registration.replacement_trigger = Some(trigger).filter(|trigger| *trigger.reveal() != Value::Null);
    registration.ignore_changes = paths(&wire.ignore_changes)?;
    registration.replace_on_changes = paths(&wire.replace_on_changes)?;
    registration.additional_secret_outputs = wire.additional_secret_outputs;
    registration.timeouts = timeouts(wire.custom_timeouts.unwrap_or_default())?;
    registration.import = given(wire.import).map(|id| Import { id, infer_inputs: false });
    registration.hooks = hooks(wire.hooks.unwrap_or_default());
    Ok(())
}

pub(crate) fn options_to_wire(
    registration: &Registration,
    monitor: &Monitor,
    codec: &Codec,
) -> TransformResourceOptions {
    let Registration { placement, providers, aliases, replacement_trigger, .. } = registration;
    let reference = |urn| provider_reference(urn, monitor);
    let plugin = Plugin::from_inputs(&placement.plugin);
    TransformResourceOptions {
        depends_on: texts(&placement.dependencies),
        provider: placement.provider.as_ref().map(reference).unwrap_or_default(),
        providers: providers.iter().map(|(package, urn)| (package.clone(), reference(urn))).collect(),
        version: plugin.version,
        plugin_download_url: plugin.url,
        plugin_checksums: plugin.checksums,
        aliases: aliases.iter().map(|alias| alias_to_wire(alias, placement.parent.as_ref())).collect(),
        protect: registration.protect,
        retain_on_delete: registration.retain_on_delete,
        delete_before_replace: registration.delete_before_replace,
        deleted_with: registration.deleted_with.as_ref().map(Urn::to_string).unwrap_or_default(),
        replace_with: texts(&registration.replace_with),
        replacement_trigger: replacement_trigger.as_ref().map(|value| codec.encode_value(value)).unwrap_or_default(),
        ignore_changes: texts(&registration.ignore_changes),
        replace_on_changes: texts(&registration.replace_on_changes),
        additional_secret_outputs: registration.additional_secret_outputs.clone(),
        import: registration.import.as_ref().map(|import| import.id.clone()).unwrap_or_default(),
        custom_timeouts: timeouts_to_wire(registration.timeouts),
        hooks: Some(hooks_to_wire(&registration.hooks)),
    }
}

/// A reference is `<urn>::<id>`. Within a run the URN is enough, and the id may be unknown.
pub(super) fn provider(reference: &str) -> Result<Urn> {
    Ok(reference.rsplit_once("::").map_or(reference, |(urn, _id)| urn).parse()?)
}

pub(crate) fn provider_reference(urn: &Urn, monitor: &Monitor) -> String {
    format!("{urn}::{}", monitor.id_of(urn).as_deref().unwrap_or(UNKNOWN))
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

/// The parent is always named, since Node takes a missing one for none.
fn alias_to_wire(alias: &Alias, parent_now: Option<&Urn>) -> proto::Alias {
    let form = match alias.clone() {
        Alias::Urn(urn) => proto::alias::Form::Urn(urn.to_string()),
        Alias::Spec { name, type_token, stack, project, parent } => {
            let parent = match parent {
                AliasParent::Same => parent_now.cloned(),
                AliasParent::None => None,
                AliasParent::Urn(urn) => Some(urn),
            };
            proto::alias::Form::Spec(proto::AliasSpec {
                name: name.unwrap_or_default(),
                r#type: type_token.unwrap_or_default(),
                stack: stack.unwrap_or_default(),
                project: project.unwrap_or_default(),
                no_parent: parent.is_none(),
                parent_urn: parent.as_ref().map(Urn::to_string).unwrap_or_default(),
            })
        }
    };
    proto::Alias { form: Some(form) }
}

fn timeouts(wire: proto::CustomTimeouts) -> Result<Timeouts> {
    Ok(Timeouts { create: timeout(wire.create)?, update: timeout(wire.update)?, delete: timeout(wire.delete)? })
}

/// As in Pulumi, zero means the default.
fn timeout(text: String) -> Result<Option<Duration>> {
    let parse = |text: String| humantime::parse_duration(&text).map_err(|_| RequestError::Timeout(text));
    Ok(given(text).map(parse).transpose()?.filter(|duration| !duration.is_zero()))
}

fn timeouts_to_wire(timeouts: Timeouts) -> Option<proto::CustomTimeouts> {
    let [create, update, delete] = [timeouts.create, timeouts.update, timeouts.delete]
        .map(|timeout| timeout.map(|timeout| format!("{}s", timeout.as_secs_f64())).unwrap_or_default());
    (timeouts != Timeouts::default()).then_some(proto::CustomTimeouts { create, update, delete, read: String::new() })
}

fn hook_lists(binding: &mut proto::ResourceHooksBinding) -> [(HookPoint, &mut Vec<String>); 7] {
    [
        (HookPoint::Before(Create), &mut binding.before_create),
        (HookPoint::After(Create), &mut binding.after_create),
        (HookPoint::Before(Update), &mut binding.before_update),
        (HookPoint::After(Update), &mut binding.after_update),
        (HookPoint::Before(Delete), &mut binding.before_delete),
        (HookPoint::After(Delete), &mut binding.after_delete),
        (HookPoint::OnError, &mut binding.on_error),
    ]
}

fn hooks(mut binding: proto::ResourceHooksBinding) -> BTreeMap<String, Vec<String>> {
    let bound = hook_lists(&mut binding).into_iter().filter(|(_, names)| !names.is_empty());
    bound.map(|(point, names)| (point.name().to_owned(), std::mem::take(names))).collect()
}

fn hooks_to_wire(hooks: &BTreeMap<String, Vec<String>>) -> proto::ResourceHooksBinding {
    let mut binding = proto::ResourceHooksBinding::default();
    for (point, names) in hook_lists(&mut binding) {
        *names = hooks.get(point.name()).cloned().unwrap_or_default();
    }
    binding
}

fn paths(texts: &[String]) -> Result<Vec<PropertyPath>> {
    texts.iter().map(|text| Ok(text.parse()?)).collect()
}

fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let ours = Timeouts { update: Some(Duration::from_millis(1500)), ..Timeouts::default() };
        assert_eq!(timeouts(timeouts_to_wire(ours).unwrap()).unwrap(), ours);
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
