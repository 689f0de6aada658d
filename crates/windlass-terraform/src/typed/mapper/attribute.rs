//! From a place in an API object to the attribute that stands for it.

use serde_json::Value as Json;
use windlass_kube::fields::Position;

use crate::typed::field::{Field, Shape};

/// The attribute as `ignore_changes` spells it, such as `spec[0].replicas`. `None` for what the table lacks.
pub fn attribute_at<'a>(fields: &'a [Field], positions: &[Position]) -> Option<(String, &'a Field)> {
    let [Position::Member(member), rest @ ..] = positions else { return None };
    let field = fields.iter().find(|field| field.api.as_deref() == Some(member))?;
    let name = field.name;
    let (blocks, index, rest) = match (&field.shape, rest) {
        (Shape::Map(_), [Position::Member(key)]) => return Some((format!("{name}[{}]", Json::from(&**key)), field)),
        (Shape::Blocks(blocks), [Position::Member(_), ..]) => (blocks, 0, rest),
        (Shape::Blocks(blocks), [Position::Item(index), rest @ ..]) if !blocks.is_set && !rest.is_empty() => {
            (blocks, *index, rest)
        }
        _ => return Some((name.to_owned(), field)),
    };
    attribute_at(&blocks.fields, rest).map(|(within, field)| (format!("{name}[{index}].{within}"), field))
}
