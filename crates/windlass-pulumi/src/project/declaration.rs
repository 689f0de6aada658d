//! The `config` section of a project file: values for every stack, and what each stack must supply.

use std::fmt;

use serde_json::Value as Json;

use super::{ConfigKey, Document, ProjectError};

const ATTRIBUTES: [&str; 6] = ["type", "items", "default", "value", "secret", "description"];

#[derive(Clone, Debug)]
pub struct Declaration {
    /// As the project file spells it.
    pub name: String,
    pub key: ConfigKey,
    pub kind: Option<Kind>,
    pub fallback: Option<Json>,
    pub secret: bool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    String,
    Integer,
    Boolean,
    Object,
    Array(Box<Kind>),
}

impl Declaration {
    pub fn read_all(document: &Document, project: &str) -> Result<Vec<Self>, ProjectError> {
        let read = |(name, entry): (String, Json)| {
            Self::read(&name, &entry, project).map_err(|problem| document.error(&["config", &name], problem))
        };
        document.map(&["config"])?.into_iter().map(read).collect()
    }

    fn read(name: &str, entry: &Json, project: &str) -> Result<Self, String> {
        let key = ConfigKey::parse(name, project, true).map_err(|error| error.to_string())?;
        let name = name.to_owned();
        let Json::Object(attributes) = entry else {
            let fallback = Some(entry.clone()).filter(|value| !value.is_null());
            return Ok(Self { name, key, kind: None, fallback, secret: false });
        };
        if let Some(other) = attributes.keys().find(|key| !ATTRIBUTES.contains(&key.as_str())) {
            return Err(format!(
                "`{other}` is no attribute of a declaration; to give `{name}` a map, put it under `value`"
            ));
        }
        let attribute = |name: &str| attributes.get(name).filter(|value| !value.is_null());
        let kind = attribute("type").map(|_| Kind::read(entry)).transpose()?;
        let is_own = key.root.split(':').next() == Some(project);
        let fallback = match (attribute("default"), attribute("value")) {
            (Some(_), Some(_)) => return Err(format!("`{name}` cannot have both a `default` and a `value`")),
            (_, value) if !is_own && (value.is_none() || kind.is_some()) => {
                return Err(format!("`{name}` is outside the project's namespace, so it takes only a `value`"));
            }
            (default, value) => default.or(value).cloned(),
        };
        if let (Some(kind), Some(value)) = (&kind, attribute("default"))
            && !kind.admits(value)
        {
            return Err(format!("the default of `{name}` is not of type '{kind}'"));
        }
        Ok(Self { name, key, kind, fallback, secret: attribute("secret") == Some(&Json::Bool(true)) })
    }
}

impl Kind {
    fn read(declaration: &Json) -> Result<Self, String> {
        Ok(match declaration["type"].as_str() {
            Some("string") => Self::String,
            Some("integer") => Self::Integer,
            Some("boolean") => Self::Boolean,
            Some("object") => Self::Object,
            Some("array") => {
                Self::Array(Box::new(Self::read(declaration.get("items").ok_or("an array needs `items`")?)?))
            }
            _ => return Err("`type` must be string, integer, boolean, array or object".to_owned()),
        })
    }

    pub fn admits(&self, value: &Json) -> bool {
        match (self, value) {
            (Self::String, Json::String(_)) | (Self::Boolean, Json::Bool(_)) | (Self::Object, Json::Object(_)) => true,
            (Self::Integer, Json::Number(number)) => !number.is_f64(),
            (Self::Integer, Json::String(text)) => text.parse::<i64>().is_ok(),
            (Self::Boolean, Json::String(text)) => text.parse::<bool>().is_ok(),
            (Self::Array(kind), Json::Array(items)) => items.iter().all(|item| kind.admits(item)),
            _ => false,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String => f.write_str("string"),
            Self::Integer => f.write_str("integer"),
            Self::Boolean => f.write_str("boolean"),
            Self::Object => f.write_str("object"),
            Self::Array(kind) => write!(f, "array<{kind}>"),
        }
    }
}
