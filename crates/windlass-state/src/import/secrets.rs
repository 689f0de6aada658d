//! Opens the secrets among a deployment's properties, and tidies its references.

use std::cell::OnceCell;

use windlass_model::{REFERENCE_SIGNATURE, SIGNATURE_KEY, Value};

use super::ImportError;
use crate::export::SECRET_SIGNATURE;
use crate::format::{MAX_DEPTH, parse_json};
use crate::{Crypter, Keyring};

pub(super) struct Secrets<'a> {
    provider: Value,
    keyring: &'a Keyring,
    key: OnceCell<Crypter>,
}

impl<'a> Secrets<'a> {
    pub fn new(provider: Option<Value>, keyring: &'a Keyring) -> Self {
        Self { provider: provider.unwrap_or_default(), keyring, key: OnceCell::new() }
    }

    pub fn salt_used(&self) -> Option<String> {
        self.key.get().map(|key| key.salt().to_owned())
    }

    /// Puts a [`Value::Secret`] in place of each of Pulumi's in a property of `owner`.
    pub fn open(&self, property: &mut Value, owner: &str) -> Result<(), ImportError> {
        self.open_within(property, owner, MAX_DEPTH, false)
    }

    fn open_within(&self, value: &mut Value, owner: &str, depth: usize, in_secret: bool) -> Result<(), ImportError> {
        let malformed = |problem: &str| ImportError::Malformed(format!("{owner} has {problem}"));
        let deeper = || {
            depth.checked_sub(1).ok_or_else(|| malformed(&format!("a value nested more than {MAX_DEPTH} levels deep")))
        };
        let text = |key| value.get(key).and_then(Value::as_str);
        if text(SIGNATURE_KEY) == Some(SECRET_SIGNATURE) {
            let json = match (text("plaintext"), text("ciphertext")) {
                (Some(json), None) => json.to_owned(),
                // Pulumi does not encrypt twice, whatever it calls the field.
                (None, Some(json)) if in_secret => json.to_owned(),
                (None, Some(ciphertext)) => self.key()?.decrypt(ciphertext)?,
                _ => return Err(malformed("a secret without exactly one of `ciphertext` and `plaintext`")),
            };
            let mut content = parse_json(&json, MAX_DEPTH).map_err(|_| malformed("a secret that holds no JSON"))?;
            self.open_within(&mut content, owner, if in_secret { deeper()? } else { depth }, true)?;
            *value = content.into_secret();
            return Ok(());
        }
        // Pulumi stores this where the program sent none, which would show as a change.
        if text(SIGNATURE_KEY) == Some(REFERENCE_SIGNATURE) && text("packageVersion") == Some("") {
            value.as_object_mut().map(|reference| reference.remove("packageVersion"));
        }
        let below: Vec<&mut Value> = match value {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(members) => members.values_mut().collect(),
            _ => return Ok(()),
        };
        let depth = deeper()?;
        below.into_iter().try_for_each(|value| self.open_within(value, owner, depth, in_secret))
    }

    fn key(&self) -> Result<&Crypter, ImportError> {
        if let Some(key) = self.key.get() {
            return Ok(key);
        }
        let salt = self.provider.get("state").and_then(|state| state.get("salt")?.as_str());
        let key = match (self.provider.get("type").and_then(Value::as_str), salt) {
            (Some("passphrase"), Some(salt)) => self.keyring.unlock(Some(salt))?,
            (Some("passphrase") | None, _) => {
                return Err(ImportError::Malformed("it has ciphertext, and no salt in `secrets_providers`".into()));
            }
            (Some(other), _) => return Err(ImportError::SecretsProvider(other.to_owned())),
        };
        Ok(self.key.get_or_init(|| key))
    }
}
