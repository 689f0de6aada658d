//! What can be wrong with a manifest. No message quotes a value, since any value may be a secret.

use std::io;
use std::path::PathBuf;

use super::{MAX_DEPTH, MAX_EXPANSION_MIB, MAX_FILE_MIB, Source};

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("cannot read {file}: {cause}")]
    Unreadable { file: String, cause: io::Error },
    #[error("the link {} leads back to {}, which contains it", link.display(), ancestor.display())]
    LinkLoop { link: PathBuf, ancestor: PathBuf },
    #[error("{} is named like a manifest, but is not a regular file", path.display())]
    NotAFile { path: PathBuf },
    #[error("{file} is larger than the limit of {MAX_FILE_MIB} MiB; split it into several files")]
    TooLarge { file: String },
    #[error("{file}:{line}:{column}: {problem}")]
    Malformed { file: String, line: usize, column: usize, problem: Problem },
    #[error("{at}: expected a Kubernetes object, with `apiVersion`, `kind` and `metadata`, but found {found}")]
    NotAnObject { at: Source, found: &'static str },
    #[error("{at}: the object has no `{field}`")]
    MissingField { at: Source, field: &'static str },
    #[error("{at}: the object has no `metadata.name`; with `generateName` alone, the next run could not recognise it")]
    GeneratedName { at: Source },
    #[error("{at}: `{field}` must be {expected}")]
    BadField { at: Source, field: &'static str, expected: &'static str },
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("the text is neither UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8")]
    Encoding,
    #[error("control characters are not allowed; if the file is UTF-16 with no byte order mark, save it as UTF-8")]
    ControlCharacter,
    #[error("invalid YAML: {0}")]
    Yaml(String),
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("values are nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("anchors and aliases expand past the limit of {MAX_EXPANSION_MIB} MiB")]
    TooMuchExpansion,
    #[error("an alias cannot be used inside the value that it names")]
    RecursiveAlias,
    #[error("a key must be a string, a number or a boolean; if this is a template's placeholder, render it first")]
    BadKey,
    #[error("`<<` takes a mapping, or a list of mappings")]
    BadMerge,
    #[error("the value does not fit its tag `!!{0}`")]
    WrongTag(String),
    #[error("JSON has no infinity and no NaN; put the value in quotes if it is a string")]
    NotFinite,
}

/// A problem and its place in a text. Lines and columns count from 1.
#[derive(Debug)]
pub(super) struct Fault {
    pub line: usize,
    pub column: usize,
    pub problem: Problem,
}

impl Fault {
    pub fn at_offset(text: &str, offset: usize, problem: Problem) -> Self {
        let before = &text[..offset];
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        Self { line: before.matches('\n').count() + 1, column, problem }
    }

    pub fn in_file(self, file: &str) -> ManifestError {
        ManifestError::Malformed { file: file.to_owned(), line: self.line, column: self.column, problem: self.problem }
    }
}
