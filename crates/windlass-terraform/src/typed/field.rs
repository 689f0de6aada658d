//! The language of the tables: one [`Field`] says how an attribute or a block looks in Terraform and in the API.

use std::borrow::Cow;

use super::codec::Codec;
use crate::schema::Presence;
use crate::value::Value;

#[derive(Clone)]
pub struct Field {
    pub name: &'static str,
    /// The member of the API object. `None` for what only Terraform knows.
    pub api: Option<Cow<'static, str>>,
    pub shape: Shape,
    pub presence: Presence,
    pub default: Value,
    pub replaces: Replaces,
    pub zero: Zero,
    /// Judges the enclosing block. Where it fails, the field is not sent.
    pub only_if: Option<fn(&Value) -> bool>,
    pub check: Option<Check>,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
}

#[derive(Clone)]
pub enum Shape {
    Scalar(Codec),
    List(Codec),
    Set(Codec),
    Map(Codec),
    Blocks(Blocks),
}

#[derive(Clone)]
pub struct Blocks {
    pub fields: Vec<Field>,
    /// Whether the API has an array here, or one object.
    pub is_array: bool,
    pub is_set: bool,
    pub at_most_one: bool,
    /// The members by which server-side apply tells items apart, where the API itself lets them repeat.
    pub apply_key: &'static [&'static str],
    /// Rewrites the blocks as the API holds them, where several spellings mean the same.
    pub canonical: Option<Rewrite>,
}

type Rewrite = fn(&[Value]) -> Vec<Value>;

/// Which changes need a new object.
#[derive(Clone, Copy)]
pub enum Replaces {
    Never,
    Always,
    /// Adding or removing a block does. Within one, its fields decide.
    OnCount,
    /// Given the enclosing block before and after.
    If(fn(&Value, &Value) -> bool),
}

/// How nothing (`""`, `0`, `false`, an empty block) travels. State does not tell it from a value that was never set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zero {
    Omitted,
    /// The API tells it from an absent value, and has always been sent it. Leaving it out would change pod templates.
    Sent,
    /// An absent value is read as the default.
    Implied,
    /// The server puts an empty object here by itself, which is read as no block.
    Sparse,
    /// The server fills this block in by itself, and it is read only if the state has it.
    Unlisted,
}

