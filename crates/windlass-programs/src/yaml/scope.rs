//! Evaluates expressions against the entries that have their values.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use windlass_engine::{Config, Registered};
use windlass_model::{Map, REFERENCE_SIGNATURE, SIGNATURE_KEY, Urn, Value, reference};

use super::expression::{Expression, Form};
use super::interpolation::Accessor;
use super::source::{Position, Result};
use super::token;
use super::tree::check_depth;

/// Bounds what references and functions may produce in one run, since each variable can double the one before.
const MAX_PRODUCED_BYTES: usize = 256 << 20;
pub const BYTES_PER_VALUE: usize = size_of::<Value>();

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub project: &'a str,
    pub stack: &'a str,
    pub config: &'a Config,
    pub root: &'a Path,
    pub folder: &'a Path,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Before anything is registered, with every output unknown.
    Check,
    Preview,
    Update,
}

/// A value, and the resources that it came from.
#[derive(Clone, Default)]
pub struct Tracked {
    pub value: Value,
    pub sources: BTreeSet<Urn>,
}

pub struct Scope<'a> {
    pub context: Context<'a>,
    pub phase: Phase,
    /// By entry. A resource's is a reference, which leads into `resources`.
    values: HashMap<usize, Tracked>,
    resources: HashMap<Urn, Registered>,
    /// Those that a schema has shown to be components.
    pub components: HashSet<Urn>,
    /// Of what has been evaluated since the innermost [`Self::tracking`] began.
    sources: BTreeSet<Urn>,
    produced: usize,
}

impl<'a> Context<'a> {
    pub fn setting(&self, key: &str) -> Option<&'a Value> {
        if key.contains(':') { self.config.get(key) } else { self.config.get(&format!("{}:{key}", self.project)) }
    }

    pub fn to_value(self) -> Value {
        let (folder, root) = (self.folder.to_string_lossy(), self.root.to_string_lossy());
        let members = [
            ("cwd", &*folder),
            ("rootDirectory", &*root),
            ("organization", "organization"),
            ("project", self.project),
            ("stack", self.stack),
        ];
        Value::Object(members.into_iter().map(|(key, text)| (key.to_owned(), text.into())).collect())
    }
}

impl<'a> Scope<'a> {
    pub fn new(context: Context<'a>, phase: Phase) -> Self {
        let (values, resources, components, sources) = Default::default();
        Self { context, phase, values, resources, components, sources, produced: 0 }
    }

    pub fn bind(&mut self, entry: usize, value: Tracked) {
        self.values.insert(entry, value);
    }

    /// Makes the outputs of a resource reachable, and returns the reference to it.
    pub fn admit(&mut self, resource: Registered) -> Tracked {
        let urn = resource.urn.clone();
        let id = resource.id.clone().map_or(Value::Unknown, Value::String);
        let value = reference(&urn, (!self.is_component(&urn)).then_some(id));
        self.resources.insert(urn.clone(), resource);
        Tracked { value, sources: [urn].into() }
    }

    fn is_component(&self, urn: &Urn) -> bool {
        token::is_component(urn.type_token()) || self.components.contains(urn)
    }

    /// For a resource that is known only from another's outputs, such as a component's child.
    pub fn admit_referent(&mut self, resource: Registered) {
        self.resources.entry(resource.urn.clone()).or_insert(resource);
    }

    /// Whether the resource does not exist yet, so that more may come than its outputs show.
    pub fn is_pending(&self, urn: &Urn) -> bool {
        let lacks_id = |resource: &Registered| resource.id.is_none() && !self.is_component(urn);
        self.resources.get(urn).is_none_or(|it| it.skipped || (self.phase != Phase::Update && lacks_id(it)))
    }

