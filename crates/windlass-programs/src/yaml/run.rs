//! Takes the entries in the order of their references: once alone, to find mistakes, and then with the engine.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use windlass_engine::{Invocation, Monitor, Placement, ProgramError, Registered, Registration, Severity, hash_assets};
use windlass_model::{Map, STACK_TYPE, Urn, Value};

use super::YamlProgram;
use super::request::Request;
use super::schedule::Schedule;
use super::schema::Schemas;
use super::scope::{Context, Phase, Scope, Tracked, referent};
use super::source::{Position, Problem};
use super::template::{Definition, Template};

/// Evaluates all that does not depend on a provider's answer, so that a mistake in it deploys nothing.
pub fn check(template: &Template, context: Context<'_>) -> Result<(), Vec<Problem>> {
    let stack = urn(context, None, STACK_TYPE, &stack_name(context), Position::default()).map_err(|it| vec![it])?;
    let (mut scope, mut schedule) = (Scope::new(context, Phase::Check), Schedule::new(&template.entries));
    let (mut taken, mut problems) = (HashMap::new(), Vec::new());
    while let Some(index) = schedule.take_ready() {
        let entry = &template.entries[index];
        let mut pretend = |scope: &mut Scope<'_>, placement: &Placement, token: &str, name: &str| {
            let urn = urn(context, placement.parent.as_ref(), token, name, entry.at)?;
            if let Some(other) = taken.insert(urn.clone(), &entry.name) {
                return Err(entry.at.problem(format!("`{}` has the same type and name as `{other}`", entry.name)));
            }
            Ok(scope.admit(Registered { skipped: true, ..resource(urn, None, Map::new()) }))
        };
        let value = scope.request(template, entry, &stack).and_then(|request| match request {
            Request::Nothing(value) => Ok(value),
            Request::Register(it) => pretend(&mut scope, &it.placement, &it.type_token, &it.name),
            Request::Read(it) => pretend(&mut scope, &it.placement, &it.type_token, &it.name),
            Request::Invoke(_, returning) => returning.value(None, entry.at),
        });
        match value {
            Ok(value) => {
                scope.bind(index, value);
                schedule.finish(index);
            }
            Err(problem) => problems.push(problem),
        }
    }
    problems.sort_by_key(|problem| problem.at);
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

enum Answer {
    Value(Tracked),
    /// The `referents` are the resources that its outputs refer to.
    Resource {
        resource: Registered,
        referents: Vec<Registered>,
        is_component: bool,
    },
}

/// `None` if the engine has reported the failure itself.
type Failure = Option<Problem>;

pub async fn deploy(
    YamlProgram { template, source, schemas, .. }: &YamlProgram,
    context: Context<'_>,
    phase: Phase,
    monitor: &Monitor,
) -> Result<(), ProgramError> {
    let root = Registration { type_token: STACK_TYPE.to_owned(), name: stack_name(context), ..Default::default() };
    let stack = monitor.register(root).await.map_err(|_| ProgramError::Reported)?.urn;
    let (mut scope, mut schedule) = (Scope::new(context, phase), Schedule::new(&template.entries));
    let (mut running, mut outputs, mut failed) = (FuturesUnordered::new(), Map::new(), false);
    loop {
        while let Some(index) = schedule.take_ready() {
            let entry = &template.entries[index];
            let mut request = scope.request(template, entry, &stack);
            if let Ok(Request::Register(registration)) = &mut request {
                registration.source = Some(source.position(entry.at));
            }
            running.push(async move { (index, ask(monitor, schemas, request, context.folder, entry.at).await) });
        }
        let Some((index, answer)) = running.next().await else { break };
        let value = match answer {
            Ok(Answer::Value(value)) => value,
            Ok(Answer::Resource { resource, referents, is_component }) => {
                scope.components.extend(is_component.then(|| resource.urn.clone()));
                referents.into_iter().for_each(|referent| scope.admit_referent(referent));
                scope.admit(resource)
            }
            Err(problem) => {
                problem.into_iter().for_each(|problem| monitor.log(Severity::Error, None, &source.show(&[problem])));
                failed = true;
                continue;
            }
        };
        let entry = &template.entries[index];
        if matches!(entry.definition, Definition::Output(_)) {
            outputs.insert(entry.name.clone(), value.value);
        } else {
            scope.bind(index, value);
            schedule.finish(index);
        }
    }
    if !failed {
        monitor.register_outputs(stack, Value::Object(outputs));
        return Ok(());
    }
    let resources =
        template.entries.iter().enumerate().filter(|(_, it)| matches!(it.definition, Definition::Resource(_)));
    if let skipped @ 1.. = resources.filter(|(index, _)| schedule.is_blocked(*index)).count() {
        monitor.log(Severity::Warning, None, &format!("resources skipped because what they need failed: {skipped}"));
    }
    Err(ProgramError::Reported)
}

