//! The `options` of a resource or a function call, as the engine takes them.

use std::time::Duration;

use windlass_engine::{Alias, AliasParent, Import, Registration};
use windlass_model::{Map, PropertyPath, Timeouts, Urn, Value};

use super::scope::{Scope, describe, referent};
use super::source;
use super::template::Options;
use super::tree::unknown_key;

pub const INVOKE_OPTIONS: [&str; 5] = ["dependsOn", "parent", "pluginDownloadURL", "provider", "version"];
pub const RESOURCE_OPTIONS: [&str; 20] = [
    "additionalSecretOutputs",
    "aliases",
    "customTimeouts",
    "deleteBeforeReplace",
    "deletedWith",
    "dependsOn",
    "envVarMappings",
    "hideDiffs",
    "ignoreChanges",
    "import",
    "parent",
    "pluginDownloadURL",
    "protect",
    "provider",
    "providers",
    "replaceOnChanges",
    "replaceWith",
    "replacementTrigger",
    "retainOnDelete",
    "version",
];

type Result<T> = std::result::Result<T, String>;

impl Scope<'_> {
    /// A registration with nothing but its options.
    pub fn options(&mut self, options: &Options) -> source::Result<Registration> {
        let mut registration = Registration::default();
        for (&name, expression) in options {
            let tracked = self.tracked(expression)?;
            if name == "replacementTrigger" {
                registration.placement.dependencies.extend(tracked.sources);
            }
            let set = set(&mut registration, name, &tracked.value);
            set.map_err(|message| expression.at.problem(format!("in the option `{name}`: {message}")))?;
        }
        Ok(registration)
    }
}

fn set(to: &mut Registration, option: &str, value: &Value) -> Result<()> {
    match option {
        _ if *value == Value::Null => {}
        "additionalSecretOutputs" => to.additional_secret_outputs = each(value, text)?,
        "aliases" => to.aliases = each(value, alias)?,
        "customTimeouts" => to.timeouts = timeouts(value)?,
        "deleteBeforeReplace" => to.delete_before_replace = Some(flag(value)?),
        "deletedWith" => to.deleted_with = Some(resource(value)?),
        "dependsOn" => to.placement.dependencies.extend(each(value, resource)?),
        "ignoreChanges" => to.ignore_changes = each(value, path)?,
        "import" => to.import = Some(Import { id: text(value)?, infer_inputs: false }),
        "parent" => to.placement.parent = Some(resource(value)?),
        "pluginDownloadURL" => {
            let internal = Map::from([(option.to_owned(), text(value)?.into())]);
            to.placement.plugin.insert("__internal".to_owned(), Value::Object(internal));
        }
        "protect" => to.protect = Some(flag(value)?),
        "provider" => to.placement.provider = Some(provider(value)?.1),
        "providers" => to.providers = each(value, provider)?.into_iter().collect(),
        "replaceOnChanges" => to.replace_on_changes = each(value, path)?,
        "replaceWith" => to.replace_with = each(value, resource)?,
        "replacementTrigger" => to.replacement_trigger = Some(value.clone()),
        "retainOnDelete" => to.retain_on_delete = Some(flag(value)?),
        "version" => {
            to.placement.plugin.insert(option.to_owned(), text(value)?.trim_start_matches('v').into());
        }
        // The parser has warned of the rest.
        _ => {}
    }
    Ok(())
}

fn expected(what: &str, found: &Value) -> String {
    format!("expected {what}, found {}", describe(found))
}

/// Options are stored in clear.
fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Secret(_) => Err("an option cannot be secret".to_owned()),
        other => Err(expected("a string", other)),
    }
}

fn flag(value: &Value) -> Result<bool> {
    if let Value::Bool(flag) = value.reveal() { Ok(*flag) } else { Err(expected("true or false", value)) }
}

fn each<T>(value: &Value, read: fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    match value {
        Value::Array(items) => items.iter().map(read).collect(),
        Value::Secret(_) => Err("an option cannot be secret".to_owned()),
        other => Err(expected("a list", other)),
    }
}

fn fields<'a>(value: &'a Value, what: &str, known: &[&str]) -> Result<&'a Map> {
    let Value::Object(members) = value else { return Err(expected("a map that is not secret", value)) };
    match members.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(unknown_key(what, key, known)),
        None => Ok(members),
    }
}

fn resource(value: &Value) -> Result<Urn> {
    referent(value).ok_or_else(|| expected("a resource, written `${name}`", value))
}

fn provider(value: &Value) -> Result<(String, Urn)> {
    let urn = resource(value)?;
    let package = urn.provided_package().ok_or_else(|| format!("`{}` is not a provider", urn.name()))?;
    Ok((package.to_owned(), urn))
}

fn path(value: &Value) -> Result<PropertyPath> {
    text(value)?.parse().map_err(|error| format!("{error}"))
}

fn urn(value: &Value) -> Result<Urn> {
    referent(value).map_or_else(|| text(value)?.parse().map_err(|error| format!("{error}")), Ok)
}

fn alias(value: &Value) -> Result<Alias> {
    if value.as_object().is_none() {
        return urn(value).map(Alias::Urn);
    }
    let fields = fields(value, "an alias", &["urn", "name", "type", "stack", "project", "parent", "noParent"])?;
    if let Some(whole) = fields.get("urn") {
        return urn(whole).map(Alias::Urn);
    }
    let field = |name: &str| fields.get(name).map(text).transpose();
    let parent = match (fields.get("parent"), fields.get("noParent").map(flag).transpose()?) {
        (Some(_), Some(true)) => return Err("an alias has either `parent` or `noParent`".to_owned()),
        (Some(parent), _) => AliasParent::Urn(urn(parent)?),
        (None, Some(true)) => AliasParent::None,
        (None, _) => AliasParent::Same,
    };
    Ok(Alias::Spec {
        name: field("name")?,
        type_token: field("type")?,
        stack: field("stack")?,
        project: field("project")?,
        parent,
    })
}

fn timeouts(value: &Value) -> Result<Timeouts> {
    let fields = fields(value, "`customTimeouts`", &["create", "update", "delete", "read"])?;
    let duration = |name: &str| -> Result<Option<Duration>> {
        let Some(text) = fields.get(name).map(text).transpose()? else { return Ok(None) };
        let duration = humantime::parse_duration(&text).map_err(|_| format!("`{name}` must be like 90s or 1h30m"))?;
        Ok(Some(duration).filter(|duration| !duration.is_zero()))
    };
    Ok(Timeouts { create: duration("create")?, update: duration("update")?, delete: duration("delete")? })
}
