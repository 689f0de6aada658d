//! Values to and from the wire. The markers for unknown and secret exist here and nowhere else in a run.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use prost::Message;
use prost::bytes::Bytes;
use serde_json::Number;
use windlass_engine::Origins;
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

/// An output value that has been decoded: the way to it, from the inside out, and the resources that it came from.
type Sighting = (Vec<Segment>, Vec<Urn>);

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
#[derive(Clone, Copy)]
enum Style<'a> {
    Markers,
    /// An SDK makes each an `Output` where it stands, as it does the values that lie this far ahead.
    OutputValues(&'a [Ahead<'a>]),
}

/// The rest of the way to a value, and the resources that it came from.
type Ahead<'a> = (&'a [Segment], &'a [Urn]);

impl Codec {
    pub fn decode_inputs(&self, wire: Option<proto::Struct>) -> Result<Map, ValueError> {
        self.decode_members(wire.unwrap_or_default(), Purpose::Inputs, 0, &mut Vec::new())
    }

    /// As [`Self::decode_inputs`], and with the place and the dependencies of each output value in it.
    pub fn decode_sourced(&self, wire: Option<proto::Struct>) -> Result<(Map, Origins), ValueError> {
        let (mut seen, mut origins) = (Vec::new(), Origins::new());
        let members = self.decode_members(wire.unwrap_or_default(), Purpose::Inputs, 0, &mut seen)?;
        for (inside_out, urns) in seen {
            origins.entry(inside_out.into_iter().rev().collect()).or_default().extend(urns);
        }
        Ok((members, origins))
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
        seen: &mut Vec<Sighting>,
    ) -> Result<Map, ValueError> {
        let members = wire.fields.into_iter().filter(|(key, _)| key != EXPORTED_RESOURCE_KEY);
        let decode = |(key, bytes): (String, _)| {
            let value =
                within(|| Segment::Key(key.clone()), seen, |seen| self.decode(bytes, purpose, depth + 1, seen))?;
            Ok((key, value))
        };
        members.map(decode).collect()
    }

    fn decode(
        &self,
        bytes: Bytes,
        purpose: Purpose,
        depth: usize,
        seen: &mut Vec<Sighting>,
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
                let mut inner = Vec::new();
                let value = interpret(self.decode_members(members, purpose, depth, &mut inner)?, &mut inner)?;
                seen.append(&mut inner);
                value
            }
            Some(Kind::ListValue(list)) => {
                let decode = |(index, bytes)| {
                    within(|| Segment::Index(index), seen, |seen| self.decode(bytes, purpose, depth + 1, seen))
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

    /// For a peer that takes output values. Each of the `origins` becomes one where it stands.
    pub fn encode_sourced(&self, members: &Map, origins: &Origins) -> proto::Struct {
        let ahead: Vec<_> = origins.iter().map(|(path, urns)| (path.segments(), &urns[..])).collect();
        self.encode_members(members, Style::OutputValues(&ahead))
    }

    pub fn encode_value(&self, value: &Value) -> Bytes {
        self.encode_as(value, Style::Markers)
    }

    fn encode_members(&self, members: &Map, style: Style<'_>) -> proto::Struct {
        let is_reference = members.get(SIGNATURE_KEY).and_then(Value::as_str) == Some(REFERENCE_SIGNATURE);
        let encode = |(key, value): (&String, &Value)| match value {
            Value::Unknown if is_reference => (key.clone(), text("")),
            _ => (key.clone(), self.encode_part(value, style, |step| matches!(step, Segment::Key(it) if it == key))),
        };
        proto::Struct { fields: members.iter().map(encode).collect() }
    }

    /// The member or item that `leads_here` picks the step to.
    fn encode_part(&self, value: &Value, style: Style<'_>, leads_here: impl Fn(&Segment) -> bool) -> Bytes {
        let Style::OutputValues(ahead) = style else { return self.encode_as(value, style) };
        let ahead = ahead.iter().filter(|(way, _)| way.first().is_some_and(&leads_here));
        let (here, further): (Vec<_>, Vec<_>) =
            ahead.map(|(way, urns)| (&way[1..], *urns)).partition(|(way, _)| way.is_empty());
        let style = Style::OutputValues(&further);
        match here.first() {
            Some((_, sources)) => to_bytes(self.encode_output(value, sources, style)),
            None => self.encode_as(value, style),
        }
    }

    fn encode_as(&self, value: &Value, style: Style<'_>) -> Bytes {
        to_bytes(match value {
            Value::Null => Kind::NullValue(0),
            Value::Bool(flag) => Kind::BoolValue(*flag),
            Value::Number(number) => Kind::NumberValue(self.encode_number(number)),
            Value::String(text) => Kind::StringValue(text.clone()),
            Value::Object(members) => Kind::StructValue(self.encode_members(members, style)),
            Value::Array(items) => list(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.encode_part(item, style, |step| *step == Segment::Index(index))),
            ),
            Value::Unknown | Value::Secret(_) if matches!(style, Style::OutputValues(_)) => {
                self.encode_output(value, &[], style)
            }
            Value::Unknown => Kind::StringValue(UNKNOWN.to_owned()),
            Value::Secret(inner) => signed(SECRET, [("value", self.encode_value(inner))]),
        })
    }

    fn encode_output(&self, value: &Value, sources: &[Urn], style: Style<'_>) -> Kind {
        let known = (!value.is_unknown()).then(|| ("value", self.encode_as(value.reveal(), style)));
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

/// Decodes one member or item, and adds the `step` to it to the way of whatever turns up in there.
fn within(
    step: impl Fn() -> Segment,
    seen: &mut Vec<Sighting>,
    decode: impl FnOnce(&mut Vec<Sighting>) -> Result<Value, ValueError>,
) -> Result<Value, ValueError> {
    let earlier = seen.len();
    let value = decode(seen).map_err(|error| error.within(step()))?;
    seen[earlier..].iter_mut().for_each(|(inside_out, _)| inside_out.push(step()));
    Ok(value)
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
/// `seen` is what has turned up in the `members`.
fn interpret(mut members: Map, seen: &mut Vec<Sighting>) -> Result<Value, Problem> {
    if matches!(members.get(SIGNATURE_KEY).and_then(Value::as_str), Some(SECRET | OUTPUT)) {
        // A wrapper's `value` is no step on the way.
        seen.iter_mut().for_each(|(inside_out, _)| drop(inside_out.pop()));
    }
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
            let listed = members.get("dependencies").and_then(Value::as_array).unwrap_or_default();
            let urns = listed.iter().map(|urn| urn.as_str().unwrap_or_default().parse().map_err(Problem::Dependency));
            let urns: Vec<Urn> = urns.collect::<Result<_, _>>()?;
            seen.extend((!urns.is_empty()).then_some((Vec::new(), urns)));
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
