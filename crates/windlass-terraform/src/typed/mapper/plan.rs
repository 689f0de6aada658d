//! From a configuration and the prior state to the planned state.

use std::collections::BTreeSet;

use super::compare::{counterpart, present, same};
use crate::diagnostic::{Path, Step};
use crate::schema::Presence;
use crate::typed::codec::Codec;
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
        Shape::Map(codec) => prior.map_or_else(|| config.clone(), |prior| plan_map(*codec, config, prior)),
        _ => config.clone(),
    };
    prior.filter(|prior| same(field, &wanted, prior)).cloned().unwrap_or(wanted)
}

/// Terraform plans again once all is known, and holds that plan to this one. A map that then proves unchanged is the prior
/// one, so it must not promise another spelling, nor a key whose value may prove null.
fn plan_map(codec: Codec, config: &Value, prior: &Value) -> Value {
    let is_kept = |key: &str, value: &Value| !prior[key].is_null() && codec.same_in_map(value, &prior[key]);
    let may_be_unchanged = present(config).all(|(key, value)| value.is_unknown() || is_kept(key, value));
    if may_be_unchanged && !config.is_wholly_known() && config.entries().any(|(key, _)| prior[key].is_null()) {
        return Value::Unknown;
    }
    Value::object(
        config
            .entries()
            .map(|(key, it)| (key, if !it.is_null() && is_kept(key, it) { &prior[key] } else { it }.clone())),
    )
}

fn plan_blocks(blocks: &Blocks, config: &[Value], prior: &[Value]) -> Value {
    let planned = config.iter().enumerate().map(|(position, item)| {
        let outcomes = possible_counterparts(config, position, prior).into_iter();
        let outcomes = outcomes.map(|it| plan(&blocks.fields, item, it.map_or(&Value::Null, |it| &prior[it])));
        outcomes.reduce(|a, b| common(&a, &b)).unwrap_or(Value::Unknown)
    });
    Value::List(planned.collect())
}

/// A name that is not known yet may prove to be that of any prior block, and so take it from the one in its place.
fn possible_counterparts(config: &[Value], position: usize, prior: &[Value]) -> BTreeSet<Option<usize>> {
    let (name, likeliest) = (&config[position]["name"], counterpart(config, position, prior));
    let mut possible = BTreeSet::from([likeliest]);
    if name.is_unknown() {
        possible.extend((0..prior.len()).map(Some));
    }
    let may_be_displaced = likeliest.is_some_and(|it| prior[it]["name"] != *name);
    if may_be_displaced && config.iter().enumerate().any(|(other, it)| other != position && it["name"].is_unknown()) {
        possible.insert(None);
    }
    possible
}

/// Unknown wherever two plans differ.
fn common(a: &Value, b: &Value) -> Value {
    match (a, b) {
        _ if a == b => a.clone(),
        (Value::List(a), Value::List(b)) if a.len() == b.len() => {
            Value::List(a.iter().zip(b).map(|(a, b)| common(a, b)).collect())
        }
        (Value::Map(ours), Value::Map(theirs)) if ours.keys().eq(theirs.keys()) => {
            Value::object(a.entries().map(|(key, it)| (key, common(it, &b[key]))))
        }
        _ => Value::Unknown,
    }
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
        let rebased = match &field.shape {
            _ if same(field, before, after) => now.clone(),
            _ if after.is_unknown() => Value::Unknown,
            Shape::Blocks(blocks) => rebase_blocks(blocks, before.items(), after.items(), now.items()),
            Shape::Map(codec) => rebase_map(*codec, before, after, now),
            _ => after.clone(),
        };
        (field.name, rebased)
    }))
}

fn rebase_map(codec: Codec, prior: &Value, planned: &Value, current: &Value) -> Value {
    let is_changed =
        |key: &str| prior[key].is_null() != planned[key].is_null() || !codec.same_in_map(&prior[key], &planned[key]);
    let kept = present(current).filter(|(key, _)| !is_changed(key));
    Value::object(kept.chain(present(planned).filter(|(key, _)| is_changed(key))).map(|(key, it)| (key, it.clone())))
}

fn rebase_blocks(blocks: &Blocks, prior: &[Value], planned: &[Value], current: &[Value]) -> Value {
    let rebased = planned.iter().enumerate().map(|(position, item)| {
        // Only a name makes it certain that items of an array are the same thing, and mounts may share theirs.
        let is_named_once = |list: &[Value]| {
            item["name"].as_text().is_some() && list.iter().filter(|other| other["name"] == item["name"]).count() == 1
        };
        let [before, now] = [prior, current].map(|list| {
            counterpart(planned, position, list).map(|it| &list[it]).filter(|_| !blocks.is_array || is_named_once(list))
        });
        before.zip(now).map_or_else(|| item.clone(), |(before, now)| rebase(&blocks.fields, before, item, now))
    });
    Value::List(rebased.collect())
}
