//! The maps whose keys are owned one by one, and the keys in the state that are not ours.

use std::borrow::Cow;

use serde_json::Value as Json;

use crate::private::Private;
use crate::typed::field::camel_case;
use crate::value::Value;

/// The note that lists the keys which the state has and others own.
pub const FOREIGN: &str = "foreign";

/// The blocks that lead to each `metadata` whose keys are owned one by one.
const PLACES: [&[&str]; 4] = [
    &["metadata"],
    &["spec", "template", "metadata"],
    &["spec", "job_template", "metadata"],
    &["spec", "job_template", "spec", "template", "metadata"],
];

#[derive(Clone, Copy)]
pub struct Keys {
    pub place: &'static [&'static str],
    pub name: &'static str,
}

pub fn metadata_keys() -> impl Iterator<Item = Keys> {
    PLACES.into_iter().flat_map(|place| ["labels", "annotations"].map(|name| Keys { place, name }))
}

/// Those of a ConfigMap or a Secret.
pub fn data_keys() -> impl Iterator<Item = Keys> {
    ["data", "binary_data"].map(|name| Keys { place: &[], name }).into_iter()
}

impl Keys {
    pub fn api_name(self) -> Cow<'static, str> {
        camel_case(self.name)
    }

    pub fn pointer(self, prefix: &str) -> String {
        self.place.iter().chain([&self.name]).map(|step| format!("/{prefix}{}", camel_case(step))).collect()
    }

    pub fn block(self, state: &Value) -> &Value {
        self.place.iter().fold(state, |value, step| &value[*step][0])
    }

    fn block_mut(self, state: &mut Value) -> Option<&mut Value> {
        self.place.iter().try_fold(state, |value, step| match value {
            Value::Map(entries) => match entries.get_mut(*step)? {
                Value::List(items) => items.first_mut(),
                _ => None,
            },
            _ => None,
        })
    }

    pub fn noted<'a>(self, note: &str, private: &'a Private) -> impl Iterator<Item = &'a str> + use<'a> {
        let noted = private.notes.get(note).and_then(|notes| notes[self.pointer("")].as_array());
        noted.into_iter().flatten().filter_map(Json::as_str)
    }

    pub fn note_foreign(self, key: &str, private: &mut Private) {
        let all: Json = self.noted(FOREIGN, private).chain([key]).collect();
        private.notes.entry(FOREIGN).or_insert(Json::Null)[self.pointer("")] = all;
    }
}

/// Plans to keep the keys of `prior` that others own and the configuration does not name.
pub fn keep_foreign(planned: &mut Value, prior: &Value, private: &Private) {
    for keys in metadata_keys().chain(data_keys()) {
        for key in keys.noted(FOREIGN, private) {
            let value = &keys.block(prior)[keys.name][key];
            if let Some(block) =
                keys.block_mut(planned).filter(|block| block[keys.name][key].is_null() && !value.is_null())
            {
                let mut map = block[keys.name].clone();
                map.set(key, value.clone());
                block.set(keys.name, map);
            }
        }
    }
}

/// The state without what [`keep_foreign`] kept, which a write must not lay claim to.
pub fn without_foreign(state: &Value, config: &Value, private: &Private) -> Value {
    let mut state = state.clone();
    for keys in metadata_keys().chain(data_keys()) {
        for key in keys.noted(FOREIGN, private).filter(|key| keys.block(config)[keys.name][*key].is_null()) {
            if let Some(Value::Map(block)) = keys.block_mut(&mut state)
                && let Some(Value::Map(map)) = block.get_mut(keys.name)
            {
                map.remove(key);
            }
        }
    }
    state
}
