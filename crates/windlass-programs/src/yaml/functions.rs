//! The built-in functions, apart from `fn::invoke`.

use std::collections::BTreeSet;
use std::path::Path;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use unicode_segmentation::UnicodeSegmentation;
use windlass_model::{ARCHIVE_SIGNATURE, ASSET_SIGNATURE, Map, SIGNATURE_KEY, Value, flatten_references};

use super::expression::Expression;
use super::interpolation::Accessor;
use super::read_bytes;
use super::scope::{BYTES_PER_VALUE, Scope, Taint, describe, referent};
use super::source::{self, Position};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Join,
    Split,
    Select,
    Length,
    SingleOrNone,
    ToJson,
    ToBase64,
    FromBase64,
    Sha1,
    ReadFile,
    FileBase64,
    FileBase64Sha256,
    Secret,
    Unsecret,
    StackReference,
    ResourceName,
    ResourceType,
    /// An asset or archive with this signature, whose content this key gives.
    Blob(&'static str, &'static str),
    AssetArchive,
}

pub const FUNCTIONS: [(&str, Function); 23] = [
    ("fn::join", Function::Join),
    ("fn::split", Function::Split),
    ("fn::select", Function::Select),
    ("fn::length", Function::Length),
    ("fn::singleOrNone", Function::SingleOrNone),
    ("fn::toJSON", Function::ToJson),
    ("fn::toBase64", Function::ToBase64),
    ("fn::fromBase64", Function::FromBase64),
    ("fn::sha1", Function::Sha1),
    ("fn::readFile", Function::ReadFile),
    ("fn::filebase64", Function::FileBase64),
    ("fn::filebase64sha256", Function::FileBase64Sha256),
    ("fn::secret", Function::Secret),
    ("fn::unsecret", Function::Unsecret),
    ("fn::stackReference", Function::StackReference),
    ("fn::pulumiResourceName", Function::ResourceName),
    ("fn::pulumiResourceType", Function::ResourceType),
    ("fn::stringAsset", Function::Blob(ASSET_SIGNATURE, "text")),
    ("fn::fileAsset", Function::Blob(ASSET_SIGNATURE, "path")),
    ("fn::remoteAsset", Function::Blob(ASSET_SIGNATURE, "uri")),
    ("fn::fileArchive", Function::Blob(ARCHIVE_SIGNATURE, "path")),
    ("fn::remoteArchive", Function::Blob(ARCHIVE_SIGNATURE, "uri")),
    ("fn::assetArchive", Function::AssetArchive),
];

/// An error completes a sentence that starts with the function's name.
type Result<T> = std::result::Result<T, String>;

impl Function {
    /// What its two arguments are, if it has two.
    pub fn pair(self) -> Option<&'static str> {
        match self {
            Self::Join => Some("[delimiter, list]"),
            Self::Split => Some("[delimiter, string]"),
            Self::Select => Some("[index, list]"),
            Self::StackReference => Some("[stack, output]"),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        FUNCTIONS.iter().find(|(_, function)| *function == self).map_or("", |(name, _)| name)
    }
}

impl Scope<'_> {
    pub fn call(&mut self, function: Function, argument: &Expression, at: Position) -> source::Result<Value> {
        let argument = match function {
            // A name or a type is known without the resource, so using one is no dependency.
            Function::ResourceName | Function::ResourceType => self.tracked(argument)?.value,
            _ => self.evaluate(argument)?,
        };
        self.spend(growth(function, &argument), at)?;
        self.apply(function, argument).map_err(|message| at.problem(format!("`{}` {message}", function.name())))
    }

    fn apply(&self, function: Function, argument: Value) -> Result<Value> {
        let (first, second) = pair(&argument);
        // Some look at only a part of their argument, and the rest may be secret or unknown.
        let (taint, result) = match function {
            Function::Secret => return Ok(argument.into_secret()),
            Function::Unsecret => return Ok(unsecret(argument)),
            Function::Select => (Taint::of(first), self.select(first, second)),
            Function::StackReference => (Taint::of(second), self.stack_output(first, second)),
            Function::ResourceName | Function::ResourceType => {
                (Taint { secret: argument.is_secret(), unknown: argument.is_unknown() }, identity(function, &argument))
            }
            _ => (Taint::of(&argument), compute(function, &argument, self.context.folder)),
        };
        if taint.unknown { Ok(taint.apply(Value::Unknown)) } else { Ok(taint.apply(result?)) }
    }

    fn select(&self, index: &Value, list: &Value) -> Result<Value> {
        let index = if let Value::Number(number) = index.reveal() { number.as_u64() } else { None };
        let index = index.and_then(|index| index.try_into().ok()).ok_or("needs a whole number from 0 as its index")?;
        self.access(list, &[Accessor::Index(index)], &mut BTreeSet::new()).map_err(|why| format!("failed: {why}"))
    }

    fn stack_output(&self, stack: &Value, name: &Value) -> Result<Value> {
        let path = ["outputs", text(name)?].map(|key| Accessor::Key(key.to_owned()));
        self.access(stack, &path, &mut BTreeSet::new()).map_err(|why| format!("failed: {why}"))
    }
}