    /// Also says which resources `evaluate` drew on. They do not count for the evaluation around this one.
    pub fn tracking<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, BTreeSet<Urn>)> {
        let outer = std::mem::take(&mut self.sources);
        let result = evaluate(self);
        let sources = std::mem::replace(&mut self.sources, outer);
        Ok((result?, sources))
    }

    pub fn tracked(&mut self, expression: &Expression) -> Result<Tracked> {
        let (value, sources) = self.tracking(|scope| scope.evaluate(expression))?;
        weigh(&value, 0, expression.at)?;
        Ok(Tracked { value, sources })
    }

    pub fn evaluate(&mut self, Expression { at, form }: &Expression) -> Result<Value> {
        let value = match form {
            Form::Literal(value) => return Ok(value.clone()),
            Form::List(items) => {
                return items.iter().map(|item| self.evaluate(item)).collect::<Result<_>>().map(Value::Array);
            }
            Form::Object(members) => return self.object(members),
            Form::Text(parts) => return self.text(parts),
            Form::Call(function, argument) => self.call(*function, argument, *at)?,
            Form::Reference { entry, path, written } => {
                let Tracked { value, sources } = &self.values[entry];
                let mut sources = sources.clone();
                let value = self.access(value, path, &mut sources);
                self.sources.append(&mut sources);
                value.map_err(|message| at.problem_in(written, format!("in `{written}`: {message}")))?
            }
        };
        self.spend(weigh(&value, 0, *at)?, *at)?;
        Ok(value)
    }

    pub fn spend(&mut self, bytes: usize, at: Position) -> Result<()> {
        self.produced = self.produced.saturating_add(bytes);
        if self.produced > MAX_PRODUCED_BYTES {
            return Err(at.problem("references and functions produce more than 256 MiB of values"));
        }
        Ok(())
    }

    fn object(&mut self, members: &[(Expression, Expression)]) -> Result<Value> {
        let (mut object, mut taint) = (Map::new(), Taint::default());
        for (key, member) in members {
            let (name, member) = (self.evaluate(key)?, self.evaluate(member)?);
            taint.note(&name);
            match name.reveal() {
                Value::Unknown => {}
                Value::String(name) if object.insert(name.clone(), member).is_none() => {}
                Value::String(_) => return Err(key.at.problem("this key comes out the same as another")),
                other => return Err(key.at.problem(format!("a key must be a string, not {}", describe(other)))),
            }
        }
        Ok(taint.apply(Value::Object(object)))
    }

    fn text(&mut self, parts: &[Expression]) -> Result<Value> {
        let (mut text, mut taint) = (String::new(), Taint::default());
        for part in parts {
            let value = self.evaluate(part)?;
            taint.note(&value);
            match value.reveal() {
                Value::Unknown => {}
                Value::String(more) => text.push_str(more),
                plain @ (Value::Bool(_) | Value::Number(_)) => text.push_str(&plain.to_string()),
                other => {
                    let written = if let Form::Reference { written, .. } = &part.form { written.as_str() } else { "" };
                    let message = format!("`{written}` is {}, which cannot be part of a string", describe(other));
                    return Err(part.at.problem_in(written, message));
                }
            }
        }
        Ok(taint.apply(Value::String(text)))
    }

    /// Follows `path`, through references too, and adds what a component says its outputs came from to `sources`.
    pub fn access<'v>(
        &'v self,
        mut value: &'v Value,
        path: &[Accessor],
        sources: &mut BTreeSet<Urn>,
    ) -> std::result::Result<Value, String> {
        let (mut secret, mut owner) = (false, None);
        for accessor in path {
            secret |= value.is_secret();
            let resource = referent(value).and_then(|urn| self.resources.get(&urn));
            value = match (value.reveal(), accessor, resource) {
                (Value::Unknown, ..) => break,
                (Value::Object(reference), Accessor::Key(key), Some(_)) if key == "id" || key == "urn" => {
                    reference.get(key).ok_or("a component has no `id`")?
                }
                (_, Accessor::Key(key), Some(resource)) => {
                    owner = Some(&resource.urn);
                    sources.insert(resource.urn.clone());
                    sources.extend(resource.dependencies.get(key).into_iter().flatten().cloned());
                    resource.outputs.get(key).unwrap_or(absent(self.phase != Phase::Update || resource.skipped))
                }
                (Value::Object(members), Accessor::Key(key), _) => members.get(key).unwrap_or_else(|| {
                    absent(owner.is_some_and(|urn| self.is_pending(urn) || value.contains_unknown()))
                }),
                (Value::Array(items), Accessor::Index(index), _) => {
                    items.get(*index).ok_or("the index is past the end of the list")?
                }
                (other, Accessor::Key(key), _) => return Err(format!("{} has no key `{key}`", describe(other))),
                (other, Accessor::Index(_), _) => return Err(format!("{} cannot be indexed", describe(other))),
            };
        }
        Ok(if secret { value.clone().into_secret() } else { value.clone() })
    }
}

fn absent(may_yet_come: bool) -> &'static Value {
    if may_yet_come { &Value::Unknown } else { &Value::Null }
}

/// What is made from a secret is secret, and what is made from an unknown is unknown.
#[derive(Clone, Copy, Default)]
pub struct Taint {
    pub secret: bool,
    pub unknown: bool,
}

impl Taint {
    pub fn of(value: &Value) -> Self {
        Self { secret: value.contains_secret(), unknown: value.contains_unknown() }
    }

    fn note(&mut self, value: &Value) {
        self.secret |= value.contains_secret();
        self.unknown |= value.contains_unknown();
    }

    pub fn apply(self, value: Value) -> Value {
        let value = if self.unknown { Value::Unknown } else { value };
        if self.secret { value.into_secret() } else { value }
    }
}

/// The resource that a value refers to.
pub fn referent(value: &Value) -> Option<Urn> {
    value.get(SIGNATURE_KEY)?.as_str().filter(|signature| *signature == REFERENCE_SIGNATURE)?;
    value.get("urn")?.as_str()?.parse().ok()
}

pub fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) if referent(value).is_some() => "a resource",
        Value::Object(_) => "a map",
        Value::Secret(inner) => describe(inner),
        Value::Unknown => "an output of a resource or function",
    }
}

/// Roughly how many bytes a value takes, if it is not nested too deep.
fn weigh(value: &Value, depth: usize, at: Position) -> Result<usize> {
    check_depth(depth, at)?;
    let inside: Result<usize> = match value {
        Value::String(text) => Ok(text.len()),
        Value::Array(items) => items.iter().map(|item| weigh(item, depth + 1, at)).sum(),
        Value::Object(members) => members.iter().map(|(key, it)| Ok(key.len() + weigh(it, depth + 1, at)?)).sum(),
        Value::Secret(inner) => weigh(inner, depth, at),
        _ => Ok(0),
    };
    Ok(BYTES_PER_VALUE + inside?)
}
