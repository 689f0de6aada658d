//! Values to and from the wire. The markers for unknown and secret exist here and nowhere else in a run.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use prost::Message;
use prost::bytes::Bytes;
use serde_json::Number;
use windlass_model::{
    ARCHIVE_SIGNATURE, ASSET_SIGNATURE, Map, PropertyPath, REFERENCE_SIGNATURE, SIGNATURE_KEY, Segment, Urn, UrnError,
    Value,
};

use super::proto::{self, value::Kind};

/// Several times the depth of the deepest CRD schemas.
const MAX_DEPTH: usize = 120;

const SECRET: &str = "1b47061264138c4ac30d75fd1eb44270";
const OUTPUT: &str = "d0e6a833031e9bbcd3f4e8bde6ca49a4";

/// The only marker that SDKs understand.
pub(super) const UNKNOWN: &str = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";
/// An unknown bool, number, array, asset, archive and object.
const TYPED_UNKNOWNS: [&str; 6] = [
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
];

/// Node adds this to an exported resource in previews only, where it would show as a change.
const EXPORTED_RESOURCE_KEY: &str = "@isPulumiResource";

/// Magnitudes at which one double stands for several 64-bit integers.
const AMBIGUOUS: std::ops::RangeInclusive<f64> = (1u64 << 53) as f64..=u64::MAX as f64;

/// The resources that each top-level property came from.
pub(crate) type Sources = BTreeMap<String, Vec<Urn>>;

pub(super) fn is_unknown(text: &str) -> bool {
    text == UNKNOWN || TYPED_UNKNOWNS.contains(&text)
}

#[derive(Debug, thiserror::Error)]
#[error("`{}` {problem}", .inside_out.iter().rev().take(12).cloned().collect::<PropertyPath>())]
pub(crate) struct ValueError {
    inside_out: Vec<Segment>,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("is not a finite number")]
    NotFinite,
    #[error(
        "is an integer of 2^53 or more, which the SDK may have rounded; \
         write it as a string, or deploy the object from a YAML file"
    )]
    Rounded,
    #[error("is a kind of value that Windlass does not support")]
    Unsupported,
    #[error("has a bad dependency: {0}")]
    Dependency(UrnError),
    #[error("cannot be decoded: {0}")]
    Malformed(prost::DecodeError),
}

impl From<Problem> for ValueError {
    fn from(problem: Problem) -> Self {
        Self { inside_out: Vec::new(), problem }
    }
}

impl ValueError {
    fn within(mut self, segment: Segment) -> Self {
        self.inside_out.push(segment);
        self
    }
}

/// One run's codec.
#[derive(Default)]
pub(crate) struct Codec {
    /// The large integers sent to the program, by the bits of their double, so that one which is only passed on (from
    /// a YAML file to a resource, say) comes back exact. `None` where two of them share a double.
    sent_integers: Mutex<HashMap<u64, Option<Number>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Bound for a cluster, so nothing may be approximate.
    Inputs,
    Outputs,
}

/// How secrets and unknowns are written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Markers,
    /// An SDK makes each an `Output` where it stands.
    OutputValues,
}

impl Codec {
    pub fn decode_inputs(&self, wire: Option<proto::Struct>) -> Result<Map, ValueError> {
        self.decode_members(wire.unwrap_or_default(), Purpose::Inputs, 0, &mut Vec::new())
    }

    /// As [`Self::decode_inputs`], and with the dependencies of the output values in it.
    pub fn decode_sourced(&self, wire: Option<proto::Struct>) -> Result<(Map, Sources), ValueError> {
        let (mut members, mut sources) = (Map::new(), Sources::new());
        for member in wire.unwrap_or_default().fields {
            let (key, mut found) = (member.0.clone(), Vec::new());
            let alone = proto::Struct { fields: [member].into() };
            members.extend(self.decode_members(alone, Purpose::Inputs, 0, &mut found)?);
            sources.extend((!found.is_empty()).then_some((key, found)));
        }
        Ok((members, sources))
    }

    /// A value that stands alone. `name` is for the error.
    pub fn decode_value(&self, name: &str, bytes: Bytes) -> Result<Value, ValueError> {
        self.decode(bytes, Purpose::Inputs, 1, &mut Vec::new()).map_err(|error| error.within(Segment::Key(name.into())))
    }

