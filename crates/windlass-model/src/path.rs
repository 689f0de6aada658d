//! Paths into a resource's properties, in Pulumi's syntax: `spec.ports[0].name`, `metadata.labels["a.b/c"]`, `a[*].b`.

use std::fmt;
use std::str::FromStr;

use crate::{Map, Value};

/// Deeper than any value that we accept, and shallow enough to recurse over.
const MAX_SEGMENTS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    Index(usize),
    /// Every key or index.
    Any,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PropertyPath(Vec<Segment>);

#[derive(Debug, thiserror::Error)]
#[error("`{path}` is not a property path: {problem}")]
pub struct PathError {
    path: String,
    problem: &'static str,
}

impl PropertyPath {
    pub fn of_keys<K: Into<String>>(keys: impl IntoIterator<Item = K>) -> Self {
        keys.into_iter().map(|key| Segment::Key(key.into())).collect()
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    #[must_use]
    pub fn child(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }

    /// Whether `other` is at or below this path.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.len() <= other.0.len() && self.overlaps(other)
    }

    /// Whether one path is at or below the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a == b || *a == Segment::Any || *b == Segment::Any)
    }

    /// The value here. It is unknown if it lies inside an unknown, and secret if it lies inside a secret.
    pub fn get(&self, properties: &Map) -> Option<Value> {
        let (Segment::Key(first), rest) = self.0.split_first()? else { return None };
        let mut value = properties.get(first)?;
        let mut secret = false;
        for segment in rest {
            secret |= value.is_secret();
            value = match segment {
                _ if value.is_unknown() => break,
                Segment::Key(key) => value.get(key)?,
                Segment::Index(index) => value.as_array()?.get(*index)?,
                Segment::Any => return None,
            };
        }
        Some(if secret { value.clone().into_secret() } else { value.clone() })
    }

    /// Puts `value` here, making the objects on the way, or removes what is here if it is `None`.
    /// False if the path does not fit the shape of `properties`.
    pub fn set(&self, properties: &mut Map, value: Option<Value>) -> bool {
        set_member(properties, &self.0, value)
    }

    /// The concrete paths that this one matches in `properties`. Only wildcards need to exist there.
    pub fn expand(&self, properties: &Map) -> Vec<Self> {
        let mut paths = vec![Self::default()];
        for segment in &self.0 {
            paths = match segment {
                Segment::Any => paths.iter().flat_map(|path| path.children(properties)).collect(),
                literal => paths.iter().map(|path| path.child(literal.clone())).collect(),
            };
        }
        paths
    }

    fn children(&self, properties: &Map) -> Vec<Self> {
        let keys = |members: &Map| members.keys().map(|key| self.child(Segment::Key(key.clone()))).collect();
        if self.0.is_empty() {
            return keys(properties);
        }
        match self.get(properties).as_ref().map(Value::reveal) {
            Some(Value::Object(members)) => keys(members),
            Some(Value::Array(items)) => (0..items.len()).map(|index| self.child(Segment::Index(index))).collect(),
            _ => Vec::new(),
        }
    }
}

fn set_member(members: &mut Map, path: &[Segment], value: Option<Value>) -> bool {
    let Some((Segment::Key(key), rest)) = path.split_first() else { return false };
    match (rest.first(), value) {
        (None, Some(value)) => drop(members.insert(key.clone(), value)),
        (None, None) => drop(members.remove(key)),
        (Some(_), None) => return members.get_mut(key).is_none_or(|member| set_within(member, rest, None)),
        (Some(_), value) => {
            let keys_only = rest.iter().all(|segment| matches!(segment, Segment::Key(_)));
            if !keys_only && !members.contains_key(key) {
                return false;
            }
            return set_within(members.get_or_insert_with(key, || Value::Object(Map::new())), rest, value);
        }
    }
    true
}

fn set_within(container: &mut Value, path: &[Segment], value: Option<Value>) -> bool {
    match (container.reveal_mut(), path) {
        (Value::Object(members), _) => set_member(members, path, value),
        (Value::Array(items), [Segment::Index(index), rest @ ..]) => match (items.get_mut(*index), value) {
            (Some(item), value) if !rest.is_empty() => set_within(item, rest, value),
            (Some(item), Some(value)) => {
                *item = value;
                true
            }
            (Some(_), None) => {
                items.remove(*index);
                true
            }
            (None, value) => value.is_none(),
        },
        _ => false,
    }
}

