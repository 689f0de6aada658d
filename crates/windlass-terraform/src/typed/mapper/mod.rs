//! Everything that walks a table: schema, validation, plan, and the two conversions. None of it knows a kind or does I/O.
//!
//! State follows the habits of the SDK that upstream is built on: a scalar that was never set reads as `""`, `0` or
//! `false`, and null means the same as empty. So values are compared with [`same`], never with `==`.

mod attribute;
mod compare;
mod expand;
mod flatten;
mod plan;
mod schema;
#[cfg(test)]
mod tests;
mod validate;

pub use attribute::attribute_at;
pub use compare::same_block;
pub use expand::{Live, expand, repeats_a_key};
pub use flatten::flatten;
pub use plan::{plan, rebase, replacements};
pub use schema::schema;
pub use validate::validate;
