//! Values as they cross the wire: MessagePack, directed by their type.

use rmpv::Value as Packed;

use super::{CodecError, MAX_DEPTH, Number, Type, Value, json};

impl Value {
    pub fn from_msgpack(mut bytes: &[u8], ty: &Type) -> Result<Self, CodecError> {
        // The reader counts two steps for each level.
        match rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * MAX_DEPTH) {
            Ok(packed) => decode(packed, ty),
            Err(rmpv::decode::Error::DepthLimitExceeded) => Err(CodecError::TooDeep),
            Err(error) => Err(CodecError::Malformed(error.to_string())),
        }
    }

    pub fn to_msgpack(&self, ty: &Type) -> Result<Vec<u8>, CodecError> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &encode(self, ty)?)
            .map_err(|error| CodecError::Malformed(error.to_string()))?;
        Ok(bytes)
    }
}

fn decode(packed: Packed, ty: &Type) -> Result<Value, CodecError> {
    let mismatch = || CodecError::Mismatch(ty.name());
    let number = |text: &str| Number::parse(text).map(Value::Number).ok_or_else(mismatch);
    Ok(match (packed, ty) {
        (Packed::Nil, _) => Value::Null,
        // What an extension says of an unknown value only narrows it.
        (Packed::Ext(..), _) => Value::Unknown,
        (Packed::Boolean(flag), Type::Bool) => Value::Bool(flag),
        (Packed::Integer(integer), Type::Number) => number(&integer.to_string())?,
        (Packed::F32(float), Type::Number) => number(&f64::from(float).to_string())?,
        (Packed::F64(float), Type::Number) => number(&float.to_string())?,
        (Packed::String(text), Type::Number) => number(text.as_str().ok_or_else(mismatch)?)?,
        (Packed::String(text), Type::String) => Value::String(text.into_str().ok_or_else(mismatch)?),
        (Packed::Array(pair), Type::Dynamic) => {
            let [ty, value] = <[Packed; 2]>::try_from(pair).map_err(|_| mismatch())?;
            let ty = Type::from_json(&json::parse(ty.as_slice().ok_or_else(mismatch)?)?, 0)?;
            let value = decode(value, &ty)?;
            Value::Dynamic(Box::new((ty, value)))
        }
        (Packed::Array(items), _) => {
            let types = ty.of_items(items.len())?;
            Value::List(items.into_iter().zip(types).map(|(item, ty)| decode(item, ty)).collect::<Result<_, _>>()?)
        }
        (Packed::Map(entries), Type::Map(_) | Type::Object(_)) => {
            let entry = |(key, value): (Packed, Packed)| {
                let key = String::try_from(key).map_err(|_| mismatch())?;
                let value = decode(value, type_of_entry(ty, &key)?).map_err(|error| error.within(&key))?;
                Ok((key, value))
            };
            Value::Map(entries.into_iter().map(entry).collect::<Result<_, CodecError>>()?)
        }
        _ => return Err(mismatch()),
    })
}

fn type_of_entry<'a>(ty: &'a Type, key: &str) -> Result<&'a Type, CodecError> {
    match ty {
        Type::Map(element) => Ok(element),
        Type::Object(types) => types.get(key).ok_or_else(|| CodecError::Undeclared(key.to_owned())),
        _ => Err(CodecError::Mismatch(ty.name())),
    }
}

fn encode(value: &Value, ty: &Type) -> Result<Packed, CodecError> {
    let entry = |key: &String, value, ty| Ok((key.as_str().into(), encode(value, ty).map_err(|it| it.within(key))?));
    let with_type = |value, ty: &Type| Ok(Packed::Array(vec![Packed::Binary(ty.to_bytes()), encode(value, ty)?]));
    Ok(match (value, ty) {
        (Value::Null, _) => Packed::Nil,
        (Value::Unknown, _) => Packed::Ext(0, vec![0]),
        (Value::Dynamic(typed), Type::Dynamic) if typed.0 != Type::Dynamic => with_type(&typed.1, &typed.0)?,
        (Value::Dynamic(typed), _) => encode(&typed.1, ty)?,
        (_, Type::Dynamic) => with_type(value, &Type::of(value))?,
        (Value::Bool(flag), Type::Bool) => Packed::Boolean(*flag),
        (Value::Number(Number(text)), Type::Number) => {
            text.parse::<i64>().map_or_else(|_| text.as_str().into(), Packed::from)
        }
        (Value::String(text), Type::String) => text.as_str().into(),
        (Value::List(items), _) => {
            let typed = items.iter().zip(ty.of_items(items.len())?);
            Packed::Array(typed.map(|(item, ty)| encode(item, ty)).collect::<Result<_, _>>()?)
        }
        (Value::Map(entries), Type::Map(ty)) => {
            Packed::Map(entries.iter().map(|(key, value)| entry(key, value, ty)).collect::<Result<_, CodecError>>()?)
        }
        (Value::Map(entries), Type::Object(types)) => {
            if let Some(extra) = entries.keys().find(|key| !types.contains_key(*key)) {
                return Err(CodecError::Undeclared(extra.clone()));
            }
            Packed::Map(types.iter().map(|(key, ty)| entry(key, &value[key.as_str()], ty)).collect::<Result<_, _>>()?)
        }
        _ => return Err(CodecError::Mismatch(ty.name())),
    })
}
