//! The data sources `kubernetes_resource` and `kubernetes_resources`.

use async_trait::async_trait;
use serde_json::Value as Json;
use windlass_kube::{Criteria, Error, Facts, ListOptions, Readiness, WaitFor, assess};

use super::waiting;
use crate::context::{Context, Session};
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle;
use crate::resource::{Address, DataSource};
use crate::schema::{Attribute, Block, NestedBlock, Schema};
use crate::value::{Type, Value};

pub struct One;
pub struct Many;

fn schema(result: &'static str, wait: Block, block: Block) -> Schema {
    let block = block
        .attribute("api_version", Attribute::required(Type::String))
        .attribute("kind", Attribute::required(Type::String))
        .attribute(result, Attribute::optional_computed(Type::Dynamic))
        .block("wait", NestedBlock::list(0, 1, wait))
        .block("timeouts", waiting::timeouts_block(&["read"]));
    Schema { version: 1, block }
}

pub fn metadata_block() -> NestedBlock {
    let block = Block::default()
        .attribute("name", Attribute::required(Type::String))
        .attribute("namespace", Attribute::optional(Type::String));
    NestedBlock::list(1, 1, block)
}

fn kind_of(config: &Value) -> [&str; 2] {
    ["api_version", "kind"].map(|name| config[name].as_str().unwrap_or_default())
}

/// The object that `api_version`, `kind` and the `metadata` block name. A cluster-scoped kind ignores the namespace.
pub fn address_of(config: &Value) -> Address {
    let ([api_version, kind], metadata) = (kind_of(config).map(str::to_owned), &config["metadata"][0]);
    let namespace = Some(metadata["namespace"].as_text().unwrap_or("default").to_owned());
    Address { api_version, kind, namespace, name: metadata["name"].as_str().unwrap_or_default().to_owned() }
}

/// An empty `wait` block waits for an object to exist.
fn criteria(config: &Value) -> Result<Option<Criteria>> {
    let exists = || Criteria { wait_for: Some(WaitFor::custom(|_| Readiness::Ready)), await_all: false };
    let asked = waiting::criteria(config)?;
    Ok((!config["wait"].items().is_empty()).then(|| asked.unwrap_or_else(exists)))
}

async fn typed(Session { cluster, shapes, .. }: &Session, object: &Json) -> Result<Value> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    let kind = cluster.resolve(api_version, kind).await?;
    Ok(shapes.of(cluster, &kind).await.typed(object))
}

#[async_trait]
impl DataSource for One {
    fn schema(&self) -> Schema {
        schema("object", waiting::wait_block(), Block::default().block("metadata", metadata_block()))
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        waiting::validate(config)
    }

    async fn read(&self, cx: &Context, mut config: Value) -> Result<Value> {
        let (session, address, criteria) = (cx.session()?, address_of(&config), criteria(&config)?);
        if criteria.is_none() {
            // A misspelt kind is an error, and not a missing object.
            session.cluster.resolve(&address.api_version, &address.kind).await?;
        }
        let until = criteria.as_ref().zip(Some(waiting::timeout(&config, "read")?));
        if let Some(object) = lifecycle::find(cx, &address, until).await? {
            config.set("object", typed(session, &object).await?);
        }
        Ok(config)
    }
}

#[async_trait]
impl DataSource for Many {
    fn schema(&self) -> Schema {
        let block = ["namespace", "label_selector", "field_selector"]
            .into_iter()
            .fold(Block::default(), |block, name| block.attribute(name, Attribute::optional(Type::String)))
            .attribute("limit", Attribute::optional(Type::Number));
        schema("objects", waiting::wait_block().attribute("min_objects", Attribute::optional(Type::Number)), block)
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        waiting::validate(config)
    }

    async fn read(&self, cx: &Context, mut config: Value) -> Result<Value> {
        let session = cx.session()?;
        let found = match criteria(&config)? {
            None => list(session, &config).await?,
            Some(criteria) => {
                lifecycle::poll(waiting::timeout(&config, "read")?, || list_if_ready(session, &config, &criteria))
                    .await?
            }
        };
        let mut objects = Vec::new();
        for object in &found {
            objects.push(typed(session, object).await?);
        }
        config.set("objects", Value::List(objects));
        Ok(config)
    }
}

async fn list(session: &Session, config: &Value) -> Result<Vec<Json>, Error> {
    let [api_version, kind] = kind_of(config);
    let kind = session.cluster.resolve(api_version, kind).await?;
    let options = ListOptions {
        label_selector: config["label_selector"].as_text().map(str::to_owned),
        field_selector: config["field_selector"].as_text().map(str::to_owned),
        limit: config["limit"].as_i64().and_then(|limit| limit.try_into().ok()),
        continue_token: None,
    };
    Ok(session.cluster.list(&kind, config["namespace"].as_text().or(Some("default")), &options).await?.items)
}

async fn list_if_ready(session: &Session, config: &Value, criteria: &Criteria) -> Result<Result<Vec<Json>, String>> {
    let found = match list(session, config).await {
        Err(unserved @ Error::NotServed { .. }) => return Ok(Err(unserved.to_string())),
        found => found?,
    };
    let wanted = config["wait"][0]["min_objects"].as_i64().unwrap_or(1);
    if (found.len() as i64) < wanted {
        return Ok(Err(format!("there are {} such objects of the {wanted} awaited", found.len())));
    }
    for object in &found {
        let name = &object["metadata"]["name"];
        match assess(object, criteria, Facts::default()) {
            Readiness::Ready => {}
            Readiness::Waiting(why) => return Ok(Err(format!("{name} is not ready: {why}"))),
            Readiness::Failed(why) => {
                return Err(Diagnostic::error("Wait failed", format!("{name} will not become ready: {why}")));
            }
        }
    }
    Ok(Ok(found))
}
