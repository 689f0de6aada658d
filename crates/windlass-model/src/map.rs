//! The members of an object.

use std::ops::Index;
use std::sync::Arc;
use std::{fmt, iter, slice, vec};

use crate::Value;

type Member = (String, Value);

/// Values by name, in the order of their names.
///
/// A run holds each object as declared, checked, journaled and recorded, and most of its maps have a member or two. So
/// a map is one sorted list, which its clones share until one of them is changed.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Map(Arc<Vec<Member>>);

pub type Iter<'a> = iter::Map<slice::Iter<'a, Member>, fn(&Member) -> (&String, &Value)>;
pub type IterMut<'a> = iter::Map<slice::IterMut<'a, Member>, fn(&mut Member) -> (&String, &mut Value)>;
pub type ValuesMut<'a> = iter::Map<slice::IterMut<'a, Member>, fn(&mut Member) -> &mut Value>;

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| name.as_str().cmp(key))
    }

    fn members_mut(&mut self) -> &mut Vec<Member> {
        Arc::make_mut(&mut self.0)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_ok()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).ok().map(|at| &self.0[at].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.position(key).ok().map(|at| &mut self.members_mut()[at].1)
    }

    pub fn get_or_insert_with(&mut self, key: &str, make: impl FnOnce() -> Value) -> &mut Value {
        let at = self.position(key).unwrap_or_else(|at| {
            self.members_mut().insert(at, (key.to_owned(), make()));
            at
        });
        &mut self.members_mut()[at].1
    }

    pub fn insert(&mut self, key: String, value: Value) -> Option<Value> {
        match self.position(&key) {
            Ok(at) => Some(std::mem::replace(&mut self.members_mut()[at].1, value)),
            Err(at) => {
                self.members_mut().insert(at, (key, value));
                None
            }
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.position(key).ok().map(|at| self.members_mut().remove(at).1)
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&String, &mut Value) -> bool) {
        self.members_mut().retain_mut(|(key, value)| keeps(key, value));
    }

    pub fn iter(&self) -> Iter<'_> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn iter_mut(&mut self) -> IterMut<'_> {
        self.members_mut().iter_mut().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &String> + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> ValuesMut<'_> {
        self.members_mut().iter_mut().map(|(_, value)| value)
    }

    /// Gives up the memory of the objects that `other` holds under the same names, such as a ConfigMap's data.
    pub fn share_with(&mut self, other: &Self) {
        for (key, theirs) in other.iter().filter(|(_, theirs)| matches!(theirs, Value::Object(_))) {
            if let Some(ours) = self.get_mut(key).filter(|ours| *ours == theirs) {
                *ours = theirs.clone();
            }
        }
    }
}

/// Of two members of one name, the later stays.
impl Extend<Member> for Map {
    fn extend<I: IntoIterator<Item = Member>>(&mut self, more: I) {
        let members = self.members_mut();
        members.extend(more);
        if !members.is_sorted_by(|a, b| a.0 < b.0) {
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members.dedup_by(|later, earlier| {
                let is_repeat = later.0 == earlier.0;
                if is_repeat {
                    std::mem::swap(later, earlier);
                }
                is_repeat
            });
        }
        members.shrink_to_fit();
    }
}

impl FromIterator<Member> for Map {
    fn from_iter<I: IntoIterator<Item = Member>>(members: I) -> Self {
        let mut map = Self::new();
        map.extend(members);
        map
    }
}

impl<const N: usize> From<[Member; N]> for Map {
    fn from(members: [Member; N]) -> Self {
        Self::from_iter(members)
    }
}

impl IntoIterator for Map {
    type Item = Member;
    type IntoIter = vec::IntoIter<Member>;

    fn into_iter(self) -> Self::IntoIter {
        Arc::unwrap_or_clone(self.0).into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a String, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut Map {
    type Item = (&'a String, &'a mut Value);
    type IntoIter = IterMut<'a>;

    fn into_iter(self) -> IterMut<'a> {
        self.iter_mut()
    }
}

/// As in JSON, a missing member reads as null.
impl<K: AsRef<str> + ?Sized> Index<&K> for Map {
    type Output = Value;

    fn index(&self, key: &K) -> &Value {
        self.get(key.as_ref()).unwrap_or(&Value::Null)
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::map_from_json;

    fn members() -> impl Strategy<Value = Vec<Member>> {
        prop::collection::vec(("[a-e]{0,2}", any::<u8>().prop_map(|it| Value::Number(it.into()))), 0..8)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_acts_as_the_standard_map_and_no_change_reaches_a_clone(edits in prop::collection::vec((0..4, members()), 0..8)) {
            let (mut ours, mut standard) = (Map::new(), BTreeMap::new());
            for (edit, members) in edits {
                let (clone, before) = (ours.clone(), standard.clone());
                if edit == 0 {
                    ours.extend(members.clone());
                    standard.extend(members.clone());
                }
                for (key, value) in members {
                    match edit {
                        1 => prop_assert_eq!(ours.insert(key.clone(), value.clone()), standard.insert(key, value)),
                        2 => prop_assert_eq!(ours.remove(&key), standard.remove(&key)),
                        _ => prop_assert_eq!(ours.get_or_insert_with(&key, || value.clone()), standard.entry(key).or_insert(value)),
                    }
                }
                prop_assert!(ours.iter().eq(&standard) && clone.iter().eq(&before));
            }
        }
    }

    #[test]
    fn sharing_changes_no_value() {
        let inputs = map_from_json(json!({"data": {"a": "1"}, "metadata": {"name": "n"}}));
        let mut outputs = map_from_json(json!({"data": {"a": "1"}, "metadata": {"name": "n", "uid": "u"}}));
        let before = outputs.clone();
        outputs.share_with(&inputs);
        assert_eq!(outputs, before);
        assert!(Arc::ptr_eq(&outputs["data"].as_object().unwrap().0, &inputs["data"].as_object().unwrap().0));
    }
}
