//! A provider's configuration. Each setting comes from its key, or else from its environment variable.

use std::path::PathBuf;
use std::time::Duration;

use windlass_charts::HelmSettings;
use windlass_engine::ProviderError;
use windlass_model::{Map, Value};

/// Not the program's to set: the namespace that the kubeconfig's context named at first.
pub const CONTEXT_NAMESPACE: &str = "__contextNamespace";
/// Keys that ask for what we always do, or that matter only to features which refuse on their own.
const WITHOUT_EFFECT: &[&str] =
    &["version", "pluginDownloadURL", "__internal", CONTEXT_NAMESPACE, "rejectUnknownResources"];

#[derive(Clone, Default)]
pub struct Settings {
    pub kubeconfig: Option<String>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub namespace: Option<String>,
    pub cluster_identifier: Option<String>,
    pub client: ClientSettings,
    pub helm: HelmSettings,
    pub render_directory: Option<PathBuf>,
    pub always_render: bool,
    /// The program asked for client-side apply, which overwrites other managers' fields.
    pub client_side: bool,
    pub upsert: bool,
    pub force: bool,
    pub mutable_config_maps: bool,
    pub mutable_secrets: bool,
    pub delete_unreachable: bool,
    pub skip_unreachable: bool,
    pub quiet_deprecations: bool,
    pub quiet_hooks: bool,
    pub await_all: bool,
    pub strict: bool,
    /// Keys that we do not know.
    pub unrecognised: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClientSettings {
    pub qps: Option<f64>,
    pub burst: Option<u32>,
    pub timeout: Option<Duration>,
}

impl Settings {
    /// Unknown values count as unset.
    pub fn parse(config: &Map, environment: impl Fn(&str) -> Option<String>) -> Result<Self, ProviderError> {
        let mut reader = Reader { unread: config.clone(), environment };
        let client = reader.client()?;
        let non_empty = |text: Option<String>| text.filter(|text| !text.is_empty());
        let settings = Self {
            kubeconfig: reader.text("kubeconfig"),
            context: non_empty(reader.text("context")),
            cluster: non_empty(reader.text("cluster")),
            namespace: non_empty(reader.text("namespace")),
            cluster_identifier: non_empty(reader.text("clusterIdentifier")),
            client,
            helm: reader.helm()?,
            render_directory: non_empty(reader.text("renderYamlToDirectory")).map(PathBuf::from),
            always_render: reader.flag("alwaysRender", "")? == Some(true),
            client_side: reader.flag("enableServerSideApply", "PULUMI_K8S_ENABLE_SERVER_SIDE_APPLY")? == Some(false),
            upsert: reader.is_on("upsertExistingObjects", "PULUMI_K8S_UPSERT_EXISTING_OBJECTS")?,
            force: reader.is_on("enablePatchForce", "PULUMI_K8S_ENABLE_PATCH_FORCE")?,
            mutable_config_maps: reader.is_on("enableConfigMapMutable", "PULUMI_K8S_ENABLE_CONFIGMAP_MUTABLE")?,
            mutable_secrets: reader.is_on("enableSecretMutable", "PULUMI_K8S_ENABLE_SECRET_MUTABLE")?,
            delete_unreachable: reader.is_on("deleteUnreachable", "PULUMI_K8S_DELETE_UNREACHABLE")?,
            skip_unreachable: reader.is_on("skipUpdateUnreachable", "PULUMI_K8S_SKIP_UPDATE_UNREACHABLE")?,
            quiet_deprecations: reader
                .is_on("suppressDeprecationWarnings", "PULUMI_K8S_SUPPRESS_DEPRECATION_WARNINGS")?,
            quiet_hooks: reader.is_on("suppressHelmHookWarnings", "PULUMI_K8S_SUPPRESS_HELM_HOOK_WARNINGS")?,
            await_all: reader.is_on("", "PULUMI_K8S_AWAIT_ALL")?,
            strict: reader.is_on("strictMode", "")?,
            unrecognised: reader
                .unread
                .keys()
                .filter(|&key| !WITHOUT_EFFECT.contains(&key.as_str()))
                .cloned()
                .collect(),
        };
        if settings.always_render
            && settings.render_directory.is_none()
            && !config.contains_key("renderYamlToDirectory")
        {
            return Err(ProviderError::rejected("`alwaysRender` needs `renderYamlToDirectory`"));
        }
        if settings.render_directory.is_some() && (settings.context.is_some() || settings.cluster.is_some()) {
            return Err(ProviderError::rejected(
                "`renderYamlToDirectory` contacts no cluster, so it cannot go with `context` or `cluster`",
            ));
        }
        Ok(settings)
    }

    pub fn names_a_cluster(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || self.cluster.is_some()
    }
}

struct Reader<E> {
    unread: Map,
    environment: E,
}

impl<E: Fn(&str) -> Option<String>> Reader<E> {
    /// SDKs send every setting as a string, with JSON text for the rest. Other programs send the values themselves.
    fn text(&mut self, key: &str) -> Option<String> {
        match self.unread.remove(key)?.to_json()? {
            serde_json::Value::Null => None,
            serde_json::Value::String(text) => Some(text),
            other => Some(other.to_string()),
        }
    }

    fn flag(&mut self, key: &str, variable: &str) -> Result<Option<bool>, ProviderError> {
        let from_variable = || (self.environment)(variable).map(|text| (variable, text));
        let from_variable = if variable.is_empty() { None } else { from_variable() };
        match self.text(key).map(|text| (key, text)).or(from_variable) {
            None => Ok(None),
            Some((name, text)) => match text.trim().to_ascii_lowercase().as_str() {
                "" => Ok(None),
                "true" | "1" => Ok(Some(true)),
                "false" | "0" => Ok(Some(false)),
                _ => Err(ProviderError::rejected(format!("`{name}` must be true or false, not {text:?}"))),
            },
        }
    }

