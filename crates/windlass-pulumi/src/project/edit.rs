//! Changes a document's values and leaves its comments and layout alone.

use serde_json::Value as Json;
use yaml_edit::{Mapping, ScalarValue, Sequence, YamlFile, YamlNode, YamlValue};

use super::{Document, JsonMap, ProjectError, scalar};

/// `document`, edited to hold `root`. The result is read back, so a wrong edit is an error and is never saved.
pub fn rewrite(document: &Document, root: &JsonMap) -> Result<Document, ProjectError> {
    let text = if document.path.extension().is_some_and(|extension| extension == "json") {
        Some(format!("{:#}\n", Json::Object(root.clone())))
    } else {
        let edited = patch_text(&document.text.replace("\r\n", "\n"), &document.root, root);
        edited.map(|text| if document.text.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
    };
    let edited = text.and_then(|text| Document::parse(&document.path, text).ok());
    edited.filter(|edited| edited.root == *root).ok_or_else(|| ProjectError::Uneditable(document.path.clone()))
}

fn patch_text(text: &str, old: &JsonMap, new: &JsonMap) -> Option<String> {
    // Pulumi leaves `{}` in a file with no settings, and what follows should not be on one line.
    let text = if text.trim() == "{}" { "" } else { text };
    let terminated = |text: String| if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" };
    let file: YamlFile = terminated(text.to_owned()).parse().ok()?;
    patch_mapping(&file.ensure_document().as_mapping()?, old, new);
    Some(terminated(file.to_string()))
}

fn patch_mapping(mapping: &Mapping, old: &JsonMap, new: &JsonMap) {
    let spelt = |key: &str| mapping.keys().find(|node| node.as_scalar().is_some_and(|name| name.as_string() == key));
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        match spelt(key) {
            Some(node) if patch(mapping.get(&node), old.get(key), value) => {}
            Some(node) => mapping.set(&node, to_yaml(value)),
            None => mapping.set(string(key), to_yaml(value)),
        }
    }
    for node in old.keys().filter(|key| !new.contains_key(*key)).filter_map(|key| spelt(key)) {
        mapping.remove(&node);
    }
}

/// False unless items have changed in place, or one has been appended or removed.
fn patch_sequence(sequence: &Sequence, old: &[Json], new: &[Json]) -> bool {
    let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    match &new[same..] {
        _ if new.len() == old.len() => {
            for (index, item) in new.iter().enumerate().filter(|(index, item)| old[*index] != **item) {
                if !patch(sequence.get(index), old.get(index), item) {
                    sequence.set(index, to_yaml(item));
                }
            }
        }
        [item] if same == old.len() => sequence.push(to_yaml(item)),
        rest if old.get(same + 1..) == Some(rest) => drop(sequence.remove(same)),
        _ => return false,
    }
    true
}

/// False if the node has to be replaced whole.
fn patch(node: Option<YamlNode>, old: Option<&Json>, new: &Json) -> bool {
    match (node, old, new) {
        (Some(YamlNode::Mapping(mapping)), Some(Json::Object(old)), Json::Object(new))
            if !old.is_empty() && !new.is_empty() =>
        {
            patch_mapping(&mapping, old, new);
        }
        (Some(YamlNode::Sequence(sequence)), Some(Json::Array(old)), Json::Array(new))
            if !old.is_empty() && !new.is_empty() =>
        {
            return patch_sequence(&sequence, old, new);
        }
        _ => return false,
    }
    true
}

fn to_yaml(value: &Json) -> YamlValue {
    match value {
        Json::String(text) => string(text),
        Json::Array(items) => YamlValue::Sequence(items.iter().map(to_yaml).collect()),
        Json::Object(members) => {
            YamlValue::Mapping(members.iter().map(|(key, member)| (key.clone(), to_yaml(member))).collect())
        }
        other => YamlValue::Scalar(ScalarValue::parse(other.to_string())),
    }
}

fn string(text: &str) -> YamlValue {
    YamlValue::Scalar(if scalar::can_be_plain(text) {
        ScalarValue::plain(text)
    } else {
        ScalarValue::double_quoted(text)
    })
}
