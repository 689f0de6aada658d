//! What we keep with an instance that its schema has no place for. Upstream's provider must still be able to read it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

/// The MessagePack of `{"IsImported": ` without its value. Upstream's `kubernetes_manifest` insists on that map, and
/// ignores what follows it.
const IMPORT_FLAG: &[u8] = b"\x81\xaaIsImported";
const PACKED_FALSE: u8 = 0xc2;
const PACKED_TRUE: u8 = 0xc3;

/// Empty for state that upstream wrote last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    /// The cluster that holds the object.
    pub home: Option<Home>,
    pub uid: Option<String>,
    /// The field manager that last wrote it.
    pub manager: Option<String>,
    /// The object was written, and the wait for it failed.
    pub unready: bool,
    /// The object was imported, and has not been written since.
    pub imported: bool,
    /// For each type to use as it likes. It is stored in the clear.
    pub notes: Map<String, Json>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Home {
    /// The UID of `kube-system`, if we may read it.
    pub identity: Option<String>,
    pub server: String,
}

/// The form in which upstream's resource of the same name keeps its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrivateFormat {
    Json,
    ImportFlag,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Envelope {
    windlass: Private,
}

impl Private {
    /// Anything that is not ours counts as empty.
    pub fn decode(bytes: &[u8]) -> Self {
        let (flag, json) =
            bytes.strip_prefix(IMPORT_FLAG).and_then(<[u8]>::split_first).unwrap_or((&PACKED_FALSE, bytes));
        let private = serde_json::from_slice::<Envelope>(json).unwrap_or_default().windlass;
        Self { imported: private.imported || *flag == PACKED_TRUE, ..private }
    }

    /// An empty list is not stored.
    pub fn note(&mut self, name: &str, items: Vec<Json>) {
        self.notes.remove(name);
        self.notes.extend((!items.is_empty()).then(|| (name.to_owned(), items.into())));
    }

    pub fn encode(self, format: PrivateFormat) -> Vec<u8> {
        let mut bytes = match format {
            PrivateFormat::Json => Vec::new(),
            PrivateFormat::ImportFlag => {
                [IMPORT_FLAG, &[if self.imported { PACKED_TRUE } else { PACKED_FALSE }]].concat()
            }
        };
        bytes.extend(serde_json::to_vec(&Envelope { windlass: self }).unwrap_or_default());
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_come_back_as_they_were() {
        let private = Private { uid: Some("u".into()), unready: true, ..Private::default() };
        for format in [PrivateFormat::Json, PrivateFormat::ImportFlag] {
            assert_eq!(Private::decode(&private.clone().encode(format)), private);
        }
    }

    #[test]
    fn of_upstreams_only_the_import_flag_counts() {
        assert_eq!(Private::decode(br#"{"schema_version":"1"}"#), Private::default());
        assert_eq!(Private::decode(b"null"), Private::default());
        assert!(Private::decode(b"\x81\xaaIsImported\xc3").imported);
    }
}
