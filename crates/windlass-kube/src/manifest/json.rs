//! A stream of JSON values.

use serde_json::{Deserializer, Value};

use super::error::Fault;
use super::{MAX_DEPTH, Problem, scalar};

pub(super) fn parse(text: &str) -> Result<Vec<(usize, Value)>, Fault> {
    let mut stream = Deserializer::from_str(text).into_iter::<Value>();
    let mut values = Vec::new();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        let Some(value) = stream.next() else { return Ok(values) };
        let mut value = value.map_err(|error| syntax_fault(&error))?;
        normalize(&mut value, 0).map_err(|problem| Fault::at_offset(text, start, problem))?;
        line += text[counted..start].matches('\n').count();
        counted = start;
        values.push((line, value));
    }
}

fn syntax_fault(error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let problem = match message.split(" at line ").next().unwrap_or_default() {
        "recursion limit exceeded" => Problem::TooDeep,
        cause => Problem::Json(cause.to_owned()),
    };
    Fault { line: error.line(), column: error.column().max(1), problem }
}

/// Bounds the depth, and gives numbers the form that they have when read from YAML.
fn normalize(value: &mut Value, depth: usize) -> Result<(), Problem> {
    match value {
        Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => Err(Problem::TooDeep),
        Value::Array(items) => items.iter_mut().try_for_each(|item| normalize(item, depth + 1)),
        Value::Object(members) => members.values_mut().try_for_each(|member| normalize(member, depth + 1)),
        Value::Number(number) if !number.is_i64() => {
            *value = scalar::float_value(number.as_f64().unwrap_or(f64::NAN))?;
            Ok(())
        }
        _ => Ok(()),
    }
}
