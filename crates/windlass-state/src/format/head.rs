//! A stack's head, the one file that is ever replaced, and its configuration files. Frozen, like the rest of version 1.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use windlass_model::{Map, Value};

use super::lines::{LineReader, LineWriter};
use super::value::{self, Encrypted, Json, Properties};
use super::{Fault, decode};
use crate::{Crypter, Error, Keyring, SecretError};

/// Names the files that make up a stack. Replacing it is the step that publishes them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Head {
    pub lineage: String,
    /// New for each write, so that no two heads are alike.
    pub nonce: String,
    /// What a removed stack leaves on storage that cannot delete conditionally.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub salt: Option<String>,
    /// By serial, so the last is the current one. Serial 0 is the empty state, and has no file.
    pub snapshots: BTreeMap<u64, String>,
    /// Continues the current snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journal: Option<String>,
    /// The journal that led to the current snapshot. With the snapshot before, it is that one's backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folded: Option<String>,
    /// The empty segments that close journals against writers who lost their lease.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seals: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Oldest first.
    pub updates: Vec<Update>,
}

/// The Pulumi stack that a stack was copied from, and which must not change while the copy is in use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// The URL of Pulumi's backend. `None` if it shares its place with ours, wherever that is reached from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    pub project: String,
    pub stack: String,
    /// The SHA-256 of its checkpoint, in hex.
    pub digest: String,
}

/// An entry of a stack's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    /// Counts from 1.
    pub version: u64,
    /// Pulumi's name for the operation, such as `update` or `destroy`.
    pub kind: String,
    pub message: String,
    /// Who ran it, as `user@host`.
    pub author: String,
    pub started: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    /// `None` while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// How many steps of each kind it finished.
    pub changes: BTreeMap<String, usize>,
    /// Of the snapshot that it left. `None` until its journal is folded into one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) serial: Option<u64>,
    /// The file that holds its configuration, if it had any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) config: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Succeeded,
    Failed,
    Cancelled,
    /// It never said how it ended: it was killed, or lost the lock or the storage.
    Lost,
}

impl Head {
    pub fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        decode_only_line(bytes)
    }

    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        encode_only_line(self)
    }

    pub fn serial(&self) -> u64 {
        self.snapshots.last_key_value().map_or(0, |(serial, _)| *serial)
    }

    /// The snapshots, journals and configurations in use.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        let configs = self.updates.iter().filter_map(|update| update.config.as_ref());
        self.snapshots.values().chain(&self.journal).chain(&self.folded).chain(configs)
    }
}

/// The configuration that an update ran with.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigLine<P> {
    #[serde(skip_serializing_if = "Option::is_none")]
    salt: Option<String>,
    config: P,
}

pub(crate) struct StoredConfig(ConfigLine<Properties>);

impl StoredConfig {
    /// The key may be absent if there is no secret.
    pub fn encode(config: &Map, crypter: Option<&Crypter>) -> Result<Vec<u8>, Error> {
        let salt = crypter.map(|crypter| crypter.salt().to_owned());
        encode_only_line(&ConfigLine { salt, config: Json(config, Encrypted(crypter)) })
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Fault> {
        decode_only_line(bytes).map(Self)
    }

    /// Without a keyring, each secret holds the text `[secret]`.
    pub fn open(self, keyring: Option<&Keyring>) -> Result<Map, SecretError> {
        let ConfigLine { salt, config: Properties(mut config) } = self.0;
        let open = |envelope: &Value| match keyring {
            Some(keyring) => {
                value::decrypt(envelope, &keyring.unlock(Some(salt.as_deref().ok_or(SecretError::MalformedSalt)?))?)
            }
            None => Ok("[secret]".into()),
        };
        config.values_mut().try_for_each(|value| decode::open_within(value, &open))?;
        Ok(config)
    }
}

fn encode_only_line(line: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut out = Vec::new();
    LineWriter::start(&mut out).write(&mut out, line)?;
    Ok(out)
}

fn decode_only_line<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Fault> {
    let mut lines = LineReader::start(bytes)?;
    let line = lines.require()?;
    lines.finish().map(|()| line)
}
