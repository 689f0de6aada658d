//! What a type token means, as far as that can be said without its provider's schema.

pub const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";
pub const PROVIDER_PREFIX: &str = "pulumi:providers:";
/// Stands for the type that its `apiVersion` and `kind` name, with or without the suffix `Patch`.
pub const CUSTOM_RESOURCE: &str = "kubernetes:apiextensions.k8s.io:CustomResource";

const CONFIG_FILE: &str = "kubernetes:yaml/v2:ConfigFile";
const CONFIG_GROUP: &str = "kubernetes:yaml/v2:ConfigGroup";
const CHART: &str = "kubernetes:helm.sh/v4:Chart";
const DIRECTORY: &str = "kubernetes:kustomize/v2:Directory";

/// Components that are code in the SDKs, and their successors in the provider.
const SDK_ONLY: [(&str, &str); 5] = [
    ("kubernetes:yaml:ConfigFile", CONFIG_FILE),
    ("kubernetes:yaml:ConfigGroup", CONFIG_GROUP),
    ("kubernetes:helm.sh/v2:Chart", CHART),
    ("kubernetes:helm.sh/v3:Chart", CHART),
    ("kubernetes:kustomize:Directory", DIRECTORY),
];

pub fn is_component(token: &str) -> bool {
    [CONFIG_FILE, CONFIG_GROUP, CHART, DIRECTORY].contains(&token)
}

pub fn package(token: &str) -> &str {
    token.split(':').next().unwrap_or_default()
}

/// The full form of a resource's or a function's token.
pub fn expand(token: &str) -> Result<String, String> {
    let parts: Vec<_> = token.split(':').collect();
    match parts[..] {
        [package, name] if !parts.contains(&"") => Ok(format!("{package}:index:{name}")),
        [_, _, _] if !parts.contains(&"") => Ok(token.to_owned()),
        _ => Err(format!("`{token}` is not of the form package:module:Name or package:Name")),
    }
}

pub fn resource_type(token: &str) -> Result<String, String> {
    if let Some((_, successor)) = SDK_ONLY.iter().find(|(old, _)| *old == token) {
        return Err(format!("`{token}` exists only in the SDKs; use `{successor}`"));
    }
    let full = expand(token)?;
    match full.strip_prefix("kubernetes:").and_then(|rest| rest.split_once(':')) {
        Some(("v1", kind)) => Ok(format!("kubernetes:core/v1:{kind}")),
        Some(("index", "Provider")) => Err(format!("the provider's type is `{PROVIDER_PREFIX}kubernetes`")),
        Some((module, _)) if !module.contains('/') && !is_custom_resource(token) => {
            Err(format!("`{token}` needs an API group and version, as in `kubernetes:apps/v1:Deployment`"))
        }
        _ => Ok(full),
    }
}

pub fn is_custom_resource(token: &str) -> bool {
    matches!(token.strip_prefix(CUSTOM_RESOURCE), Some("" | "Patch"))
}
