//! Namespaces, ConfigMaps and ServiceAccounts.

use std::time::Duration;

use serde_json::Value as Json;

use super::common::{BASE64, cluster_metadata, namespaced_metadata};
use crate::typed::field::*;
use crate::typed::kind::{Kind, Wait, minutes};
use crate::value::Value;

pub fn namespace() -> Kind {
    Kind { delete_timeout: minutes(5), ..Kind::new("v1", "Namespace", vec![cluster_metadata()]) }
        .with_switch(flag("wait_for_default_service_account").default(false), Wait::DefaultAccount)
}

/// A namespace as its data source shows it.
pub fn namespace_with_spec() -> Kind {
    Kind::new("v1", "Namespace", vec![cluster_metadata(), block("spec", vec![string("finalizers").list()])])
}

pub fn config_map() -> Kind {
    let fields = vec![
        namespaced_metadata(),
        string("data").map().replaces_if(was_immutable),
        string("binary_data").map().check(BASE64).replaces_if(was_immutable),
        flag("immutable").always().replaces_if(was_immutable),
    ];
    Kind::new("v1", "ConfigMap", fields)
}

pub fn was_immutable(before: &Value, _after: &Value) -> bool {
    before["immutable"].as_bool() == Some(true)
}

pub fn service_account() -> Kind {
    let fields = vec![
        namespaced_metadata(),
        blocks("secret", vec![string("name")]).set(),
        blocks("image_pull_secret", vec![string("name")]).set(),
        flag("automount_service_account_token").default(true).always(),
        string("default_secret_name").computed().deprecated(),
    ];
    Kind {
        wait: Wait::Always,
        create_timeout: Duration::from_secs(30),
        shown: set_token_apart,
        ..Kind::new("v1", "ServiceAccount", fields)
    }
}

/// Before 1.24 a controller adds a token Secret to each account.
fn set_token_apart(account: &mut Json, known: &Value) {
    let prefix = format!("{}-token-", account["metadata"]["name"].as_str().unwrap_or_default());
    let is_declared = |name| known["secret"].items().iter().any(|secret| secret["name"].as_str() == Some(name));
    let Some(Json::Array(secrets)) = account.get_mut("secrets") else { return };
    let is_token =
        |name| !is_declared(name) && str::strip_prefix(name, &prefix).is_some_and(|suffix| suffix.len() == 5);
    if let Some(position) = secrets.iter().position(|secret| secret["name"].as_str().is_some_and(is_token)) {
        account["defaultSecretName"] = secrets.remove(position)["name"].take();
    }
}
