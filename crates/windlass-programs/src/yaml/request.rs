//! Evaluates one entry, as far as that needs no engine.

use std::collections::{BTreeMap, BTreeSet};

use windlass_engine::{Invocation, Origins, Reading, Registration};
use windlass_model::{Map, PropertyPath, Segment, Urn, Value};

use super::config::inferred;
use super::expression::{Expression, Form};
use super::scope::{Phase, Scope, Taint, Tracked, describe, referent};
use super::source::{Position, Result, suggestion};
use super::template::{Definition, Entry, Invoke, Resource, Template};
use super::token::{self, CUSTOM_RESOURCE, PROVIDER_PREFIX, STACK_REFERENCE};

pub enum Request {
    /// The entry has its value already.
    Nothing(Tracked),
    Register(Box<Registration>),
    Read(Reading),
    Invoke(Invocation, Returning),
}

/// How a function's result becomes a value.
pub struct Returning {
    key: Option<String>,
    taint: Taint,
    sources: BTreeSet<Urn>,
}

impl Returning {
    /// `result` is `None` if it is unknown.
    pub fn value(self, result: Option<Map>, at: Position) -> Result<Tracked> {
        let value = match (result, &self.key) {
            (None, _) => Value::Unknown,
            (Some(result), None) => Value::Object(result),
            (Some(mut result), Some(key)) => result.remove(key).ok_or_else(|| {
                let hint = suggestion(key, result.keys().map(String::as_str));
                at.problem(format!("the function returned no `{key}`{hint}"))
            })?,
        };
        Ok(Tracked { value: self.taint.apply(value), sources: self.sources })
    }
}

