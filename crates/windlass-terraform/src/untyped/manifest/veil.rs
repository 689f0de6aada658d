//! Keeps a Secret's values out of `object`. A plan prints that attribute, and a provider cannot mark a part of it as
//! sensitive.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::private::Private;
use crate::value::Value;

/// It is not base64, so whatever takes it for the value fails.
const START: &str = "(hidden: ";
const DIGEST_LENGTH: usize = 12;

/// Stands a digest in for a value. Its key is the Secret's UID, which no plan shows, so that a plan's reader cannot
/// try guesses against it.
pub struct Veil(hmac::Key);

impl Veil {
    pub fn of(private: &Private) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, private.uid.as_deref().unwrap_or_default().as_bytes()))
    }

    pub fn over(&self, text: &str) -> String {
        if text.starts_with(START) {
            return text.to_owned();
        }
        let digest = hmac::sign(&self.0, text.as_bytes());
        format!("{START}{})", BASE64_URL_SAFE_NO_PAD.encode(&digest.as_ref()[..DIGEST_LENGTH]))
    }

    /// A Secret with all its data veiled, whether or not some was before, to compare. `None` for any other object.
    pub fn over_secret(&self, object: &Value) -> Option<Value> {
        let data = object["data"].as_map().filter(|_| is_secret(object))?;
        let veiled = |value: &Value| value.as_str().map_or_else(|| value.clone(), |text| self.over(text).into());
        let mut object = object.bare().clone();
        object.set("data", Value::object(data.iter().map(|(key, value)| (key.as_str(), veiled(value)))));
        Some(object)
    }
}

pub fn is_secret(object: &Value) -> bool {
    object["apiVersion"].as_str() == Some("v1") && object["kind"].as_str() == Some("Secret")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_tells_values_and_objects_apart_and_is_not_veiled_again() {
        let [one, other] = ["1", "2"].map(|uid| Veil::of(&Private { uid: Some(uid.into()), ..Private::default() }));
        let veiled = one.over("YQ==");
        assert!(veiled != one.over("Yg==") && veiled != other.over("YQ=="));
        assert_eq!(one.over(&veiled), veiled);
    }
}
