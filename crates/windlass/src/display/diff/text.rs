//! Diffs by line, with what is unchanged folded: between lines, and within a long one.

use std::time::Duration;

use similar::{DiffOp, DiffTag, TextDiff};

use super::{Differ, Mark};

/// Unchanged lines kept on each side of a changed one.
pub const CONTEXT: usize = 2;
/// After this, the search for the shortest diff of a huge text settles for a longer one.
const PATIENCE: Duration = Duration::from_secs(1);
/// An unchanged stretch of a line is folded if it has more characters than this.
const LONGEST_STRETCH: usize = 160;
/// Characters kept on each side of such a fold.
const STRETCH_CONTEXT: usize = 24;

pub fn edits(old: &[String], new: &[String]) -> Vec<DiffOp> {
    let [old, new] = [old, new].map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
    TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new).ops().to_vec()
}

impl Differ {
    pub(super) fn by_line(&mut self, depth: usize, old: &[String], new: &[String]) {
        for edit in edits(old, new) {
            let (tag, removed, added) = edit.as_tag_tuple();
            if tag == DiffTag::Equal {
                // The first line holds the key.
                let head = if removed.start == 0 { 1 } else { CONTEXT };
                let tail = if removed.end == old.len() && added.end == new.len() { 0 } else { CONTEXT };
                self.folded(depth, &old[removed], (head, tail), 1);
            } else {
                self.exchanged(depth, &old[removed], &new[added]);
            }
        }
    }

    pub(super) fn exchanged(&mut self, depth: usize, old: &[String], new: &[String]) {
        if old.len() == new.len() {
            let (old, new): (Vec<_>, Vec<_>) = old.iter().zip(new).map(|(old, new)| narrowed(old, new)).unzip();
            self.push_all(Mark::Removed, depth, &old);
            self.push_all(Mark::Added, depth, &new);
        } else {
            self.push_all(Mark::Removed, depth, old);
            self.push_all(Mark::Added, depth, new);
        }
    }

    /// The fold itself stands `inset` levels deeper than `depth`.
    pub(super) fn folded(&mut self, depth: usize, lines: &[String], (head, tail): (usize, usize), inset: usize) {
        let hidden = lines.len().saturating_sub(head + tail);
        for (index, line) in lines.iter().enumerate() {
            if hidden < 2 || !(head..head + hidden).contains(&index) {
                self.push(Mark::Same, depth, &shortened(line, STRETCH_CONTEXT));
            } else if index == head {
                self.push(Mark::Folded, depth + inset, &format!("... {hidden} unchanged lines"));
            }
        }
    }
}

/// Both lines, without most of a long start or end that they share.
fn narrowed(old: &str, new: &str) -> (String, String) {
    let shared = |(a, b): (char, char)| (a == b).then(|| a.len_utf8());
    let start: usize = old.chars().zip(new.chars()).map_while(shared).sum();
    let end: usize = old[start..].chars().rev().zip(new[start..].chars().rev()).map_while(shared).sum();
    let (before, after) = (shortened(&old[..start], STRETCH_CONTEXT), shortened(&old[old.len() - end..], 0));
    [old, new].map(|line| format!("{before}{}{after}", &line[start..line.len() - end])).into()
}

/// A long stretch's start, and its last `kept` characters.
fn shortened(stretch: &str, kept: usize) -> String {
    let length = stretch.chars().count();
    if length <= LONGEST_STRETCH {
        return stretch.to_owned();
    }
    let start: String = stretch.chars().take(STRETCH_CONTEXT).collect();
    let end: String = stretch.chars().skip(length - kept).collect();
    format!("{start}[... {} characters]{end}", length - STRETCH_CONTEXT - kept)
}
