//! Which labels and annotations are the resource's business. Those that others wrote are never drift.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value as Json;

use super::keys::{Keys, metadata_keys};
use crate::context::Provider;
use crate::private::Private;
use crate::value::Value;

/// The note that lists the keys which the last apply declared. They are ours, whoever has written them since.
const DECLARED: &str = "declared";
/// The field managers of tools that make whole objects.
const DEPLOYERS: [&str; 4] = ["helm", "kubectl", "kubectl-client-side-apply", "kubectl-create"];

/// Takes out of a live object the keys that the state has no business with, and notes which of the rest others own.
pub fn hide(object: &mut Json, known: &Value, provider: &Provider, private: &mut Private) {
    let managers = object.pointer_mut("/metadata/managedFields").map(Json::take).unwrap_or_default();
    for keys in metadata_keys() {
        let Some(Json::Object(live)) = object.pointer_mut(&keys.pointer("")) else { continue };
        let owned = owned(&managers, keys, private.imported);
        let block = keys.block(known);
        // Upstream never takes over what it imports, so a deployer may still own a declared key.
        let deployed = written_by(managers.as_array().map_or(&[], Vec::as_slice), keys, is_deployer);
        let is_ours = |key: &str| {
            owned.as_ref().is_none_or(|owned| owned.contains(key))
                || keys.noted(DECLARED, private).any(|declared| declared == key)
                || (deployed.contains(key) && block[keys.name][key].as_str().is_some())
        };
        let is_first_sight = block.is_null() || block[keys.name].is_unknown();
        let ignored: &[Regex] =
            if keys.name == "labels" { &provider.ignore_labels } else { &provider.ignore_annotations };
        let is_hidden =
            |key: &str| keys.place.len() == 1 && (is_internal(key) || ignored.iter().any(|it| it.is_match(key)));
        live.retain(|key, _| {
            block[keys.name][key.as_str()].as_str().is_some() || (!is_hidden(key) && (is_first_sight || is_ours(key)))
        });
        let foreign: Vec<_> = live.keys().filter(|key| !is_ours(key)).collect();
        foreign.into_iter().for_each(|key| keys.note_foreign(key, private));
    }
}

pub fn note_declared(config: &Value, private: &mut Private) {
    let declared = metadata_keys().filter_map(|keys| {
        let present = keys.block(config)[keys.name].entries().filter(|(_, value)| !value.is_null());
        let names: Vec<_> = present.map(|(key, _)| key).collect();
        (!names.is_empty()).then(|| (keys.pointer(""), Json::from(names)))
    });
    private.notes.insert(DECLARED.to_owned(), declared.collect());
}

/// The keys that we or upstream wrote, or `None` if the object records no owners. Until an object that was imported or
/// restored from a backup is first written, those of whoever made it count too.
fn owned(managers: &Json, keys: Keys, imported: bool) -> Option<BTreeSet<&str>> {
    let entries = managers.as_array()?;
    let is_ours = |entry: &Json| entry["manager"].as_str().is_some_and(super::is_ours);
    let is_adopted = imported || !entries.iter().any(is_ours);
    Some(written_by(entries, keys, |entry| is_ours(entry) || (is_adopted && made_the_object(entry))))
}

fn written_by(entries: &[Json], keys: Keys, counts: impl Fn(&Json) -> bool) -> BTreeSet<&str> {
    let pointer = keys.pointer("f:");
    let maps =
        entries.iter().filter(|entry| counts(entry)).filter_map(|it| it["fieldsV1"].pointer(&pointer)?.as_object());
    maps.flat_map(|map| map.keys()).filter_map(|key| key.strip_prefix("f:")).collect()
}

fn is_deployer(entry: &Json) -> bool {
    DEPLOYERS.iter().any(|deployer| entry["manager"] == *deployer)
}

fn made_the_object(entry: &Json) -> bool {
    is_deployer(entry) || (entry["subresource"].is_null() && has_content(&entry["fieldsV1"]))
}

/// Whether a field set has more than what restarts or pauses a rollout.
fn has_content(fields: &Json) -> bool {
    fields.as_object().into_iter().flatten().any(|(key, below)| match key.as_str() {
        "." | "f:metadata" | "f:paused" | "f:status" => false,
        "f:spec" | "f:template" | "f:jobTemplate" => has_content(below),
        _ => true,
    })
}

/// Whether Kubernetes itself writes keys with this prefix.
fn is_internal(key: &str) -> bool {
    let prefix = key.split('/').next().unwrap_or_default();
    (prefix.ends_with("kubernetes.io") && !matches!(prefix, "app.kubernetes.io" | "service.beta.kubernetes.io"))
        || key == "deprecated.daemonset.template.generation"
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio_util::sync::CancellationToken;

    use super::super::{keep_foreign, without_foreign};
    use super::*;
    use crate::context::Consent;

    fn state(annotations: Json) -> Value {
        (&json!({"metadata": [{"annotations": annotations}]})).into()
    }

    fn shown(known: &Value, private: &mut Private) -> Vec<String> {
        let entry =
            |manager, keys: Json| json!({"manager": manager, "fieldsV1": {"f:metadata": {"f:annotations": keys}}});
        let mut object = json!({"metadata": {
            "annotations": {"ours": "", "theirs": "", "injected": "", "a.kubernetes.io/x": "", "skip.test/y": ""},
            "managedFields": [
                entry("HashiCorp", json!({"f:ours": {}, "f:a.kubernetes.io/x": {}, "f:skip.test/y": {}})),
                entry("controller", json!({"f:theirs": {}})),
            ],
        }});
        let mut provider = Provider::unconfigured(Consent::default(), CancellationToken::new());
        provider.ignore_annotations = vec![Regex::new(r"skip\.").unwrap()];
        hide(&mut object, known, &provider, private);
        let keys: BTreeSet<_> = object["metadata"]["annotations"].as_object().unwrap().keys().cloned().collect();
        keys.into_iter().collect()
    }

    #[test]
    fn only_our_keys_and_those_in_state_are_read() {
        assert_eq!(shown(&state(json!({})), &mut Private::default()), ["ours"]);
        let known = state(json!({"a.kubernetes.io/x": "", "skip.test/y": "", "theirs": ""}));
        assert_eq!(shown(&known, &mut Private::default()), ["a.kubernetes.io/x", "ours", "skip.test/y", "theirs"]);
    }

    #[test]
    fn an_import_reads_all_but_internal_and_ignored_keys() {
        assert_eq!(shown(&Value::Null, &mut Private::default()), ["injected", "ours", "theirs"]);
    }

    #[test]
    fn a_key_that_was_declared_is_removed_whoever_wrote_it_last() {
        let (prior, config, mut private) = (state(json!({"theirs": ""})), state(json!({})), Private::default());
        note_declared(&prior, &mut private);
        shown(&prior, &mut private);
        let mut planned = config.clone();
        keep_foreign(&mut planned, &prior, &private);
        assert_eq!(planned, config);
    }

    #[test]
    fn a_key_of_others_in_state_is_neither_removed_nor_sent() {
        let (prior, config, mut private) =
            (state(json!({"ours": "", "theirs": ""})), state(json!({})), Private::default());
        shown(&prior, &mut private);
        let mut planned = config.clone();
        keep_foreign(&mut planned, &prior, &private);
        assert_eq!(planned, state(json!({"theirs": ""})));
        assert_eq!(without_foreign(&planned, &config, &private), config);
        assert_eq!(without_foreign(&planned, &planned, &private), planned);
    }
}
