//! What one subscriber knows, and the rules by which a change or a read may replace it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::Error;
use crate::readiness::fields::{text, uid};

/// An object's state as a stream reported it.
#[derive(Debug)]
pub(super) struct Change {
    pub object: Arc<Value>,
    pub deleted: bool,
}

pub(super) fn resource_version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

/// Kubernetes numbers its resource versions in order. An aggregated API need not.
pub(super) fn version(object: &Value) -> Option<u64> {
    resource_version(object).parse().ok()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Ignored,
    Updated,
    /// Whether the change is news cannot be told; a read will.
    Unordered,
}

/// One object, which only ever moves forward in time and never changes its UID.
#[derive(Debug, Clone)]
pub(crate) struct Latest {
    pub object: Arc<Value>,
    /// It was deleted, and `object` is the last that was seen of it.
    pub gone: bool,
    /// Why the last read failed, if nothing has been learnt since.
    pub error: Option<Error>,
}

impl Latest {
    pub fn new(object: Arc<Value>) -> Self {
        Self { object, gone: false, error: None }
    }

    /// Takes a change to an object of the same name.
    pub(super) fn apply(&mut self, change: &Change) -> Effect {
        let same = uid(&change.object) == uid(&self.object);
        let newer = version(&change.object).zip(version(&self.object)).map(|(theirs, ours)| theirs > ours);
        match (same, newer) {
            _ if self.gone => return Effect::Ignored,
            (true, _) if change.deleted => *self = Self { gone: true, ..Self::new(Arc::clone(&change.object)) },
            (true, Some(true)) => *self = Self::new(Arc::clone(&change.object)),
            (false, Some(true)) => self.gone = true,
            (_, Some(false)) => return Effect::Ignored,
            (_, None) => return Effect::Unordered,
        }
        Effect::Updated
    }

    /// Takes the result of a read that began after everything seen so far.
    pub fn refresh(&mut self, found: Option<Arc<Value>>) {
        self.error = None;
        match found {
            Some(found) if uid(&found) == uid(&self.object) => {
                if version(&found).is_none_or(|found| Some(found) >= version(&self.object)) {
                    self.object = found;
                }
            }
            _ => self.gone = true,
        }
    }
}

/// The objects of a kind that interest one subscriber.
#[derive(Debug, Clone, Default)]
pub(crate) struct Matches {
    by_uid: BTreeMap<String, Arc<Value>>,
    /// The version of the last list, which already reflects every change up to it.
    listed_at: Option<u64>,
    /// The first list has been answered, if only with an error.
    pub answered: bool,
}

impl Matches {
    pub fn objects(&self) -> Vec<Arc<Value>> {
        self.by_uid.values().cloned().collect()
    }

    /// Returns whether the set changed.
    pub(super) fn apply(&mut self, change: &Change, matches: bool) -> bool {
        if version(&change.object).is_some_and(|version| Some(version) <= self.listed_at) {
            false
        } else if matches && !change.deleted {
            self.by_uid.insert(uid(&change.object).to_owned(), Arc::clone(&change.object));
            true
        } else {
            self.by_uid.remove(uid(&change.object)).is_some()
        }
    }

    pub(super) fn listed(objects: impl Iterator<Item = Arc<Value>>, resource_version: &str) -> Self {
        let by_uid = objects.map(|object| (uid(&object).to_owned(), object)).collect();
        Self { by_uid, listed_at: resource_version.parse().ok(), answered: true }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(uid: &str, version: &str) -> Arc<Value> {
        Arc::new(json!({"metadata": {"uid": uid, "resourceVersion": version}}))
    }

    fn changed(uid: &str, version: &str) -> Change {
        Change { object: object(uid, version), deleted: false }
    }

    fn deleted(uid: &str, version: &str) -> Change {
        Change { object: object(uid, version), deleted: true }
    }

    fn written() -> Latest {
        Latest::new(object("ours", "100"))
    }

    #[test]
    fn nothing_older_than_the_write_is_accepted() {
        let mut latest = written();
        for old in [changed("ours", "99"), changed("ours", "100"), changed("earlier", "8"), deleted("earlier", "9")] {
            assert_eq!(latest.apply(&old), Effect::Ignored);
        }
        latest.refresh(Some(object("ours", "99")));
        assert_eq!((version(&latest.object), latest.gone), (Some(100), false));
        assert_eq!(latest.apply(&changed("ours", "101")), Effect::Updated);
        assert_eq!(version(&latest.object), Some(101));
    }

    #[test]
    fn a_successor_of_the_same_name_means_that_ours_is_gone() {
        let (mut watched, mut read, mut missing) = (written(), written(), written());
        watched.apply(&changed("successor", "200"));
        read.refresh(Some(object("successor", "200")));
        missing.refresh(None);
        for latest in [watched, read, missing] {
            assert_eq!((uid(&latest.object), latest.gone), ("ours", true));
        }
    }

    #[test]
    fn a_deletion_keeps_the_final_state() {
        let mut latest = written();
        assert_eq!(latest.apply(&deleted("ours", "105")), Effect::Updated);
        assert_eq!((version(&latest.object), latest.gone), (Some(105), true));
    }

    #[test]
    fn versions_that_cannot_be_ordered_are_settled_by_a_read() {
        let mut latest = Latest::new(object("ours", "b"));
        assert_eq!(latest.apply(&changed("ours", "a")), Effect::Unordered);
        assert_eq!(resource_version(&latest.object), "b");
        latest.refresh(Some(object("ours", "a")));
        assert_eq!(resource_version(&latest.object), "a");
    }

    #[test]
    fn a_set_keeps_only_what_matches_and_ignores_changes_that_its_list_reflects() {
        let mut set = Matches::listed([object("a", "5"), object("b", "6")].into_iter(), "10");
        assert!(!set.apply(&changed("deleted-since", "9"), true));
        assert!(!set.apply(&changed("unrelated", "11"), false));
        assert!(set.apply(&changed("c", "12"), true));
        assert!(set.apply(&changed("a", "13"), false));
        assert!(set.apply(&deleted("b", "14"), true));
        assert_eq!(set.objects(), [object("c", "12")]);
    }
}
