//! Field-level diffs: YAML with a mark in the margin.

use std::time::Duration;

use anstyle::Style;
use similar::{DiffTag, TextDiff};
use windlass_model::{Change, Map, PropertyPath, Segment, Value};

use super::style::{ADDED, CHANGED, FAINT, PLAIN, REMOVED};
use super::yaml::{self, Slot};

/// Unchanged lines kept on each side of a changed one.
const CONTEXT: usize = 2;
/// After this, the search for the shortest diff of a huge text settles for a longer one.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct DiffWriter<'a> {
    pub out: &'a mut String,
    /// Spaces before the marks.
    pub margin: usize,
    pub show_secrets: bool,
}

impl DiffWriter<'_> {
    /// Each change under the keys that lead to it. `sides` are the properties before and after, to name list items by.
    pub fn changes(&mut self, changes: &[Change], sides: &[&Map]) {
        let mut open: &[Segment] = &[];
        for change in changes {
            let (slot, parents) = match change.path.segments().split_last() {
                Some((Segment::Key(key), parents)) => (Slot::Key(key), parents),
                Some((_, parents)) => (Slot::Item, parents),
                None => (Slot::Root, &[][..]),
            };
            let shared = open.iter().zip(parents).take_while(|(a, b)| a == b).count();
            for depth in shared..parents.len() {
                self.line(PLAIN, ' ', depth, &heading(&parents[..=depth], sides));
            }
            open = parents;
            self.change(parents.len(), slot, change.old.as_ref(), change.new.as_ref());
        }
    }

    pub fn change(&mut self, depth: usize, slot: Slot, old: Option<&Value>, new: Option<&Value>) {
        let [old, new] = [old, new].map(|side| side.map_or_else(Vec::new, |v| yaml::lines(slot, v, self.show_secrets)));
        if old == new {
            // The difference is inside a secret.
            self.lines(CHANGED, '~', depth, &new);
        } else if old.len() <= 1 || new.len() <= 1 {
            self.lines(REMOVED, '-', depth, &old);
            self.lines(ADDED, '+', depth, &new);
        } else {
            self.by_line(depth, &old, &new);
        }
    }

    pub fn unchanged(&mut self, slot: Slot, value: &Value) {
        self.lines(PLAIN, ' ', 0, &yaml::lines(slot, value, self.show_secrets));
    }

    fn by_line(&mut self, depth: usize, old: &[String], new: &[String]) {
        let [before, after] = [old, new].map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
        for op in TextDiff::configure().timeout(PATIENCE).diff_slices(&before, &after).ops() {
            let (tag, removed, added) = op.as_tag_tuple();
            if tag == DiffTag::Equal {
                // The first line holds the key.
                let head = if removed.start == 0 { 1 } else { CONTEXT };
                let tail = if removed.end == old.len() && added.end == new.len() { 0 } else { CONTEXT };
                self.folded(depth, &old[removed], head, tail);
            } else {
                self.lines(REMOVED, '-', depth, &old[removed]);
                self.lines(ADDED, '+', depth, &new[added]);
            }
        }
    }

    fn folded(&mut self, depth: usize, lines: &[String], head: usize, tail: usize) {
        match lines.len().saturating_sub(head + tail) {
            0 | 1 => self.lines(PLAIN, ' ', depth, lines),
            hidden => {
                self.lines(PLAIN, ' ', depth, &lines[..head]);
                self.line(FAINT, ' ', depth + 1, &format!("... {hidden} unchanged lines"));
                self.lines(PLAIN, ' ', depth, &lines[head + hidden..]);
            }
        }
    }

    fn lines(&mut self, style: Style, mark: char, depth: usize, lines: &[String]) {
        lines.iter().for_each(|line| self.line(style, mark, depth, line));
    }

    fn line(&mut self, style: Style, mark: char, depth: usize, text: &str) {
        let (margin, indent) = (self.margin, if text.is_empty() { 0 } else { 1 + 2 * depth });
        if mark != ' ' || !text.is_empty() {
            self.out.push_str(&format!("{:margin$}{style}{mark}{:indent$}{text}{style:#}", "", ""));
        }
        self.out.push('\n');
    }
}

/// The line that opens the last part of `path`.
fn heading(path: &[Segment], sides: &[&Map]) -> String {
    match path.last() {
        Some(Segment::Key(key)) => format!("{}:", yaml::string(key)),
        Some(Segment::Index(index)) => match item_name(path, sides) {
            Some(name) => format!("- name: {}", yaml::string(&name)),
            None => format!("- # item {index}"),
        },
        _ => "-".to_owned(),
    }
}

/// The name of a list item, if it is the same on every side and no secret.
fn item_name(item: &[Segment], sides: &[&Map]) -> Option<String> {
    let path: PropertyPath = item.iter().cloned().chain([Segment::Key("name".into())]).collect();
    let mut names = sides.iter().map(|side| path.get(side));
    let first = names.next()?;
    match (names.all(|name| name == first), first) {
        (true, Some(Value::String(name))) => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::{diff, map_from_json};

    use super::super::style::unstyled;
    use super::*;

    fn render(old: &Map, new: &Map, show_secrets: bool) -> String {
        let mut out = String::new();
        DiffWriter { out: &mut out, margin: 0, show_secrets }.changes(&diff(old, new), &[old, new]);
        unstyled(&out)
    }

    #[test]
    fn changes_share_their_parents_and_items_go_by_name() {
        let old =
            json!({"spec": {"containers": [{"name": "web", "image": "a:1", "args": ["x"]}], "ports": [{"port": 80}]}});
        let new = json!({"spec": {
            "containers": [{"name": "web", "image": "a:2", "args": ["x", "z"]}, {"name": "log", "tty": true}],
            "ports": [{"port": "80"}],
        }});
        let expected = r#"  spec:
    containers:
      - name: web
        args:
+         - z
-       image: a:1
+       image: a:2
+     - name: log
+       tty: true
    ports:
      - # item 0
-       port: 80
+       port: "80"
"#;
        assert_eq!(render(&map_from_json(old), &map_from_json(new), false), expected);
    }

    #[test]
    fn text_is_diffed_by_line_with_the_rest_folded() {
        let text: String = (1..=20).map(|number| format!("line {number}.\n")).collect();
        let new = map_from_json(json!({"conf": text.replace("line 10.", "ten")}));
        let expected = "  conf: |
    ... 7 unchanged lines
    line 8.
    line 9.
-   line 10.
+   ten
    line 11.
    line 12.
    ... 8 unchanged lines
";
        assert_eq!(render(&map_from_json(json!({"conf": text})), &new, false), expected);
    }

    #[test]
    fn a_changed_secret_shows_only_that_it_changed() {
        let side = |text: &str| Map::from([("data".into(), Value::from(json!({"a": "x", "b": text})).into_secret())]);
        assert_eq!(render(&side("old"), &side("new"), false), "~ data: [secret]\n");
        assert_eq!(render(&side("old"), &side("new"), true), "  data:\n    a: x\n-   b: old\n+   b: new\n");
    }

    #[test]
    fn a_secret_name_does_not_label_its_item() {
        let side = |port: u16| {
            let item =
                Map::from([("name".into(), Value::from("x").into_secret()), ("port".into(), json!(port).into())]);
            Map::from([("l".into(), Value::Array(vec![Value::Object(item)]))])
        };
        assert_eq!(render(&side(1), &side(2), false), "  l:\n    - # item 0\n-     port: 1\n+     port: 2\n");
    }
}
