//! A stack's tags. They are labels for people and scripts, so they have a file of their own and no history.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::stack::Stack;

pub(crate) const TAGS: &str = "tags";
/// Pulumi's limits, in characters.
const LONGEST_NAME: usize = 40;
const LONGEST_VALUE: usize = 256;

pub type Tags = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
struct TagFile {
    /// A file that an earlier stack of this name left behind is not this one's.
    lineage: String,
    tags: Tags,
}

pub(crate) fn read(stack: &Stack, lineage: &str) -> Result<Tags, Error> {
    let Some(found) = stack.storage().get(&stack.name, TAGS)? else { return Ok(Tags::new()) };
    let file: TagFile = serde_json::from_slice(&found.bytes).map_err(|cause| Error::DamagedTags {
        file: stack.storage().locate(&stack.name, TAGS),
        cause: cause.to_string(),
    })?;
    Ok(if file.lineage == lineage { file.tags } else { Tags::new() })
}

/// The caller holds the lock.
pub(crate) fn write(stack: &Stack, lineage: &str, tags: Tags) -> Result<(), Error> {
    let storage = stack.storage();
    if tags.is_empty() {
        return storage.delete(&stack.name, TAGS);
    }
    let bytes = serde_json::to_vec(&TagFile { lineage: lineage.to_owned(), tags })?;
    let version = storage.get(&stack.name, TAGS)?.map(|found| found.version);
    let written = storage.put_own(&stack.name, TAGS, &bytes, version.as_ref())?;
    written.map(drop).ok_or(Error::LockLost("another run has changed the stack's tags"))
}

/// `None` removes the tag.
pub(crate) fn set(stack: &Stack, name: String, value: Option<String>) -> Result<(), Error> {
    let lineage = stack.head()?.0.lineage;
    let mut tags = read(stack, &lineage)?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
    let problem = match value {
        Some(_) if !(1..=LONGEST_NAME).contains(&name.len()) || !name.bytes().all(is_allowed) => {
            "it must be 1 to 40 characters from A-Z, a-z, 0-9, '_', '.', ':' and '-'"
        }
        Some(value) if value.chars().count() > LONGEST_VALUE => "its value is longer than 256 characters",
        value => {
            tags.remove(&name);
            tags.extend(value.map(|value| (name, value)));
            return write(stack, &lineage, tags);
        }
    };
    Err(Error::InvalidName { kind: "tag", name, problem })
}
