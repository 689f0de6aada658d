//! `yaml/v2`: ConfigFile and ConfigGroup.

use serde_json::Value as Json;
use windlass_kube::manifest::{Document, Source};
use windlass_model::Value;

use super::arguments::Arguments;
use super::{Components, Member, Result, rejected, secrecy, sources};

impl Components {
    pub(super) async fn config_file(&self, mut arguments: Arguments) -> Result<Vec<Member>> {
        let file = arguments.required_text("file")?;
        arguments.finish()?;
        self.members_at(&file, false).await
    }

    pub(super) async fn config_group(&self, mut arguments: Arguments) -> Result<Vec<Member>> {
        let (files, yaml, objects) = (arguments.texts("files")?, arguments.value("yaml"), arguments.list("objs")?);
        let text = yaml.as_ref().map(|yaml| arguments.as_text("yaml", yaml)).transpose()?;
        if files.iter().any(String::is_empty) {
            return Err(arguments.must_be("files", "a list of paths, patterns and URLs, and one is empty"));
        }
        arguments.finish()?;

        let mut members = Vec::new();
        for file in &files {
            members.extend(self.members_at(file, true).await?);
        }
        for mut member in Member::parse(&text.unwrap_or_default(), "yaml")? {
            if yaml.as_ref().is_some_and(Value::is_secret) {
                secrecy::hide_object(&mut member.inputs);
            }
            members.push(member);
        }
        for (index, object) in objects.iter().enumerate() {
            members.extend(members_of(object, index)?);
        }
        Ok(members)
    }

    /// Other places' objects are no excuse for an empty one: what it used to hold would be pruned.
    async fn members_at(&self, place: &str, expand: bool) -> Result<Vec<Member>> {
        let members = Member::all_of(sources::documents(place, &self.folder, expand).await?)?;
        if members.is_empty() {
            return Err(holds_nothing(place));
        }
        Ok(members)
    }
}

pub fn holds_nothing(place: &str) -> windlass_engine::ProviderError {
    rejected(format!(
        "{} holds no Kubernetes objects; to delete the ones that it held, remove it from the program",
        sources::describe(place)
    ))
}

/// Whether it can be told which objects `objs` stands for. The rest of them can be previewed with its unknowns.
pub fn are_identified(objs: &Value) -> bool {
    let is_identified = |object: &Value| {
        let metadata = |key| object.get("metadata").and_then(|metadata| metadata.get(key));
        let identity = [object.get("apiVersion"), object.get("kind"), metadata("name"), metadata("namespace")];
        let is_list = object.get("items").is_some();
        !object.contains_unknown()
            || (!is_list && metadata("name").is_some() && !identity.into_iter().flatten().any(Value::contains_unknown))
    };
    objs.as_array().is_some_and(|objects| objects.iter().all(is_identified))
}

fn members_of(object: &Value, index: usize) -> Result<Vec<Member>> {
    let source = Source { file: "objs".into(), line: index + 1, item: None, original: None };
    let mut members = Member::all_of(vec![Document { value: known_part(object), source }])?;
    for member in &mut members {
        match object {
            Value::Object(inputs) if member.object.source().item.is_none() => member.inputs.clone_from(inputs),
            Value::Secret(_) if member.object.source().item.is_none() => {
                member.inputs = object.as_object().cloned().unwrap_or_default();
                secrecy::hide_object(&mut member.inputs);
            }
            _ if object.contains_secret() => secrecy::hide_object(&mut member.inputs),
            _ => {}
        }
    }
    Ok(members)
}

fn known_part(value: &Value) -> Json {
    match value.reveal() {
        Value::Array(items) => items.iter().map(known_part).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key, known_part(member))).collect(),
        scalar => scalar.to_json().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::{Map, PropertyPath, map_from_json};

    use super::*;

    fn map_with(path: &str, value: Value) -> Value {
        let mut map = map_from_json(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}));
        map.insert("data".into(), json!({"open": "x"}).into());
        path.parse::<PropertyPath>().unwrap().set(&mut map, Some(value));
        Value::Object(map)
    }

    #[test]
    fn an_object_keeps_its_secrets_alone_whole_or_in_a_list() {
        let data = |object: &Value| members_of(object, 0).unwrap()[0].inputs["data"].to_string();
        let map = map_with("data.key", Value::from("hunter2").into_secret());
        assert_eq!(data(&map), r#"{"key": [secret], "open": "x"}"#);
        assert_eq!(data(&map_with("data.key", "hunter2".into()).into_secret()), "[secret]");
        let list = [("apiVersion", "v1".into()), ("kind", "List".into()), ("items", Value::Array(vec![map]))];
        assert_eq!(data(&Value::Object(Map::from(list.map(|(key, value)| (key.into(), value))))), "[secret]");
    }

    #[test]
    fn an_unknown_hides_an_object_only_if_it_is_in_its_identity() {
        let identified = |path| are_identified(&Value::Array(vec![map_with(path, Value::Unknown)]));
        assert!(identified("data.key") && identified("metadata.labels"));
        assert!(!["kind", "metadata", "metadata.name", "metadata.namespace", "items"].into_iter().any(identified));
        assert!(!are_identified(&Value::Unknown) && !are_identified(&Value::Array(vec![Value::Unknown])));
    }
}
