//! What a YAML scalar means to kubectl: YAML 1.1's words, Go's numbers, and no dates.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Number, Value};

use super::Problem;

#[derive(Debug)]
pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    /// A scalar with no quotes and no tag.
    pub fn plain(text: Cow<'a, str>) -> Self {
        match &*text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            other => number(other).unwrap_or(Self::Text(text)),
        }
    }

    /// A scalar tagged `!!name`.
    pub fn tagged(text: Cow<'a, str>, name: &str) -> Result<Self, Problem> {
        let wrong_tag = || Problem::WrongTag(name.to_owned());
        match name {
            "null" | "bool" | "int" | "float" => match (name, Self::plain(text)) {
                ("float", Self::Integer(integer)) => Ok(Self::Float(integer as f64)),
                ("null", scalar @ Self::Null)
                | ("bool", scalar @ Self::Bool(_))
                | ("int", scalar @ Self::Integer(_))
                | ("float", scalar @ Self::Float(_)) => Ok(scalar),
                _ => Err(wrong_tag()),
            },
            "binary" => {
                let bytes = BASE64_STANDARD.decode(text.replace('\n', "")).map_err(|_| wrong_tag())?;
                Ok(Self::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
            }
            _ => Ok(Self::Text(text)),
        }
    }

    pub fn into_value(self) -> Result<Value, Problem> {
        match self {
            Self::Null => Ok(Value::Null),
            Self::Bool(flag) => Ok(flag.into()),
            Self::Integer(integer) => Ok(integer.into()),
            Self::Float(float) => float_value(float),
            Self::Text(text) => Ok(text.into()),
        }
    }

    /// A key is resolved like a value, and then printed: `on` becomes `true`.
    pub fn into_key(self) -> Result<String, Problem> {
        match self {
            Self::Null => Err(Problem::BadKey),
            Self::Bool(flag) => Ok(flag.to_string()),
            Self::Integer(integer) => Ok(integer.to_string()),
            Self::Float(float) => Ok(float_key(float as f32)),
            Self::Text(text) => Ok(text.into_owned()),
        }
    }
}

fn number(text: &str) -> Option<Scalar<'static>> {
    let underscores_allowed = match text.as_bytes().first()? {
        b'0'..=b'9' | b'+' | b'-' => true,
        b'.' => underscores_are_between_digits(text),
        _ => return None,
    };
    let digits =
        if underscores_allowed && text.contains('_') { Cow::Owned(text.replace('_', "")) } else { text.into() };
    // Rust also reads `inf` and `nan`, and takes an overflow for infinity. To kubectl all of those are strings.
    integer(&digits).or_else(|| digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float))
}

fn underscores_are_between_digits(text: &str) -> bool {
    let is_digit = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(index, _)| index > 0 && is_digit(index - 1) && is_digit(index + 1))
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        // Only after a bare `0b` does kubectl accept a sign.
        return i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(Scalar::Integer);
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let signed = if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() };
    match i64::try_from(signed) {
        Ok(integer) => Some(Scalar::Integer(integer)),
        Err(_) => (unsigned == text).then_some(Scalar::Float(magnitude as f64)),
    }
}

/// kubectl prints a float as JSON and reads it back, so a whole one becomes the integer with its shortest digits.
pub(super) fn float_value(float: f64) -> Result<Value, Problem> {
    let whole = (float.fract() == 0.0).then(|| float.to_string().parse::<i64>().ok()).flatten();
    whole.map(Number::from).or_else(|| Number::from_f64(float)).map(Value::Number).ok_or(Problem::NotFinite)
}

/// Go's `%g` at single precision.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    match parts {
        Some((_, -4..=5)) => float.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
