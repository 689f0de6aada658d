//! Between our types and the protocol's messages.

use super::proto;
use crate::diagnostic::{Diagnostic, Path, Result, Severity, Step};
use crate::functions::Function;
use crate::resource::{Address, IdentityShape};
use crate::schema::{Attribute, Block, Nesting, Presence, Schema};
use crate::value::{CodecError, Type, Value};

/// Upstream's. Terraform refuses state whose identity has a later one than the provider's.
const IDENTITY_VERSION: i64 = 1;

impl From<CodecError> for Diagnostic {
    fn from(error: CodecError) -> Self {
        Self::error("Unusable value", error)
    }
}

pub fn decode(encoded: Option<&proto::Encoded>, ty: &Type) -> Result<Value> {
    Ok(match encoded {
        Some(encoded) if !encoded.msgpack.is_empty() => Value::from_msgpack(&encoded.msgpack, ty)?,
        Some(encoded) if !encoded.json.is_empty() => Value::from_state_bytes(&encoded.json, ty)?,
        _ => Value::Null,
    })
}

pub fn encode(value: &Value, ty: &Type) -> Result<Option<proto::Encoded>> {
    Ok(Some(proto::Encoded { msgpack: value.to_msgpack(ty)?, json: Vec::new() }))
}

pub fn diagnostic(diagnostic: Diagnostic) -> proto::Diagnostic {
    let Diagnostic { severity, summary, detail, path: steps } = diagnostic;
    let severity = if severity == Severity::Error { 1 } else { 2 };
    proto::Diagnostic { severity, summary, detail, path: (!steps.is_empty()).then(|| path(steps)) }
}

pub fn path(path: Path) -> proto::Path {
    let selector = |step| match step {
        Step::Attribute(name) => proto::step::Selector::Attribute(name),
        Step::Key(key) => proto::step::Selector::Key(key),
        Step::Index(index) => proto::step::Selector::Index(index as i64),
    };
    proto::Path { steps: path.into_iter().map(|step| proto::Step { selector: Some(selector(step)) }).collect() }
}

pub fn schema(schema: &Schema) -> proto::Schema {
    proto::Schema { version: schema.version, block: Some(block(&schema.block)) }
}

fn block(source: &Block) -> proto::Block {
    let blocks = source.blocks.iter().map(|(name, nested)| proto::NestedBlock {
        name: (*name).to_owned(),
        block: Some(block(&nested.block)),
        nesting: match nested.nesting {
            Nesting::Single => 1,
            Nesting::List => 2,
            Nesting::Set => 3,
        },
        min_items: nested.min_items,
        max_items: nested.max_items,
    });
    proto::Block {
        attributes: source.attributes.iter().map(|(name, it)| attribute(name, it)).collect(),
        blocks: blocks.collect(),
        deprecated: source.deprecated,
    }
}

fn attribute(name: &str, attribute: &Attribute) -> proto::Attribute {
    let Attribute { ref ty, presence, sensitive, write_only, deprecated } = *attribute;
    proto::Attribute {
        name: name.to_owned(),
        r#type: ty.to_bytes(),
        required: presence == Presence::Required,
        optional: matches!(presence, Presence::Optional | Presence::OptionalComputed),
        computed: matches!(presence, Presence::Computed | Presence::OptionalComputed),
        sensitive,
        deprecated,
        write_only,
    }
}

pub fn function(function: &Function) -> proto::Function {
    proto::Function {
        parameters: vec![proto::Parameter { name: "manifest".to_owned(), r#type: function.takes.to_bytes() }],
        returned: Some(proto::Returned { r#type: function.returns.to_bytes() }),
        summary: function.summary.to_owned(),
    }
}

impl IdentityShape {
    fn attributes(self) -> &'static [&'static str] {
        match self {
            Self::None => &[],
            Self::ClusterScoped => &["api_version", "kind", "name"],
            Self::Namespaced => &["api_version", "kind", "name", "namespace"],
        }
    }

    pub(super) fn ty(self) -> Type {
        Type::object(self.attributes().iter().map(|name| (*name, Type::String)))
    }

    pub(super) fn schema(self) -> Option<proto::IdentitySchema> {
        let attributes = self.attributes().iter().map(|&name| proto::IdentityAttribute {
            name: name.to_owned(),
            r#type: Type::String.to_bytes(),
            required_for_import: name != "namespace",
            optional_for_import: name == "namespace",
        });
        (self != Self::None)
            .then(|| proto::IdentitySchema { version: IDENTITY_VERSION, attributes: attributes.collect() })
    }

    pub(super) fn encode(self, address: Option<Address>) -> Result<Option<proto::Identity>> {
        let Some(Address { api_version, kind, namespace, name }) = address.filter(|_| self != Self::None) else {
            return Ok(None);
        };
        let values = [api_version.into(), kind.into(), name.into(), namespace.into()];
        let identity = Value::object(self.attributes().iter().copied().zip(values));
        Ok(Some(proto::Identity { data: encode(&identity, &self.ty())? }))
    }

    pub(super) fn decode(self, identity: &proto::Identity) -> Result<Address> {
        let identity = decode(identity.data.as_ref(), &self.ty())?;
        let [api_version, kind, name] =
            ["api_version", "kind", "name"].map(|key| identity[key].as_str().unwrap_or_default().to_owned());
        Ok(Address { api_version, kind, namespace: identity["namespace"].as_text().map(str::to_owned), name })
    }
}
