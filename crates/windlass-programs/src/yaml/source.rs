//! Places in the program's file, and how a problem at one is shown.

use std::ops::RangeInclusive;

use windlass_engine::SourcePosition;

use super::tree::{Content, Node};

const MAX_PROBLEMS: usize = 20;
/// How many characters of a line are shown on each side of the problem.
const REACH: usize = 100;

/// Counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    /// Where a scalar ends.
    pub last_line: usize,
}

/// A message says what kind of value is wrong, and never what the value is: it may be secret.
#[derive(Clone, Debug)]
pub struct Problem {
    pub at: Position,
    message: String,
    /// The part of the scalar at `at` to point to.
    part: Option<String>,
}

pub type Result<T> = std::result::Result<T, Problem>;

impl Position {
    pub fn problem(self, message: impl Into<String>) -> Problem {
        Problem { at: self, message: message.into(), part: None }
    }

    pub fn problem_in(self, part: &str, message: impl Into<String>) -> Problem {
        Problem { part: Some(part.to_owned()), ..self.problem(message) }
    }
}

pub struct Source {
    name: String,
    text: String,
    /// `None` until the file has been understood well enough to tell.
    secret_lines: Option<Vec<RangeInclusive<usize>>>,
}

impl Source {
    pub fn new(name: String, text: String) -> Self {
        Self { name, text, secret_lines: None }
    }

    pub fn position(&self, at: Position) -> SourcePosition {
        SourcePosition { file: self.name.clone(), line: Some(at.line) }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn find_secrets(&mut self, root: &Node) {
        collect_secret_lines(root, false, self.secret_lines.insert(Vec::new()));
    }

    pub fn has_secrets(&self) -> bool {
        self.secret_lines.as_ref().is_some_and(|lines| !lines.is_empty())
    }

    pub fn show(&self, problems: &[Problem]) -> String {
        let mut shown: Vec<_> = problems.iter().take(MAX_PROBLEMS).map(|problem| self.show_one(problem)).collect();
        if problems.len() > MAX_PROBLEMS {
            shown.push(format!("and {} more", problems.len() - MAX_PROBLEMS));
        }
        shown.join("\n")
    }

    fn show_one(&self, problem: &Problem) -> String {
        let (line, column) = self.locate(problem).unwrap_or((problem.at.line, problem.at.column));
        let heading = format!("{}:{line}:{column}: {}", self.name, problem.message);
        let text = self.text.lines().nth(line.saturating_sub(1));
        let Some(text) = text.filter(|_| !self.may_be_secret(line)) else { return heading };
        let skipped = column.saturating_sub(REACH);
        let excerpt = text.chars().skip(skipped).take(2 * REACH).map(|c| if c.is_control() { ' ' } else { c });
        let (margin, indent) = (line.to_string().len(), column - skipped);
        format!("{heading}\n  {line} | {}\n  {:margin$} | {:>indent$}", excerpt.collect::<String>(), "", "^")
    }

    fn locate(&self, Problem { at, part, .. }: &Problem) -> Option<(usize, usize)> {
        let part = part.as_deref()?;
        let lines = self.text.lines().skip(at.line.saturating_sub(1));
        (at.line..=at.last_line).zip(lines).find_map(|(line, text)| {
            let mut columns = text.match_indices(part).map(|(start, _)| text[..start].chars().count() + 1);
            Some((line, columns.find(|&column| line > at.line || column >= at.column)?))
        })
    }

    fn may_be_secret(&self, line: usize) -> bool {
        match &self.secret_lines {
            Some(lines) => lines.iter().any(|lines| lines.contains(&line)),
            None => self.text.to_ascii_lowercase().contains("secret"),
        }
    }
}

/// Finds what is written under `fn::secret`, as the value of secret config, or as the data of a Kubernetes Secret.
fn collect_secret_lines(node: &Node, is_secret: bool, found: &mut Vec<RangeInclusive<usize>>) {
    match &node.content {
        Content::Scalar(_) => found.extend(is_secret.then_some(node.at.line..=node.at.last_line)),
        Content::List(items) => items.iter().for_each(|item| collect_secret_lines(item, is_secret, found)),
        Content::Map(members) => {
            let is_marked = node.get("secret").and_then(Node::as_bool) == Some(true);
            let token = node.get("type").and_then(Node::as_str).unwrap_or_default();
            let is_secret_object = token.ends_with(":Secret") || token.ends_with(":SecretPatch");
            let properties = node.get("properties").filter(|_| is_secret_object);
            for data in properties.iter().flat_map(|it| [it.get("data"), it.get("stringData")]).flatten() {
                collect_secret_lines(data, true, found);
            }
            for (key, member) in members {
                let is_value = key.is("default") || key.is("value");
                collect_secret_lines(member, is_secret || key.is("fn::secret") || (is_marked && is_value), found);
            }
        }
    }
}

/// The one of `known` that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (name, tolerance) = (name.to_lowercase(), (name.len() / 3).clamp(1, 2));
    let similar = known.into_iter().filter(|known| known.len().abs_diff(name.len()) <= tolerance && known.len() < 200);
    let scored = similar.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known));
    scored.min().filter(|(distance, _)| *distance <= tolerance).map(|(_, known)| known)
}

/// The end of a message about a `name` that is not among `known`. It may be empty.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map(|known| format!("; did you mean `{known}`?")).unwrap_or_default()
}
