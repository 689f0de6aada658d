//! What `windlass drift` prints.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use windlass_engine::{Condition, Sighting, Stream};
use windlass_model::{Drift, FieldDrift, Op, Resource, Step, Value};

use super::super::style::{ERROR, HEADING, counted, paint, printable, some_of};
use super::super::{ColorChoice, json, label, terminal};
use super::{Finding, advice, describe, sides, titled, verb};

const LISTED_RESOURCES: usize = 10;
const RELEASE_TYPE: &str = "kubernetes:helm.sh/v3:Release";
const RELEASE_NOTE: &str = "A Helm release is compared by its version, values and status. Its objects are not read.";

pub struct DriftReport {
    project: String,
    stack: String,
    sightings: Vec<Sighting>,
}

impl DriftReport {
    pub fn new(project: &str, stack: &str, mut sightings: Vec<Sighting>) -> Self {
        sightings.sort_by(|a, b| a.resource.urn.cmp(&b.resource.urn));
        Self { project: project.to_owned(), stack: stack.to_owned(), sightings }
    }

    pub fn drifted(&self) -> usize {
        self.drifts().count()
    }

    pub fn unchecked(&self) -> usize {
        self.gaps().count()
    }

    pub fn print(&self, as_json: bool) {
        let text = if as_json { json::pretty(&self.json(jiff::Timestamp::now())) } else { self.text() };
        terminal::write(Stream::Stdout, ColorChoice::Auto, &text);
    }

    fn drifts(&self) -> impl Iterator<Item = (&Sighting, &Drift)> {
        self.sightings.iter().filter_map(|sighting| match &sighting.condition {
            Condition::Drifted(drift) => Some((sighting, drift)),
            _ => None,
        })
    }

    fn gaps(&self) -> impl Iterator<Item = (&Sighting, &str)> {
        self.sightings.iter().filter_map(|sighting| match &sighting.condition {
            Condition::Unchecked(reason) => Some((sighting, reason.as_str())),
            _ => None,
        })
    }

    fn unchanged(&self) -> usize {
        self.sightings.len() - self.drifted() - self.unchecked()
    }

    /// The limits of the check that bear on this stack.
    fn notes(&self) -> Option<&'static str> {
        self.sightings.iter().any(|it| it.resource.urn.type_token() == RELEASE_TYPE).then_some(RELEASE_NOTE)
    }

    fn text(&self) -> String {
        let notes = self.notes().map(|note| format!("{note}\n")).unwrap_or_default();
        let mut sections = vec![self.changes(), self.reasons(), notes, self.verdict()];
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    fn changes(&self) -> String {
        let (mut out, mut findings) = (String::new(), Vec::new());
        for (sighting, drift) in self.drifts() {
            out += &format!("  {}\n", name(sighting));
            describe(drift, 4, false, &mut out);
            findings.push(Finding { urn: sighting.resource.urn.clone(), drift: drift.clone(), adopted: false });
        }
        if findings.is_empty() {
            return out;
        }
        let accept = "Run `windlass refresh` to accept all this into the state, so that it is not reported again.";
        out.extend(advice(&findings).chain([accept]).map(|line| format!("  {line}\n")));
        titled(out)
    }

    /// One cause, such as a lost connection, can hide a thousand resources. It is told once.
    fn reasons(&self) -> String {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        self.gaps().for_each(|(sighting, reason)| by_reason.entry(reason).or_default().push(name(sighting)));
        let mut out = String::new();
        for (reason, names) in by_reason {
            out += &format!("  {}\n", some_of(names.into_iter(), LISTED_RESOURCES));
            out.extend(reason.lines().map(|line| format!("    {}\n", printable(line))));
        }
        if out.is_empty() { out } else { format!("{}\n{out}", paint(ERROR, "Not checked:")) }
    }

    fn verdict(&self) -> String {
        let stack = printable(&format!("{}/{}", self.project, self.stack)).into_owned();
        let (drifted, unchanged) = (self.drifted(), self.unchanged());
        let (heading, counts) = match self.unchecked() {
            0 if drifted == 0 => ("No drift in", format!("{} checked", counted(unchanged, "resource"))),
            0 => ("Drift in", format!("{drifted} drifted, {unchanged} unchanged")),
            unchecked => {
                ("Incomplete check of", format!("{unchecked} not checked, {drifted} drifted, {unchanged} unchanged"))
            }
        };
        format!("{} {counts}\n", paint(HEADING, format_args!("{heading} {stack}:")))
    }

    fn json(&self, now: jiff::Timestamp) -> Json {
        let drifted = self.drifts().map(|(sighting, drift)| {
            let (change, fields) = match drift {
                Drift::Gone => ("deleted", Vec::new()),
                Drift::Fields(fields) => ("modified", fields.iter().map(field).collect()),
            };
            entry(&sighting.resource, [("change", change.into()), ("fields", fields.into())])
        });
        let unchecked = self.gaps().map(|(sighting, reason)| entry(&sighting.resource, [("reason", reason.into())]));
        json!({
            "project": self.project,
            "stack": self.stack,
            "checkedAt": format!("{now:.0}"),
            "result": match (self.unchecked(), self.drifted()) {
                (0, 0) => "clean",
                (0, _) => "drifted",
                _ => "incomplete",
            },
            "summary": {"drifted": self.drifted(), "unchanged": self.unchanged(), "unchecked": self.unchecked()},
            "drifted": drifted.collect::<Json>(),
            "unchecked": unchecked.collect::<Json>(),
            "notes": self.notes().as_slice(),
        })
    }
}

fn name(Sighting { resource, .. }: &Sighting) -> String {
    label::step(&Step::new(Op::Same, resource.urn.clone(), Some(resource.clone()), None), None)
}

fn entry<const N: usize>(resource: &Resource, members: [(&str, Json); N]) -> Json {
    let urn = &resource.urn;
    let names = [("urn", urn.as_str()), ("type", urn.type_token()), ("name", urn.name())];
    let object = ("object", json!(label::object_name(resource)));
    names.into_iter().map(|(key, text)| (key, text.into())).chain([object]).chain(members).collect()
}

fn field(drift: &FieldDrift) -> Json {
    let [recorded, live] = sides(drift).map(|side| match side {
        Some(Value::Secret(_)) => Some(json!("[secret]")),
        side => side.and_then(|value| value.to_json()),
    });
    json!({
        "path": drift.field,
        "change": verb(drift),
        "recorded": recorded,
        "live": live,
        "manager": drift.manager,
        "time": drift.time,
    })
}