async fn ask(
    monitor: &Monitor,
    schemas: &Schemas,
    request: Result<Request, Problem>,
    folder: &Path,
    at: Position,
) -> Result<Answer, Failure> {
    let mut request = request?;
    Box::pin(schemas.complete(&mut request, monitor)).await.map_err(|message| at.problem(message))?;
    let is_component = matches!(&request, Request::Register(registration) if !registration.custom);
    if let Request::Register(registration) = &mut request {
        let hashed = hash_assets(std::mem::take(&mut registration.inputs), folder).await;
        registration.inputs = hashed.map_err(|error| at.problem(error.to_string()))?;
    }
    let answer = match request {
        Request::Nothing(value) => return Ok(Answer::Value(value)),
        Request::Invoke(invocation, returning) => {
            let token = invocation.token.clone();
            let result = Box::pin(monitor.invoke(invocation)).await;
            let result = result.map_err(|error| at.problem(format!("the function {token} failed: {error}")))?;
            return Ok(Answer::Value(returning.value(result, at)?));
        }
        Request::Read(reading) => Box::pin(monitor.read(reading)).await,
        Request::Register(registration) if registration.custom => Box::pin(monitor.register(*registration)).await,
        Request::Register(registration) => Box::pin(monitor.construct(*registration)).await,
    };
    let answer = answer.map_err(|_| None)?;
    let mut urns = Vec::new();
    answer.outputs.values().for_each(|output| collect_referents(output, &mut urns));
    let mut referents = Vec::new();
    for urn in urns {
        referents.extend(Box::pin(look_up(monitor, urn)).await);
    }
    Ok(Answer::Resource { resource: answer, referents, is_component })
}

fn collect_referents(value: &Value, found: &mut Vec<Urn>) {
    found.extend(referent(value));
    let members = value.as_object().into_iter().flat_map(Map::values);
    value.as_array().into_iter().flatten().chain(members).for_each(|inner| collect_referents(inner, found));
}

/// `None` for a resource of another stack.
async fn look_up(monitor: &Monitor, urn: Urn) -> Option<Registered> {
    let arguments = Map::from([("urn".to_owned(), urn.as_str().into())]);
    let invocation = Invocation { token: "pulumi:pulumi:getResource".to_owned(), arguments, ..Invocation::default() };
    let found = monitor.invoke(invocation).await.ok()??;
    let id = monitor.id_of(&urn);
    Some(resource(urn, id, found.get("state")?.as_object()?.clone()))
}

fn resource(urn: Urn, id: Option<String>, outputs: Map) -> Registered {
    Registered { urn, id, outputs, dependencies: BTreeMap::new(), skipped: false }
}

fn stack_name(context: Context<'_>) -> String {
    format!("{}-{}", context.project, context.stack)
}

fn urn(context: Context<'_>, parent: Option<&Urn>, token: &str, name: &str, at: Position) -> Result<Urn, Problem> {
    Urn::new(context.stack, context.project, parent, token, name).map_err(|error| at.problem(error.to_string()))
}
