//! From a place in an API object to the attribute that stands for it.

use serde_json::Value as Json;
use windlass_kube::fields::Position;

use crate::typed::field::{Field, Shape};
use crate::value::Value;

/// The attribute as `ignore_changes` spells it, such as `spec[0].replicas`. `None` for what the table lacks.
/// It ends at a block that `config` lacks, since Terraform ignores nothing within one.
pub fn attribute_at<'a>(fields: &'a [Field], config: &Value, positions: &[Position]) -> Option<(String, &'a Field)> {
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
    let block = &config[name][index];
    let (within, innermost) = attribute_at(&blocks.fields, block, rest)?;
    Some(if block.is_null() { (name.to_owned(), field) } else { (format!("{name}[{index}].{within}"), innermost) })
}
