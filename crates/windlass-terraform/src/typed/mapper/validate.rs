//! What can be told to be wrong from the configuration alone.

use crate::diagnostic::{Diagnostic, Path, Step};
use crate::typed::codec::Codec;
use crate::typed::field::{Blocks, Check, Field, Shape};
use crate::value::Value;

pub fn validate(fields: &[Field], config: &Value) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    validate_block(fields, config, &Path::new(), &mut found);
    found
}

fn validate_block(fields: &[Field], config: &Value, parent: &Path, found: &mut Vec<Diagnostic>) {
    for field in fields.iter().filter(|field| !config[field.name].is_null()) {
        let value = &config[field.name];
        let path = [parent.as_slice(), &[field.name.into()]].concat();
        let expected = match &field.shape {
            Shape::Scalar(codec) => expectation(field, *codec, value),
            Shape::List(codec) | Shape::Set(codec) => {
                value.items().iter().find_map(|it| expectation(field, *codec, it))
            }
            Shape::Map(codec) => value.entries().find_map(|(_, it)| expectation(field, *codec, it)),
            Shape::Blocks(blocks) => {
                validate_blocks(field, blocks, value.items(), &path, found);
                None
            }
        };
        if let Some(expected) = expected {
            let subject = if matches!(field.shape, Shape::Scalar(_)) { "" } else { "Each value of " };
            let detail = format!("{subject}`{}` must be {expected}.", field.name);
            found.push(Diagnostic::error("Invalid value", detail).at(path));
        }
    }
}

fn validate_blocks(field: &Field, blocks: &Blocks, items: &[Value], path: &Path, found: &mut Vec<Diagnostic>) {
    if let (Some(Check::Refused(advice)), [_, ..]) = (field.check, items) {
        found.push(Diagnostic::error(format!("Unsupported block `{}`", field.name), advice).at(path.clone()));
    }
    if !blocks.is_array && items.len() > 1 {
        let detail = format!("Kubernetes has room for one `{}` here, so only the first is used.", field.name);
        found.push(Diagnostic::warning("Repeated block", detail).at(path.clone()));
    }
    // The API's view is the one to judge, but the configuration has no place for its paths.
    if let Some(rewrite) = blocks.canonical {
        let within = rewrite(items).iter().flat_map(|item| validate(&blocks.fields, item)).collect::<Vec<_>>();
        return found.extend(within.into_iter().map(|diagnostic| diagnostic.at(path.clone())));
    }
    for (position, item) in items.iter().enumerate().filter(|_| !blocks.is_set) {
        validate_block(&blocks.fields, item, &[path.as_slice(), &[Step::Index(position)]].concat(), found);
    }
}

/// What `value` must be, if it is not. It is never quoted, since it may be a secret.
fn expectation(field: &Field, codec: Codec, value: &Value) -> Option<String> {
    if value.is_unknown() || codec.is_zero(value) {
        return None;
    }
    let encoded = match codec.encode(value) {
        Ok(encoded) => encoded,
        Err(expected) => return Some(expected.to_owned()),
    };
    match (field.check?, encoded.as_str(), encoded.as_i64()) {
        (Check::OneOf(values), Some(text), _) if !values.contains(&text) => {
            Some(format!("one of {}", values.join(", ")))
        }
        (Check::Text(passes, expected), Some(text), _) if !passes(text) => Some(expected.to_owned()),
        (Check::Between(min, i64::MAX), _, Some(number)) if number < min => Some(format!("at least {min}")),
        (Check::Between(min, max), _, Some(number)) if number < min || number > max => {
            Some(format!("from {min} to {max}"))
        }
        _ => None,
    }
}