impl Scope<'_> {
    /// Every entry that `entry` needs must have been bound.
    pub fn request(&mut self, template: &Template, entry: &Entry, stack: &Urn) -> Result<Request> {
        let (value, sources) = match &entry.definition {
            Definition::Resource(resource) => return self.resource(resource, entry.at, stack),
            Definition::Invoke(invoke) => return self.invoke(invoke),
            Definition::Variable(value) | Definition::Output(value) => {
                return self.tracked(value).map(Request::Nothing);
            }
            Definition::Context => (self.context.to_value(), BTreeSet::new()),
            Definition::Config(setting) => self.tracking(|scope| setting.evaluate(scope, entry.at))?,
            Definition::Undeclared(written) => (self.undeclared(template, entry, written)?, BTreeSet::new()),
        };
        Ok(Request::Nothing(Tracked { value, sources }))
    }

    fn undeclared(&self, template: &Template, Entry { name, at, .. }: &Entry, written: &str) -> Result<Value> {
        self.context.setting(name).map(inferred).ok_or_else(|| {
            let is_named =
                |entry: &&Entry| !matches!(entry.definition, Definition::Undeclared(_) | Definition::Output(_));
            let declared = template.entries.iter().filter(is_named).map(|entry| entry.name.as_str());
            let own = format!("{}:", self.context.project);
            let configured = self.context.config.keys().map(|key| key.strip_prefix(&own).unwrap_or(key));
            let mut hint = suggestion(name, declared.chain(configured));
            if hint.is_empty() {
                hint.push_str("; if it is meant as text, write `$${`");
            }
            at.problem_in(written, format!("there is no resource, variable or config named `{name}`{hint}"))
        })
    }

    fn resource(&mut self, resource: &Resource, at: Position, stack: &Urn) -> Result<Request> {
        let mut registration = self.options(&resource.options)?;
        registration.name.clone_from(&resource.name);
        registration.custom = !token::is_component(&resource.token);
        registration.placement.parent.get_or_insert_with(|| stack.clone());
        for (name, Tracked { value, sources }) in self.properties(resource.properties.as_ref())? {
            if value != Value::Null {
                registration.placement.dependencies.extend(sources.iter().cloned());
                registration.property_dependencies.insert(name.clone(), sources.into_iter().collect());
                registration.inputs.insert(name, value);
            }
        }
        // Any type of a plugin's may turn out to be a component.
        if let Some(properties) =
            resource.properties.as_ref().filter(|_| token::package(&resource.token) != "kubernetes")
        {
            self.locate(properties, PropertyPath::default(), &mut registration.origins)?;
        }
        registration.type_token = complete(&resource.token, &mut registration.inputs, at)?;
        if resource.token.starts_with(PROVIDER_PREFIX) {
            registration.inputs.extend(registration.placement.plugin.clone());
        }

        let (id, at) = match &resource.id_to_read {
            Some(id) => {
                let Tracked { value, sources } = self.tracked(id)?;
                registration.placement.dependencies.extend(sources);
                (value, id.at)
            }
            None if resource.token == STACK_REFERENCE => {
                let name = registration.inputs.get_or_insert_with("name", || resource.name.as_str().into());
                (name.clone(), at)
            }
            None => return Ok(Request::Register(Box::new(registration))),
        };
        if id.as_str().is_none() && !id.is_unknown() {
            return Err(at.problem(format!("what to read must be named by a string, not {}", describe(&id))));
        }
        let Registration { type_token, name, inputs, placement, additional_secret_outputs, .. } = registration;
        let id = id.as_str().map(str::to_owned);
        Ok(Request::Read(Reading { type_token, name, id, inputs, placement, additional_secret_outputs }))
    }

    /// Notes each part of `expression` that comes from a resource, as deep as its lists and keys are written out.
    fn locate(&mut self, expression: &Expression, path: PropertyPath, origins: &mut Origins) -> Result<()> {
        let parts: Option<Vec<_>> = match &expression.form {
            Form::Literal(_) => return Ok(()),
            Form::List(items) => Some((0..).map(Segment::Index).zip(items).collect()),
            Form::Object(members) => {
                members.iter().map(|(key, member)| Some((Segment::Key(literal(key)?.to_owned()), member))).collect()
            }
            _ => None,
        };
        if let Some(parts) = parts {
            return parts.into_iter().try_for_each(|(step, part)| self.locate(part, path.child(step), origins));
        }
        let Tracked { value, sources } = self.tracked(expression)?;
        if !(sources.is_empty() || path.segments().is_empty() || referent(&value).is_some()) {
            origins.insert(path, sources.into_iter().collect());
        }
        Ok(())
    }

    /// Each property has its own sources, if the keys are written out.
    fn properties(&mut self, properties: Option<&Expression>) -> Result<BTreeMap<String, Tracked>> {
        let Some(properties) = properties else { return Ok(BTreeMap::new()) };
        if let Form::Object(members) = &properties.form
            && let Some(names) = members.iter().map(|(key, _)| literal(key)).collect::<Option<Vec<_>>>()
        {
            let values = members.iter().map(|(_, value)| self.tracked(value));
            return names.into_iter().zip(values).map(|(name, value)| Ok((name.to_owned(), value?))).collect();
        }
        let Tracked { value, sources } = self.tracked(properties)?;
        let taint = Taint { secret: value.is_secret(), unknown: false };
        let track = |member: &Value| Tracked { value: taint.apply(member.clone()), sources: sources.clone() };
        match value.reveal() {
            Value::Object(members) => Ok(members.iter().map(|(name, member)| (name.clone(), track(member))).collect()),
            Value::Unknown if self.phase == Phase::Check => Ok(BTreeMap::new()),
            Value::Unknown => Err(properties.at.problem("which keys this map has is not known yet; write them out")),
            other => Err(properties.at.problem(format!("expected a map, found {}", describe(other)))),
        }
    }

    fn invoke(&mut self, invoke: &Invoke) -> Result<Request> {
        let mut placement = self.options(&invoke.options)?.placement;
        let is_premature = placement.dependencies.iter().any(|urn| self.is_pending(urn));
        let (mut arguments, mut sources) =
            (Map::new(), placement.dependencies.iter().cloned().collect::<BTreeSet<_>>());
        for (name, argument) in self.properties(invoke.arguments.as_ref())? {
            arguments.insert(name, argument.value);
            sources.extend(argument.sources);
        }
        placement.dependencies = sources.iter().cloned().collect();
        let taint = Taint { secret: arguments.values().any(Value::contains_secret), unknown: false };
        if is_premature {
            return Ok(Request::Nothing(Tracked { value: taint.apply(Value::Unknown), sources }));
        }
        let invocation = Invocation { token: invoke.token.clone(), arguments, placement, ..Invocation::default() };
        Ok(Request::Invoke(invocation, Returning { key: invoke.returned.clone(), taint, sources }))
    }
}

fn literal(expression: &Expression) -> Option<&str> {
    if let Form::Literal(value) = &expression.form { value.as_str() } else { None }
}

/// Does to a Kubernetes resource what the SDKs' constructors do, and returns the type to register.
fn complete(token: &str, inputs: &mut Map, at: Position) -> Result<String> {
    if token::is_custom_resource(token) {
        let field = |name: &str| match inputs.get(name) {
            Some(Value::String(text)) => Ok(text),
            _ => Err(at.problem(format!("a custom resource needs its `{name}`, as a string that is known beforehand"))),
        };
        return Ok(format!(
            "kubernetes:{}:{}{}",
            field("apiVersion")?,
            field("kind")?,
            &token[CUSTOM_RESOURCE.len()..]
        ));
    }
    let name = token.strip_prefix("kubernetes:").and_then(|rest| rest.rsplit(':').next());
    if let Some(kind) = name.and_then(|name| name.strip_suffix("Patch")) {
        inputs.get_or_insert_with("kind", || kind.into());
    }
    Ok(token.to_owned())
}
