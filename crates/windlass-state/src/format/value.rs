//! Values as stored: JSON, in which a secret is `{"$secret": [ciphertext, positions...]}`.
//!
//! The ciphertext holds plain JSON, as Pulumi's does, so an export can pass it on without the passphrase. Secrets inside
//! the secret are therefore recorded outside it, by their positions in a depth-first walk.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::{self, SerializeMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;
use windlass_model::{IntegrityError, Map, Resource, Value};

use crate::{Crypter, Error, SecretError};

/// How many arrays and objects may nest within one property.
pub(crate) const MAX_DEPTH: usize = 512;
const MARKER: &str = "$secret";

/// `$secret`, `$$secret` and so on. As a user's key, each is stored with one more `$`.
fn resembles_marker(key: &str) -> bool {
    key.starts_with('$') && key.trim_start_matches('$') == &MARKER[1..]
}

/// Refuses a resource that could not be read back. Otherwise says whether it holds a secret.
pub(super) fn inspect(resource: &Resource) -> Result<bool, Error> {
    fn any<'a>(mut values: impl Iterator<Item = &'a Value>, depth: usize, of: &Resource) -> Result<bool, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep(of.urn.clone()));
        }
        values.try_fold(false, |found, value| {
            let within = match value.reveal() {
                Value::Array(items) => any(items.iter(), depth + 1, of)?,
                Value::Object(members) => any(members.values(), depth + 1, of)?,
                Value::Unknown => return Err(IntegrityError::UnknownValue(of.urn.clone()).into()),
                _ => false,
            };
            Ok(found || within || value.is_secret())
        })
    }
    any(resource.properties(), 0, resource)
}

/// How [`Json`] writes what JSON cannot say.
pub(crate) trait Dialect: Copy {
    fn secret<S: Serializer>(self, content: &Value, serializer: S) -> Result<S::Ok, S::Error>;

    fn needs_escape(self, _key: &str) -> bool {
        false
    }
}

/// Serializes a borrowed [`Value`] or [`Map`].
pub(crate) struct Json<'a, T, D>(pub &'a T, pub D);

impl<D: Dialect> Serialize for Json<'_, Value, D> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Number(number) => number.serialize(serializer),
            Value::String(text) => serializer.serialize_str(text),
            Value::Array(items) => serializer.collect_seq(items.iter().map(|item| Json(item, self.1))),
            Value::Object(members) => Json(members, self.1).serialize(serializer),
            Value::Secret(content) => self.1.secret(content.reveal(), serializer),
            Value::Unknown => Err(ser::Error::custom("a value is not known")),
        }
    }
}

impl<D: Dialect> Serialize for Json<'_, Map, D> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        for (key, value) in self.0 {
            if self.1.needs_escape(key) {
                map.serialize_key(&format!("${key}"))?;
            } else {
                map.serialize_key(key)?;
            }
            map.serialize_value(&Json(value, self.1))?;
        }
        map.end()
    }
}

/// Plain JSON, with secrets in clear and unmarked.
#[derive(Clone, Copy)]
pub(crate) struct Clear;

impl Dialect for Clear {
    fn secret<S: Serializer>(self, content: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        Json(content, self).serialize(serializer)
    }
}

/// The stored form. The key may be absent if [`inspect`] found no secret.
#[derive(Clone, Copy)]
pub(super) struct Encrypted<'a>(pub Option<&'a Crypter>);

impl Dialect for Encrypted<'_> {
    fn secret<S: Serializer>(self, content: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        use ser::Error as _;
        let crypter = self.0.ok_or_else(|| S::Error::custom("there is no key for a secret"))?;
        let plaintext = serde_json::to_string(&Json(content, Clear)).map_err(S::Error::custom)?;
        let mut envelope = vec![crypter.encrypt(&plaintext).map_err(S::Error::custom)?.into()];
        find_inner_secrets(content, &mut 0, &mut envelope);
        serializer.collect_map([(MARKER, Json(&Value::Array(envelope), Clear))])
    }

    fn needs_escape(self, key: &str) -> bool {
        resembles_marker(key)
    }
}

