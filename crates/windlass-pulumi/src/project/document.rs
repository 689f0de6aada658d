//! A YAML or JSON file as a tree that remembers where its keys were.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use granit_parser::{Event, Marker, Parser, ScalarStyle};
use serde_json::Value as Json;

use super::{JsonMap, ProjectError, scalar};

const MAX_BYTES: u64 = 16 << 20;
const MAX_DEPTH: usize = 100;
/// Bounds what anchors and aliases may copy, counting a node or a byte of text as one.
const MAX_COPIED: usize = 4_000_000;

#[derive(Debug)]
pub struct Document {
    pub path: PathBuf,
    pub text: String,
    pub root: JsonMap,
    positions: HashMap<Vec<String>, Position>,
}

type Position = (usize, usize);
type Failure = (Position, String);

impl Document {
    pub fn read(path: &Path) -> Result<Self, ProjectError> {
        let error = |source| ProjectError::Io { action: "read", path: path.to_owned(), source };
        if fs::metadata(path).map_err(error)?.len() > MAX_BYTES {
            return Err(error(io::Error::other("it is larger than 16 MiB")));
        }
        let bytes = fs::read(path).map_err(error)?;
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Self::parse(path, text.into_owned()),
            _ => Err(error(io::Error::other("it is neither UTF-8 nor UTF-16 with a byte order mark"))),
        }
    }

    pub fn parse(path: &Path, text: String) -> Result<Self, ProjectError> {
        let mut loader = Loader::default();
        match loader.load(&text) {
            Ok(root) => Ok(Self { path: path.to_owned(), text, root, positions: loader.positions }),
            Err(((line, column), problem)) => {
                Err(ProjectError::Invalid { path: path.to_owned(), line, column, problem })
            }
        }
    }

    /// Points at `keys`, or at the nearest key above it that the file spells out.
    pub fn error(&self, keys: &[&str], problem: impl Into<String>) -> ProjectError {
        let keys: Vec<String> = keys.iter().map(|&key| key.to_owned()).collect();
        let position = (1..=keys.len()).rev().find_map(|length| self.positions.get(&keys[..length]));
        let (line, column) = position.copied().unwrap_or((1, 1));
        ProjectError::Invalid { path: self.path.clone(), line, column, problem: problem.into() }
    }

    /// A null counts as absent.
    pub fn get(&self, keys: &[&str]) -> Option<&Json> {
        let (first, rest) = keys.split_first()?;
        rest.iter().try_fold(self.root.get(*first)?, |value, key| value.get(key)).filter(|value| !value.is_null())
    }

    pub fn has_content(&self, keys: &[&str]) -> bool {
        self.get(keys).is_some_and(|value| match value {
            Json::Array(items) => !items.is_empty(),
            Json::Object(members) => !members.is_empty(),
            _ => true,
        })
    }

    pub fn string(&self, keys: &[&str]) -> Result<Option<String>, ProjectError> {
        match self.get(keys) {
            None => Ok(None),
            Some(Json::String(text)) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
            Some(_) => Err(self.error(keys, format!("`{}` must be a string", keys.join(".")))),
        }
    }

    pub fn map(&self, keys: &[&str]) -> Result<JsonMap, ProjectError> {
        match self.get(keys) {
            None => Ok(JsonMap::new()),
            Some(Json::Object(members)) => Ok(members.clone()),
            Some(_) => Err(self.error(keys, format!("`{}` must be a map", keys.join(".")))),
        }
    }
}

#[derive(Default)]
struct Loader {
    anchors: HashMap<usize, Json>,
    positions: HashMap<Vec<String>, Position>,
    keys: Vec<String>,
    copied: usize,
}

type Events<'a, 'b> = &'b mut dyn Iterator<Item = Result<(Event<'a>, Position), Failure>>;

