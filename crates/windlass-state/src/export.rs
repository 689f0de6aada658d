//! State in Pulumi's deployment format: version 3, or version 4 if it uses a feature that older Pulumis would lose.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::json;
use windlass_model::{EntryId, Map, Record, Resource, Role, SIGNATURE_KEY, Snapshot, Stage, Timeouts, Urn, Value};

use crate::format::{Clear, Dialect, Json, Stored, split_envelope};
use crate::{Error, Keyring};

pub(crate) const SECRET_SIGNATURE: &str = "1b47061264138c4ac30d75fd1eb44270";

/// What the snapshot's secrets hold, and so how they are exported.
#[derive(Clone, Copy)]
enum Secrets {
    Envelopes,
    Decrypted,
}

impl Dialect for Secrets {
    fn secret<S: Serializer>(self, content: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        let (field, text) = match self {
            Self::Envelopes => ("ciphertext", split_envelope(content).map_err(S::Error::custom)?.0.to_owned()),
            Self::Decrypted => ("plaintext", serde_json::to_string(&Json(content, Clear)).map_err(S::Error::custom)?),
        };
        serializer.collect_map([(SIGNATURE_KEY, SECRET_SIGNATURE), (field, &text)])
    }
}

#[derive(Serialize)]
struct Export<'a> {
    version: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    features: Vec<&'static str>,
    deployment: Deployment<'a>,
}

#[derive(Serialize)]
struct Deployment<'a> {
    manifest: serde_json::Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    secrets_providers: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<Exported<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pending_operations: Vec<Operation<'a>>,
}

#[derive(Serialize)]
struct Operation<'a> {
    resource: Exported<'a>,
    r#type: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Exported<'a> {
    urn: &'a str,
    custom: bool,
    #[serde(skip_serializing_if = "is_false")]
    delete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    r#type: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<Json<'a, Map, Secrets>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Option<Json<'a, Map, Secrets>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<&'a str>,
    #[serde(skip_serializing_if = "is_false")]
    protect: bool,
    #[serde(skip_serializing_if = "is_false")]
    external: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    dependencies: BTreeSet<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    init_errors: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    property_dependencies: BTreeMap<&'a str, BTreeSet<&'a str>>,
    #[serde(skip_serializing_if = "is_false")]
    pending_replacement: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    additional_secret_outputs: &'a [String],
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    custom_timeouts: BTreeMap<&'static str, f64>,
    #[serde(rename = "importID", skip_serializing_if = "Option::is_none")]
    import_id: Option<&'a str>,
    #[serde(skip_serializing_if = "is_false")]
    retain_on_delete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    created: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    modified: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ignore_changes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replace_on_changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted_with: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    replace_with: BTreeSet<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replacement_trigger: Option<Json<'a, Value, Secrets>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    resource_hooks: &'a BTreeMap<String, Vec<String>>,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

