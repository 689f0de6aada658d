//! One field of an object, written as in Terraform's language: `status.conditions[0].type`, `metadata.labels["a/b"]`.

use std::str::FromStr;

use serde_json::Value as Json;

use crate::diagnostic::Diagnostic;
use crate::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Field(pub Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    Key(String),
    Index(usize),
}

impl Field {
    pub fn of_keys(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Segment::Key((*key).to_owned())).collect())
    }

    pub fn then(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn is_within(&self, outer: &Self) -> bool {
        self.0.starts_with(&outer.0)
    }

    pub fn of<'a>(&self, value: &'a Value) -> &'a Value {
        self.0.iter().fold(value, |value, segment| match segment {
            Segment::Key(key) => &value[key.as_str()],
            Segment::Index(index) => &value[*index],
        })
    }

    pub fn in_json<'a>(&self, json: &'a Json) -> Option<&'a Json> {
        json.pointer(&self.pointer()).filter(|found| !found.is_null())
    }

    /// As RFC 6901 has it.
    pub fn pointer(&self) -> String {
        let token = |segment: &Segment| match segment {
            Segment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Segment::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(token).collect()
    }
}

impl FromStr for Field {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let dotted = format!(".{}", text.trim());
        let (mut rest, mut segments) = (dotted.as_str(), Vec::new());
        while !rest.is_empty() {
            let (segment, after) = next_segment(rest).ok_or_else(|| {
                let forms = r#"spec.ports[0].name or metadata.labels["example.com/tier"]"#;
                Diagnostic::error("Invalid field path", format!("{text:?} is not a path such as {forms}."))
            })?;
            segments.push(segment);
            rest = after;
        }
        Ok(Self(segments))
    }
}

fn next_segment(text: &str) -> Option<(Segment, &str)> {
    if let Some(text) = text.strip_prefix('.') {
        let end = text.find(|it: char| !it.is_alphanumeric() && !matches!(it, '_' | '-')).unwrap_or(text.len());
        let (name, rest) = text.split_at(end);
        return (end > 0).then(|| (name.parse().map_or_else(|_| Segment::Key(name.to_owned()), Segment::Index), rest));
    }
    let text = text.strip_prefix('[')?;
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let segment = match values.next()?.ok()? {
        Json::String(key) => Segment::Key(key),
        other => Segment::Index(other.as_u64()?.try_into().ok()?),
    };
    Some((segment, text[values.byte_offset()..].trim_start().strip_prefix(']')?))
}
