//! What a rehearsal has found out about each resource.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use windlass_model::{Map, Urn};

/// Where something is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePosition {
    pub file: String,
    pub line: Option<usize>,
}

impl SourcePosition {
    /// Makes a path under `folder` start there.
    pub fn shorten(&mut self, folder: &Path) {
        let path = Path::new(&self.file);
        if let Ok(within) = path.strip_prefix(folder).or_else(|_| path.strip_prefix(".")) {
            let within: PathBuf = within.components().collect();
            self.file = if within.as_os_str().is_empty() { ".".to_owned() } else { within.display().to_string() };
        }
    }
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    /// The cluster refuses the object as it is written.
    Rejected,
    /// Something else went wrong, such as a wait or the rendering of a chart.
    Failed,
    Deprecated,
    /// Any other warning of the cluster's.
    Warning,
    /// It was not deployed, through no known fault of its own.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    pub message: String,
    /// Which object is meant, if the resource stands for several.
    pub object: Option<String>,
    pub api_version: Option<String>,
    /// The API to move to.
    pub successor: Option<String>,
    /// Where the object is written, if that is not where the resource is.
    pub source: Option<SourcePosition>,
}

impl Finding {
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), object: None, api_version: None, successor: None, source: None }
    }

    pub fn is_failure(&self) -> bool {
        self.kind <= FindingKind::Failed
    }
}

/// What a provider can say of a declaration without writing it.
#[derive(Default)]
pub struct Examination {
    pub findings: Vec<Finding>,
    /// What the sandbox lacks for it just now, and a real cluster may well have.
    pub lacks: Option<String>,
    /// What the program is told if the resource is not deployed.
    pub outputs: Map,
}

/// A finding, its resource, and the places that lead to it: its own first, and then those of its parents.
pub struct Located {
    pub urn: Urn,
    pub finding: Finding,
    pub sources: Vec<SourcePosition>,
}

/// Their text is masked already.
#[derive(Default)]
pub struct Findings {
    notes: Mutex<HashMap<Urn, Notes>>,
    complete: AtomicBool,
}

#[derive(Default)]
struct Notes {
    parent: Option<Urn>,
    source: Option<SourcePosition>,
    findings: Vec<Finding>,
}

impl Findings {
    /// In no particular order.
    pub fn all(&self) -> Vec<Located> {
        let notes = self.lock();
        let locate = |urn: &Urn, finding: &Finding| {
            let lineage = std::iter::successors(notes.get(urn), |child| notes.get(child.parent.as_ref()?));
            let declared = lineage.take(notes.len()).filter_map(|it| it.source.clone());
            let mut sources: Vec<_> = finding.source.clone().into_iter().chain(declared).collect();
            sources.dedup();
            Located { urn: urn.clone(), finding: finding.clone(), sources }
        };
        notes.iter().flat_map(|(urn, it)| it.findings.iter().map(|finding| locate(urn, finding))).collect()
    }

    /// Whether the program has run to its end, so that every resource has had its turn.
    pub fn are_complete(&self) -> bool {
        self.complete.load(Ordering::Relaxed)
    }

    pub(crate) fn conclude(&self) {
        self.complete.store(true, Ordering::Relaxed);
    }

    /// The first word counts: a provider registers its component again, from its own code.
    pub(crate) fn declare(&self, urn: &Urn, parent: Option<Urn>, source: Option<SourcePosition>) {
        let mut notes = self.lock();
        let notes = notes.entry(urn.clone()).or_default();
        notes.parent = parent;
        notes.source = notes.source.take().or(source).filter(|_| !urn.is_stack());
    }

    pub(crate) fn add(&self, urn: &Urn, finding: Finding) {
        let mut notes = self.lock();
        let findings = &mut notes.entry(urn.clone()).or_default().findings;
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    /// Takes back the failures that are not rejections, now that they have a better explanation.
    pub(crate) fn withdraw_failures(&self, urn: &Urn) {
        if let Some(notes) = self.lock().get_mut(urn) {
            notes.findings.retain(|finding| finding.kind != FindingKind::Failed);
        }
    }

    pub(crate) fn any_failure(&self) -> bool {
        self.lock().values().flat_map(|notes| &notes.findings).any(Finding::is_failure)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Urn, Notes>> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