pub(crate) fn deployment(
    stored: Stored,
    show_secrets: Option<&Keyring>,
    adapt: fn(&mut Resource),
) -> Result<String, Error> {
    let version = env!("CARGO_PKG_VERSION");
    let magic = hex::encode(digest(&SHA256, version.as_bytes()));
    let manifest = json!({"time": stored.updated.unwrap_or_else(Timestamp::now), "magic": magic, "version": version});
    let secrets_providers = stored.salt.as_ref().map(|salt| json!({"type": "passphrase", "state": {"salt": salt}}));
    let (mut snapshot, secrets) = match show_secrets {
        Some(keyring) => (stored.decrypt(keyring)?, Secrets::Decrypted),
        None => (stored.snapshot, Secrets::Envelopes),
    };
    for (id, resource) in snapshot.clone().entries() {
        let mut resource = Resource::clone(resource);
        adapt(&mut resource);
        snapshot.apply(Record::Put(id, resource.into()));
    }
    let mut deployment = Deployment { manifest, secrets_providers, resources: vec![], pending_operations: vec![] };
    let mut exporter = Exporter { snapshot: &snapshot, secrets, listed: HashSet::new() };
    for (_, resource) in snapshot.in_dependency_order() {
        if let Some(r#type) = pending_operation(&resource.stage) {
            deployment.pending_operations.push(Operation { resource: exporter.export(resource), r#type });
        }
        if resource.stage != Stage::Creating {
            deployment.resources.push(exporter.export(resource));
            exporter.listed.insert(&resource.urn);
        }
    }
    let features = features(&deployment.resources);
    let version = if features.is_empty() { 3 } else { 4 };
    Ok(serde_json::to_string_pretty(&Export { version, features, deployment })? + "\n")
}

fn features(resources: &[Exported<'_>]) -> Vec<&'static str> {
    let features = [
        ("hooks", resources.iter().any(|resource| !resource.resource_hooks.is_empty())),
        ("replaceWith", resources.iter().any(|resource| !resource.replace_with.is_empty())),
    ];
    features.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)).collect()
}

fn pending_operation(stage: &Stage) -> Option<&'static str> {
    match stage {
        Stage::Creating => Some("creating"),
        Stage::Updating => Some("updating"),
        Stage::Deleting => Some("deleting"),
        Stage::Unready(_) | Stage::Ready | Stage::Deleted => None,
    }
}

struct Exporter<'a> {
    snapshot: &'a Snapshot,
    secrets: Secrets,
    /// Pulumi refuses a reference to a URN that does not come earlier in the list.
    listed: HashSet<&'a Urn>,
}

impl<'a> Exporter<'a> {
    fn export(&self, resource: &'a Resource) -> Exported<'a> {
        let Resource { links, options, .. } = resource;
        let properties = |map: &'a Map| (!map.is_empty()).then_some(Json(map, self.secrets));
        let urns = |ids: &BTreeSet<EntryId>| ids.iter().filter_map(|id| self.urn(*id)).collect();
        let provider = links.provider.and_then(|id| self.snapshot.get(id));
        Exported {
            urn: resource.urn.as_str(),
            custom: resource.role != Role::Component,
            delete: resource.superseded,
            id: resource.id.as_deref(),
            r#type: resource.urn.type_token(),
            inputs: properties(&resource.inputs),
            outputs: properties(&resource.outputs),
            parent: links.parent.and_then(|id| self.urn(id)),
            protect: options.protect,
            external: resource.role == Role::External,
            dependencies: urns(&links.dependencies),
            init_errors: if let Stage::Unready(reason) = &resource.stage { Some([reason]) } else { None },
            provider: provider.map(|provider| format!("{}::{}", provider.urn, provider.id.as_deref().unwrap_or(""))),
            property_dependencies: links.property_dependencies.iter().map(|(name, ids)| (&**name, urns(ids))).collect(),
            pending_replacement: resource.stage == Stage::Deleted,
            additional_secret_outputs: &options.additional_secret_outputs,
            custom_timeouts: seconds(options.timeouts),
            import_id: options.import_id.as_deref(),
            retain_on_delete: options.retain_on_delete,
            created: resource.created,
            modified: resource.modified,
            ignore_changes: options.ignore_changes.iter().map(ToString::to_string).collect(),
            replace_on_changes: options.replace_on_changes.iter().map(ToString::to_string).collect(),
            deleted_with: links.deleted_with.and_then(|id| self.urn(id)),
            replace_with: urns(&links.replace_with),
            replacement_trigger: options.replacement_trigger.values().next().map(|value| Json(value, self.secrets)),
            resource_hooks: &options.hooks,
        }
    }

    fn urn(&self, id: EntryId) -> Option<&'a str> {
        self.listed.get(&self.snapshot.get(id)?.urn).map(|urn| urn.as_str())
    }
}

fn seconds(Timeouts { create, update, delete }: Timeouts) -> BTreeMap<&'static str, f64> {
    let named = [("create", create), ("update", update), ("delete", delete)];
    named.into_iter().filter_map(|(name, limit)| Some((name, limit.as_ref().map(Duration::as_secs_f64)?))).collect()
}
