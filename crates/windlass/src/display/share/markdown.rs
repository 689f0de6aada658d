//! A plan as a comment on a pull request.
//!
//! Others' text stands only in code spans, fenced blocks and `<code>`, where GitHub sees no markup, link or mention.

use windlass_model::Op;

use super::super::style::counted;
use super::escape_html;
use super::report::{Report, Row, marked};

/// In bytes. GitHub takes 65,536 characters, and whoever posts the comment may want some of them.
pub const LIMIT: usize = 60_000;
/// Kept for the parts that are always there: the table's head and the note on what is left out.
const RESERVE: usize = 600;
/// What a diff or another block keeps of itself in a plan that is too long.
const SHORT_BLOCK: usize = 4_000;
const SHORT_LINE: usize = 400;

pub fn write(report: &Report) -> String {
    let whole = Writer { room: usize::MAX, shortens: false, shortened: 0 }.document(report);
    if whole.len() <= LIMIT {
        return whole;
    }
    Writer { room: LIMIT - RESERVE, shortens: true, shortened: 0 }.document(report)
}

struct Writer {
    room: usize,
    shortens: bool,
    shortened: usize,
}

impl Writer {
    /// Parts claim their room by how much a reviewer needs them, which is not the order that they stand in.
    fn document(mut self, report: &Report) -> String {
        let head = self.head(report);
        let mut section = |title: &str, language, text: &str| match text {
            "" => String::new(),
            text => format!("#### {title}\n\n{}\n", self.fenced(language, text)),
        };
        let errors = section("Errors", "text", &report.errors);
        let warnings = section("Warnings", "text", &report.warnings);
        let drift = section("Changed outside this stack", "text", &report.drift);
        let outputs = section("Outputs", "diff", &marked(&report.outputs));
        let fixed: usize = [&head, &errors, &warnings, &drift, &outputs].iter().map(|part| part.len()).sum();
        self.room = self.room.saturating_sub(fixed);

        let rows: Vec<_> = report.rows.iter().filter(|row| row.is_listed).collect();
        let lines = self.fit(&rows, Self::table_line);
        let with_diff: Vec<_> = rows.iter().copied().filter(|row| !row.diff.is_empty()).collect();
        let diffs = self.fit(&with_diff, Self::details);
        let unlisted: Vec<_> =
            rows.iter().zip(&lines).filter(|(_, line)| line.is_none()).map(|(row, _)| *row).collect();
        let omissions = self.omissions(&unlisted, diffs.iter().filter(|diff| diff.is_none()).count());

        let titled = |title: &str, parts: Vec<Option<String>>, end: &str| {
            let body: String = parts.into_iter().flatten().collect();
            if body.is_empty() { body } else { format!("{title}{body}{end}") }
        };
        let table = titled("| Step | Kind | Resource | Notes |\n|---|---|---|---|\n", lines, "\n");
        let diffs = titled("#### Diffs\n\n", diffs, "");
        [head, omissions, errors, table, warnings, drift, outputs, diffs].concat().trim_end().to_owned() + "\n"
    }

    fn head(&self, report: &Report) -> String {
        let mut head = format!("### {} for {}\n\n", report.title(), code(&self.line(&report.stack)));
        if !report.counts.is_empty() {
            head += &format!("{}\n\n", report.counts);
        }
        let alerts = report.alerts();
        if !alerts.is_empty() {
            head += &format!("> [!CAUTION]\n> {}\n\n", alerts.join(" "));
        }
        head
    }

    /// The text of each row that there is room for.
    fn fit(&mut self, rows: &[&Row], render: fn(&mut Self, &Row) -> String) -> Vec<Option<String>> {
        let mut by_need: Vec<_> = rows.iter().enumerate().collect();
        by_need.sort_by_key(|(_, row)| (!row.is_destructive, row.op == Op::Same, row.op == Op::Create));
        let mut texts = vec![None; rows.len()];
        for (index, row) in by_need {
            let shortened = self.shortened;
            let text = render(self, row);
            let Some(room) = self.room.checked_sub(text.len()) else {
                self.shortened = shortened;
                break;
            };
            (self.room, texts[index]) = (room, Some(text));
        }
        texts
    }

