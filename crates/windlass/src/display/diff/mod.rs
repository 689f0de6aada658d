//! Field-level diffs: lines of YAML, each with a mark. They have no colour until a [`DiffWriter`] paints them.

mod lists;
#[cfg(test)]
mod tests;
mod text;

use anstyle::Style;
use windlass_model::{Change, Map, Op, PropertyPath, Segment, Step, Value};

use super::style::{ADDED, CHANGED, FAINT, PLAIN, REMOVED};
use super::yaml::{self, Slot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Same,
    Added,
    Removed,
    /// The difference is inside a secret.
    Hidden,
    /// Stands for unchanged lines.
    Folded,
}

impl Mark {
    pub fn symbol(self) -> char {
        match self {
            Self::Same | Self::Folded => ' ',
            Self::Added => '+',
            Self::Removed => '-',
            Self::Hidden => '~',
        }
    }

    fn style(self) -> Style {
        match self {
            Self::Same => PLAIN,
            Self::Added => ADDED,
            Self::Removed => REMOVED,
            Self::Hidden => CHANGED,
            Self::Folded => FAINT,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub mark: Mark,
    /// Indented, and with control characters spelt out.
    pub text: String,
}

/// What a step changes, or all the inputs of a create.
pub fn of_step(step: &Step, show_secrets: bool) -> Vec<Line> {
    let mut differ = Differ::new(show_secrets);
    match (step.op, &step.new) {
        (Op::Create, Some(new)) => {
            yaml::ordered(&new.inputs).for_each(|(key, value)| differ.change(0, Slot::Key(key), None, Some(value)));
        }
        _ => {
            let sides: Vec<_> = step.old.iter().chain(&step.new).map(|side| &side.inputs).collect();
            differ.changes(&step.changes, &sides);
        }
    }
    differ.lines
}

pub struct Differ {
    pub lines: Vec<Line>,
    show_secrets: bool,
}

impl Differ {
    pub fn new(show_secrets: bool) -> Self {
        Self { lines: Vec::new(), show_secrets }
    }

    /// Each change under the keys that lead to it. `sides` are the properties before and after, to match list items by.
    pub fn changes(&mut self, changes: &[Change], sides: &[&Map]) {
        self.changes_at(0, changes, sides);
    }

    fn changes_at(&mut self, depth: usize, changes: &[Change], sides: &[&Map]) {
        let mut open: &[Segment] = &[];
        for run in changes.chunk_by(|a, b| lists::outermost(a).is_some_and(|list| lists::outermost(b) == Some(list))) {
            if let Some(list) = lists::Aligned::of(run, sides) {
                self.open(depth, &mut open, list.path, sides);
                self.list(depth + list.path.len(), &list);
                continue;
            }
            for change in run {
                let (slot, parents) = match change.path.segments().split_last() {
                    Some((Segment::Key(key), parents)) => (Slot::Key(key), parents),
                    Some((_, parents)) => (Slot::Item, parents),
                    None => (Slot::Root, &[][..]),
                };
                self.open(depth, &mut open, parents, sides);
                self.change(depth + parents.len(), slot, change.old.as_ref(), change.new.as_ref());
            }
        }
    }

    /// The headings of those `parents` that are not `open` yet.
    fn open<'a>(&mut self, depth: usize, open: &mut &'a [Segment], parents: &'a [Segment], sides: &[&Map]) {
        let shared = open.iter().zip(parents).take_while(|(a, b)| a == b).count();
        for level in shared..parents.len() {
            self.push(Mark::Same, depth + level, &heading(&parents[..=level], sides));
        }
        *open = parents;
    }

    pub fn change(&mut self, depth: usize, slot: Slot, old: Option<&Value>, new: Option<&Value>) {
        let [old, new] = [old, new].map(|side| side.map_or_else(Vec::new, |v| yaml::lines(slot, v, self.show_secrets)));
        if old == new {
            self.push_all(Mark::Hidden, depth, &new);
        } else if old.len() <= 1 || new.len() <= 1 {
            self.exchanged(depth, &old, &new);
        } else {
            self.by_line(depth, &old, &new);
        }
    }

    pub fn unchanged(&mut self, slot: Slot, value: &Value) {
        self.push_all(Mark::Same, 0, &yaml::lines(slot, value, self.show_secrets));
    }

    fn push_all(&mut self, mark: Mark, depth: usize, lines: &[String]) {
        lines.iter().for_each(|line| self.push(mark, depth, line));
    }

    fn push(&mut self, mark: Mark, depth: usize, text: &str) {
        let indent = if text.is_empty() { 0 } else { 2 * depth };
        self.lines.push(Line { mark, text: " ".repeat(indent) + text });
    }
}

/// Paints diffs for a terminal.
pub struct DiffWriter<'a> {
    pub out: &'a mut String,
    /// Spaces before the marks.
    pub margin: usize,
    pub show_secrets: bool,
}

impl DiffWriter<'_> {
    pub fn change(&mut self, depth: usize, slot: Slot, old: Option<&Value>, new: Option<&Value>) {
        let mut differ = Differ::new(self.show_secrets);
        differ.change(depth, slot, old, new);
        self.lines(&differ.lines);
    }

    pub fn step(&mut self, step: &Step) {
        self.lines(&of_step(step, self.show_secrets));
    }

    pub fn lines(&mut self, lines: &[Line]) {
        for Line { mark, text } in lines {
            let (margin, style, symbol) = (self.margin, mark.style(), mark.symbol());
            let gap = if text.is_empty() { "" } else { " " };
            if symbol != ' ' || !text.is_empty() {
                self.out.push_str(&format!("{:margin$}{style}{symbol}{gap}{text}{style:#}", ""));
            }
            self.out.push('\n');
        }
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