/// What is refused before any request. The server checks the rest.
#[derive(Clone, Copy)]
pub enum Check {
    OneOf(&'static [&'static str]),
    Between(i64, i64),
    /// A test of the text, and what it must be.
    Text(fn(&str) -> bool, &'static str),
    /// In the schema, but with no counterpart in the API. Says what to do.
    Refused(&'static str),
}

pub fn string(name: &'static str) -> Field {
    Field::new(name, Shape::Scalar(Codec::Text))
}

pub fn int(name: &'static str) -> Field {
    Field::new(name, Shape::Scalar(Codec::Int))
}

pub fn flag(name: &'static str) -> Field {
    Field::new(name, Shape::Scalar(Codec::Bool))
}

/// An integer that is written as a string, so that zero differs from none.
pub fn int_string(name: &'static str) -> Field {
    Field::new(name, Shape::Scalar(Codec::IntText))
}

pub fn int_or_string(name: &'static str) -> Field {
    Field::new(name, Shape::Scalar(Codec::IntOrText))
}

pub fn file_mode(name: &'static str) -> Field {
    Field::new(name, Shape::Scalar(Codec::Octal))
}

pub fn quantity(name: &'static str) -> Field {
    Field::new(name, Shape::Scalar(Codec::Quantity))
}

/// An object of the API.
pub fn block(name: &'static str, fields: Vec<Field>) -> Field {
    let blocks = Blocks { fields, is_array: false, is_set: false, at_most_one: true, apply_key: &[], canonical: None };
    Field::new(name, Shape::Blocks(blocks))
}

/// An array of objects, which the API names in the plural.
pub fn blocks(name: &'static str, fields: Vec<Field>) -> Field {
    let mut field = block(name, fields).with_blocks(|blocks| (blocks.is_array, blocks.at_most_one) = (true, false));
    if let Some(api) = field.api.as_mut().filter(|api| !api.ends_with('s')) {
        api.to_mut().push('s');
    }
    field
}

/// The fields for a place where the API lets them all change.
pub fn updatable(mut fields: Vec<Field>) -> Vec<Field> {
    for field in &mut fields {
        field.replaces = Replaces::Never;
        if let Shape::Blocks(blocks) = &mut field.shape {
            blocks.fields = updatable(std::mem::take(&mut blocks.fields));
        }
    }
    fields
}

/// The fields with one of them altered.
pub fn altered(mut fields: Vec<Field>, name: &str, alter: fn(Field) -> Field) -> Vec<Field> {
    if let Some(position) = fields.iter().position(|field| field.name == name) {
        let field = fields.remove(position);
        fields.insert(position, alter(field));
    }
    fields
}

pub fn camel_case(name: &'static str) -> Cow<'static, str> {
    let Some((first, rest)) = name.split_once('_') else { return name.into() };
    let mut camel = first.to_owned();
    for word in rest.split('_') {
        let mut letters = word.chars();
        camel.extend(letters.next().map(|initial| initial.to_ascii_uppercase()));
        camel.push_str(letters.as_str());
    }
    camel.into()
}

impl Field {
    fn new(name: &'static str, shape: Shape) -> Self {
        Self {
            name,
            api: Some(camel_case(name)),
            shape,
            presence: Presence::Optional,
            default: Value::Null,
            replaces: Replaces::Never,
            zero: Zero::Omitted,
            only_if: None,
            check: None,
            sensitive: false,
            write_only: false,
            deprecated: false,
        }
    }

    pub fn list(self) -> Self {
        self.collected(Shape::List)
    }

    pub fn set(self) -> Self {
        self.collected(Shape::Set).with_blocks(|blocks| blocks.is_set = true)
    }

    pub fn map(self) -> Self {
        self.collected(Shape::Map)
    }

    /// Its name in the API, where that is not the camel case of its own.
    pub fn api(self, name: &'static str) -> Self {
        Self { api: Some(name.into()), ..self }
    }

    /// Neither sent nor read.
    pub fn local(self) -> Self {
        Self { api: None, ..self }
    }

    pub fn required(self) -> Self {
        Self { presence: Presence::Required, ..self }
    }

    /// Only read.
    pub fn computed(self) -> Self {
        Self { presence: Presence::Computed, ..self }
    }

    /// Where the configuration is silent, the server chooses, and what it has is kept.
    pub fn or_computed(self) -> Self {
        Self { presence: Presence::OptionalComputed, ..self }
    }

    pub fn default(self, value: impl Into<Value>) -> Self {
        Self { default: value.into(), ..self }
    }

    pub fn replaces(self) -> Self {
        Self { replaces: Replaces::Always, ..self }
    }

    pub fn replaces_on_count(self) -> Self {
        Self { replaces: Replaces::OnCount, ..self }
    }

    pub fn replaces_if(self, test: fn(&Value, &Value) -> bool) -> Self {
        Self { replaces: Replaces::If(test), ..self }
    }

    /// See [`Zero::Sent`].
    pub fn always(self) -> Self {
        Self { zero: Zero::Sent, ..self }
    }

    /// See [`Zero::Implied`].
    pub fn implied(self) -> Self {
        Self { zero: Zero::Implied, ..self }
    }

    /// See [`Zero::Sparse`].
    pub fn sparse(self) -> Self {
        Self { zero: Zero::Sparse, ..self }
    }

    /// See [`Zero::Unlisted`].
    pub fn unlisted(self) -> Self {
        Self { zero: Zero::Unlisted, ..self }
    }

    pub fn only_if(self, test: fn(&Value) -> bool) -> Self {
        Self { only_if: Some(test), ..self }
    }

    pub fn check(self, check: Check) -> Self {
        Self { check: Some(check), ..self }
    }

    pub fn one_of(self, values: &'static [&'static str]) -> Self {
        self.check(Check::OneOf(values))
    }

    /// One of `values`, and by default the first.
    pub fn choice(self, values: &'static [&'static str]) -> Self {
        self.one_of(values).default(values.first().copied())
    }

    pub fn at_least(self, minimum: i64) -> Self {
        self.check(Check::Between(minimum, i64::MAX))
    }

    pub fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    pub fn write_only(self) -> Self {
        Self { write_only: true, ..self.local() }
    }

    pub fn deprecated(self) -> Self {
        Self { deprecated: true, ..self }
    }

    /// The schema lets the block repeat, though the API has room for the first only.
    pub fn unlimited(self) -> Self {
        self.with_blocks(|blocks| blocks.at_most_one = false)
    }

    pub fn at_most_one(self) -> Self {
        self.with_blocks(|blocks| blocks.at_most_one = true)
    }

    pub fn apply_key(self, key: &'static [&'static str]) -> Self {
        self.with_blocks(|blocks| blocks.apply_key = key)
    }

    pub fn canonical(self, rewrite: Rewrite) -> Self {
        self.with_blocks(|blocks| blocks.canonical = Some(rewrite))
    }

    fn collected(self, shape: fn(Codec) -> Shape) -> Self {
        match self.shape {
            Shape::Scalar(codec) => Self { shape: shape(codec), ..self },
            _ => self,
        }
    }

    fn with_blocks(mut self, alter: impl FnOnce(&mut Blocks)) -> Self {
        if let Shape::Blocks(blocks) = &mut self.shape {
            alter(blocks);
        }
        self
    }

    pub fn blocks(&self) -> Option<&Blocks> {
        if let Shape::Blocks(blocks) = &self.shape { Some(blocks) } else { None }
    }

    pub fn sends_zero(&self) -> bool {
        self.zero == Zero::Sent
    }

    pub fn applies_to(&self, enclosing: &Value) -> bool {
        self.only_if.is_none_or(|test| test(enclosing))
    }
}