/// The functions whose result depends on the whole of their argument.
fn compute(function: Function, argument: &Value, folder: &Path) -> Result<Value> {
    let (first, second) = pair(argument);
    let file = || {
        let path = folder.join(text(argument)?);
        read_bytes(&path).map_err(|cause| format!("cannot read {argument}: {cause}"))
    };
    Ok(match function {
        Function::Join => {
            let delimiter = if *first.reveal() == Value::Null { "" } else { text(first)? };
            list(second)?.iter().map(text).collect::<Result<Vec<_>>>()?.join(delimiter).into()
        }
        Function::Split => Value::Array(match (text(first)?, text(second)?) {
            ("", whole) => whole.chars().map(|c| c.to_string().into()).collect(),
            (delimiter, whole) => whole.split(delimiter).map(Value::from).collect(),
        }),
        Function::Length => Value::Number(length(argument)?.into()),
        Function::SingleOrNone => match list(argument)? {
            [_, _, ..] => return Err("needs a list of at most one item".to_owned()),
            items => items.first().cloned().unwrap_or_default(),
        },
        Function::ToJson => to_json(argument).into(),
        Function::ToBase64 => STANDARD.encode(text(argument)?).into(),
        Function::FromBase64 => {
            let bytes = STANDARD.decode(text(argument)?.replace(['\r', '\n'], "")).map_err(|_| "needs base64")?;
            String::from_utf8(bytes).map_err(|_| "decoded something that is not UTF-8")?.into()
        }
        Function::Sha1 => hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, text(argument)?.as_bytes())).into(),
        Function::ReadFile => String::from_utf8(file()?)
            .map_err(|_| format!("needs UTF-8, which {argument} is not; `fn::filebase64` reads any file"))?
            .into(),
        Function::FileBase64 => STANDARD.encode(file()?).into(),
        Function::FileBase64Sha256 => STANDARD.encode(digest(&SHA256, &file()?)).into(),
        Function::Blob(signature, key) => blob(signature, key, text(argument)?.into()),
        _ => archive(argument)?,
    })
}

/// How much larger than its argument a function's result can be, for the two where that has no small bound.
fn growth(function: Function, argument: &Value) -> usize {
    let (first, second) = pair(argument);
    match (function, first.as_str(), second.reveal()) {
        (Function::Join, Some(delimiter), Value::Array(items)) => delimiter.len().saturating_mul(items.len()),
        (Function::Split, Some(delimiter), Value::String(whole)) => whole.matches(delimiter).count() * BYTES_PER_VALUE,
        _ => 0,
    }
}

fn pair(argument: &Value) -> (&Value, &Value) {
    match argument.as_array() {
        Some([first, second]) => (first, second),
        _ => (&Value::Null, &Value::Null),
    }
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().ok_or_else(|| format!("needs a string, not {}", describe(value)))
}

fn list(value: &Value) -> Result<&[Value]> {
    value.as_array().ok_or_else(|| format!("needs a list, not {}", describe(value)))
}

fn length(value: &Value) -> Result<usize> {
    match value.reveal() {
        Value::Array(items) => Ok(items.len()),
        Value::Object(members) => Ok(members.len()),
        Value::String(text) => Ok(text.graphemes(true).count()),
        other => Err(format!("needs a list, a map or a string, not {}", describe(other))),
    }
}

fn identity(function: Function, resource: &Value) -> Result<Value> {
    let urn = referent(resource).ok_or_else(|| format!("needs a resource, not {}", describe(resource)))?;
    Ok(if function == Function::ResourceName { urn.name() } else { urn.type_token() }.into())
}

fn unsecret(value: Value) -> Value {
    match value {
        Value::Secret(inner) => unsecret(*inner),
        Value::Array(items) => Value::Array(items.into_iter().map(unsecret).collect()),
        Value::Object(members) => Value::Object(members.into_iter().map(|(key, it)| (key, unsecret(it))).collect()),
        plain => plain,
    }
}

/// Escaped as Go does it, so that a stack which Pulumi deployed shows no change.
fn to_json(value: &Value) -> String {
    let mut holder = Map::from([(String::new(), value.clone())]);
    flatten_references(&mut holder);
    let json = holder.values().find_map(Value::to_json).unwrap_or_default().to_string();
    let escape = |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json, escape)
}

fn blob(signature: &str, key: &str, content: Value) -> Value {
    Value::Object(Map::from([(SIGNATURE_KEY.to_owned(), signature.into()), (key.to_owned(), content)]))
}

fn archive(files: &Value) -> Result<Value> {
    let is_blob = |value: &Value| {
        matches!(value.get(SIGNATURE_KEY).and_then(Value::as_str), Some(ASSET_SIGNATURE | ARCHIVE_SIGNATURE))
    };
    if !files.as_object().is_some_and(|files| files.values().all(is_blob)) {
        return Err("needs a map of assets and archives".to_owned());
    }
    Ok(blob(ARCHIVE_SIGNATURE, "assets", unsecret(files.clone())))
}
