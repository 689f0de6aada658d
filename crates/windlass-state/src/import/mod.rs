//! Reads Pulumi's deployment format, versions 3 and 4, as `stack export` prints it or as a checkpoint holds it.

mod entries;
mod fields;
mod secrets;

use std::io::{self, Read};

use windlass_model::{EntryId, Record, Resource, Snapshot, Value};

use crate::format::{MAX_DEPTH, parse_json};
use crate::{Keyring, SecretError, StackName};
use fields::Fields;
use secrets::Secrets;

const MAX_MEBIBYTES: u64 = 256;
/// The levels of a deployment above a resource's properties.
const ENVELOPE_DEPTH: usize = 8;
const FEATURES: [&str; 5] = ["hooks", "refreshBeforeUpdate", "replaceWith", "taint", "views"];

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read the deployment: {0}")]
    Unreadable(#[from] io::Error),
    #[error("the deployment is larger than {MAX_MEBIBYTES} MiB")]
    TooLarge,
    #[error("the deployment is not text in UTF-8, or in UTF-16 with a byte order mark")]
    NotText,
    #[error("the deployment is not valid JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("the deployment is malformed: {0}")]
    Malformed(String),
    #[error(
        "the deployment has version {0}, and Windlass reads versions 3 and 4; update an older stack with Pulumi once, \
         or upgrade Windlass for a newer one"
    )]
    Version(String),
    #[error("the deployment uses Pulumi's feature `{0}`, which Windlass does not have")]
    Feature(String),
    #[error(
        "the deployment's secrets are encrypted by the `{0}` provider, and Windlass decrypts only with a passphrase. \
         Run `pulumi stack change-secrets-provider passphrase` first, which converts the stack's configuration too, or \
         import the output of `pulumi stack export --show-secrets`"
    )]
    SecretsProvider(String),
    #[error(
        "cannot decrypt the deployment's secrets: {0}. If they have another passphrase than this stack's, export them \
         with --show-secrets"
    )]
    Secret(#[from] SecretError),
}

/// A stack's resources, with their secrets decrypted.
pub struct Deployment {
    /// An entry's id is its position.
    resources: Vec<Resource>,
    /// The salt that its secrets were decrypted with.
    pub salt: Option<String>,
    /// What makes importing it dangerous, or would be lost. These need the user's consent.
    pub problems: Vec<String>,
    /// What is worth a warning.
    pub remarks: Vec<String>,
}

impl Deployment {
    /// The keyring is used only if there is ciphertext.
    pub fn read(source: impl Read, name: &StackName, keyring: &Keyring) -> Result<Self, ImportError> {
        let bytes = read_limited(source)?;
        let (text, _, false) = encoding_rs::UTF_8.decode(&bytes) else { return Err(ImportError::NotText) };
        let document = parse_json(&text, MAX_DEPTH + ENVELOPE_DEPTH).map_err(ImportError::NotJson)?;
        let mut deployment = unwrap(Fields::of(document, "the top level")?)?;
        let secrets = Secrets::new(deployment.take("secrets_providers"), keyring);
        let mut read = entries::read(deployment.list("resources")?, deployment.list("pending_operations")?, &secrets)?;
        read.salt = secrets.salt_used();
        read.problems.extend(deployment.unread(&["manifest", "metadata"]));

        let is_foreign = |it: &&Resource| (it.urn.project(), it.urn.stack()) != (name.project(), name.stack());
        read.problems.extend(read.resources.iter().find(is_foreign).map(|Resource { urn, .. }| {
            format!("{urn} is from a different stack than '{}' of project '{}'", name.stack(), name.project())
        }));
        Ok(read)
    }

    /// Lets `adapt` rewrite each resource, given its provider.
    pub fn adapt(&mut self, adapt: impl Fn(&mut Resource, Option<&Resource>)) {
        for index in 0..self.resources.len() {
            let provider = self.resources[index].links.provider.map(|id| self.resources[id.0 as usize].clone());
            adapt(&mut self.resources[index], provider.as_ref());
        }
    }

    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    pub(crate) fn into_snapshot(self, lineage: String) -> Snapshot {
        let mut snapshot = Snapshot::new(lineage);
        (0..).zip(self.resources).for_each(|(id, resource)| snapshot.apply(Record::Put(EntryId(id), resource.into())));
        snapshot
    }
}

pub(crate) fn read_limited(source: impl Read) -> Result<Vec<u8>, ImportError> {
    let (mut bytes, limit) = (Vec::new(), MAX_MEBIBYTES << 20);
    if source.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(ImportError::TooLarge);
    }
    Ok(bytes)
}

/// The deployment inside a versioned export or checkpoint.
fn unwrap(mut document: Fields) -> Result<Fields, ImportError> {
    let not_an_export = || ImportError::Malformed("it needs the `version` and `deployment` of `stack export`".into());
    let version = document.take("version").ok_or_else(not_an_export)?.to_string();
    if version != "3" && version != "4" {
        return Err(ImportError::Version(version));
    }
    if let Some(feature) = document.texts("features")?.into_iter().find(|it| !FEATURES.contains(&it.as_str())) {
        return Err(ImportError::Feature(feature));
    }
    let deployment = match (document.take("deployment"), document.take("checkpoint")) {
        (Some(deployment), _) => deployment,
        // A stack that was never updated has no deployment.
        (None, Some(checkpoint)) => {
            Fields::of(checkpoint, "`checkpoint`")?.take("latest").unwrap_or(Value::Object([].into()))
        }
        (None, None) => return Err(not_an_export()),
    };
    Fields::of(deployment, "`deployment`")
}
