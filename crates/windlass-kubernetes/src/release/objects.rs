//! What an upgrade changes, object by object, with nothing secret in sight. No I/O.

use windlass_charts::Record;
use windlass_model::{Change, Map, Value, diff};

use super::Result;
use crate::components::{Member, carry, rejected};
use crate::inputs::is_core;

/// One side of the comparison.
pub struct Side<'a> {
    pub record: &'a Record,
    pub values: &'a Map,
    /// The chart rendered with decoys for the secrets in `values`, if it has any and the chart took them.
    pub decoyed: Option<&'a Record>,
}

fn members(record: &Record) -> Result<Vec<Member>> {
    let manifests = record.manifests().map_err(rejected)?;
    let hooks = manifests.hooks.into_iter().filter(|hook| !hook.is_test()).map(|hook| hook.object);
    Ok(manifests.objects.into_iter().chain(hooks).map(Member::from).collect())
}

fn by_name(members: Vec<Member>) -> Map {
    let entry = |Member { object, mut inputs, .. }| {
        if is_core(&inputs, "Secret") {
            let data = inputs.iter_mut().filter(|(key, _)| ["data", "stringData"].contains(&key.as_str()));
            for (_, value) in data.filter_map(|(_, data)| data.as_object_mut()).flatten() {
                *value = std::mem::take(value).into_secret();
            }
        }
        (object.to_string(), Value::Object(inputs))
    };
    Map::from([("manifest".into(), Value::Object(members.into_iter().map(entry).collect()))])
}

impl Side<'_> {
    fn masked(&self) -> Result<Map> {
        let mut members = members(self.record)?;
        if self.values.values().any(Value::contains_secret) {
            carry(self.values, &mut members, self.decoyed.and_then(|it| self::members(it).ok()).as_deref());
        }
        Ok(by_name(members))
    }
}

/// The old chart is not at hand, so the old side is masked more widely than need be. That is kept from spreading to
/// the new side, as it would in a plain diff of the two.
pub fn changes(old: &Side<'_>, new: &Side<'_>) -> Result<Vec<Change>> {
    let masked = old.masked()?;
    let mut changes = diff(&by_name(members(old.record)?), &new.masked()?);
    for Change { path, old, .. } in &mut changes {
        *old = old.take().map(|plain| {
            if plain.is_secret() { plain } else { path.get(&masked).unwrap_or_else(|| plain.into_secret()) }
        });
    }
    Ok(changes)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record(objects: &[(&str, serde_json::Value)]) -> Record {
        let text = |(kind, data): &(&str, _)| {
            format!("---\n{}\n", json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "data": data}))
        };
        let manifest: String = objects.iter().map(text).collect();
        let info = json!({"status": "deployed"});
        serde_json::from_value(json!({"name": "r", "namespace": "n", "version": 1, "info": info, "chart": {"metadata": {}}, "manifest": manifest}))
            .unwrap()
    }

    fn lines(old: &Side<'_>, new: &Side<'_>) -> Vec<String> {
        let line = |Change { path, old, new }| {
            format!("{path} {} {}", Option::<Value>::unwrap_or_default(old), Option::<Value>::unwrap_or_default(new))
        };
        changes(old, new).unwrap().into_iter().map(line).collect()
    }

    #[test]
    fn a_secrets_data_is_masked_though_no_value_is_secret() {
        let (old, new) = (record(&[("Secret", json!({"a": "1", "b": "2"}))]), record(&[("Secret", json!({"a": "3"}))]));
        let values = Map::new();
        let [old, new] = [&old, &new].map(|record| Side { record, values: &values, decoyed: None });
        let expected =
            [r#"manifest["Secret a"].data.a [secret] [secret]"#, r#"manifest["Secret a"].data.b [secret] null"#];
        assert_eq!(lines(&old, &new), expected);
    }

    #[test]
    fn what_an_old_secret_became_stays_masked_and_does_not_hide_the_new_side() {
        let old = record(&[("ConfigMap", json!({"dropped": "NIP", "image": "1"}))]);
        let new = record(&[("ConfigMap", json!({"image": "2"}))]);
        let (secret, plain) = (Map::from([("pin".into(), Value::from("pin").into_secret())]), Map::new());
        let old = Side { record: &old, values: &secret, decoyed: Some(&new) };
        let expected = [
            r#"manifest["ConfigMap a"].data.dropped [secret] null"#,
            r#"manifest["ConfigMap a"].data.image [secret] "2""#,
        ];
        assert_eq!(lines(&old, &Side { record: &new, values: &plain, decoyed: None }), expected);
    }
}