impl Loader {
    fn load(&mut self, text: &str) -> Result<JsonMap, Failure> {
        let position = |marker: &Marker| (marker.line(), marker.col() + 1);
        let mut events = Parser::new_from_str(text).filter_map(|event| match event {
            Ok((event, span)) => {
                let is_end = matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. });
                (is_end || event.is_node()).then(|| Ok((event, position(&span.start))))
            }
            Err(error) => Some(Err((position(error.marker()), error.info()))),
        });
        let root = match self.node(&mut events, 0)? {
            None | Some((Json::Null, _)) => JsonMap::new(),
            Some((Json::Object(root), _)) => root,
            Some((_, at)) => return Err((at, "the file must hold a map".to_owned())),
        };
        match self.node(&mut events, 0)? {
            None | Some((Json::Null, _)) => Ok(root),
            Some((_, at)) => Err((at, "the file must hold only one document".to_owned())),
        }
    }

    /// `None` at the end of a collection or of the file.
    fn node(&mut self, events: Events, depth: usize) -> Result<Option<(Json, Position)>, Failure> {
        let Some((event, at)) = events.next().transpose()? else { return Ok(None) };
        if depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        let value = match &event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag, .. }
                if tag.as_ref().is_none_or(|tag| tag.core_suffix().is_some_and(|suffix| suffix != "str")) =>
            {
                scalar::resolve(value).ok_or((at, format!("`{value}` is not a finite number; put it in quotes")))?
            }
            Event::Scalar { value, .. } => value.as_ref().into(),
            Event::SequenceStart { .. } => {
                let items = std::iter::from_fn(|| self.node(events, depth + 1).transpose());
                items.map(|item| Ok(item?.0)).collect::<Result<_, Failure>>()?
            }
            Event::MappingStart { .. } => self.mapping(events, depth + 1)?.into(),
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(anchor_id).cloned().ok_or((at, "an alias holds itself".to_owned()))?;
                self.charge(&value, depth, at)?;
                value
            }
            _ => return Ok(None),
        };
        if let Some(anchor) = event.anchor_id() {
            self.charge(&value, depth, at)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(Some((value, at)))
    }

    fn mapping(&mut self, events: Events, depth: usize) -> Result<JsonMap, Failure> {
        let (mut members, mut merged) = (JsonMap::new(), JsonMap::new());
        while let Some((key, at)) = self.node(events, depth)? {
            let key = match key {
                Json::String(key) => key,
                Json::Array(_) | Json::Object(_) => return Err((at, "a key must be a scalar".to_owned())),
                other => other.to_string(),
            };
            self.keys.push(key.clone());
            // Errors name no key deeper than `config.<key>.<attribute>`.
            if depth <= 3 {
                self.positions.insert(self.keys.clone(), at);
            }
            let value = self.node(events, depth)?.map(|(value, _)| value).unwrap_or_default();
            self.keys.pop();
            if key == "<<" {
                merge(&mut merged, value).ok_or((at, "`<<` takes a map or a list of maps".to_owned()))?;
            } else if members.insert(key.clone(), value).is_some() {
                return Err((at, format!("the key `{key}` appears twice")));
            }
        }
        merged.extend(members);
        Ok(merged)
    }

    fn charge(&mut self, value: &Json, depth: usize, at: Position) -> Result<(), Failure> {
        self.copied += 1 + value.as_str().map_or(0, str::len);
        match value {
            _ if depth > MAX_DEPTH => Err(too_deep(at)),
            _ if self.copied > MAX_COPIED => Err((at, "aliases make the file too large".to_owned())),
            Json::Array(items) => items.iter().try_for_each(|item| self.charge(item, depth + 1, at)),
            Json::Object(members) => members.iter().try_for_each(|(key, member)| {
                self.copied += key.len();
                self.charge(member, depth + 1, at)
            }),
            _ => Ok(()),
        }
    }
}

fn too_deep(at: Position) -> Failure {
    (at, format!("values are nested more than {MAX_DEPTH} deep"))
}

/// Of several maps, the first to have a key wins.
fn merge(into: &mut JsonMap, source: Json) -> Option<()> {
    match source {
        Json::Object(members) => members.into_iter().for_each(|(key, value)| {
            into.entry(key).or_insert(value);
        }),
        Json::Array(maps) => maps.into_iter().try_for_each(|map| merge(into, map))?,
        _ => return None,
    }
    Some(())
}
