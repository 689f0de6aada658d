//! A kind's schema, as far as it decides types. Configurations rely on it in both directions: `replicas = "2"` is sent
//! as a number, and a field that the object lacks reads as null.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::value::{Type, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Any,
    Bool,
    Number,
    String,
    /// A string to Terraform.
    IntOrString,
    List(Box<Shape>),
    Map(Box<Shape>),
    Object(BTreeMap<String, Shape>),
}

impl Shape {
    /// Gives each scalar the type that the server expects, if it can have it.
    pub fn coerce(&self, json: &mut Json) {
        let converted = match (self, &mut *json) {
            (Self::String, Json::Bool(_) | Json::Number(_)) => Some(json.to_string().into()),
            (Self::IntOrString, Json::Number(number)) if number.is_f64() => Some(number.to_string().into()),
            (Self::IntOrString, Json::String(text)) => text.parse::<i64>().ok().map(Json::from),
            (Self::Number, Json::String(text)) => text.parse().ok().map(Json::Number),
            (Self::Bool, Json::String(text)) => text.parse().ok().map(Json::Bool),
            (Self::List(shape), Json::Array(items)) => return items.iter_mut().for_each(|item| shape.coerce(item)),
            (_, Json::Object(members)) => return members.iter_mut().for_each(|(key, it)| self.member(key).coerce(it)),
            _ => None,
        };
        if let Some(converted) = converted {
            *json = converted;
        }
    }

    fn member(&self, key: &str) -> &Self {
        match self {
            Self::Map(shape) => shape,
            Self::Object(shapes) => shapes.get(key).unwrap_or(&Self::Any),
            _ => &Self::Any,
        }
    }

    /// The object for a dynamic attribute, with the types that upstream gives it.
    pub fn typed(&self, json: &Json) -> Value {
        Value::Dynamic(Box::new(self.convert(json)))
    }

    fn convert(&self, json: &Json) -> (Type, Value) {
        match (self, json) {
            (Self::Object(shapes), Json::Null | Json::Object(_)) => {
                let extra =
                    json.as_object().into_iter().flatten().map(|(key, _)| key).filter(|key| !shapes.contains_key(*key));
                let (types, values) = self.convert_members(shapes.keys().chain(extra), json);
                (Type::Object(types), Value::Map(values))
            }
            (_, Json::Object(members)) => {
                let (types, values) = self.convert_members(members.keys(), json);
                let uniform = if let Self::Map(shape) = self { shape.common_type(types.values()) } else { None };
                (uniform.map_or(Type::Object(types), Type::map), Value::Map(values))
            }
            (_, Json::Array(items)) => {
                let shape = if let Self::List(shape) = self { shape.as_ref() } else { &Self::Any };
                let (types, values): (Vec<_>, _) = items.iter().map(|item| shape.convert(item)).unzip();
                (shape.common_type(&types).map_or(Type::Tuple(types), Type::list), Value::List(values))
            }
            (_, Json::Null) => (self.ty(), Value::Null),
            (Self::String | Self::IntOrString, Json::Number(number)) => (Type::String, number.to_string().into()),
            (_, Json::Number(_)) => (Type::Number, json.into()),
            (_, Json::Bool(_)) => (Type::Bool, json.into()),
            (_, Json::String(_)) => (Type::String, json.into()),
        }
    }

    fn convert_members<'a>(
        &self,
        keys: impl Iterator<Item = &'a String>,
        json: &Json,
    ) -> (BTreeMap<String, Type>, BTreeMap<String, Value>) {
        let member = |key: &String| {
            let (ty, value) = self.member(key).convert(&json[key]);
            ((key.clone(), ty), (key.clone(), value))
        };
        keys.map(member).unzip()
    }

    /// The type of a collection's elements, if they have this shape's and it leaves nothing open.
    fn common_type<'a>(&self, elements: impl IntoIterator<Item = &'a Type>) -> Option<Type> {
        let ty = self.is_fixed().then(|| self.ty())?;
        elements.into_iter().all(|element| *element == ty).then_some(ty)
    }

    fn is_fixed(&self) -> bool {
        match self {
            Self::Any => false,
            Self::List(shape) | Self::Map(shape) => shape.is_fixed(),
            Self::Object(shapes) => shapes.values().all(Self::is_fixed),
            _ => true,
        }
    }

    fn ty(&self) -> Type {
        match self {
            Self::Any => Type::Dynamic,
            Self::Bool => Type::Bool,
            Self::Number => Type::Number,
            Self::String | Self::IntOrString => Type::String,
            Self::List(shape) if shape.is_fixed() => Type::list(shape.ty()),
            Self::List(shape) => Type::Tuple(vec![shape.ty()]),
            Self::Map(shape) => Type::map(shape.ty()),
            Self::Object(shapes) => Type::Object(shapes.iter().map(|(key, shape)| (key.clone(), shape.ty())).collect()),
        }
    }
}