    fn is_on(&mut self, key: &str, variable: &str) -> Result<bool, ProviderError> {
        Ok(self.flag(key, variable)? == Some(true))
    }

    fn helm(&mut self) -> Result<HelmSettings, ProviderError> {
        let given: serde_json::Map<_, _> =
            serde_json::from_str(self.text("helmReleaseSettings").as_deref().unwrap_or("{}"))
                .map_err(|error| ProviderError::rejected(format!("`helmReleaseSettings` is not an object: {error}")))?;
        let text = |key: &str, variable: &str| {
            let given = given.get(key).and_then(|value| value.as_str()).map(str::to_owned);
            given.or_else(|| (self.environment)(variable)).filter(|text| !text.is_empty())
        };
        let path = |key, variable| text(key, variable).map(PathBuf::from);
        Ok(HelmSettings {
            driver: text("driver", "PULUMI_K8S_HELM_DRIVER"),
            plugins: path("pluginsPath", "PULUMI_K8S_HELM_PLUGINS_PATH"),
            registry_config: path("registryConfigPath", "PULUMI_K8S_HELM_REGISTRY_CONFIG_PATH"),
            repository_config: path("repositoryConfigPath", "PULUMI_K8S_HELM_REPOSITORY_CONFIG_PATH"),
            repository_cache: path("repositoryCache", "PULUMI_K8S_HELM_REPOSITORY_CACHE"),
        })
    }

    fn client(&mut self) -> Result<ClientSettings, ProviderError> {
        let given: serde_json::Map<_, _> =
            serde_json::from_str(self.text("kubeClientSettings").as_deref().unwrap_or("{}"))
                .map_err(|error| ProviderError::rejected(format!("`kubeClientSettings` is not an object: {error}")))?;
        let number = |key: &str, variable: &str| {
            let given = given.get(key).filter(|value| !value.is_null());
            let text = given.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            let Some(text) = text.or_else(|| (self.environment)(variable)).filter(|text| !text.is_empty()) else {
                return Ok(None);
            };
            let number = text.trim().parse::<f64>().ok().filter(|number| (0.0..1e9).contains(number));
            number.map(Some).ok_or_else(|| {
                ProviderError::rejected(format!(
                    "`kubeClientSettings.{key}` (or {variable}) must be a positive number, not {text:?}"
                ))
            })
        };
        Ok(ClientSettings {
            qps: number("qps", "PULUMI_K8S_CLIENT_QPS")?,
            burst: number("burst", "PULUMI_K8S_CLIENT_BURST")?.map(|burst| burst as u32),
            timeout: number("timeout", "PULUMI_K8S_CLIENT_TIMEOUT")?.map(Duration::from_secs_f64),
        })
    }
}

/// A kubeconfig given as text carries credentials, whether or not the program says so. A path does not.
pub fn with_credentials_secret(config: &Map) -> Map {
    let mut config = config.clone();
    if let Some(kubeconfig) = config.get_mut("kubeconfig") {
        let is_text = |text: &str| text.contains('\n') || text.trim_start().starts_with('{');
        if kubeconfig.as_str().is_none_or(is_text) && *kubeconfig != Value::Null {
            *kubeconfig = std::mem::take(kubeconfig).into_secret();
        }
    }
    config
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::map_from_json;

    use super::*;

    fn parse(config: serde_json::Value, variables: &[(&str, &str)]) -> Result<Settings, ProviderError> {
        let environment =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        Settings::parse(&map_from_json(config), environment)
    }

    #[test]
    fn native_and_encoded_values_mean_the_same() {
        for config in [
            json!({"enablePatchForce": true, "kubeClientSettings": {"qps": 5, "timeout": 2}}),
            json!({"enablePatchForce": "true", "kubeClientSettings": "{\"qps\": 5.0, \"timeout\": 2, \"burst\": null}"}),
        ] {
            let settings = parse(config, &[]).unwrap();
            assert!(settings.force);
            assert_eq!(
                settings.client,
                ClientSettings { qps: Some(5.0), burst: None, timeout: Some(Duration::from_secs(2)) }
            );
        }
    }

    #[test]
    fn a_key_beats_its_variable() {
        let variables = [("PULUMI_K8S_ENABLE_PATCH_FORCE", "true"), ("PULUMI_K8S_ENABLE_SERVER_SIDE_APPLY", "false")];
        let settings = parse(json!({"enablePatchForce": "false"}), &variables).unwrap();
        assert!(!settings.force && settings.client_side);
    }

    #[test]
    fn mistakes_are_named() {
        let error = parse(json!({"deleteUnreachable": "yes please"}), &[]).err().unwrap();
        assert_eq!(error.message, r#"`deleteUnreachable` must be true or false, not "yes please""#);
        assert!(parse(json!({"kubeClientSettings": {"timeout": -1}}), &[]).is_err());
        assert_eq!(parse(json!({"namspace": "a", "version": "4"}), &[]).unwrap().unrecognised, ["namspace"]);
    }

    #[test]
    fn only_a_kubeconfig_given_as_text_becomes_secret() {
        let is_secret =
            |text| with_credentials_secret(&map_from_json(json!({"kubeconfig": text})))["kubeconfig"].is_secret();
        assert!(is_secret("apiVersion: v1\nusers: []") && is_secret("{}") && !is_secret("~/.kube/config"));
    }
}
