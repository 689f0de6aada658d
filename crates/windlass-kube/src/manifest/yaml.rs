//! Builds values from the YAML parser's events.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};
use serde_json::{Map, Value};

use super::error::Fault;
use super::scalar::Scalar;
use super::{MAX_DEPTH, MAX_EXPANSION_MIB, Problem, dialect};

/// What a value weighs besides its text, so that many empty values count against the limit too.
const VALUE_WEIGHT: usize = 64;

pub(super) fn parse(text: &str) -> Result<Vec<(usize, Value)>, Fault> {
    let options = granit_parser::options! { emit_comments: false };
    let disguised = dialect::disguise(text);
    let events = Parser::new_from_str_with_options(disguised.as_deref().unwrap_or(text), options);
    let mut builder = Builder { events, disguised: disguised.is_some(), anchors: HashMap::new(), copied: 0 };
    let mut values = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(values),
            (event, at) if event.is_node() => values.push((at.line(), builder.node(event, at, 0)?.value)),
            _ => builder.anchors.clear(),
        }
    }
}

#[derive(Clone)]
struct Node {
    value: Value,
    size: Size,
}

#[derive(Clone, Copy)]
struct Size {
    /// Roughly the bytes that a copy takes.
    weight: usize,
    /// Levels of collections.
    height: usize,
}

impl Size {
    const EMPTY_COLLECTION: Self = Self { weight: VALUE_WEIGHT, height: 1 };

    fn include(&mut self, child: Self) {
        self.weight += child.weight;
        self.height = self.height.max(child.height + 1);
    }
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    disguised: bool,
    anchors: HashMap<usize, Node>,
    /// The weight of all that anchors and aliases have copied.
    copied: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Marker), Fault> {
        match self.events.next_event() {
            Some(Ok((mut event, span))) => {
                if let (Event::Scalar { value, style, .. }, true) = (&mut event, self.disguised) {
                    dialect::restore(value, matches!(style, ScalarStyle::DoubleQuoted { .. }));
                }
                Ok((event, span.start))
            }
            Some(Err(error)) => Err(syntax_fault(&error)),
            None => Err(fault(Marker::new(0, 1, 0), Problem::Yaml(ErrorKind::UnexpectedEof.to_string()))),
        }
    }

    /// The node that `event` starts, inside `depth` collections.
    fn node(&mut self, event: Event<'a>, at: Marker, depth: usize) -> Result<Node, Fault> {
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let size = Size { weight: VALUE_WEIGHT + value.len(), height: 0 };
                let value = scalar(value, style, tag.as_deref()).and_then(Scalar::into_value);
                Node { value: value.map_err(|problem| fault(at, problem))?, size }
            }
            Event::Alias { anchor_id, .. } => self.expand(anchor_id, depth).map_err(|problem| fault(at, problem))?,
            _ if depth == MAX_DEPTH => return Err(fault(at, Problem::TooDeep)),
            Event::SequenceStart { .. } => self.sequence(depth + 1)?,
            _ => self.mapping(depth + 1)?,
        };
        if let Some(anchor) = anchor {
            charge(&mut self.copied, node.size).map_err(|problem| fault(at, problem))?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn expand(&mut self, anchor: usize, depth: usize) -> Result<Node, Problem> {
        // The parser has seen the anchor, so if it is not here its value is still open.
        let node = self.anchors.get(&anchor).ok_or(Problem::RecursiveAlias)?;
        if depth + node.size.height > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        charge(&mut self.copied, node.size)?;
        Ok(node.clone())
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, Fault> {
        let (mut items, mut size) = (Vec::new(), Size::EMPTY_COLLECTION);
        loop {
            let item = match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Node { value: items.into(), size }),
                (event, at) => self.node(event, at, depth)?,
            };
            size.include(item.size);
            items.push(item.value);
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Node, Fault> {
        let (mut members, mut size) = (Map::new(), Size::EMPTY_COLLECTION);
        loop {
            let key = match self.next()? {
                (Event::MappingEnd { .. }, _) => return Ok(Node { value: members.into(), size }),
                (event, _) if is_merge_key(&event) => None,
                (event, at) => Some(self.key(event, at, depth)?),
            };
            let (event, at) = self.next()?;
            let member = self.node(event, at, depth)?;
            size.include(member.size);
            match key {
                Some(key) => {
                    size.weight += VALUE_WEIGHT + key.len();
                    members.insert(key, member.value);
                }
                None => merge(&mut members, member.value).map_err(|problem| fault(at, problem))?,
            }
        }
    }

    fn key(&mut self, event: Event<'a>, at: Marker, depth: usize) -> Result<String, Fault> {
        let key = match event {
            Event::Scalar { value, style, tag, anchor_id: 0, .. } => scalar(value, style, tag.as_deref()),
            other => match self.node(other, at, depth)?.value {
                Value::String(text) => Ok(Scalar::Text(text.into())),
                other @ (Value::Bool(_) | Value::Number(_)) => Ok(Scalar::plain(other.to_string().into())),
                _ => Err(Problem::BadKey),
            },
        };
        key.and_then(Scalar::into_key).map_err(|problem| fault(at, problem))
    }
}

fn scalar<'a>(text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Scalar<'a>, Problem> {
    match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if style.is_plain() => Ok(Scalar::plain(text)),
        Some(Some(name)) => Scalar::tagged(text, &name),
        _ => Ok(Scalar::Text(text)),
    }
}

fn is_merge_key(event: &Event) -> bool {
    let Some(("<<", style)) = event.scalar() else { return false };
    event.tag().map_or(style.is_plain(), |tag| tag.suffix() == "merge")
}

/// Against the YAML specification, but as in kubectl, merged keys replace those written before the `<<`.
fn merge(members: &mut Map<String, Value>, merged: Value) -> Result<(), Problem> {
    let sources = match merged {
        Value::Array(sources) => sources,
        single => vec![single],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return Err(Problem::BadMerge) };
        members.extend(source);
    }
    Ok(())
}

fn charge(copied: &mut usize, size: Size) -> Result<(), Problem> {
    *copied += size.weight;
    if *copied > MAX_EXPANSION_MIB << 20 { Err(Problem::TooMuchExpansion) } else { Ok(()) }
}

fn syntax_fault(error: &ScanError) -> Fault {
    let problem = match error.kind() {
        ErrorKind::RecursionLimitExceeded => Problem::TooDeep,
        // The parser's message shows the character, which may be the first of a password.
        ErrorKind::UnexpectedCharacter { .. } => {
            Problem::Yaml("a value cannot start with this character; put the value in quotes".to_owned())
        }
        other => Problem::Yaml(other.to_string()),
    };
    fault(*error.marker(), problem)
}

fn fault(at: Marker, problem: Problem) -> Fault {
    Fault { line: at.line(), column: at.col() + 1, problem }
}
