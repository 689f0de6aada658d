//! YAML and JSON, read as kubectl reads them.
//!
//! [`parse`], [`read`] and [`read_file`] give plain documents, and [`objects`] turns those into Kubernetes objects.

mod dialect;
mod error;
mod files;
mod json;
mod object;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use error::{ManifestError, Problem};
pub use files::{has_manifest_extension, list_folder, read, read_file};
pub use object::{Object, objects};

const MAX_FILE_MIB: usize = 64;
const MAX_DEPTH: usize = 100;
const MAX_EXPANSION_MIB: usize = 32;

/// Where a document or an object starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub file: Arc<str>,
    pub line: usize,
    /// Its place in the list that starts at `line`, counted from 1.
    pub item: Option<usize>,
    /// What it was rendered from, if `file` is the output of Helm or Kustomize.
    pub original: Option<Arc<Original>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Original {
    pub file: String,
    pub line: Option<usize>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        self.item.map_or(Ok(()), |item| write!(f, " (item {item})"))
    }
}

/// Any value but null.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    pub source: Source,
}

/// The documents of a YAML or JSON stream, without the empty ones. `source_name` names the text in errors.
pub fn parse(text: &str, source_name: &str) -> Result<Vec<Document>, ManifestError> {
    if text.len() > MAX_FILE_MIB << 20 {
        return Err(ManifestError::TooLarge { file: source_name.to_owned() });
    }
    let file = Arc::<str>::from(source_name);
    let values = parse_values(&without_byte_order_marks(text)).map_err(|fault| fault.in_file(source_name))?;
    let document =
        |(line, value)| Document { value, source: Source { file: file.clone(), line, item: None, original: None } };
    Ok(values.into_iter().filter(|(_, value)| !value.is_null()).map(document).collect())
}

/// Each value with the line on which it starts.
fn parse_values(text: &str) -> Result<Vec<(usize, Value)>, error::Fault> {
    // The YAML parser takes a NUL for the end of its input, which would drop the objects after it in silence.
    if let Some(offset) = text.bytes().position(|byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')) {
        return Err(error::Fault::at_offset(text, offset, Problem::ControlCharacter));
    }
    let Some(members) = text.trim_start().strip_prefix('{') else { return yaml::parse(text) };
    // YAML in flow style starts with a brace too. If it is neither, a quoted first key says that JSON was meant.
    json::parse(text).or_else(|json_fault| {
        yaml::parse(text)
            .map_err(|yaml_fault| if members.trim_start().starts_with('"') { json_fault } else { yaml_fault })
    })
}

/// Files that were joined into one stream keep their marks, each at the start of a line.
fn without_byte_order_marks(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains("\n\u{feff}") { text.replace("\n\u{feff}", "\n").into() } else { text.into() }
}
