//! Type tokens: `kubernetes:<group>/<version>:<Kind>`.

use windlass_engine::ProviderError;
use windlass_model::{Map, Urn, Value};

#[derive(Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub api_version: String,
    pub kind: &'a str,
}

impl<'a> Token<'a> {
    pub fn of(urn: &'a Urn) -> Result<Self, ProviderError> {
        let token = urn.type_token();
        let parts = token.strip_prefix("kubernetes:").and_then(|rest| rest.rsplit_once(':'));
        match parts {
            Some(("helm.sh/v3", "Release")) => Err(ProviderError::rejected(
                "a Release needs a cluster, so it cannot go with `renderYamlToDirectory`; use a helm.sh/v4 Chart",
            )),
            Some((api_version, kind)) => Ok(Self { api_version: spelled_out(api_version), kind }),
            None => {
                Err(ProviderError::rejected(format!("`{token}` is not of the form kubernetes:<apiVersion>:<Kind>")))
            }
        }
    }
}

/// The `apiVersion` that the server knows for the names that only Pulumi uses.
pub fn spelled_out(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some(("core", version)) => version.to_owned(),
        Some(("apiregistration", version)) => format!("apiregistration.k8s.io/{version}"),
        _ => api_version.to_owned(),
    }
}

/// Whether the resource owns only some fields of its object. The suffix alone cannot say: a custom kind may end in it.
pub fn is_patch(urn: &Urn, inputs: &Map) -> bool {
    let patched = urn.type_token().rsplit(':').next().and_then(|kind| kind.strip_suffix("Patch"));
    patched.is_some() && patched == inputs.get("kind").and_then(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urn(token: &str) -> Urn {
        Urn::new("s", "p", None, token, "n").unwrap()
    }

    #[test]
    fn short_groups_are_spelled_out() {
        for (token, api_version) in [
            ("kubernetes:core/v1:Pod", "v1"),
            ("kubernetes:v1:Pod", "v1"),
            ("kubernetes:apiregistration/v1:APIService", "apiregistration.k8s.io/v1"),
            ("kubernetes:demo.test/v1:Gadget", "demo.test/v1"),
        ] {
            assert_eq!(Token::of(&urn(token)).unwrap().api_version, api_version);
        }
    }

    #[test]
    fn a_kind_that_ends_in_patch_is_not_a_patch() {
        let kind = |kind: &str| Map::from([("kind".into(), kind.into())]);
        assert!(is_patch(&urn("kubernetes:demo.test/v1:FooPatch"), &kind("Foo")));
        assert!(!is_patch(&urn("kubernetes:demo.test/v1:FooPatch"), &kind("FooPatch")));
        assert!(is_patch(&urn("kubernetes:demo.test/v1:FooPatchPatch"), &kind("FooPatch")));
    }
}
