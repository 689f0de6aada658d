//! A stack's configuration, from the values in its files to the strings that a program receives.

use serde_json::Value as Json;
use windlass_engine::Config;
use windlass_model::Value;

use super::key::ciphertext;
use super::{ConfigKey, Declaration, JsonMap, ProjectError};

/// Settings for Pulumi's engine that would change what is deployed.
const UNSUPPORTED: [&str; 1] = ["pulumi:autonaming"];

/// The stack's values over the project's, with secrets still encrypted.
#[derive(Debug)]
pub struct StackConfig {
    stack: String,
    values: JsonMap,
    declarations: Vec<Declaration>,
}

/// A value that may hold ciphertexts.
#[derive(Clone, Copy, Debug)]
pub struct ConfigValue<'a>(&'a Json);

impl StackConfig {
    pub(super) fn new(stack: &str, mut values: JsonMap, declarations: &[Declaration]) -> Result<Self, ProjectError> {
        for Declaration { key, fallback, .. } in declarations {
            if let Some(value) = fallback.clone().filter(|_| key.get(&values).is_none()) {
                key.set_within(values.entry(&key.root).or_insert(Json::Null), value)?;
            }
        }
        Ok(Self { stack: stack.to_owned(), values, declarations: declarations.to_vec() })
    }

    pub fn get(&self, key: &ConfigKey) -> Option<ConfigValue<'_>> {
        key.get(&self.values).map(ConfigValue)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, ConfigValue<'_>)> {
        self.values.iter().map(|(key, value)| (key.as_str(), ConfigValue(value)))
    }

    pub fn has_secrets(&self) -> bool {
        self.entries().any(|(_, value)| value.is_secret())
    }

    /// Checks the values against the project's declarations, and spells them as the SDKs expect.
    pub fn resolve<E: ToString>(&self, decrypt: &dyn Fn(&str) -> Result<String, E>) -> Result<Config, ProjectError> {
        let missing = self.declarations.iter().filter(|declaration| self.get(&declaration.key).is_none());
        let missing: Vec<_> = missing.map(|declaration| format!("'{}'", declaration.name)).collect();
        if !missing.is_empty() {
            let keys = format!("value{} {}", if missing.len() == 1 { "" } else { "s" }, missing.join(", "));
            return Err(ProjectError::Missing { stack: self.stack.clone(), keys });
        }
        let error = |key: &str, problem| ProjectError::Value { stack: self.stack.clone(), key: key.into(), problem };
        let open = |key: &str, value: ConfigValue| {
            value.open(decrypt).map_err(|cause| error(key, format!("cannot be decrypted: {}", cause.to_string())))
        };
        for Declaration { name, key, kind, secret, .. } in &self.declarations {
            let (Some(kind), Some(value)) = (kind, self.get(key)) else { continue };
            if *secret && !value.is_secret() {
                return Err(error(name, "must be encrypted as it's secret".to_owned()));
            }
            let (text, structure) = open(name, value)?;
            if !kind.admits(&structure.unwrap_or(text.into())) {
                return Err(error(name, format!("must be of type '{kind}'")));
            }
        }
        let resolve = |(key, value): (&str, ConfigValue)| {
            if UNSUPPORTED.contains(&key) {
                return Err(error(key, "asks for a feature that Windlass does not have".to_owned()));
            }
            let text = Value::String(open(key, value)?.0);
            Ok((key.to_owned(), if value.is_secret() { text.into_secret() } else { text }))
        };
        self.entries().map(resolve).collect()
    }
}

impl ConfigValue<'_> {
    pub fn is_secret(self) -> bool {
        match self.0 {
            Json::Array(items) => items.iter().any(|item| ConfigValue(item).is_secret()),
            Json::Object(members) => {
                ciphertext(self.0).is_some() || members.values().any(|member| ConfigValue(member).is_secret())
            }
            _ => false,
        }
    }

    /// The text that a program receives, and the value itself if it is a list or a map.
    pub fn open<E>(self, decrypt: &dyn Fn(&str) -> Result<String, E>) -> Result<(String, Option<Json>), E> {
        Ok(match decrypted(self.0, decrypt)? {
            Json::Null => (String::new(), None),
            Json::String(text) => (text, None),
            Json::Bool(flag) => (flag.to_string(), None),
            Json::Number(number) => {
                // Go writes an exponent only outside this range.
                let decimal = number.as_f64().filter(|float| number.is_f64() && (1e-6..1e21).contains(&float.abs()));
                (decimal.map_or_else(|| number.to_string(), |float| float.to_string()), None)
            }
            structure => {
                // Go escapes these, and a program may pass the text on as it is.
                let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
                (
                    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(structure.to_string(), escape),
                    Some(structure),
                )
            }
        })
    }
}

fn decrypted<E>(value: &Json, decrypt: &dyn Fn(&str) -> Result<String, E>) -> Result<Json, E> {
    if let Some(ciphertext) = ciphertext(value) {
        return decrypt(ciphertext).map(Json::String);
    }
    match value {
        Json::Array(items) => items.iter().map(|item| decrypted(item, decrypt)).collect(),
        Json::Object(members) => members.iter().map(|(key, member)| Ok((key, decrypted(member, decrypt)?))).collect(),
        scalar => Ok(scalar.clone()),
    }
}