    /// An object or an unknown. Node sends a program's whole export as if it were an object, whatever it is.
    pub fn decode_outputs(&self, wire: Option<proto::Struct>) -> Result<Value, ValueError> {
        let members = self.decode_members(wire.unwrap_or_default(), Purpose::Outputs, 0, &mut Vec::new())?;
        if spells_unknown(&members) {
            return Ok(Value::Unknown);
        }
        Ok(match interpret(members, &mut Vec::new())? {
            Value::Secret(inner) => match *inner {
                Value::Unknown => Value::Unknown,
                Value::Object(members) => {
                    Value::Object(members.into_iter().map(|(key, value)| (key, value.into_secret())).collect())
                }
                other => Value::Object(Map::from([("value".to_owned(), other.into_secret())])),
            },
            plain => plain,
        })
    }

    fn decode_members(
        &self,
        wire: proto::Struct,
        purpose: Purpose,
        depth: usize,
        sources: &mut Vec<Urn>,
    ) -> Result<Map, ValueError> {
        let members = wire.fields.into_iter().filter(|(key, _)| key != EXPORTED_RESOURCE_KEY);
        let decode = |(key, bytes)| match self.decode(bytes, purpose, depth + 1, sources) {
            Ok(value) => Ok((key, value)),
            Err(error) => Err(error.within(Segment::Key(key))),
        };
        members.map(decode).collect()
    }

    fn decode(
        &self,
        bytes: Bytes,
        purpose: Purpose,
        depth: usize,
        sources: &mut Vec<Urn>,
    ) -> Result<Value, ValueError> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep.into());
        }
        Ok(match proto::Value::decode(bytes).map_err(Problem::Malformed)?.kind {
            None | Some(Kind::NullValue(_)) => Value::Null,
            Some(Kind::BoolValue(flag)) => Value::Bool(flag),
            Some(Kind::NumberValue(number)) => self.decode_number(number, purpose)?,
            Some(Kind::StringValue(text)) if is_unknown(&text) => Value::Unknown,
            Some(Kind::StringValue(text)) => Value::String(text),
            Some(Kind::StructValue(members)) => {
                interpret(self.decode_members(members, purpose, depth, sources)?, sources)?
            }
            Some(Kind::ListValue(list)) => {
                let decode = |(index, bytes)| {
                    self.decode(bytes, purpose, depth + 1, sources).map_err(|error| error.within(Segment::Index(index)))
                };
                Value::Array(list.values.into_iter().enumerate().map(decode).collect::<Result<_, _>>()?)
            }
        })
    }

    fn decode_number(&self, number: f64, purpose: Purpose) -> Result<Value, Problem> {
        if AMBIGUOUS.contains(&number.abs()) {
            match self.sent_integers().get(&number.to_bits()) {
                Some(Some(exact)) => return Ok(Value::Number(exact.clone())),
                _ if purpose == Purpose::Inputs => return Err(Problem::Rounded),
                _ => {}
            }
        }
        Value::from_f64(number).ok_or(Problem::NotFinite)
    }

    pub fn encode(&self, members: &Map) -> proto::Struct {
        self.encode_members(members, Style::Markers)
    }

    /// For a peer that takes output values. A property that has `sources` becomes one as a whole.
    pub fn encode_sourced(&self, members: &Map, sources: &Sources) -> proto::Struct {
        let encode = |(key, value): (&String, &Value)| match sources.get(key).filter(|urns| !urns.is_empty()) {
            Some(urns) => (key.clone(), to_bytes(self.encode_output(value, urns))),
            None => (key.clone(), self.encode_as(value, Style::OutputValues)),
        };
        proto::Struct { fields: members.iter().map(encode).collect() }
    }

    pub fn encode_value(&self, value: &Value) -> Bytes {
        self.encode_as(value, Style::Markers)
    }

    fn encode_members(&self, members: &Map, style: Style) -> proto::Struct {
        let is_reference = members.get(SIGNATURE_KEY).and_then(Value::as_str) == Some(REFERENCE_SIGNATURE);
        let encode = |(key, value): (&String, &Value)| match value {
            Value::Unknown if is_reference => (key.clone(), text("")),
            _ => (key.clone(), self.encode_as(value, style)),
        };
        proto::Struct { fields: members.iter().map(encode).collect() }
    }

    fn encode_as(&self, value: &Value, style: Style) -> Bytes {
        to_bytes(match value {
            Value::Null => Kind::NullValue(0),
            Value::Bool(flag) => Kind::BoolValue(*flag),
            Value::Number(number) => Kind::NumberValue(self.encode_number(number)),
            Value::String(text) => Kind::StringValue(text.clone()),
            Value::Object(members) => Kind::StructValue(self.encode_members(members, style)),
            Value::Array(items) => list(items.iter().map(|item| self.encode_as(item, style))),
            Value::Unknown | Value::Secret(_) if style == Style::OutputValues => self.encode_output(value, &[]),
            Value::Unknown => Kind::StringValue(UNKNOWN.to_owned()),
            Value::Secret(inner) => signed(SECRET, [("value", self.encode_value(inner))]),
        })
    }

    fn encode_output(&self, value: &Value, sources: &[Urn]) -> Kind {
        let known = (!value.is_unknown()).then(|| ("value", self.encode_as(value.reveal(), Style::OutputValues)));
        let secret = value.is_secret().then(|| ("secret", to_bytes(Kind::BoolValue(true))));
        let dependencies = ("dependencies", to_bytes(list(sources.iter().map(|urn| text(urn.as_str())))));
        signed(OUTPUT, known.into_iter().chain(secret).chain([dependencies]))
    }

    fn encode_number(&self, number: &Number) -> f64 {
        let double = number.as_f64().unwrap_or_default();
        if AMBIGUOUS.contains(&double.abs()) {
            let mut sent = self.sent_integers();
            sent.entry(double.to_bits()).or_insert_with(|| Some(number.clone())).take_if(|earlier| earlier != number);
        }
        double
    }

    fn sent_integers(&self) -> MutexGuard<'_, HashMap<u64, Option<Number>>> {
        self.sent_integers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn to_bytes(kind: Kind) -> Bytes {
    proto::Value { kind: Some(kind) }.encode_to_vec().into()
}

