//! A plugin is told what an asset holds only when it is to write that. The path of an old asset may lead to nothing by
//! now, or to newer content, which a plugin would file under the old hash.

use std::collections::HashMap;

use windlass_model::{ARCHIVE_SIGNATURE, ASSET_SIGNATURE, Map, SIGNATURE_KEY, Value};

const CONTENTS: [&str; 4] = ["text", "path", "uri", "assets"];

/// With each asset and archive cut down to its hash.
pub(super) fn without_contents(properties: &Map) -> Map {
    let mut properties = properties.clone();
    for_each_asset(&mut properties, &mut |_, asset| asset.retain(|key, _| !CONTENTS.contains(&key.as_str())));
    properties
}

/// Completes each bare hash that a plugin has echoed, from the first of `sources` that has it.
pub(super) fn restore_contents(properties: &mut Map, sources: &[&Map]) {
    let has_contents = |asset: &Map| {
        CONTENTS.iter().filter_map(|key| asset.get(key)).any(|it| *it != Value::Null && it.as_str() != Some(""))
    };
    let mut known = HashMap::new();
    for source in sources {
        for_each_asset(&mut (*source).clone(), &mut |identity, asset| {
            if has_contents(asset) {
                known.entry(identity).or_insert_with(|| asset.clone());
            }
        });
    }
    for_each_asset(properties, &mut |identity, asset| {
        if let Some(whole) = known.get(&identity).filter(|_| !has_contents(asset)) {
            asset.clone_from(whole);
        }
    });
}

/// Visits the outermost assets and archives that have a hash, each with its signature and that hash.
fn for_each_asset(members: &mut Map, visit: &mut dyn FnMut([String; 2], &mut Map)) {
    members.values_mut().for_each(|member| visit_within(member, visit));
}

fn visit_within(value: &mut Value, visit: &mut dyn FnMut([String; 2], &mut Map)) {
    match value.reveal_mut() {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_within(item, visit)),
        Value::Object(members) => match [SIGNATURE_KEY, "hash"].map(|key| members.get(key).and_then(Value::as_str)) {
            [Some(signature @ (ASSET_SIGNATURE | ARCHIVE_SIGNATURE)), Some(hash)] if !hash.is_empty() => {
                visit([signature.to_owned(), hash.to_owned()], members);
            }
            _ => for_each_asset(members, visit),
        },
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::map_from_json;

    use super::*;

    #[test]
    fn only_hashes_are_sent_and_an_echoed_one_gets_its_contents_back() {
        let file = json!({SIGNATURE_KEY: ASSET_SIGNATURE, "hash": "1", "path": "a.txt"});
        let archive = json!({SIGNATURE_KEY: ARCHIVE_SIGNATURE, "hash": "2", "assets": {"a": file}});
        let whole =
            map_from_json(json!({"files": [file], "code": {"zip": archive}, "plain": {"hash": "1", "path": "b"}}));
        let mut echoed = without_contents(&whole);
        let bare = json!({
            "files": [{SIGNATURE_KEY: ASSET_SIGNATURE, "hash": "1"}],
            "code": {"zip": {SIGNATURE_KEY: ARCHIVE_SIGNATURE, "hash": "2"}},
            "plain": {"hash": "1", "path": "b"},
        });
        assert_eq!(echoed, map_from_json(bare.clone()));
        restore_contents(&mut echoed, &[&map_from_json(bare), &whole]);
        assert_eq!(echoed, whole);
    }
}