fn find_inner_secrets(value: &Value, position: &mut u64, found: &mut Vec<Value>) {
    if value.is_secret() {
        found.push(Value::Number((*position).into()));
    }
    *position += 1;
    match value.reveal() {
        Value::Array(items) => items.iter().for_each(|item| find_inner_secrets(item, position, found)),
        Value::Object(members) => members.values().for_each(|member| find_inner_secrets(member, position, found)),
        _ => {}
    }
}

fn mark_inner_secrets(value: &mut Value, position: &mut u64, wanted: &mut &[Value]) {
    let Some((next, later)) = wanted.split_first() else { return };
    if *next == Value::Number((*position).into()) {
        *value = std::mem::take(value).into_secret();
        *wanted = later;
    }
    *position += 1;
    match value.reveal_mut() {
        Value::Array(items) => items.iter_mut().for_each(|item| mark_inner_secrets(item, position, wanted)),
        Value::Object(members) => members.values_mut().for_each(|member| mark_inner_secrets(member, position, wanted)),
        _ => {}
    }
}

/// The ciphertext and the positions in what a secret holds between reading and decrypting.
pub(crate) fn split_envelope(envelope: &Value) -> Result<(&str, &[Value]), SecretError> {
    match envelope.as_array() {
        Some([Value::String(ciphertext), positions @ ..]) => Ok((ciphertext, positions)),
        _ => Err(SecretError::MalformedCiphertext),
    }
}

pub(super) fn decrypt(envelope: &Value, crypter: &Crypter) -> Result<Value, SecretError> {
    let (ciphertext, mut positions) = split_envelope(envelope)?;
    let plaintext = crypter.decrypt(ciphertext)?;
    // The parser's own message could quote the secret.
    let mut content = parse_json(&plaintext, MAX_DEPTH).map_err(|_| SecretError::UnexpectedPlaintext("JSON"))?;
    mark_inner_secrets(&mut content, &mut 0, &mut positions);
    Ok(content)
}

/// Plain JSON that nests at most `depth` arrays and objects.
pub(crate) fn parse_json(text: &str, depth: usize) -> serde_json::Result<Value> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    let value = Reader { levels_left: depth, markers: false }.deserialize(&mut parser)?;
    parser.end().map(|()| value)
}

/// Stored properties, in which each [`Value::Secret`] still holds its envelope.
pub(super) struct Properties(pub Map);

impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match (Reader { levels_left: MAX_DEPTH + 1, markers: true }).deserialize(deserializer)? {
            Value::Object(members) => Ok(Self(members)),
            _ => Err(de::Error::custom("properties are not an object")),
        }
    }
}

#[derive(Clone, Copy)]
struct Reader {
    levels_left: usize,
    /// Whether `$secret` is special, which it is not within a ciphertext.
    markers: bool,
}

impl Reader {
    const ENVELOPE: Self = Self { levels_left: 1, markers: false };

    fn descend<E: de::Error>(self) -> Result<Self, E> {
        let levels_left = self.levels_left.checked_sub(1).ok_or_else(|| E::custom("a value is nested too deeply"))?;
        Ok(Self { levels_left, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number.into()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        Number::from_f64(number).map(Value::Number).ok_or_else(|| E::custom("a number is not finite"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let within = self.descend()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(within)? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut next = access.next_key::<String>()?;
        if self.markers && next.as_deref() == Some(MARKER) {
            return access.next_value_seed(Self::ENVELOPE).map(Value::into_secret);
        }
        let within = self.descend()?;
        let mut members = Vec::new();
        while let Some(mut key) = next {
            if self.markers && resembles_marker(&key) {
                key.remove(0);
            }
            members.push((key, access.next_value_seed(within)?));
            next = access.next_key()?;
        }
        Ok(Value::Object(Map::from_iter(members)))
    }
}
