//! What a package's schema says that its SDKs would act on: full tokens, components, secrets and former types.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::OnceCell;
use windlass_engine::{Alias, AliasParent, Monitor};
use windlass_model::{Map, Urn};

use super::request::Request;
use super::token::{self, PROVIDER_PREFIX};

/// By package. They outlast a run, since a large one takes seconds to fetch and an update follows its preview.
#[derive(Default)]
pub struct Schemas(Mutex<HashMap<String, Arc<Fetched>>>);

type Fetched = OnceCell<Result<Schema, String>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schema {
    provider: Option<Type>,
    resources: BTreeMap<String, Type>,
    functions: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Type {
    is_component: bool,
    input_properties: BTreeMap<String, Property>,
    properties: BTreeMap<String, Property>,
    aliases: Vec<FormerType>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Property {
    secret: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum FormerType {
    Token(String),
    Spelt { r#type: Option<String> },
}

impl Schemas {
    /// A package's first request chooses the plugin that is asked. An explicit provider comes before its resources.
    pub async fn complete(&self, request: &mut Request, monitor: &Monitor) -> Result<(), String> {
        let (token, placement) = match &*request {
            Request::Nothing(_) => return Ok(()),
            Request::Register(it) => (&it.type_token, &it.placement),
            Request::Read(it) => (&it.type_token, &it.placement),
            Request::Invoke(it, _) => (&it.token, &it.placement),
        };
        let package = token.strip_prefix(PROVIDER_PREFIX).unwrap_or(token::package(token));
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(package.to_owned()).or_default().clone();
        let schema = cell.get_or_init(|| fetch(package, &placement.plugin, monitor)).await;
        schema.as_ref().map_err(|cause| format!("cannot read the schema of `{package}`: {cause}"))?.complete(request);
        Ok(())
    }
}

async fn fetch(package: &str, plugin: &Map, monitor: &Monitor) -> Result<Schema, String> {
    if package == "pulumi" {
        return Ok(Schema::default());
    }
    let settings = monitor.settings();
    let provider =
        Urn::new(&settings.stack, &settings.project, None, &format!("{PROVIDER_PREFIX}{package}"), "default");
    let provider = provider.map_err(|error| error.to_string())?;
    match settings.providers.schema(&provider, plugin, monitor.reporter()).await.map_err(|error| error.message)? {
        Some(json) => serde_json::from_str(&json).map_err(|error| error.to_string()),
        None => Ok(Schema::default()),
    }
}

impl Schema {
    /// What it does not know is left as written, for the provider to judge.
    pub fn complete(&self, request: &mut Request) {
        match request {
            Request::Nothing(_) => {}
            Request::Invoke(it, _) => drop(resolve(&self.functions, &mut it.token)),
            Request::Read(it) => {
                if let Some(known) = resolve(&self.resources, &mut it.type_token) {
                    known.mark_secrets(&mut it.inputs, &mut it.additional_secret_outputs);
                }
            }
            Request::Register(it) => {
                let provider = self.provider.as_ref().filter(|_| it.type_token.starts_with(PROVIDER_PREFIX));
                if let Some(known) = provider.or_else(|| resolve(&self.resources, &mut it.type_token)) {
                    known.mark_secrets(&mut it.inputs, &mut it.additional_secret_outputs);
                    it.custom = !known.is_component;
                    it.aliases.extend(known.aliases.iter().filter_map(FormerType::to_alias));
                }
            }
        }
    }
}

/// Spells `token` out. A package bridged from Terraform has `aws:s3/bucket:Bucket` for `aws:s3:Bucket`.
fn resolve<'a, T>(members: &'a BTreeMap<String, T>, token: &mut String) -> Option<&'a T> {
    if let Some(member) = members.get(token) {
        return Some(member);
    }
    let (module, name) = token.rsplit_once(':')?;
    let long = format!("{module}/{name}:{name}");
    let (full, member) = members.iter().find(|(full, _)| full.eq_ignore_ascii_case(&long) && full.ends_with(name))?;
    token.clone_from(full);
    Some(member)
}

impl Type {
    fn mark_secrets(&self, inputs: &mut Map, secret_outputs: &mut Vec<String>) {
        for (name, input) in inputs {
            if self.input_properties.get(name).is_some_and(|property| property.secret) {
                *input = std::mem::take(input).into_secret();
            }
        }
        for (name, property) in &self.properties {
            if property.secret && !secret_outputs.contains(name) {
                secret_outputs.push(name.clone());
            }
        }
    }
}

impl FormerType {
    fn to_alias(&self) -> Option<Alias> {
        let type_token = match self {
            Self::Token(token) => token,
            Self::Spelt { r#type } => r#type.as_ref()?,
        };
        let type_token = Some(type_token.clone());
        Some(Alias::Spec { name: None, type_token, stack: None, project: None, parent: AliasParent::Same })
    }
}