impl FromIterator<Segment> for PropertyPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl FromStr for PropertyPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let error = |problem| PathError { path: text.to_owned(), problem };
        let mut segments = Vec::new();
        let mut rest = text;
        while segments.is_empty() || !rest.is_empty() {
            let (segment, after) = match rest.strip_prefix('.').filter(|_| !segments.is_empty()).unwrap_or(rest) {
                next if next.starts_with('[') => parse_bracket(&next[1..]),
                next => parse_name(next),
            }
            .map_err(error)?;
            segments.push(segment);
            rest = after;
            if segments.len() > MAX_SEGMENTS {
                return Err(error("it has more than 256 parts"));
            }
        }
        Ok(Self(segments))
    }
}

type Parsed<'a> = Result<(Segment, &'a str), &'static str>;

fn parse_name(text: &str) -> Parsed<'_> {
    match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
        ("", _) => Err("a name is missing"),
        ("*", rest) => Ok((Segment::Any, rest)),
        (name, rest) => Ok((Segment::Key(name.to_owned()), rest)),
    }
}

fn parse_bracket(text: &str) -> Parsed<'_> {
    let Some(quoted) = text.strip_prefix('"') else {
        return match text.split_once(']').ok_or("a `]` is missing")? {
            ("*", rest) => Ok((Segment::Any, rest)),
            (index, rest) => {
                let index = index.parse().map_err(|_| "brackets hold an index, `*` or a key in double quotes")?;
                Ok((Segment::Index(index), rest))
            }
        };
    };
    let mut key = String::new();
    let mut characters = quoted.chars();
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        match character {
            '"' => return Ok((Segment::Key(key), rest.strip_prefix(']').ok_or("a `]` is missing")?)),
            '\\' if rest.starts_with(['"', '\\']) => key.extend(characters.next()),
            other => key.push(other),
        }
    }
    Err("a closing quote is missing")
}

impl fmt::Display for PropertyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain =
            |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if is_plain(key) => write!(f, "{}{key}", if position == 0 { "" } else { "." })?,
                Segment::Key(key) => write!(f, "[\"{}\"]", key.replace('\\', "\\\\").replace('"', "\\\""))?,
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Any => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for PropertyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::map_from_json;

    fn path(text: &str) -> PropertyPath {
        text.parse().unwrap()
    }

    #[test]
    fn reads_names_indexes_quoted_keys_and_wildcards() {
        use Segment::*;
        let key = |text: &str| Key(text.to_owned());
        assert_eq!(path(r#"a[0]["b.\"c"].*"#).segments(), [key("a"), Index(0), key("b.\"c"), Any]);
        assert_eq!(path(r#"["root key"].x[*]"#).segments(), [key("root key"), key("x"), Any]);
        for bad in ["", "a.", ".a", "a..b", "a[", "a[x]", "a[\"x", "a[\"x\"", "a[-1]"] {
            assert!(bad.parse::<PropertyPath>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_part_of_a_secret_is_secret_and_a_part_of_an_unknown_is_unknown() {
        let properties =
            Map::from([("s".into(), Value::from(json!({"k": 1})).into_secret()), ("u".into(), Value::Unknown)]);
        assert_eq!(path("s.k").get(&properties), Some(Value::from(json!(1)).into_secret()));
        assert_eq!(path("u.k[2]").get(&properties), Some(Value::Unknown));
        assert_eq!(path("s.other").get(&properties), None);
    }

    #[test]
    fn setting_makes_objects_but_never_list_items() {
        let mut properties = map_from_json(json!({"list": [{"a": 1}]}));
        assert!(path("x.y").set(&mut properties, Some("z".into())));
        assert!(path("list[0].a").set(&mut properties, None));
        assert!(!path("list[1].a").set(&mut properties, Some("z".into())));
        assert!(!path("other.list[0]").set(&mut properties, Some("z".into())));
        assert_eq!(properties, map_from_json(json!({"list": [{}], "x": {"y": "z"}})));
    }

    #[test]
    fn wildcards_expand_to_what_exists() {
        let properties = map_from_json(json!({"list": [{"a": 1}, {}]}));
        assert_eq!(path("list[*].a").expand(&properties), [path("list[0].a"), path("list[1].a")]);
        assert!(path("list.*").covers(&path("list[1].a")));
        assert!(!path("list[1].a").covers(&path("list")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_printed_path_reads_back(segments in prop::collection::vec(prop_oneof![
            r#"[a-c.*\[\]"\\é ]{0,4}"#.prop_map(Segment::Key),
            (0..20usize).prop_map(Segment::Index),
            Just(Segment::Any),
        ], 1..5)) {
            let original = PropertyPath(segments);
            prop_assert_eq!(path(&original.to_string()), original);
        }
    }
}
