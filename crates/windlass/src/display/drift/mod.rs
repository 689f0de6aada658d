//! What was changed behind the stack's back, and what will become of it.

mod report;

use std::collections::HashSet;
use std::sync::Arc;

pub use report::DriftReport;
use windlass_model::{Drift, FieldDrift, Op, Step, Urn, Value};

use super::diff::DiffWriter;
use super::label;
use super::style::{WARNING, paint, printable};
use super::yaml::{self, Slot};

/// Two values of this length still fit on a line beside their field.
const SHORT: usize = 48;

pub struct Finding {
    pub urn: Urn,
    pub drift: Drift,
    pub adopted: bool,
}

/// What the run creates again needs no advice on how to get it back.
pub fn note_recreated(findings: &mut [Finding], steps: &[Arc<Step>]) {
    let created: HashSet<_> = steps.iter().filter(|step| step.op == Op::Create).map(|step| &step.urn).collect();
    findings.iter_mut().for_each(|finding| finding.adopted |= created.contains(&finding.urn));
}

pub fn render(findings: &mut [Finding], show_secrets: bool) -> String {
    titled(list(findings, 2, show_secrets))
}

fn titled(list: String) -> String {
    if list.is_empty() { list } else { format!("{}\n{list}", paint(WARNING, "Changed outside this stack:")) }
}

pub fn list(findings: &mut [Finding], margin: usize, show_secrets: bool) -> String {
    findings.sort_by(|a, b| a.urn.cmp(&b.urn));
    let mut out = String::new();
    for finding in findings.iter() {
        out += &format!("{:margin$}{}\n", "", label::resource(&finding.urn));
        describe(&finding.drift, margin + 2, show_secrets, &mut out);
    }
    out.extend(advice(findings).map(|line| format!("{:margin$}{line}\n", "")));
    out
}

pub fn advice(findings: &[Finding]) -> impl Iterator<Item = &'static str> {
    let has = |drift: &Drift, added: bool| match drift {
        Drift::Gone => !added,
        Drift::Fields(fields) => fields.iter().any(|field| field.recorded.is_none() == added),
    };
    let repairable = findings.iter().any(|finding| !finding.adopted && has(&finding.drift, false));
    let added = findings.iter().any(|finding| has(&finding.drift, true));
    let repair = repairable.then_some("Run `windlass up --refresh` to restore what the stack declares.");
    repair.into_iter().chain(added.then_some("Fields that others added are only reported; no update removes them."))
}

pub fn describe(drift: &Drift, margin: usize, show_secrets: bool, out: &mut String) {
    match drift {
        Drift::Gone => out.push_str(&format!("{:margin$}deleted from the cluster\n", "")),
        Drift::Fields(fields) => fields.iter().for_each(|field| describe_field(field, margin, show_secrets, out)),
    }
}

/// The recorded value and the live one. If one is secret, the other may be all but the same text, so both are.
fn sides(drift: &FieldDrift) -> [Option<Value>; 2] {
    let secret = drift.recorded.iter().chain(&drift.live).any(Value::contains_secret);
    [&drift.recorded, &drift.live].map(|side| side.clone().map(|v| if secret { v.into_secret() } else { v }))
}

fn verb(drift: &FieldDrift) -> &'static str {
    match (&drift.recorded, &drift.live) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    }
}

fn describe_field(drift: &FieldDrift, margin: usize, show_secrets: bool, out: &mut String) {
    let (sides, verb) = (sides(drift), verb(drift));
    let by = drift.manager.as_ref().map(|manager| format!(" by {manager}")).unwrap_or_default();
    let at = drift.time.as_ref().map(|time| format!(" at {time}")).unwrap_or_default();
    out.push_str(&format!("{:margin$}{}", "", printable(&format!("{} {verb}{by}{at}", drift.field))));

    let labelled = ["recorded", "live"].iter().zip(&sides).filter_map(|(label, side)| Some((label, side.as_ref()?)));
    let inline = labelled.map(|(label, value)| Some(format!("{label} {}", short(value, show_secrets)?)));
    if let Some(values) = inline.collect::<Option<Vec<_>>>() {
        out.push_str(&format!(": {}\n", values.join(", ")));
    } else {
        out.push_str(":\n");
        DiffWriter { out, margin: margin + 2, show_secrets }.change(
            0,
            Slot::Root,
            sides[0].as_ref(),
            sides[1].as_ref(),
        );
    }
}

fn short(value: &Value, show_secrets: bool) -> Option<String> {
    let [line] = yaml::lines(Slot::Root, value, show_secrets).try_into().ok()?;
    (line.len() <= SHORT).then_some(line)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::urn;
    use super::super::style::unstyled;
    use super::*;

    fn field(name: &str, recorded: Option<Value>, live: Option<Value>) -> FieldDrift {
        let (manager, time) = live.as_ref().map(|_| ("kubectl".into(), "2026-01-02T03:04:05Z".into())).unzip();
        FieldDrift { field: name.into(), recorded, live, manager, time }
    }

    #[test]
    fn names_the_field_both_values_the_author_and_the_remedy() {
        let fields = vec![
            field("spec.replicas", Some(json!(2).into()), Some(json!(5).into())),
            field("data.token", Some(Value::from("old").into_secret()), Some("new".into())),
            field("data.conf", Some("a\nb\n".into()), Some("a\nc\n".into())),
            field("data.gone", Some("x".into()), None),
            field("data.extra", None, Some("z".into())),
        ];
        let mut findings = [
            Finding { urn: urn("Service", "web"), drift: Drift::Gone, adopted: false },
            Finding { urn: urn("Gadget", "one"), drift: Drift::Fields(fields), adopted: false },
        ];
        let expected = "\
Changed outside this stack:
  Gadget one
    spec.replicas changed by kubectl at 2026-01-02T03:04:05Z: recorded 2, live 5
    data.token changed by kubectl at 2026-01-02T03:04:05Z: recorded [secret], live [secret]
    data.conf changed by kubectl at 2026-01-02T03:04:05Z:
        |
          a
      -   b
      +   c
    data.gone removed: recorded x
    data.extra added by kubectl at 2026-01-02T03:04:05Z: live z
  Service web
    deleted from the cluster
  Run `windlass up --refresh` to restore what the stack declares.
  Fields that others added are only reported; no update removes them.
";
        assert_eq!(unstyled(&render(&mut findings, false)), expected);
    }

    #[test]
    fn a_refresh_is_advised_only_where_it_would_help() {
        let added = Drift::Fields(vec![field("data.extra", None, Some("z".into()))]);
        let findings = [
            Finding { urn: urn("Service", "web"), drift: Drift::Gone, adopted: true },
            Finding { urn: urn("Gadget", "one"), drift: added, adopted: false },
        ];
        assert!(advice(&findings).eq(["Fields that others added are only reported; no update removes them."]));
    }
}
