//! Values as they are written: literals, interpolations and calls.

use windlass_model::Value;

use super::functions::{FUNCTIONS, Function};
use super::interpolation::{self, Accessor, Piece};
use super::source::{Position, Result, suggestion};
use super::template::Parser;
use super::tree::{Content, Key, Node};

pub struct Expression {
    pub at: Position,
    pub form: Form,
}

pub enum Form {
    Literal(Value),
    List(Vec<Expression>),
    Object(Vec<(Expression, Expression)>),
    /// Literals and references, to be joined.
    Text(Vec<Expression>),
    Reference {
        entry: usize,
        path: Vec<Accessor>,
        written: String,
    },
    Call(Function, Box<Expression>),
}

impl Expression {
    /// The whole value of an entry.
    pub fn entry(entry: usize, at: Position) -> Self {
        Self { at, form: Form::Reference { entry, path: Vec::new(), written: String::new() } }
    }
}

impl Parser<'_> {
    pub fn optional(&mut self, node: Option<&Node>) -> Result<Option<Expression>> {
        node.map(|node| self.expression(node)).transpose()
    }

    pub fn expression(&mut self, node: &Node) -> Result<Expression> {
        let form = match &node.content {
            Content::Scalar(Value::String(text)) => return self.string(text, node.at),
            Content::Scalar(value) => Form::Literal(value.clone()),
            Content::List(items) => Form::List(items.iter().map(|item| self.expression(item)).collect::<Result<_>>()?),
            Content::Map(members) => match members.iter().find(|(key, _)| function_name(key).is_some()) {
                Some((key, argument)) if members.len() == 1 => return self.function(key, argument),
                Some((key, _)) => {
                    let message = format!("`{}` must be the only key of its map; check the indentation", key.text);
                    return Err(key.at.problem(message));
                }
                None => {
                    let member = |(key, value): &(Key, Node)| -> Result<_> {
                        Ok((self.string(&key.text, key.at)?, self.expression(value)?))
                    };
                    Form::Object(members.iter().map(member).collect::<Result<_>>()?)
                }
            },
        };
        Ok(Expression { at: node.at, form })
    }

    fn string(&mut self, text: &str, at: Position) -> Result<Expression> {
        let pieces = interpolation::split(text).map_err(|message| at.problem(message))?;
        let form = |piece| match piece {
            Piece::Text(text) => Form::Literal(Value::String(text)),
            Piece::Access { name, path, written } => {
                Form::Reference { entry: self.resolve(&name, at, written), path, written: written.to_owned() }
            }
        };
        let mut parts: Vec<_> = pieces.into_iter().map(form).map(|form| Expression { at, form }).collect();
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expression { at, form: Form::Text(parts) } })
    }

    fn function(&mut self, key: &Key, argument: &Node) -> Result<Expression> {
        let (at, name) = (key.at, function_name(key).unwrap_or_default());
        if key.is("fn::invoke") {
            return self.invoke(at, argument);
        }
        if name.contains(':') {
            return self.call(at, name, Some(argument).filter(|argument| !argument.is_null()), None, None);
        }
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| key.is(known)) else {
            let known = FUNCTIONS.iter().map(|(known, _)| *known).chain(["fn::invoke"]);
            return Err(at.problem(format!("there is no function `{}`{}", key.text, suggestion(&key.text, known))));
        };
        let argument = match (function.pair(), &argument.content) {
            (None, _) => self.expression(argument)?,
            (Some(_), Content::List(items)) if items.len() == 2 && function == Function::StackReference => {
                let stack = self.stack_reference(items[0].literal("fn::stackReference's stack")?, at);
                Expression { at, form: Form::List(vec![stack, self.expression(&items[1])?]) }
            }
            (Some(_), Content::List(items)) if items.len() == 2 => self.expression(argument)?,
            (Some(pair), _) => return Err(at.problem(format!("`{}` takes a list of two: {pair}", key.text))),
        };
        Ok(Expression { at, form: Form::Call(function, Box::new(argument)) })
    }
}

fn function_name(key: &Key) -> Option<&str> {
    key.text.split_at_checked(4).filter(|(prefix, _)| prefix.eq_ignore_ascii_case("fn::")).map(|(_, name)| name)
}
