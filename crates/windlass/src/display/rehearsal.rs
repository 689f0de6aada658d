//! The report that ends a rehearsal.

use std::path::Path;

use anstream::ColorChoice;
use serde_json::{Value as Json, json};
use windlass_engine::{FindingKind, Located, Stream};

use super::style::{ERROR, FAINT, HEADING, HINT, WARNING, paint, printable};
use super::{label, terminal};

pub struct RehearsalReport {
    version: String,
    /// The gravest first, and then as they stand in the source.
    findings: Vec<Located>,
    /// Whether the program ran to its end.
    complete: bool,
}

impl RehearsalReport {
    /// Paths under `folder` are shown from there.
    pub fn new(version: String, mut findings: Vec<Located>, complete: bool, folder: &Path) -> Self {
        findings.iter_mut().flat_map(|it| &mut it.sources).for_each(|source| source.shorten(folder));
        findings
            .sort_by_cached_key(|it| (it.finding.kind, it.sources.clone(), subject(it), it.finding.message.clone()));
        Self { version, findings, complete }
    }

    pub fn print(&self, as_json: bool) {
        // JSON leaves some control characters as they are, and `printable` spells those as JSON would.
        let text = if as_json { format!("{}\n", printable(&self.json().to_string())) } else { self.text() };
        terminal::write(Stream::Stdout, ColorChoice::Auto, &text);
    }

    /// Such as `2 rejected, 1 skipped`, counting objects. It is empty if nothing was found.
    pub fn summary(&self) -> String {
        let count = |group: &[Located]| {
            let objects: std::collections::HashSet<_> = group.iter().map(|it| (&it.urn, &it.finding.object)).collect();
            format!("{} {}", objects.len(), name(group[0].finding.kind))
        };
        self.groups().map(count).collect::<Vec<_>>().join(", ")
    }

    fn groups(&self) -> impl Iterator<Item = &[Located]> {
        self.findings.chunk_by(|a, b| a.finding.kind == b.finding.kind)
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for group in self.groups() {
            let (style, heading) = match group[0].finding.kind {
                FindingKind::Rejected => (ERROR, format!("Rejected by Kubernetes {}", self.version)),
                FindingKind::Failed => (ERROR, "Failed".to_owned()),
                FindingKind::Deprecated => (WARNING, format!("Deprecated in Kubernetes {}", self.version)),
                FindingKind::Warning => (WARNING, "Accepted with a warning".to_owned()),
                FindingKind::Skipped => (HEADING, "Skipped".to_owned()),
            };
            text += &format!("\n{}\n", paint(style, format_args!("{heading}:")));
            text.extend(group.iter().map(entry));
        }
        if !self.complete {
            let caveat = "The run ended early, so there may be more to find.";
            text += &format!("\n{}\n", paint(WARNING, caveat));
        }
        if text.is_empty() { text } else { text + "\n" }
    }

    fn json(&self) -> Json {
        let finding = |Located { urn, finding, sources }: &Located| {
            let sources: Vec<_> = sources.iter().map(|it| json!({"file": it.file, "line": it.line})).collect();
            json!({
                "kind": name(finding.kind),
                "urn": urn.as_str(),
                "object": finding.object,
                "apiVersion": finding.api_version,
                "successor": finding.successor,
                "message": finding.message,
                "sources": sources,
            })
        };
        let findings: Vec<_> = self.findings.iter().map(finding).collect();
        json!({"rehearsalEvent": {"kubernetesVersion": self.version, "complete": self.complete, "findings": findings}})
    }
}

fn name(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::Rejected => "rejected",
        FindingKind::Failed => "failed",
        FindingKind::Deprecated => "deprecated",
        FindingKind::Warning => "warned",
        FindingKind::Skipped => "skipped",
    }
}

fn subject(Located { urn, finding, .. }: &Located) -> String {
    match &finding.object {
        Some(object) => format!("{} in {}", printable(object), label::resource(urn)),
        None => label::resource(urn),
    }
}

fn entry(located: &Located) -> String {
    let mut text = format!("  {}\n", paint(HEADING, subject(located)));
    for (index, source) in located.sources.iter().enumerate() {
        let word = if index == 0 { "at" } else { "from" };
        text += &format!("    {} {}\n", paint(FAINT, word), printable(&source.to_string()));
    }
    text.extend(located.finding.message.lines().map(|line| format!("    {}\n", printable(line))));
    text.extend(located.finding.successor.iter().map(|it| format!("    {} {}\n", paint(HINT, "use:"), printable(it))));
    text
}

#[cfg(test)]
mod tests {
    use windlass_engine::Finding;
    use windlass_model::Urn;

    use super::super::style::unstyled;
    use windlass_engine::SourcePosition;

    use super::*;

    #[test]
    fn the_gravest_come_first_with_their_places_and_names_stay_text() {
        let located = |name, kind, files: &[(&str, Option<usize>)]| Located {
            urn: Urn::new("dev", "shop", None, "kubernetes:batch/v1beta1:CronJob", name).unwrap(),
            finding: Finding { successor: Some("batch/v1".to_owned()), ..Finding::new(kind, "why") },
            sources: files.iter().map(|&(file, line)| SourcePosition { file: file.to_owned(), line }).collect(),
        };
        let findings = vec![
            located("a\x1b[2J", FindingKind::Deprecated, &[("./chart/job.yaml", None), ("/shop/index.ts", Some(4))]),
            located("b", FindingKind::Rejected, &[("app.yaml", Some(10))]),
            located("c", FindingKind::Rejected, &[("app.yaml", Some(9))]),
        ];
        let report = RehearsalReport::new("1.34.3".to_owned(), findings, false, Path::new("/shop"));
        assert_eq!(report.summary(), "2 rejected, 1 deprecated");
        let expected = r"
Rejected by Kubernetes 1.34.3:
  CronJob c
    at app.yaml:9
    why
    use: batch/v1
  CronJob b
    at app.yaml:10
    why
    use: batch/v1

Deprecated in Kubernetes 1.34.3:
  CronJob a\u001b[2J
    at chart/job.yaml
    from index.ts:4
    why
    use: batch/v1

The run ended early, so there may be more to find.

";
        assert_eq!(unstyled(&report.text()), expected);
    }
}
