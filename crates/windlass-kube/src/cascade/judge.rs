//! Sorts what a delete takes with it into what needs consent, what is worth a warning, and what is neither. No I/O.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::Deleter;
use super::origin::Origin;
use crate::{GroupKind, Metadata, built_in_scope, is_claim};

/// A warning names this many of the kinds that could not be listed.
const MOST_KINDS_NAMED: usize = 5;

pub enum Container {
    Namespace(String),
    Definition(GroupKind),
}

pub struct Object {
    pub kind: GroupKind,
    pub metadata: Metadata,
}

/// Why a kind's objects are not known.
pub enum Gap {
    /// We may not list it, or nothing serves it. Another run would learn no more.
    Closed,
    Failed(String),
}

pub struct Contents {
    container: Container,
    pub objects: Vec<Object>,
    pub unanswered_apis: Vec<String>,
    gaps: Vec<(GroupKind, Gap)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    pub needs_consent: Vec<String>,
    pub incidental: Vec<String>,
}

enum Verdict {
    Unremarkable,
    Incidental,
    NeedsConsent(Option<&'static str>),
}

/// The UIDs of each known object's owners.
pub struct Lineage(HashMap<String, Vec<String>>);

impl Container {
    pub fn holds(&self, kind: &GroupKind, namespace: Option<&str>) -> bool {
        match self {
            Self::Namespace(name) => namespace == Some(name),
            Self::Definition(defined) => kind == defined,
        }
    }
}

impl Contents {
    pub fn new(container: Container) -> Self {
        Self { container, objects: Vec::new(), unanswered_apis: Vec::new(), gaps: Vec::new() }
    }

    pub fn add(&mut self, kind: GroupKind, list: Result<Vec<Metadata>, Gap>) {
        match list {
            Ok(list) => self.objects.extend(list.into_iter().map(|metadata| Object { kind: kind.clone(), metadata })),
            Err(gap) => self.gaps.push((kind, gap)),
        }
    }

    /// Whether objects of this kind need consent whoever made them.
    fn is_precious(&self, kind: &GroupKind) -> bool {
        is_claim(kind) || matches!(self.container, Container::Definition(_))
    }
}

impl Lineage {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Metadata>) -> Self {
        let mut lineage = Self(HashMap::new());
        lineage.extend(objects);
        lineage
    }

    pub fn extend<'a>(&mut self, objects: impl IntoIterator<Item = &'a Metadata>) {
        let owners = |object: &Metadata| object.owner_references.iter().map(|owner| owner.uid.clone()).collect();
        self.0.extend(objects.into_iter().map(|object| (object.uid.clone(), owners(object))));
    }

    pub fn knows(&self, uid: &str) -> bool {
        self.0.contains_key(uid)
    }

    fn ancestors<'a>(&'a self, uid: &'a str) -> HashSet<&'a str> {
        let (mut found, mut next) = (HashSet::new(), vec![uid]);
        while let Some(uid) = next.pop() {
            next.extend(self.0.get(uid).into_iter().flatten().map(String::as_str).filter(|owner| found.insert(*owner)));
        }
        found
    }
}

pub fn losses(contents: &Contents, deleter: &impl Deleter, lineage: &Lineage) -> Losses {
    let mut losses = Losses::default();
    // From the state and not from the lists, which lack the kinds that we may not list and what a preview has yet to create.
    let staying = deleter.keeps(&contents.container).into_iter();
    losses.needs_consent.extend(staying.map(|key| format!("{key} (this stack declares or retains it)")));

    let inside: HashSet<&str> = contents.objects.iter().map(|object| object.metadata.uid.as_str()).collect();
    for object @ Object { kind, metadata } in &contents.objects {
        let name = match &metadata.namespace {
            Some(namespace) => format!("{} {namespace}/{}", kind.kind, metadata.name),
            None => format!("{} {}", kind.kind, metadata.name),
        };
        match verdict(object, contents, &inside, deleter, lineage) {
            Verdict::Unremarkable => {}
            Verdict::Incidental => losses.incidental.push(name),
            Verdict::NeedsConsent(None) => losses.needs_consent.push(name),
            Verdict::NeedsConsent(Some(deployer)) => losses.needs_consent.push(format!("{name} (from {deployer})")),
        }
    }
    // A long list may be cut short, and data is what cannot be deployed again.
    losses.needs_consent.sort_by_cached_key(|line| (!line.starts_with("PersistentVolumeClaim "), line.clone()));
    losses.incidental.sort_by_cached_key(|line| (!line.starts_with("PersistentVolumeClaim "), line.clone()));
    note_gaps(contents, &mut losses);
    losses
}

fn verdict(
    object: &Object,
    contents: &Contents,
    inside: &HashSet<&str>,
    deleter: &impl Deleter,
    lineage: &Lineage,
) -> Verdict {
    let Object { kind, metadata } = object;
    if metadata.deletion_timestamp.is_some() || deleter.owns(kind, metadata) {
        return Verdict::Unremarkable;
    }
    let ancestors = lineage.ancestors(&metadata.uid);
    let ours: Vec<&str> = ancestors.iter().copied().filter(|uid| deleter.has_uid(uid)).collect();
    if !ours.is_empty() {
        let goes_anyway = ours.iter().all(|uid| deleter.deletes_uid(uid) || inside.contains(uid));
        return if goes_anyway { Verdict::Unremarkable } else { Verdict::Incidental };
    }
    // A ReplicaSet has its Deployment's annotations, and is no news beside it.
    let follows_its_owner = ancestors.iter().any(|uid| inside.contains(uid)) && !ancestors.contains(&*metadata.uid);
    match Origin::of(kind, metadata, deleter.manager()) {
        Origin::Deployer(deployer) if contents.is_precious(kind) || !follows_its_owner => {
            Verdict::NeedsConsent(Some(deployer))
        }
        _ if is_claim(kind) && deleter.gives_up_claim(metadata) => Verdict::Incidental,
        _ if contents.is_precious(kind) => Verdict::NeedsConsent(None),
        Origin::Controller if !follows_its_owner => Verdict::Incidental,
        _ => Verdict::Unremarkable,
    }
}

/// A passing failure must not open the way to what the guard is there for.
fn note_gaps(contents: &Contents, losses: &mut Losses) {
    let mut unlisted = contents.unanswered_apis.clone();
    for (kind, gap) in &contents.gaps {
        match gap {
            Gap::Failed(cause) if contents.is_precious(kind) || built_in_scope(kind).is_some() => {
                losses.needs_consent.insert(0, format!("any {kind}, since listing them failed: {cause}"));
            }
            _ if is_claim(kind) => unlisted.insert(0, kind.to_string()),
            _ => unlisted.push(kind.to_string()),
        }
    }
    let more = unlisted.len().saturating_sub(MOST_KINDS_NAMED);
    unlisted.truncate(MOST_KINDS_NAMED);
    if !unlisted.is_empty() {
        let rest = if more == 0 { String::new() } else { format!(" and {more} more") };
        losses.incidental.insert(0, format!("any objects of what could not be listed: {}{rest}", unlisted.join(", ")));
    }
}

/// The successor of a claim starts empty. One that was never bound has nothing to lose.
pub fn replaced_claim(live: &Json) -> Losses {
    let volume = live["spec"]["volumeName"].as_str().filter(|_| live["status"]["phase"] == "Bound");
    let loss = volume.map(|volume| format!("its data, on PersistentVolume {volume}"));
    Losses { needs_consent: loss.into_iter().collect(), incidental: Vec::new() }
}
