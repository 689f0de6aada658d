//! A chart's values as one map, with its secrets still marked.

use std::path::Path;

use windlass_kube::manifest;
use windlass_model::{Map, SIGNATURE_KEY, Value};

use super::arguments::members;
use super::{Result, rejected, sources};

/// The files in order, and then `values`, in which an asset stands for its text.
pub async fn gather(files: &[Value], mut values: Value, folder: &Path) -> Result<Map> {
    let mut merged = Map::new();
    for (index, file) in files.iter().enumerate() {
        let (bytes, name) = sources::asset(file, &format!("valueYamlFiles[{index}]"), folder).await?;
        for document in manifest::read(&bytes[..], &name).map_err(rejected)? {
            let layer = Value::from(document.value);
            let layer = members(&if file.contains_secret() { layer.into_secret() } else { layer });
            merge(&mut merged, layer.ok_or_else(|| rejected(format!("{}: values must be a map", document.source)))?);
        }
    }
    let mut assets = Vec::new();
    find_assets(&mut values, &mut assets)?;
    for asset in assets {
        let (bytes, name) = sources::asset(asset, "values", folder).await?;
        let text =
            String::from_utf8(bytes).map_err(|_| rejected(format!("{name} is a value, and is not UTF-8 text")))?;
        *asset = if asset.contains_secret() { Value::from(text).into_secret() } else { text.into() };
    }
    merge(&mut merged, members(&values).ok_or_else(|| rejected("`values` must be a map"))?);
    Ok(merged)
}

fn find_assets<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) -> Result<()> {
    if sources::is_asset(value) {
        found.push(value);
        return Ok(());
    }
    match value.reveal_mut() {
        Value::Object(members) if members.contains_key(SIGNATURE_KEY) => {
            Err(rejected("a resource cannot be one of `values`; pass one of its outputs"))
        }
        Value::Object(members) => members.values_mut().try_for_each(|member| find_assets(member, found)),
        Value::Array(items) => items.iter_mut().try_for_each(|item| find_assets(item, found)),
        _ => Ok(()),
    }
}

/// Maps are merged, and all else is replaced. A null stays, since it removes a default of the chart.
fn merge(base: &mut Map, layer: Map) {
    for (key, value) in layer {
        let merged = base.get(&key).and_then(members).zip(members(&value)).map(|(mut below, above)| {
            merge(&mut below, above);
            Value::Object(below)
        });
        base.insert(key, merged.unwrap_or(value));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::{ARCHIVE_SIGNATURE, ASSET_SIGNATURE};

    use super::*;

    fn asset(text: &str) -> serde_json::Value {
        json!({SIGNATURE_KEY: ASSET_SIGNATURE, "text": text})
    }

    #[tokio::test]
    async fn later_layers_win_by_key_and_each_value_keeps_its_secrecy() {
        let files =
            [Value::from(asset("db: {user: a, pin: b}")).into_secret(), asset("db: {user: c}\nlist: [1]").into()];
        let values = json!({"db": {"gone": null}, "list": [asset("text")]}).into();
        let merged = Value::Object(gather(&files, values, ".".as_ref()).await.unwrap());
        assert_eq!(merged.to_string(), r#"{"db": {"gone": null, "pin": [secret], "user": "c"}, "list": ["text"]}"#);
    }

    #[tokio::test]
    async fn what_cannot_be_values_is_refused() {
        let refusal = async |file: serde_json::Value| {
            gather(&[file.into()], json!({}).into(), ".".as_ref()).await.unwrap_err().message
        };
        assert_eq!(refusal(asset("- a")).await, "valueYamlFiles[0]:1: values must be a map");
        for file in [json!("values.yaml"), json!({SIGNATURE_KEY: ARCHIVE_SIGNATURE, "path": "a"})] {
            assert!(refusal(file).await.starts_with("`valueYamlFiles[0]` must be an asset"));
        }
    }
}
