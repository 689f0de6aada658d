//! From the provider's arguments and variables to a kubeconfig with one context. `KUBECONFIG` and `~/.kube/config`
//! play no part, as upstream.

use std::collections::HashMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value as Json, json};
use windlass_kube::{Error, Result, pod_kubeconfig, read_kubeconfig};

use crate::value::Value;

/// Each argument, and the variable that stands in for it.
pub const VARIABLES: [(&str, &str); 14] = [
    ("client_certificate", "KUBE_CLIENT_CERT_DATA"),
    ("client_key", "KUBE_CLIENT_KEY_DATA"),
    ("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA"),
    ("config_context", "KUBE_CTX"),
    ("config_context_auth_info", "KUBE_CTX_AUTH_INFO"),
    ("config_context_cluster", "KUBE_CTX_CLUSTER"),
    ("config_path", "KUBE_CONFIG_PATH"),
    ("host", "KUBE_HOST"),
    ("insecure", "KUBE_INSECURE"),
    ("password", "KUBE_PASSWORD"),
    ("proxy_url", "KUBE_PROXY_URL"),
    ("tls_server_name", "KUBE_TLS_SERVER_NAME"),
    ("token", "KUBE_TOKEN"),
    ("username", "KUBE_USER"),
];
const PATHS_VARIABLE: &str = "KUBE_CONFIG_PATHS";
const LOGINS: [&str; 6] = ["auth-provider", "exec", "password", "token", "tokenFile", "username"];

/// A kubeconfig's cluster or user.
type Entry = Map<String, Json>;

pub struct Settings<'a> {
    block: &'a Value,
    /// None is empty.
    texts: HashMap<&'static str, String>,
    /// What names the files, and the files.
    files: Option<(&'static str, Vec<PathBuf>)>,
}

fn unusable(setting: &str, problem: &str) -> Error {
    Error::Settings { setting: setting.to_owned(), problem: problem.to_owned() }
}

impl<'a> Settings<'a> {
    pub fn new(block: &'a Value, variable: impl Fn(&str) -> Option<String>) -> Self {
        let given =
            |name: &str| block[name].as_str().map(str::to_owned).or(block[name].as_bool().map(|it| it.to_string()));
        let texts =
            VARIABLES.iter().filter_map(|(name, fallback)| Some((*name, given(name).or_else(|| variable(fallback))?)));
        let texts: HashMap<_, _> = texts.filter(|(_, text)| !text.is_empty()).collect();
        let listed: Vec<_> =
            block["config_paths"].items().iter().filter_map(Value::as_text).map(PathBuf::from).collect();
        let files = match texts.get("config_path") {
            _ if !listed.is_empty() => Some(("`config_paths`", listed)),
            Some(path) if block["config_path"].is_null() => Some(("KUBE_CONFIG_PATH", vec![path.into()])),
            Some(path) => Some(("`config_path`", vec![path.into()])),
            None => variable(PATHS_VARIABLE)
                .filter(|list| !list.is_empty())
                .map(|list| (PATHS_VARIABLE, std::env::split_paths(&list).collect())),
        };
        Self { block, texts, files }
    }

    pub fn kubeconfig(&self) -> Result<Json> {
        let [mut cluster, mut user] = match &self.files {
            Some((origin, paths)) => self.choose(origin, &read_kubeconfig(paths, origin)?)?,
            None if self.is_blank() => pod_kubeconfig()?.unwrap_or_default().map(|entry| entry_of(&entry)),
            None => Default::default(),
        };
        self.override_cluster(&mut cluster)?;
        self.override_user(&mut user);
        if !cluster.contains_key("server") {
            let problem = "they name no cluster; set `host` or `config_path`, or KUBE_CONFIG_PATH. KUBECONFIG and \
                           ~/.kube/config are not read";
            return Err(unusable("the provider's settings", problem));
        }
        Ok(json!({
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
        }))
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.texts.get(name).map(String::as_str)
    }

    /// An argument that came out empty is a broken setting, and no reason to turn to the cluster that we run in.
    fn is_blank(&self) -> bool {
        let is_set = |name: &str| !self.block[name].is_null() || self.text(name).is_some();
        !["host", "config_path", "config_paths", "token", "client_certificate", "cluster_ca_certificate"]
            .into_iter()
            .any(is_set)
            && self.block["exec"].items().is_empty()
    }

    fn choose(&self, origin: &str, file: &Json) -> Result<[Entry; 2]> {
        let find = |what: &str, setting: &str, default: &Json| {
            let Some(name) = self.text(setting).or(default.as_str()).filter(|name| !name.is_empty()) else {
                return Ok(&Json::Null);
            };
            let found = file[format!("{what}s")].as_array().into_iter().flatten().find(|entry| entry["name"] == name);
            found.map(|entry| &entry[what]).ok_or_else(|| match self.text(setting) {
                Some(_) => unusable(&format!("`{setting}`"), &format!("{origin} has no {what} named {name:?}")),
                None => unusable(origin, &format!("it refers to the {what} {name:?}, and does not define it")),
            })
        };
        let context = find("context", "config_context", &file["current-context"])?;
        let cluster = find("cluster", "config_context_cluster", &context["cluster"])?;
        if cluster.is_null() && self.text("host").is_none() {
            return Err(unusable(origin, "it is empty, or has no current-context; set `config_context`"));
        }
        Ok([cluster, find("user", "config_context_auth_info", &context["user"])?].map(entry_of))
    }

