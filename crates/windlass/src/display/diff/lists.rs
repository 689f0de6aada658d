//! Lists, compared by item. A [`Change`] goes by index, so one item put in front can make every later one differ.

use similar::{DiffOp, DiffTag};
use windlass_model::{Change, Map, PropertyPath, Segment, Value, diff};

use super::super::yaml::{self, Slot};
use super::text::{CONTEXT, edits};
use super::{Differ, Mark};

/// The path of the first list on the way to a change.
pub fn outermost(change: &Change) -> Option<&[Segment]> {
    let path = change.path.segments();
    Some(&path[..path.iter().position(|segment| matches!(segment, Segment::Index(_)))?])
}

/// A list before and after, with its items matched by name if all have one, and otherwise by content.
pub struct Aligned<'a> {
    pub path: &'a [Segment],
    old: Vec<Value>,
    new: Vec<Value>,
    by_name: bool,
    edits: Vec<DiffOp>,
}

impl<'a> Aligned<'a> {
    /// `run` is the changes in one list. `None` if they must be shown as they are.
    pub fn of(run: &'a [Change], sides: &[&Map]) -> Option<Self> {
        let (path, [old, new]) = (outermost(run.first()?)?, sides) else { return None };
        let list: PropertyPath = path.iter().cloned().collect();
        let [mut old, mut new] = [old, new].map(|side| Map::from_iter(list.get(side).map(|it| (String::new(), it))));
        // A provider may know that part of a difference is none, or compare something other than the inputs.
        let found = diff(&old, &new);
        let is_same = |(a, b): (&Change, &Change)| {
            a.path.segments()[1..] == b.path.segments()[path.len()..] && (&a.old, &a.new) == (&b.old, &b.new)
        };
        if found.len() != run.len() || !found.iter().zip(run).all(is_same) {
            return None;
        }
        let (Value::Array(old), Value::Array(new)) = (old.remove("")?, new.remove("")?) else { return None };
        let by_name = old.iter().chain(&new).all(|item| name(item).is_some());
        let identity = |item| match name(item) {
            Some(name) if by_name => name.to_owned(),
            _ => yaml::lines(Slot::Item, item, false).join("\n"),
        };
        let [before, after] = [&old, &new].map(|items| items.iter().map(identity).collect::<Vec<_>>());
        let edits = edits(&before, &after);
        // Only a change by field masks the plain value that a secret takes the place of.
        let has = |tag| edits.iter().any(|edit| edit.tag() == tag);
        let exchanges = has(DiffTag::Replace) || (has(DiffTag::Delete) && has(DiffTag::Insert));
        let is_safe = (by_name && !exchanges) || !old.iter().chain(&new).any(Value::contains_secret);
        is_safe.then_some(Self { path, old, new, by_name, edits })
    }
}

fn name(item: &Value) -> Option<&str> {
    let Value::Object(members) = item else { return None };
    let Value::String(name) = members.get("name")? else { return None };
    Some(name)
}

impl Differ {
    pub(super) fn list(&mut self, depth: usize, list: &Aligned) {
        for (index, edit) in list.edits.iter().enumerate() {
            let (tag, removed, added) = edit.as_tag_tuple();
            let (old, new) = (&list.old[removed], &list.new[added]);
            match (tag, list.by_name) {
                (DiffTag::Equal, true) => old.iter().zip(new).for_each(|(old, new)| self.named_item(depth, old, new)),
                (DiffTag::Equal, false) => {
                    let context = |has_neighbour| if has_neighbour { CONTEXT } else { 0 };
                    self.equal_items(depth, old, (context(index > 0), context(index + 1 < list.edits.len())));
                }
                (_, false) if old.len() == new.len() && old.iter().all(|item| item.as_object().is_some()) => {
                    old.iter().zip(new).for_each(|(old, new)| self.change(depth, Slot::Item, Some(old), Some(new)));
                }
                _ => self.exchanged(depth, &self.item_lines(old), &self.item_lines(new)),
            }
        }
    }

    fn named_item(&mut self, depth: usize, old: &Value, new: &Value) {
        if let (Some(name), Some(old), Some(new)) = (name(old), old.as_object(), new.as_object())
            && let changes @ [_, ..] = diff(old, new).as_slice()
        {
            self.push(Mark::Same, depth, &format!("- name: {}", yaml::string(name)));
            self.changes_at(depth + 1, changes, &[old, new]);
        }
    }

    /// Items of one line are context, and larger ones are only counted.
    fn equal_items(&mut self, depth: usize, items: &[Value], context: (usize, usize)) {
        let lines = self.item_lines(items);
        match items.len() {
            count if count == lines.len() => self.folded(depth, &lines, context, 0),
            1 => self.push(Mark::Folded, depth, "... 1 unchanged item"),
            count => self.push(Mark::Folded, depth, &format!("... {count} unchanged items")),
        }
    }

    fn item_lines(&self, items: &[Value]) -> Vec<String> {
        items.iter().flat_map(|item| yaml::lines(Slot::Item, item, self.show_secrets)).collect()
    }
}
