//! The `wait` and `timeouts` blocks.

use std::time::Duration;

use regex::Regex;
use serde_json::Value as Json;
use windlass_kube::{Criteria, Readiness, WaitFor};

use super::field::Field;
use crate::diagnostic::{Diagnostic, Result, Step};
use crate::lifecycle;
use crate::schema::{Attribute, Block, NestedBlock};
use crate::value::{Type, Value};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const ANY_VALUE: &str = "*";

pub fn wait_block() -> Block {
    let text = || Attribute::optional(Type::String);
    Block::default()
        .attribute("rollout", Attribute::optional(Type::Bool))
        .attribute("fields", Attribute::optional(Type::map(Type::String)))
        .block(
            "condition",
            NestedBlock::list(0, 0, Block::default().attribute("type", text()).attribute("status", text())),
        )
}

pub fn timeouts_block(operations: &[&'static str]) -> NestedBlock {
    let add = |block: Block, operation: &&'static str| block.attribute(operation, Attribute::optional(Type::String));
    NestedBlock::list(0, 1, operations.iter().fold(Block::default(), add))
}

pub fn timeout(config: &Value, operation: &str) -> Result<Duration> {
    let path = ["timeouts".into(), Step::Index(0), operation.into()];
    lifecycle::timeout(&config["timeouts"][0][operation], DEFAULT_TIMEOUT).map_err(|error| error.at(path))
}

/// What is wrong with the two blocks, as far as they are known.
pub fn validate(config: &Value) -> Vec<Diagnostic> {
    let timeouts = config["timeouts"][0].entries().filter_map(|(operation, _)| timeout(config, operation).err());
    timeouts.chain(criteria(config).err()).collect()
}

/// The `wait` block, or the attribute that it has replaced.
fn wait_of(config: &Value) -> &Value {
    config["wait"].items().first().unwrap_or(&config["wait_for"])
}

/// The fields that a wait is about, and which may thus change.
pub fn awaited_fields(config: &Value) -> impl Iterator<Item = Field> {
    wait_of(config)["fields"].entries().filter_map(|(path, _)| path.parse().ok())
}

/// `None` if the configuration asks for nothing.
pub fn criteria(config: &Value) -> Result<Option<Criteria>> {
    let wait = wait_of(config);
    let rollout = (wait["rollout"].as_bool() == Some(true)).then_some(None);
    let asked = [rollout, fields(&wait["fields"])?.map(Some), conditions(&wait["condition"])?.map(Some)];
    let mut asked = asked.into_iter().flatten();
    match (asked.next(), asked.next()) {
        (wait_for, None) => Ok(wait_for.map(|wait_for| Criteria { wait_for, await_all: true })),
        _ => {
            Err(Diagnostic::error("Invalid wait", "Give only one of `rollout`, `fields` and `condition`.").at(["wait"]))
        }
    }
}

fn conditions(blocks: &Value) -> Result<Option<WaitFor>> {
    let expression = |block: &Value| {
        let kind = block["type"].as_str().unwrap_or_default();
        format!("condition={kind}={}", block["status"].as_text().unwrap_or("True"))
    };
    if blocks.items().is_empty() || !blocks.is_wholly_known() {
        return Ok(None);
    }
    let parsed = WaitFor::parse(&blocks.items().iter().map(expression).collect::<Json>().to_string());
    parsed.map(Some).map_err(|error| Diagnostic::error("Invalid wait", error).at(["wait"]))
}

struct Expectation {
    path: String,
    field: Field,
    /// `None` for any value.
    pattern: Option<Regex>,
}

fn fields(patterns: &Value) -> Result<Option<WaitFor>> {
    let expect = |(path, pattern): (&str, &Value)| {
        let pattern = pattern.as_str().filter(|pattern| *pattern != ANY_VALUE).map(crate::pattern::compile).transpose();
        let pattern =
            pattern.map_err(|error| Diagnostic::error(format!("Invalid regular expression for {path}"), error))?;
        Ok(Expectation { path: path.to_owned(), field: path.parse()?, pattern })
    };
    let expectations: Vec<_> = patterns.entries().map(expect).collect::<Result<_>>()?;
    Ok((!expectations.is_empty()).then(|| {
        WaitFor::custom_when_observed(move |object| {
            expectations
                .iter()
                .map(|it| it.judge(object))
                .find(|it| *it != Readiness::Ready)
                .unwrap_or(Readiness::Ready)
        })
    }))
}

impl Expectation {
    fn judge(&self, object: &Json) -> Readiness {
        let path = &self.path;
        let (found, pattern) = match (self.field.in_json(object), &self.pattern) {
            (None, _) => return Readiness::Waiting(format!("it has no {path} yet")),
            (Some(_), None) => return Readiness::Ready,
            (Some(Json::Array(_) | Json::Object(_)), _) => {
                return Readiness::Failed(format!("{path} is a map or a list, which only \"{ANY_VALUE}\" can match"));
            }
            (Some(scalar), Some(pattern)) => {
                (scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned), pattern)
            }
        };
        match pattern.is_match(&found) {
            true => Readiness::Ready,
            // Outside the status, the value may be a secret.
            false if path.starts_with("status.") => {
                Readiness::Waiting(format!("{path} is {found:?}, which does not match `{pattern}`"))
            }
            false => Readiness::Waiting(format!("{path} does not match `{pattern}`")),
        }
    }
}
