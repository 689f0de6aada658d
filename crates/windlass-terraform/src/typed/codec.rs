//! How one scalar is spelt in Terraform and in the API.

use serde_json::Value as Json;

use super::quantity::Quantity;
use crate::value::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Text,
    Int,
    Bool,
    /// A string in Terraform, and an integer in the API.
    IntText,
    /// A string in Terraform. In the API an integer, if it spells one.
    IntOrText,
    /// A string such as `0644` in Terraform, and an integer in the API.
    Octal,
    Quantity,
}

impl Codec {
    pub fn ty(self) -> Type {
        match self {
            Self::Int => Type::Number,
            Self::Bool => Type::Bool,
            _ => Type::String,
        }
    }

    pub fn zero(self) -> Value {
        match self {
            Self::Int => 0.into(),
            Self::Bool => false.into(),
            _ => "".into(),
        }
    }

    /// The API's form of a value, in which null and unknown count as zero, or else what the value must be.
    pub fn encode(self, value: &Value) -> Result<Json, &'static str> {
        let text = value.as_str().unwrap_or_default();
        Ok(match self {
            Self::Int if matches!(value, Value::Number(_)) => value.as_i64().ok_or("a whole number")?.into(),
            Self::Int => 0.into(),
            Self::Bool => value.as_bool().unwrap_or_default().into(),
            _ if text.is_empty() => "".into(),
            Self::Text => text.into(),
            Self::IntText => text.parse::<i64>().or(Err("a whole number"))?.into(),
            Self::IntOrText => text.parse::<i32>().map_or_else(|_| text.into(), Json::from),
            Self::Octal => {
                let mode = text.strip_prefix('0').and(u16::from_str_radix(text, 8).ok()).filter(|mode| *mode <= 0o777);
                mode.ok_or("an octal mode from \"0\" to \"0777\"")?.into()
            }
            Self::Quantity => Quantity::parse(text).and(Some(text)).ok_or("a quantity such as 250m or 1Gi")?.into(),
        })
    }

    pub fn decode(self, json: &Json) -> Value {
        match (self, json) {
            (Self::Int, Json::Number(_)) | (Self::Bool, Json::Bool(_)) => json.into(),
            (Self::Int | Self::Bool, _) => self.zero(),
            (Self::Octal, Json::Number(mode)) => format!("0{:o}", mode.as_u64().unwrap_or_default()).into(),
            (_, Json::Number(number)) => number.to_string().into(),
            (_, Json::String(_)) => json.into(),
            _ => self.zero(),
        }
    }

    /// Whether two values mean the same to the API. An unknown one may mean anything.
    pub fn same(self, a: &Value, b: &Value) -> bool {
        if a.is_unknown() || b.is_unknown() {
            return false;
        }
        let amount = |value: &Value| value.as_str().and_then(Quantity::parse);
        a == b
            || (self == Self::Quantity && amount(a).is_some_and(|it| Some(it) == amount(b)))
            || self.encode(a).is_ok_and(|it| Ok(it) == self.encode(b))
    }

    /// The same for values in a map. Every map of quantities is a list of resources, which the server rounds.
    pub fn same_in_map(self, a: &Value, b: &Value) -> bool {
        let stored = |value: &Value| value.as_str().and_then(Quantity::parse).map(Quantity::in_whole_thousandths);
        self.same(a, b) || (self == Self::Quantity && stored(a).is_some_and(|it| Some(it) == stored(b)))
    }

    pub fn is_zero(self, value: &Value) -> bool {
        value.is_null() || *value == self.zero()
    }
}
