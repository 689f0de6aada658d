//! Values as a state file holds them.

use serde_json::Value as Json;

use super::{CodecError, MAX_DEPTH, Number, Type, Value};

impl Value {
    /// Reads JSON that an earlier schema may have written: attributes that are gone are dropped, new ones are null,
    /// and a scalar takes its new type if it can.
    pub fn from_state(json: &Json, ty: &Type) -> Result<Self, CodecError> {
        decode(json, ty, 0)
    }

    pub fn from_state_bytes(bytes: &[u8], ty: &Type) -> Result<Self, CodecError> {
        Self::from_state(&parse(bytes)?, ty)
    }
}

pub(super) fn parse(bytes: &[u8]) -> Result<Json, CodecError> {
    windlass_kube::json::parse(bytes).map_err(|error| CodecError::Malformed(error.to_string()))
}

fn decode(json: &Json, ty: &Type, depth: usize) -> Result<Value, CodecError> {
    if depth > MAX_DEPTH {
        return Err(CodecError::TooDeep);
    }
    let member = |key: &String, json, ty| Ok((key.clone(), decode(json, ty, depth + 1).map_err(|it| it.within(key))?));
    let mismatch = CodecError::Mismatch(ty.name());
    Ok(match (json, ty) {
        (Json::Null, _) => Value::Null,
        (Json::Object(_), Type::Dynamic) => {
            let ty = Type::from_json(&json["type"], depth)?;
            let value = decode(&json["value"], &ty, depth + 1)?;
            Value::Dynamic(Box::new((ty, value)))
        }
        (Json::Bool(_), Type::Bool) | (Json::Number(_), Type::Number) | (Json::String(_), Type::String) => json.into(),
        (Json::Bool(_) | Json::Number(_), Type::String) => json.to_string().into(),
        (Json::String(text), Type::Bool) => Value::Bool(text.parse().map_err(|_| mismatch)?),
        (Json::String(text), Type::Number) => Value::Number(Number::parse(text).ok_or(mismatch)?),
        (Json::Array(items), _) => {
            let typed = items.iter().zip(ty.of_items(items.len())?);
            Value::List(typed.map(|(item, ty)| decode(item, ty, depth + 1)).collect::<Result<_, _>>()?)
        }
        (Json::Object(members), Type::Map(ty)) => {
            Value::Map(members.iter().map(|(key, json)| member(key, json, ty)).collect::<Result<_, CodecError>>()?)
        }
        (Json::Object(_), Type::Object(types)) => {
            Value::Map(types.iter().map(|(key, ty)| member(key, &json[key], ty)).collect::<Result<_, _>>()?)
        }
        _ => return Err(mismatch),
    })
}