    fn override_cluster(&self, cluster: &mut Entry) -> Result<()> {
        let insecure = match self.text("insecure").map(str::to_lowercase).as_deref() {
            None | Some("false" | "f" | "0") => false,
            Some("true" | "t" | "1") => true,
            Some(_) => return Err(unusable("KUBE_INSECURE", "it is neither true nor false")),
        };
        let authority = self.text("cluster_ca_certificate");
        if insecure || authority.is_some() {
            cluster.retain(|key, _| !key.starts_with("certificate-authority"));
            cluster.insert("insecure-skip-tls-verify".to_owned(), insecure.into());
        }
        let has_certificate = authority.or(self.text("client_certificate")).is_some();
        let scheme = if has_certificate && !insecure { "https" } else { "http" };
        let server = self
            .text("host")
            .map(|host| if host.contains("://") { host.to_owned() } else { format!("{scheme}://{host}") });
        put(cluster, "server", server);
        put(cluster, "certificate-authority-data", authority.map(|pem| BASE64_STANDARD.encode(pem)));
        put(cluster, "tls-server-name", self.text("tls_server_name"));
        put(cluster, "proxy-url", self.text("proxy_url"));
        Ok(())
    }

    fn override_user(&self, user: &mut Entry) {
        let exec = self.block["exec"].items().first().map(exec_entry);
        if exec.is_some() || self.text("token").or(self.text("username")).is_some() {
            user.retain(|key, _| !LOGINS.contains(&key.as_str()));
        }
        put(user, "exec", exec);
        for name in ["token", "username", "password"] {
            put(user, name, self.text(name));
        }
        for (name, key) in [("client_certificate", "client-certificate-data"), ("client_key", "client-key-data")] {
            put(user, key, self.text(name).map(|pem| BASE64_STANDARD.encode(pem)));
        }
    }
}

fn entry_of(entry: &Json) -> Entry {
    entry.as_object().cloned().unwrap_or_default()
}

fn put(entry: &mut Entry, key: &str, value: Option<impl Into<Json>>) {
    entry.extend(value.map(|value| (key.to_owned(), value.into())));
}

fn exec_entry(exec: &Value) -> Json {
    let variables =
        exec["env"].entries().filter_map(|(name, value)| Some(json!({"name": name, "value": value.as_str()?})));
    json!({
        "apiVersion": exec["api_version"].as_str(),
        "command": exec["command"].as_str(),
        "args": exec["args"].items().iter().map(|it| it.as_str().unwrap_or_default()).collect::<Json>(),
        "env": variables.collect::<Json>(),
        "interactiveMode": "Never",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(block: Json, variables: &[(&str, &str)]) -> Result<(Json, Json), String> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        let file = Settings::new(&Value::from(&block), variable).kubeconfig().map_err(|error| error.to_string())?;
        Ok((file["clusters"][0]["cluster"].clone(), file["users"][0]["user"].clone()))
    }

    fn two_contexts() -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "\u{feff}current-context: a\r
contexts: [{name: a, context: {cluster: a, user: a}}, {name: b, context: {cluster: b, user: b}}]\r
clusters:\r
- {name: a, cluster: {server: 'https://a.test', certificate-authority: /ca.pem}}\r
- {name: b, cluster: {server: 'https://b.test'}}\r
users: [{name: a, user: {tokenFile: /token}}, {name: b, user: {token: of-b}}]";
        std::fs::write(&file, text).unwrap();
        file
    }

    #[test]
    fn arguments_beat_variables_and_both_beat_the_file() {
        let file = two_contexts();
        let variables =
            [("KUBE_CONFIG_PATH", file.path().to_str().unwrap()), ("KUBE_TOKEN", "variable"), ("KUBE_INSECURE", "1")];
        let cluster = json!({"server": "https://a.test", "insecure-skip-tls-verify": true});
        assert_eq!(chosen(json!({"token": "argument"}), &variables), Ok((cluster, json!({"token": "argument"}))));
    }

    #[test]
    fn the_context_its_cluster_and_its_user_can_each_be_chosen() {
        let file = two_contexts();
        let b = Ok((json!({"server": "https://b.test"}), json!({"token": "of-b"})));
        assert_eq!(chosen(json!({"config_paths": ["/missing", file.path()], "config_context": "b"}), &[]), b);
        let block = json!({"config_context_cluster": "b", "config_context_auth_info": "b"});
        assert_eq!(chosen(block, &[("KUBE_CONFIG_PATHS", file.path().to_str().unwrap())]), b);
    }

    #[test]
    fn a_bare_host_gets_https_only_with_a_certificate() {
        let server = |block| chosen(block, &[]).unwrap().0["server"].clone();
        assert_eq!(server(json!({"host": "api.test"})), "http://api.test");
        assert_eq!(server(json!({"host": "api.test", "cluster_ca_certificate": "pem"})), "https://api.test");
    }

    #[test]
    fn broken_settings_are_named() {
        let (file, empty) = (two_contexts(), tempfile::NamedTempFile::new().unwrap());
        for (block, cause) in [
            (json!({"host": ""}), "they name no cluster"),
            (json!({"token": "alone"}), "they name no cluster"),
            (json!({"config_path": "/missing"}), "`config_path`: it names no file"),
            (json!({"config_path": empty.path()}), "`config_path`: it is empty"),
            (json!({"config_path": file.path(), "config_context": "c"}), "has no context named \"c\""),
        ] {
            let message = chosen(block, &[]).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
