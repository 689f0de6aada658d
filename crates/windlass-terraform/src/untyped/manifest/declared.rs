//! What a configuration asks of its object, and the request that asks for it.

use std::borrow::Cow;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;
use windlass_kube::{Error, Scope, built_in_scope, fields};

use super::compare::{changes, departures, text_of};
use super::veil::{Veil, is_secret};
use crate::context::{Context, Session};
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle::{self, Writer};
use crate::private::Private;
use crate::resource::Address;
use crate::untyped::DEFAULT_MANAGER;
use crate::untyped::field::{Field, Segment};
use crate::value::Value;

const COMPUTED_BY_DEFAULT: [[&str; 2]; 2] = [["metadata", "annotations"], ["metadata", "labels"]];

pub struct Declared {
    /// See [`content_of`].
    pub content: Value,
    /// Where others may change the object.
    pub computed: Vec<Field>,
    veil: Veil,
}

pub fn writer(state: &Value) -> Writer<'_> {
    let block = &state["field_manager"][0];
    Writer {
        manager: block["name"].as_text().unwrap_or(DEFAULT_MANAGER),
        force: block["force_conflicts"].as_bool() == Some(true),
    }
}

pub fn without_nulls(value: &Value) -> Value {
    match value.bare() {
        Value::List(items) => Value::List(items.iter().filter(|item| !item.is_null()).map(without_nulls).collect()),
        Value::Map(_) => {
            Value::object(value.entries().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))))
        }
        scalar => scalar.clone(),
    }
}

/// The manifest without types and nulls. A Secret's `stringData` becomes `data`: the server never returns the former,
/// nor removes a key that leaves it.
pub fn content_of(state: &Value) -> Value {
    let mut content = without_nulls(&state["manifest"]);
    let is_secret = is_secret(&content);
    if let Value::Map(members) = &mut content
        && let Some(texts) =
            members.get("stringData").filter(|it| is_secret && (it.is_unknown() || it.as_map().is_some())).cloned()
    {
        members.remove("stringData");
        let data = members.entry("data".to_owned()).or_insert(Value::object([]));
        if texts.is_unknown() || data.is_unknown() {
            *data = Value::Unknown;
        } else {
            let encoded =
                |text: &Value| text_of(text).map_or_else(|| text.clone(), |it| BASE64_STANDARD.encode(it).into());
            texts.entries().for_each(|(key, text)| data.set(key, encoded(text)));
        }
    }
    content
}

impl Declared {
    pub fn of(state: &Value, private: &Private) -> Result<Self> {
        let (content, listed) = (content_of(state), &state["computed_fields"]);
        let parse = |path: &str| path.parse::<Field>().map_err(|error| error.at(["computed_fields"]));
        let mut computed: Vec<_> = match listed.is_null() {
            true => COMPUTED_BY_DEFAULT.map(|keys| Field::of_keys(&keys)).into(),
            false => listed.items().iter().filter_map(Value::as_str).map(parse).collect::<Result<_>>()?,
        };
        if computed.contains(&Field::of_keys(&["stringData"])) {
            computed.extend(state["manifest"]["stringData"].entries().map(|(key, _)| Field::of_keys(&["data", key])));
        }
        Ok(Self { content, computed, veil: Veil::of(private) })
    }

    pub fn is_computed(&self, field: &Field) -> bool {
        self.computed.iter().any(|computed| field.is_within(computed))
    }

    fn veiled<'a>(&self, object: &'a Value) -> Cow<'a, Value> {
        self.veil.over_secret(object).map_or(Cow::Borrowed(object), Cow::Owned)
    }

    /// Where `object` lacks what is declared, outside the computed fields.
    pub fn departures(&self, object: &Value) -> Vec<Field> {
        let mut found = departures(&self.veiled(&self.content), &self.veiled(object));
        // A cluster-scoped object has no namespace, whatever its manifest says.
        found.retain(|field| !self.is_computed(field) && *field != Field::of_keys(&["metadata", "namespace"]));
        found
    }

    /// A digest of what `object` has at those places, the same whether or not it has been given its shape.
    pub fn departure(&self, object: &Value) -> Option<String> {
        let (object, mut lines) = (self.veiled(object), Vec::new());
        for field in self.departures(&object) {
            lines.push(field.pointer());
            leaves(&field, field.of(&object), &mut lines);
        }
        (!lines.is_empty()).then(|| BASE64_STANDARD.encode(digest(&SHA256, format!("{lines:?}").as_bytes())))
    }

    /// What to apply over `prior`, which is null for a create. `None` while any of it is unknown.
    pub async fn body(&self, cx: &Context, address: &Address, prior: &Value) -> Result<Option<Json>> {
        let Some(mut body) = self.content.to_json() else { return Ok(None) };
        let Ok(Session { cluster, shapes, .. }) = cx.session() else { return Ok(Some(body)) };
        // If the kind is not served yet, the write waits for it, and its values keep their types.
        let served = cluster.resolve(&address.api_version, &address.kind).await;
        let scope = served.as_ref().map(|kind| kind.scope).ok().or_else(|| built_in_scope(&address.group_kind()));
        if scope == Some(Scope::Namespaced) && address.namespace.is_none() {
            let detail = format!("A {} needs `metadata.namespace`.", address.kind);
            return Err(Diagnostic::error("Namespace required", detail).at(["manifest"]));
        }
        match served {
            Ok(kind) => shapes.of(cluster, &kind).await.coerce(&mut body),
            Err(Error::NotServed { .. } | Error::Unreachable { .. }) => return Ok(Some(body)),
            Err(error) => return Err(error.into()),
        }
        let declares_computed = self.computed.iter().any(|field| !field.of(&self.content).is_null());
        if declares_computed
            && !prior["manifest"].is_null()
            && let Some(live) = lifecycle::fetch(cx, address).await?
        {
            self.yield_to_others(&mut body, prior, &live.object);
        }
        Ok(Some(body))
    }

    /// A computed field that another manager has taken keeps its value, until the configuration changes it.
    fn yield_to_others(&self, body: &mut Json, prior: &Value, live: &Json) {
        let (owned, changed) =
            (fields::owned_by(live, writer(prior).manager), changes(&content_of(prior), &self.content));
        for field in departures(&self.content, &Value::from(live)) {
            if self.is_computed(&field)
                && field.in_json(&owned).is_none()
                && !changed.iter().any(|change| field.is_within(change) || change.is_within(&field))
                && let (Some(ours), Some(theirs)) = (body.pointer_mut(&field.pointer()), field.in_json(live))
            {
                ours.clone_from(theirs);
            }
        }
    }
}

fn leaves(field: &Field, value: &Value, lines: &mut Vec<String>) {
    lines.extend(text_of(value).map(|text| format!("{}={text}", field.pointer())));
    value.entries().for_each(|(key, member)| leaves(&field.then(Segment::Key(key.to_owned())), member, lines));
    value.items().iter().enumerate().for_each(|(index, item)| leaves(&field.then(Segment::Index(index)), item, lines));
}
