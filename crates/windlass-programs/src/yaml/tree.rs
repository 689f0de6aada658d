//! A YAML or JSON file as a tree in which everything knows its place.

use std::collections::{BTreeMap, HashMap, HashSet};

use granit_parser::{Event, Marker, Parser, ScalarStyle};
use windlass_model::{Value, plain_scalar};

use super::MAX_DEPTH;
use super::source::{Position, Result, nearest};

/// Bounds what anchors and aliases may copy, counting a node or a byte of text as one.
const MAX_COPIED: usize = 4_000_000;

#[derive(Clone)]
pub struct Node {
    pub at: Position,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(Key, Node)>),
}

#[derive(Clone)]
pub struct Key {
    pub text: String,
    pub at: Position,
}

/// The members of a map whose keys are fixed, by their proper spelling, without the null ones.
pub type Fields<'a> = BTreeMap<&'static str, &'a Node>;

impl Key {
    /// Pulumi reads the language's own keys in any case.
    pub fn is(&self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword)
    }
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Value::Null))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content { value.as_str() } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Content::Scalar(Value::Bool(flag)) = self.content { Some(flag) } else { None }
    }

    pub fn get(&self, keyword: &str) -> Option<&Node> {
        let Content::Map(members) = &self.content else { return None };
        members.iter().find(|(key, member)| key.is(keyword) && !member.is_null()).map(|(_, member)| member)
    }

    pub fn verbatim(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => Value::Array(items.iter().map(Self::verbatim).collect()),
            Content::Map(members) => {
                Value::Object(members.iter().map(|(key, member)| (key.text.clone(), member.verbatim())).collect())
            }
        }
    }

    /// A string that is taken as it is written.
    pub fn literal(&self, what: &str) -> Result<&str> {
        let text = self.as_str().filter(|text| !text.is_empty() && !text.contains("${"));
        text.ok_or_else(|| self.at.problem(format!("`{what}` must be a plain string, with no `${{...}}`")))
    }

    pub fn flag(&self, what: &str) -> Result<bool> {
        self.as_bool().ok_or_else(|| self.at.problem(format!("`{what}` must be true or false")))
    }

    pub fn members(&self, what: &str) -> Result<&[(Key, Node)]> {
        match &self.content {
            Content::Map(members) => Ok(members),
            _ => Err(self.at.problem(format!("{what} must be a map"))),
        }
    }

    pub fn fields(&self, what: &str, known: &[&'static str]) -> Result<Fields<'_>> {
        let mut fields = Fields::new();
        for (key, member) in self.members(what)? {
            let Some(field) = known.iter().find(|field| key.is(field)) else {
                return Err(key.at.problem(unknown_key(what, &key.text, known)));
            };
            if !member.is_null() && fields.insert(field, member).is_some() {
                return Err(key.at.problem(format!("the key `{field}` appears twice")));
            }
        }
        Ok(fields)
    }
}

pub fn unknown_key(what: &str, key: &str, known: &[&str]) -> String {
    match nearest(key, known.iter().copied()) {
        Some(near) => format!("`{key}` is not a key of {what}; did you mean `{near}`?"),
        None => format!("`{key}` is not a key of {what}, which takes {}", known.join(", ")),
    }
}

pub fn load(text: &str) -> Result<Node> {
    let position =
        |start: &Marker, end: &Marker| Position { line: start.line(), column: start.col() + 1, last_line: end.line() };
    let mut events = Parser::new_from_str(text).filter_map(|event| match event {
        Ok((event, span)) => {
            let is_end = matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. });
            (is_end || event.is_node()).then(|| Ok((event, position(&span.start, &span.end))))
        }
        Err(error) => Some(Err(position(error.marker(), error.marker()).problem(error.info()))),
    });
    let mut loader = Loader { events: &mut events, anchors: HashMap::new(), copied: 0 };
    let root = loader.node(0)?.filter(|root| !root.is_null());
    let root = root.ok_or_else(|| Position { line: 1, column: 1, last_line: 1 }.problem("the file is empty"))?;
    while let Some(next) = loader.node(0)? {
        if !next.is_null() {
            return Err(next.at.problem("the file must hold only one document"));
        }
    }
    Ok(root)
}

struct Loader<'a, 'b> {
    events: &'b mut dyn Iterator<Item = Result<(Event<'a>, Position)>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl Loader<'_, '_> {
    /// `None` at the end of a collection or of the file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>> {
        let Some((event, at)) = self.events.next().transpose()? else { return Ok(None) };
        check_depth(depth, at)?;
        let content = match &event {
            Event::Scalar { tag: Some(tag), .. }
            | Event::SequenceStart { tag: Some(tag), .. }
            | Event::MappingStart { tag: Some(tag), .. }
                if tag.core_suffix().is_none() =>
            {
                return Err(at.problem("tags have no meaning here; write a function as `fn::name: argument`"));
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag, .. }
                if tag.as_ref().is_none_or(|tag| tag.core_suffix() != Some("str")) =>
            {
                let value = plain_scalar(value).ok_or_else(|| at.problem("a number must be finite"))?;
                Content::Scalar(value.into())
            }
            Event::Scalar { value, .. } => Content::Scalar(Value::String(value.to_string())),
            Event::SequenceStart { .. } => {
                Content::List(std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_>>()?)
            }
            Event::MappingStart { .. } => Content::Map(self.members(depth + 1)?),
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(anchor_id).ok_or_else(|| at.problem("an alias holds itself"))?;
                charge(&mut self.copied, node, depth, at)?;
                return Ok(Some(node.clone()));
            }
            _ => return Ok(None),
        };
        let node = Node { at, content };
        if let Some(anchor) = event.anchor_id() {
            charge(&mut self.copied, &node, depth, at)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn members(&mut self, depth: usize) -> Result<Vec<(Key, Node)>> {
        let (mut members, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        while let Some(Node { at, content }) = self.node(depth)? {
            let text = match content {
                Content::Scalar(Value::String(text)) => text,
                _ => return Err(at.problem("a key must be a string; put it in quotes")),
            };
            let member = self.node(depth)?.ok_or_else(|| at.problem("the key has no value"))?;
            if text == "<<" {
                merge(&mut merged, member)?;
            } else if seen.insert(text.clone()) {
                members.push((Key { text, at }, member));
            } else {
                return Err(at.problem(format!("the key `{text}` appears twice")));
            }
        }
        members.extend(merged.into_iter().filter(|(key, _)| seen.insert(key.text.clone())));
        Ok(members)
    }
}

fn merge(into: &mut Vec<(Key, Node)>, source: Node) -> Result<()> {
    match source.content {
        Content::Map(members) => into.extend(members),
        Content::List(maps) => maps.into_iter().try_for_each(|map| merge(into, map))?,
        Content::Scalar(_) => return Err(source.at.problem("`<<` takes a map or a list of maps")),
    }
    Ok(())
}

fn charge(copied: &mut usize, node: &Node, depth: usize, at: Position) -> Result<()> {
    check_depth(depth, at)?;
    *copied += 1 + node.as_str().map_or(0, str::len);
    match &node.content {
        _ if *copied > MAX_COPIED => Err(at.problem("aliases make the file too large")),
        Content::Scalar(_) => Ok(()),
        Content::List(items) => items.iter().try_for_each(|item| charge(copied, item, depth + 1, at)),
        Content::Map(members) => members.iter().try_for_each(|(key, member)| {
            *copied += key.text.len();
            charge(copied, member, depth + 1, at)
        }),
    }
}

pub fn check_depth(depth: usize, at: Position) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(at.problem(format!("values are nested more than {MAX_DEPTH} deep")));
    }
    Ok(())
}
