//! Which plugin a provider's configuration asks for.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use semver::Version;
use windlass_model::{Map, Value};

use super::{Origin, PluginError};
use crate::wire::INTERNAL;
use crate::wire::proto::ParameterValue;

pub(super) const NODE_DYNAMIC: &str = "pulumi-nodejs";
pub(super) const PYTHON_DYNAMIC: &str = "pulumi-python";

/// A plugin's name, which is safe in a path or URL, and its version unless any will do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    pub(super) name: String,
    pub(super) version: Option<Version>,
}

impl Release {
    pub fn new(name: &str, version: Option<Version>) -> Result<Self, PluginError> {
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_plain { Ok(Self { name: name.to_owned(), version }) } else { Err(PluginError::BadName(name.to_owned())) }
    }

    pub(super) fn executable(&self) -> String {
        format!("pulumi-resource-{}", self.name)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, " v{version}"))
    }
}

/// As Pulumi does, takes a leading `v` and fills in a missing minor or patch number.
pub fn parse_version(text: &str) -> Result<Version, PluginError> {
    let bare = text.trim().trim_start_matches('v');
    let parsed = ["", ".0", ".0.0"].iter().find_map(|rest| Version::parse(&format!("{bare}{rest}")).ok());
    parsed.ok_or_else(|| PluginError::BadVersion(text.to_owned()))
}

pub(super) struct Wanted {
    pub release: Release,
    pub origin: Origin,
    /// What turns the plugin into the provider of another package.
    pub parameter: Option<ParameterValue>,
    /// Variables of ours, and the names that the plugin gets their values under.
    pub renamed_variables: BTreeMap<String, String>,
}

impl Wanted {
    pub fn from_config(package: &str, config: &Map) -> Result<Self, PluginError> {
        let internal = config.get(INTERNAL).and_then(Value::as_object).cloned().unwrap_or_default();
        let parameter = text(&internal, "parameterization").map(|encoded| {
            let value = BASE64_STANDARD.decode(encoded).map_err(|_| PluginError::BadSetting("parameterization"))?;
            let version = text(config, "version").ok_or(PluginError::BadSetting("version"))?;
            Ok::<_, PluginError>(ParameterValue { name: package.into(), version: version.into(), value: value.into() })
        });
        // The `version` of a parameterized provider is its package's, and not its plugin's.
        let version = text(if parameter.is_some() { &internal } else { config }, "version");
        let name = text(&internal, "name").unwrap_or(package);
        Ok(Self {
            release: Release::new(name, version.map(parse_version).transpose()?)?,
            origin: Origin::Server {
                url: text(&internal, "pluginDownloadURL").or(text(config, "pluginDownloadURL")).map(str::to_owned),
                checksums: texts(&internal, "pluginChecksums"),
            },
            parameter: parameter.transpose()?,
            renamed_variables: texts(&internal, "envVarMappings"),
        })
    }

    pub fn is_dynamic(&self) -> bool {
        [NODE_DYNAMIC, PYTHON_DYNAMIC].contains(&self.release.name.as_str())
    }
}

fn text<'a>(settings: &'a Map, key: &str) -> Option<&'a str> {
    settings.get(key)?.as_str().filter(|text| !text.is_empty())
}

fn texts(settings: &Map, key: &str) -> BTreeMap<String, String> {
    let members = settings.get(key).and_then(Value::as_object).into_iter().flatten();
    members.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::map_from_json;

    use super::*;

    #[test]
    fn a_parameterized_package_runs_on_its_base_plugin() {
        let internal = json!({"name": "terraform-provider", "version": "0.8.1", "parameterization": "aGk="});
        let config = map_from_json(json!({"version": "2.0.0", "__internal": internal}));
        let wanted = Wanted::from_config("netlify", &config).unwrap();
        assert_eq!(wanted.release.to_string(), "terraform-provider v0.8.1");
        let parameter = ParameterValue { name: "netlify".into(), version: "2.0.0".into(), value: "hi".into() };
        assert_eq!(wanted.parameter, Some(parameter));
    }

    #[test]
    fn names_and_versions_cannot_leave_their_folder() {
        for name in ["", "..", "../aws", "a/b", "a b", "-x"] {
            assert!(Release::new(name, None).is_err(), "{name}");
        }
        assert!(parse_version("1.0.0/../x").is_err());
        assert_eq!(["v4", "4.0", "4.0.0"].map(|text| parse_version(text).unwrap().to_string()), ["4.0.0"; 3]);
    }
}