fn text(text: &str) -> Bytes {
    to_bytes(Kind::StringValue(text.to_owned()))
}

fn list(items: impl Iterator<Item = Bytes>) -> Kind {
    Kind::ListValue(proto::ListValue { values: items.collect() })
}

fn signed(signature: &str, members: impl IntoIterator<Item = (&'static str, Bytes)>) -> Kind {
    let members = members.into_iter().chain([(SIGNATURE_KEY, text(signature))]);
    Kind::StructValue(proto::Struct { fields: members.map(|(key, bytes)| (key.to_owned(), bytes)).collect() })
}

/// Assets, archives and references stay plain objects, signature included, so they return to the program as they came.
fn interpret(mut members: Map, sources: &mut Vec<Urn>) -> Result<Value, Problem> {
    match members.get(SIGNATURE_KEY).and_then(Value::as_str) {
        None | Some(ASSET_SIGNATURE | ARCHIVE_SIGNATURE) => Ok(Value::Object(members)),
        Some(REFERENCE_SIGNATURE) => {
            if let Some(id) = members.get_mut("id").filter(|id| id.as_str() == Some("")) {
                *id = Value::Unknown;
            }
            Ok(Value::Object(members))
        }
        Some(SECRET) => Ok(members.remove("value").unwrap_or_default().into_secret()),
        Some(OUTPUT) => {
            for urn in members.get("dependencies").and_then(Value::as_array).unwrap_or_default() {
                sources.push(urn.as_str().unwrap_or_default().parse().map_err(Problem::Dependency)?);
            }
            let value = members.remove("value").unwrap_or(Value::Unknown);
            Ok(if members.get("secret") == Some(&Value::Bool(true)) { value.into_secret() } else { value })
        }
        Some(_) => Err(Problem::Unsupported),
    }
}

/// Whether this is the unknown marker taken apart into one member per character.
fn spells_unknown(members: &Map) -> bool {
    members.len() == UNKNOWN.len()
        && (0..UNKNOWN.len()).all(|at| members.get(&at.to_string()).and_then(Value::as_str) == UNKNOWN.get(at..=at))
}

#[cfg(test)]
mod tests;
