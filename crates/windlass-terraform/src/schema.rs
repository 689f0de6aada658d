//! What a block of configuration may hold.

use std::collections::BTreeMap;

use crate::value::{Type, Value};

#[derive(Clone, Debug)]
pub struct Schema {
    /// Stored with each instance. It may not be lower than upstream's, nor higher if going back is to work.
    pub version: i64,
    pub block: Block,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub attributes: BTreeMap<&'static str, Attribute>,
    pub blocks: BTreeMap<&'static str, NestedBlock>,
    pub deprecated: bool,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub ty: Type,
    pub presence: Presence,
    pub sensitive: bool,
    /// Only ever in the configuration: it must be null in plans and state.
    pub write_only: bool,
    pub deprecated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    Computed,
    OptionalComputed,
}

#[derive(Clone, Debug)]
pub struct NestedBlock {
    pub nesting: Nesting,
    pub min_items: i64,
    /// Zero for no limit.
    pub max_items: i64,
    pub block: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    Single,
    List,
    Set,
}

impl Block {
    pub fn attribute(mut self, name: &'static str, attribute: Attribute) -> Self {
        self.attributes.insert(name, attribute);
        self
    }

    pub fn block(mut self, name: &'static str, block: NestedBlock) -> Self {
        self.blocks.insert(name, block);
        self
    }

    /// The type of the block's value.
    pub fn ty(&self) -> Type {
        let attributes = self.attributes.iter().map(|(name, attribute)| (*name, attribute.ty.clone()));
        Type::object(attributes.chain(self.blocks.iter().map(|(name, nested)| (*name, nested.ty()))))
    }

    /// Visits each string in the sensitive and write-only attributes of `value`.
    pub fn for_each_secret(&self, value: &Value, visit: &mut impl FnMut(&str)) {
        fn strings(value: &Value, visit: &mut impl FnMut(&str)) {
            value.as_str().map(&mut *visit);
            value.items().iter().chain(value.entries().map(|(_, entry)| entry)).for_each(|it| strings(it, visit));
        }
        let secret = self.attributes.iter().filter(|(_, attribute)| attribute.sensitive || attribute.write_only);
        secret.for_each(|(name, _)| strings(&value[*name], visit));
        for (name, nested) in &self.blocks {
            let inner = &value[*name];
            let blocks = if inner.as_map().is_some() { std::slice::from_ref(inner) } else { inner.items() };
            blocks.iter().for_each(|block| nested.block.for_each_secret(block, visit));
        }
    }

    /// Makes every list or set of blocks that is null or left out an empty one, as Terraform requires.
    pub fn fill(&self, value: &mut Value) {
        let Value::Map(entries) = value else { return };
        for (name, nested) in &self.blocks {
            match (nested.nesting, entries.entry((*name).to_owned()).or_default()) {
                (Nesting::Single, inner) => nested.block.fill(inner),
                (_, Value::List(items)) => items.iter_mut().for_each(|item| nested.block.fill(item)),
                (_, absent @ Value::Null) => *absent = Value::List(Vec::new()),
                _ => {}
            }
        }
    }
}

impl Attribute {
    pub fn new(ty: Type, presence: Presence) -> Self {
        Self { ty, presence, sensitive: false, write_only: false, deprecated: false }
    }

    pub fn required(ty: Type) -> Self {
        Self::new(ty, Presence::Required)
    }

    pub fn optional(ty: Type) -> Self {
        Self::new(ty, Presence::Optional)
    }

    pub fn computed(ty: Type) -> Self {
        Self::new(ty, Presence::Computed)
    }

    pub fn optional_computed(ty: Type) -> Self {
        Self::new(ty, Presence::OptionalComputed)
    }

    pub fn deprecated(self) -> Self {
        Self { deprecated: true, ..self }
    }
}

impl NestedBlock {
    /// A list of `min_items` to `max_items` blocks, where a maximum of zero is none.
    pub fn list(min_items: i64, max_items: i64, block: Block) -> Self {
        Self { nesting: Nesting::List, min_items, max_items, block }
    }

    fn ty(&self) -> Type {
        match self.nesting {
            Nesting::Single => self.block.ty(),
            Nesting::List => Type::list(self.block.ty()),
            Nesting::Set => Type::set(self.block.ty()),
        }
    }
}
