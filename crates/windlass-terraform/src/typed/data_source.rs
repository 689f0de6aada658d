//! The one implementation behind every typed data source. It reads by the table of the resource.

use async_trait::async_trait;
use serde_json::Value as Json;

use super::field::{Field, Shape};
use super::kind::{self, Kind, WAIT_FOR_ANNOTATIONS, minutes};
use super::resource::{validate_timeouts, with_id_and_timeouts};
use super::tables::Table;
use super::{mapper, neg, waits};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle;
use crate::resource::DataSource;
use crate::schema::Schema;
use crate::value::Value;

pub struct TypedDataSource {
    pub table: Table,
    /// What a configuration may set, besides most of `metadata`.
    pub arguments: &'static [&'static str],
}

impl TypedDataSource {
    fn kind(&self) -> Kind {
        let mut kind = (self.table)();
        kind.fields = kind.fields.into_iter().filter_map(|field| self.as_read(field)).collect();
        kind
    }

    fn as_read(&self, mut field: Field) -> Option<Field> {
        match (field.name, &mut field.shape) {
            ("metadata", Shape::Blocks(metadata)) => {
                metadata.fields.retain(|it| it.name != "generate_name" || self.arguments.contains(&it.name));
                Some(field)
            }
            (name, _) if name == WAIT_FOR_ANNOTATIONS || self.arguments.contains(&name) => Some(field),
            _ => field.api.is_some().then(|| field.computed()),
        }
    }
}

#[async_trait]
impl DataSource for TypedDataSource {
    fn schema(&self) -> Schema {
        Schema { version: 0, block: with_id_and_timeouts(mapper::schema(&self.kind().fields), &["read"]) }
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        validate_timeouts(config).collect()
    }

    async fn read(&self, cx: &Context, mut config: Value) -> Result<Value> {
        let kind = self.kind();
        let metadata = &config["metadata"][0];
        let name = metadata["name"]
            .as_text()
            .ok_or_else(|| Diagnostic::error("Missing name", "`metadata` needs `name`.").at(["metadata"]))?;
        let address = kind.served(cx, kind.address(metadata["namespace"].as_text(), name)).await?;
        let limit = lifecycle::timeout(&config["timeouts"]["read"], minutes(10))?;
        let ingress_ports = match kind.name == "Service" && kind::awaits(&config, neg::STATUS) {
            true => {
                neg::ingress_ports(&cx.session()?.cluster, address.namespace.as_deref(), name).await.unwrap_or_default()
            }
            false => Vec::new(),
        };
        let criteria = waits::annotations(&config, &Json::Null, ingress_ports);
        let Some(live) = lifecycle::find(cx, &address, criteria.as_ref().map(|it| (it, limit))).await? else {
            // Configurations rely on this to test whether an object exists.
            config.set("id", kind::id(address.namespace.as_deref(), &address.name));
            return Ok(with_full_metadata(&kind, config));
        };
        let mut shown = live.clone();
        (kind.shown)(&mut shown, &config);
        (kind.published)(&mut shown, &config);
        Ok(with_full_metadata(&kind, kind.state(&shown, &live, &config)))
    }
}

/// Upstream leaves nothing in `metadata` null, so configurations `lookup` in its maps and compare `uid` with `""`.
fn with_full_metadata(kind: &Kind, mut state: Value) -> Value {
    let mut metadata = state["metadata"][0].clone();
    let blocks = kind.fields.iter().filter(|field| field.name == "metadata").filter_map(Field::blocks);
    for field in blocks.flat_map(|it| &it.fields).filter(|field| state["metadata"][0][field.name].is_null()) {
        let filler = match &field.shape {
            Shape::Scalar(codec) if field.default.is_null() => codec.zero(),
            Shape::Map(_) => Value::object([]),
            _ => field.default.clone(),
        };
        metadata.set(field.name, filler);
    }
    state.set("metadata", Value::List(vec![metadata]));
    state
}
