//! Configuration keys, and paths into structured values.

use std::fmt;

use serde_json::Value as Json;
use windlass_model::{PropertyPath, Segment};

use super::{JsonMap, ProjectError};

/// `namespace:name`, and possibly a place inside its value.
#[derive(Clone, Debug)]
pub struct ConfigKey {
    pub(super) root: String,
    pub(super) path: Vec<Segment>,
}

impl ConfigKey {
    /// A bare name belongs to `project`. With `as_path`, `a.b[0]` is a place inside the key `a`.
    pub fn parse(text: &str, project: &str, as_path: bool) -> Result<Self, ProjectError> {
        let error = |problem: &str| ProjectError::Key { key: text.to_owned(), problem: problem.to_owned() };
        // A project's name may hold periods, so they start a path only after the namespace.
        let own = text.strip_prefix(project).filter(|rest| rest.starts_with(':')).map_or(0, |_| project.len());
        let path_start = text[own..].find(['.', '[']).filter(|_| as_path).map_or(text.len(), |start| own + start);
        let (namespace, name) = match text[..path_start].split(':').collect::<Vec<_>>()[..] {
            [name] => (project, name),
            [namespace, name] | [namespace, "config", name] => (namespace, name),
            _ => return Err(error("keys have the form `<namespace>:<name>`")),
        };
        let name = format!("{name}{}", &text[path_start..]);
        if namespace.is_empty() || name.is_empty() {
            return Err(error("keys have the form `<namespace>:<name>`"));
        }
        if !as_path {
            return Ok(Self { root: format!("{namespace}:{name}"), path: Vec::new() });
        }
        let path = name.parse::<PropertyPath>().map_err(|cause| error(&cause.to_string()))?;
        match path.segments() {
            [Segment::Key(name), ..] if name.is_empty() || name.contains(':') => {
                Err(error("its first name is empty or holds a colon"))
            }
            [Segment::Key(name), path @ ..] => {
                let literal =
                    |part: &Segment| if *part == Segment::Any { Segment::Key("*".into()) } else { part.clone() };
                Ok(Self { root: format!("{namespace}:{name}"), path: path.iter().map(literal).collect() })
            }
            _ => Err(error("a path starts with a name")),
        }
    }

    pub fn get<'a>(&self, values: &'a JsonMap) -> Option<&'a Json> {
        self.path.iter().try_fold(values.get(&self.root)?, |value, segment| match segment {
            _ if ciphertext(value).is_some() => None,
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
            Segment::Any => None,
        })
    }

    /// Puts `value` at the path inside `root`, making the maps and lists on the way.
    pub(super) fn set_within(&self, root: &mut Json, value: Json) -> Result<(), ProjectError> {
        let error = |problem: &str| ProjectError::Key { key: self.to_string(), problem: problem.to_owned() };
        if self.path.last() == Some(&Segment::Key("secure".to_owned())) && value.is_string() {
            let parent = Self { root: self.root.clone(), path: self.path[..self.path.len() - 1].to_vec() };
            let values = JsonMap::from_iter([(self.root.clone(), root.clone())]);
            let siblings = parent.get(&values).and_then(Json::as_object);
            if siblings.is_none_or(|members| members.keys().all(|key| key == "secure")) {
                return Err(error(RESERVED));
            }
        }
        let is_scalar = |value: &Json| !(value.is_object() || value.is_array()) || ciphertext(value).is_some();
        if is_scalar(root) {
            *root = Json::Null;
        }
        let mut place = root;
        for segment in &self.path {
            if place.is_null() {
                *place =
                    if matches!(segment, Segment::Index(_)) { Json::Array(Vec::new()) } else { JsonMap::new().into() };
            }
            place = match (segment, is_scalar(place), place) {
                (Segment::Key(key), false, Json::Object(members)) => members.entry(key).or_insert(Json::Null),
                (Segment::Index(index), _, Json::Array(items)) => {
                    if *index == items.len() {
                        items.push(Json::Null);
                    }
                    items.get_mut(*index).ok_or_else(|| error("array index out of range"))?
                }
                (Segment::Index(_), ..) => return Err(error("it indexes something that is not a list")),
                _ => return Err(error("it names a member of something that is not a map")),
            };
        }
        *place = value;
        Ok(())
    }

    /// Removes what is at the path inside `root`, if anything.
    pub(super) fn remove_within(&self, root: &mut Json) -> Result<(), ProjectError> {
        let Some((last, parents)) = self.path.split_last() else { return Ok(()) };
        let parent = parents.iter().try_fold(root, |value, segment| match segment {
            Segment::Key(key) => value.get_mut(key),
            Segment::Index(index) => value.get_mut(index),
            Segment::Any => None,
        });
        let Some(parent) = parent.filter(|parent| ciphertext(parent).is_none()) else { return Ok(()) };
        match (&mut *parent, last) {
            (Json::Object(members), Segment::Key(key)) => drop(members.remove(key)),
            (Json::Array(items), Segment::Index(index)) if *index < items.len() => drop(items.remove(*index)),
            _ => {}
        }
        match ciphertext(parent) {
            Some(_) => Err(ProjectError::Key { key: self.to_string(), problem: RESERVED.to_owned() }),
            None => Ok(()),
        }
    }
}

const RESERVED: &str = "a map whose only key is `secure` is reserved for secrets";

/// The ciphertext in `{secure: ...}`.
pub fn ciphertext(value: &Json) -> Option<&str> {
    value.as_object().filter(|members| members.len() == 1)?.get("secure")?.as_str()
}

impl fmt::Display for ConfigKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if matches!(self.path.first(), None | Some(Segment::Index(_))) { "" } else { "." };
        write!(f, "{}{separator}{}", self.root, self.path.iter().cloned().collect::<PropertyPath>())
    }
}
