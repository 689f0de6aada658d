//! From a configuration and the prior state to the planned state.

use super::compare::{counterpart, same};
use crate::diagnostic::{Path, Step};
use crate::schema::Presence;
use crate::typed::field::{Blocks, Field, Replaces, Shape};
use crate::value::Value;

/// Fills in defaults and what the server chose, and keeps the prior spelling of all that means the same.
/// `prior` is null for a new block.
pub fn plan(fields: &[Field], config: &Value, prior: &Value) -> Value {
    Value::object(fields.iter().map(|field| {
        let before = (!prior.is_null()).then(|| &prior[field.name]);
        (field.name, plan_field(field, &config[field.name], before))
    }))
}

fn plan_field(field: &Field, config: &Value, prior: Option<&Value>) -> Value {
    if field.write_only {
        return Value::Null;
    }
    if is_left_to_server(field, config) {
        return prior.cloned().unwrap_or(Value::Unknown);
    }
    let wanted = match &field.shape {
        _ if config.is_unknown() => Value::Unknown,
        Shape::Blocks(blocks) => plan_blocks(blocks, config.items(), prior.map_or(&[], Value::items)),
        _ if config.is_null() => field.default.clone(),
        _ => config.clone(),
    };
    prior.filter(|prior| same(field, &wanted, prior)).cloned().unwrap_or(wanted)
}

fn plan_blocks(blocks: &Blocks, config: &[Value], prior: &[Value]) -> Value {
    let planned = config.iter().enumerate().map(|(position, item)| {
        plan(&blocks.fields, item, counterpart(config, position, prior).map_or(&Value::Null, |it| &prior[it]))
    });
    Value::List(planned.collect())
}

fn is_left_to_server(field: &Field, config: &Value) -> bool {
    match (field.presence, &field.shape) {
        (Presence::Computed, _) => true,
        (Presence::Required | Presence::Optional, _) => false,
        // `{}` is how a configuration empties such a map.
        (_, Shape::Map(_)) => config.is_null(),
        (_, Shape::Scalar(codec)) => config.is_null() || (codec.is_zero(config) && !field.sends_zero()),
        _ => !config.is_unknown() && config.items().is_empty(),
    }
}

/// The changed fields that need a new object.
pub fn replacements(fields: &[Field], prior: &Value, planned: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    for field in fields.iter().filter(|field| field.presence != Presence::Computed) {
        let (before, after) = (&prior[field.name], &planned[field.name]);
        if same(field, before, after) {
            continue;
        }
        let replaces = match field.replaces {
            Replaces::Never => false,
            Replaces::Always => true,
            Replaces::OnCount => before.items().len() != after.items().len(),
            Replaces::If(test) => test(prior, planned),
        };
        if replaces {
            paths.push(vec![field.name.into()]);
        } else if let Some(blocks) = field.blocks().filter(|blocks| !blocks.is_set) {
            let count = if after.is_unknown() { usize::MAX } else { after.items().len() };
            for (position, item) in before.items().iter().enumerate().take(count) {
                let within = replacements(&blocks.fields, item, &after[position]);
                paths.extend(
                    within.into_iter().map(|path| [vec![field.name.into(), Step::Index(position)], path].concat()),
                );
            }
        }
    }
    paths
}

/// Makes the planned changes to `current`. What the plan did not show, such as an autoscaler's latest count, stays.
pub fn rebase(fields: &[Field], prior: &Value, planned: &Value, current: &Value) -> Value {
    Value::object(fields.iter().map(|field| {
        let (before, after, now) = (&prior[field.name], &planned[field.name], &current[field.name]);
        let rebased = match field.blocks() {
            _ if same(field, before, after) => now.clone(),
            Some(blocks) if !after.is_unknown() => rebase_blocks(blocks, before.items(), after.items(), now.items()),
            _ => after.clone(),
        };
        (field.name, rebased)
    }))
}

fn rebase_blocks(blocks: &Blocks, prior: &[Value], planned: &[Value], current: &[Value]) -> Value {
    let rebased = planned.iter().enumerate().map(|(position, item)| {
        // Only a name makes it certain that items of an array are the same thing.
        let is_certain =
            |other: &&Value| !blocks.is_array || (item["name"].as_text().is_some() && other["name"] == item["name"]);
        let [before, now] =
            [prior, current].map(|list| counterpart(planned, position, list).map(|it| &list[it]).filter(is_certain));
        before.zip(now).map_or_else(|| item.clone(), |(before, now)| rebase(&blocks.fields, before, item, now))
    });
    Value::List(rebased.collect())
}
