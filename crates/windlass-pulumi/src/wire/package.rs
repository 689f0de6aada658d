//! Which plugin a request asks for, in the shape that Pulumi's state gives it among a provider's inputs.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::bytes::Bytes;
use windlass_model::{Map, Value, map_from_json, map_to_json};

use super::request::{RequestError, Result, given};
use super::{INTERNAL, proto};

const VERSION: &str = "version";
const URL: &str = "pluginDownloadURL";
const CHECKSUMS: &str = "pluginChecksums";
const PARAMETERIZATION: &str = "parameterization";

/// A plugin as requests name it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Plugin {
    pub version: String,
    pub url: String,
    /// By platform.
    pub checksums: HashMap<String, Bytes>,
}

impl Plugin {
    pub fn from_inputs(inputs: &Map) -> Self {
        let internal = |key| inputs.get(INTERNAL).and_then(|internal| internal.get(key));
        let text = |value: Option<&Value>| value.and_then(Value::as_str).unwrap_or_default().to_owned();
        let checksums = internal(CHECKSUMS).and_then(Value::as_object).into_iter().flatten();
        Self {
            version: text(inputs.get(VERSION)),
            url: text(internal(URL)),
            checksums: checksums
                .filter_map(|(platform, sum)| Some((platform.clone(), hex::decode(sum.as_str()?).ok()?.into())))
                .collect(),
        }
    }

    /// A `package` reference, if there is one, has the last word.
    pub fn into_inputs(self, package: &str) -> Result<Map> {
        match given(package) {
            Some(text) => serde_json::from_str(text).map(map_from_json).map_err(|_| RequestError::UnknownPackage),
            None => Ok(self.with_internal(Map::new())),
        }
    }

    /// What a transform has made of `inputs`. SDKs lose the checksums on the way, and never see a parameterization.
    pub fn amend(self, inputs: &mut Map) {
        let before = Self::from_inputs(inputs);
        let is_parameterized = inputs.get(INTERNAL).is_some_and(|internal| internal.get(PARAMETERIZATION).is_some());
        if !is_parameterized && (self.version != before.version || self.url != before.url) {
            *inputs = self.with_internal(Map::new());
        }
    }

    fn with_internal(self, mut internal: Map) -> Map {
        let checksums: Map = self.checksums.into_iter().map(|(key, sum)| (key, hex::encode(sum).into())).collect();
        internal.extend(given(self.url.trim_end_matches('/')).map(|url| (URL.to_owned(), url.into())));
        internal.extend((!checksums.is_empty()).then(|| (CHECKSUMS.to_owned(), Value::Object(checksums))));
        let internal = (!internal.is_empty()).then(|| (INTERNAL.to_owned(), Value::Object(internal)));
        given(self.version).map(|version| (VERSION.to_owned(), version.into())).into_iter().chain(internal).collect()
    }
}

/// The reference spells out what it stands for, so it holds at every endpoint of the run, and needs no table.
pub(crate) fn package_reference(request: proto::RegisterPackageRequest) -> Result<String> {
    if request.extension.is_some() {
        return Err(RequestError::Unsupported("packages that extend another"));
    }
    let mut plugin = Plugin { version: request.version, url: request.download_url, checksums: request.checksums };
    let mut internal = Map::new();
    if let Some(package) = request.parameterization {
        let plugin_version = std::mem::replace(&mut plugin.version, package.version);
        internal.extend(given(plugin_version).map(|version| (VERSION.to_owned(), version.into())));
        internal.insert("name".to_owned(), request.name.into());
        internal.insert(PARAMETERIZATION.to_owned(), BASE64_STANDARD.encode(package.value).into());
    }
    Ok(map_to_json(&plugin.with_internal(internal)).unwrap_or_default().to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plugin(version: &str) -> Plugin {
        Plugin { version: version.into(), url: String::new(), checksums: HashMap::new() }
    }

    #[test]
    fn a_parameterized_package_has_its_own_version_on_top_and_its_plugin_inside() {
        let reference = package_reference(proto::RegisterPackageRequest {
            name: "bridge".into(),
            version: "1.0.0".into(),
            download_url: "https://example.com/".into(),
            checksums: [("linux-amd64".to_owned(), vec![0xab].into())].into(),
            parameterization: Some(proto::Parameterization {
                name: "dns".into(),
                version: "2.0.0".into(),
                value: "x".into(),
            }),
            extension: None,
        });
        let mut inputs = plugin("9.9.9").into_inputs(&reference.unwrap()).unwrap();
        plugin("8.8.8").amend(&mut inputs);
        let internal = json!({
            "name": "bridge", "version": "1.0.0", "parameterization": "eA==",
            "pluginDownloadURL": "https://example.com", "pluginChecksums": {"linux-amd64": "ab"},
        });
        assert_eq!(inputs, map_from_json(json!({"version": "2.0.0", "__internal": internal})));
    }

    #[test]
    fn checksums_outlast_a_transform_unless_it_picks_another_plugin() {
        let original = || Plugin { checksums: [("linux-amd64".to_owned(), vec![1].into())].into(), ..plugin("1.0.0") };
        let mut inputs = original().into_inputs("").unwrap();
        plugin("1.0.0").amend(&mut inputs);
        assert_eq!(Plugin::from_inputs(&inputs), original());
        plugin("2.0.0").amend(&mut inputs);
        assert_eq!(inputs, map_from_json(json!({"version": "2.0.0"})));
    }
}
