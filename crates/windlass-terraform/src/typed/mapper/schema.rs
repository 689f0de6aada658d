//! The schema that Terraform is told.

use crate::schema::{Attribute, Block, NestedBlock, Nesting, Presence};
use crate::typed::field::{Field, Shape};
use crate::value::Type;

pub fn schema(fields: &[Field]) -> Block {
    fields.iter().fold(Block::default(), |block, field| match field.blocks() {
        // A block cannot be computed, so one that is only read is a list of objects.
        Some(blocks) if field.presence != Presence::Computed => {
            let nested = NestedBlock {
                nesting: if blocks.is_set { Nesting::Set } else { Nesting::List },
                min_items: (field.presence == Presence::Required).into(),
                max_items: blocks.at_most_one.into(),
                block: schema(&blocks.fields),
            };
            block.block(field.name, nested)
        }
        _ => {
            let Field { sensitive, write_only, deprecated, .. } = *field;
            let attribute =
                Attribute { sensitive, write_only, deprecated, ..Attribute::new(ty(field), field.presence) };
            block.attribute(field.name, attribute)
        }
    })
}

fn ty(field: &Field) -> Type {
    match &field.shape {
        Shape::Scalar(codec) => codec.ty(),
        Shape::List(codec) => Type::list(codec.ty()),
        Shape::Set(codec) => Type::set(codec.ty()),
        Shape::Map(codec) => Type::map(codec.ty()),
        Shape::Blocks(blocks) => Type::list(Type::object(blocks.fields.iter().map(|field| (field.name, ty(field))))),
    }
}