    fn table_line(&mut self, row: &Row) -> String {
        let emphasis = if row.is_destructive { "**" } else { "" };
        let notes: Vec<_> = row.notes.iter().map(|note| sentence(&self.line(note))).collect();
        let [kind, name] = [&row.kind, &row.name].map(|text| cell(&self.line(text)));
        format!("| {emphasis}{}{emphasis} | {kind} | {name} | {} |\n", row.verb, notes.join("<br>"))
    }

    fn details(&mut self, row: &Row) -> String {
        let label = escape_html(&self.line(&format!("{} {}", row.kind, row.name)));
        let diff = self.fenced("diff", &marked(&row.diff));
        format!("<details><summary>{} <code>{label}</code></summary>\n\n{diff}\n</details>\n\n", row.verb)
    }

    fn omissions(&self, unlisted: &[&Row], diffs: usize) -> String {
        if !self.shortens {
            return String::new();
        }
        let steps = match unlisted.iter().filter(|row| row.is_destructive).count() {
            0 => counted(unlisted.len(), "step"),
            destructive => format!("{} (**{destructive} destructive**)", counted(unlisted.len(), "step")),
        };
        let parts = [
            (unlisted.len(), steps),
            (diffs, counted(diffs, "diff")),
            (self.shortened, format!("parts of {}", counted(self.shortened, "long block"))),
        ];
        let parts: Vec<_> = parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, part)| part).collect();
        let parts = if parts.is_empty() { "the ends of long names".to_owned() } else { parts.join(", ") };
        format!(
            "> [!NOTE]\n> Left out to fit a comment: {parts}. `windlass preview --format html` shows everything.\n\n"
        )
    }

    fn line(&self, text: &str) -> String {
        match text.floor_char_boundary(SHORT_LINE) {
            end if self.shortens && end < text.len() => format!("{}…", &text[..end]),
            _ => text.to_owned(),
        }
    }

    fn fenced(&mut self, language: &str, text: &str) -> String {
        let mut body = String::new();
        let mut lines = text.lines();
        while !(self.shortens && body.len() > SHORT_BLOCK)
            && let Some(line) = lines.next()
        {
            body += &(self.line(line) + "\n");
        }
        if let more @ 1.. = lines.count() {
            body += &format!("  ... {} left out\n", counted(more, "line"));
        }
        self.shortened += usize::from(body.trim_end() != text.trim_end());
        let fence = "`".repeat(longest_run_of_backticks(&body).max(2) + 1);
        format!("{fence}{language}\n{body}{fence}\n")
    }
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

fn code(text: &str) -> String {
    let ticks = "`".repeat(longest_run_of_backticks(text) + 1);
    let is_padded = text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let pad = if is_padded { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A pipe ends a cell even in a code span. Parsers disagree about one that follows a backslash, so that is spelt out.
fn cell(text: &str) -> String {
    code(&text.replace(r"\|", r"\\u007c").replace('|', r"\|"))
}

/// Ordinary words as they are, and anything else, such as the path of a field, as code.
fn sentence(text: &str) -> String {
    let word = |word: &str| {
        let stem = word.strip_suffix([',', ':', ';', '.']).unwrap_or(word);
        if stem.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            word.to_owned()
        } else {
            cell(stem) + &word[stem.len()..]
        }
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_its_code_span_or_its_cell() {
        assert_eq!(cell("a|b"), r"`a\|b`");
        assert_eq!(cell(r"a\|b"), r"`a\\u007cb`");
        assert_eq!(cell("`a``"), "``` `a`` ```");
        assert_eq!(cell(""), "`  `");
        assert_eq!(sentence("was @team, see #1: <b>"), "was `@team`, see `#1`: `<b>`");
    }
}
