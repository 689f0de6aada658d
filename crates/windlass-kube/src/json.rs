//! JSON as it travels to and from an API server.

use std::io;

use serde::Serialize;
use serde::de::{DeserializeOwned, Error as _};
use serde_json::ser::Formatter;

/// Far more than serde_json's 128 levels, which a CRD's schema can pass, and far less than would overflow a stack.
const DEEPEST: usize = 512;

/// Parses JSON as deep as any that a cluster stores.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes).or_else(|_| {
        if nesting(bytes) > DEEPEST {
            return Err(serde_json::Error::custom(format!("it is nested more than {DEEPEST} levels deep")));
        }
        let mut deserializer = serde_json::Deserializer::from_slice(bytes);
        deserializer.disable_recursion_limit();
        let value = T::deserialize(&mut deserializer)?;
        deserializer.end().map(|()| value)
    })
}

fn nesting(bytes: &[u8]) -> usize {
    let (mut depth, mut deepest, mut quoted, mut escaped) = (0_usize, 0, false, false);
    for byte in bytes {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if quoted => escaped = true,
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// JSON that means the same when read as YAML, which is how the server reads an apply.
pub(crate) fn encode(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(2048);
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, YamlSafe))?;
    Ok(bytes)
}

/// Escapes the characters that JSON allows in a string but YAML refuses, or folds as line breaks.
struct YamlSafe;

impl Formatter for YamlSafe {
    fn write_string_fragment<W: ?Sized + io::Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.is_ascii() && !fragment.contains('\x7f') {
            return writer.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|character| match character {
            '\x7f'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                write!(writer, "\\u{:04x}", u32::from(character))
            }
            _ => writer.write_all(character.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn nested(depth: usize) -> Vec<u8> {
        format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth)).into_bytes()
    }

    #[test]
    fn deep_json_parses_up_to_the_limit_and_is_refused_past_it() {
        assert!(parse::<Value>(&nested(DEEPEST)).unwrap()["a"]["a"].is_object());
        let error = parse::<Value>(&nested(100_000)).unwrap_err();
        assert_eq!(error.to_string(), "it is nested more than 512 levels deep");
    }

    #[test]
    fn brackets_in_strings_are_not_nesting() {
        assert_eq!(nesting(br#"{"a":"\"[[[[","b":[[]]}"#), 3);
    }

    #[test]
    fn trailing_text_is_an_error() {
        assert!(parse::<Value>(b"{} <html>").is_err());
    }

    #[test]
    fn characters_that_yaml_would_alter_are_escaped() {
        let value = json!({ "k\u{85}": "\u{7f}é\u{2028}😀\n" });
        let bytes = encode(&value).unwrap();
        assert_eq!(str::from_utf8(&bytes).unwrap(), r#"{"k\u0085":"\u007fé\u2028😀\n"}"#);
        assert_eq!(parse::<Value>(&bytes).unwrap(), value);
    }
}
