//! Asks the cluster, with dry runs, what it would reject and what it warns of. Only a rehearsal does this.

use futures::future::join_all;
use windlass_engine::{Checked, Examination, Finding, FindingKind, ProviderError, Reporter};
use windlass_kube::{ApplyOptions, Error, Refusal, with_warnings};
use windlass_model::{Map, Resource, Value, map_from_json};
use windlass_programs::position_of;

use super::body::without_unknowns;
use super::{Live, Session};
use crate::inputs::{Declared, Placement, group_kind, metadata_text, text};
use crate::predict;
use crate::release::{self, is_release};
use crate::scopes::built_in_scope;
use crate::token::is_patch;

/// Every cluster has it, so it can stand in for a namespace that is not there.
const ANY_NAMESPACE: &str = "default";

/// Kinds that Kubernetes removed outright, and what took their place.
const RETIRED: [(&str, &str); 1] = [("PodSecurityPolicy", "Pod Security Admission")];

/// What a dry run can prove.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Whole,
    /// A patch, or an object with unknowns in it, is seldom valid by itself.
    Spelling,
}

impl Live {
    /// What stops the examination is left for the write to report.
    pub(super) async fn examine_resource(
        &self,
        new: &Resource,
        reporter: &Reporter,
    ) -> Result<Examination, ProviderError> {
        let session = self.session().await?;
        if is_release(&new.urn) {
            return self.examine_release(session, new, reporter).await;
        }
        let declared = Declared::new(&new.urn, None, new.inputs.clone(), &self.definitions, reporter)?;
        let namespace = self.default_namespace(session);
        let Checked { inputs, .. } = declared.place(|inputs| Placement {
            cluster: Some(&session.identity),
            default_namespace: Some(namespace),
            scope: group_kind(inputs).and_then(|kind| self.definitions.offline_scope(&kind)),
        });
        let is_patch = is_patch(&new.urn, &inputs);
        let is_partial = is_patch || inputs.values().any(Value::contains_unknown);
        let extent = if is_partial { Extent::Spelling } else { Extent::Whole };
        let mut examination = self.examine_object(session, &inputs, namespace, extent).await;
        if is_patch && examination.lacks.is_none() && matches!(session.fetch(&inputs).await, Ok(None)) {
            examination.lacks = Some("the sandbox does not have the object to patch".to_owned());
        }
        Ok(Examination { outputs: predict::created(&inputs, None), ..examination })
    }

    /// Helm would name only some of the objects that it cannot install, and none that is deprecated.
    async fn examine_release(
        &self,
        session: &Session,
        new: &Resource,
        reporter: &Reporter,
    ) -> Result<Examination, ProviderError> {
        let inputs = self.check_release(&new.urn, None, new.inputs.clone(), reporter).await?.inputs;
        let mut whole = Examination { outputs: release::predicted(&inputs), ..Examination::default() };
        if inputs.values().any(Value::contains_unknown) {
            return Ok(whole);
        }
        reporter.conceal(inputs.values());
        let checked = Resource { inputs, ..new.clone() };
        let objects = self.releases_in(session).objects_to_install(&checked).await?;
        let namespace = text(&checked.inputs, "namespace").unwrap_or(ANY_NAMESPACE);
        let bodies: Vec<_> = objects.iter().map(|object| map_from_json(object.body().clone())).collect();
        let parts = join_all(bodies.iter().map(|body| self.examine_object(session, body, namespace, Extent::Whole)));
        for (object, part) in objects.iter().zip(parts.await) {
            let (label, source) = (Some(object.to_string()), Some(position_of(object)));
            let about_object = |finding| Finding { object: label.clone(), source: source.clone(), ..finding };
            whole.findings.extend(part.findings.into_iter().map(about_object));
            whole.lacks = whole.lacks.or(part.lacks);
        }
        Ok(whole)
    }

    async fn examine_object(&self, session: &Session, object: &Map, namespace: &str, extent: Extent) -> Examination {
        let (Some(api_version), Some(kind)) = (text(object, "apiVersion"), group_kind(object)) else {
            return Examination::default();
        };
        let mut lacks = None;
        let (result, warnings) = with_warnings(async {
            let served = session.cluster.resolve(api_version, &kind.kind).await?;
            // A chart's hook may have only the start of a name.
            let is_whole = |name: &&str| Some(*name) != metadata_text(object, "generateName");
            let (name, body) =
                (metadata_text(object, "name").filter(is_whole).unwrap_or("unknown"), without_unknowns(object));
            let dry_run = async |namespace: &str| {
                let options = ApplyOptions { manager: &self.manager, force: true, dry_run: true };
                session.cluster.apply(&served.locate(Some(namespace), name)?, &body, options).await.map(drop)
            };
            match dry_run(metadata_text(object, "namespace").unwrap_or(namespace)).await {
                Err(Error::NamespaceMissing { namespace }) => {
                    lacks = Some(format!("the sandbox has no namespace `{namespace}`, so it was only validated"));
                    dry_run(ANY_NAMESPACE).await
                }
                result => result,
            }
        })
        .await;

        let mut findings: Vec<_> = warnings.into_iter().map(|warning| warned(warning, &kind.kind)).collect();
        match result {
            Err(Error::NotServed { served, .. }) if served.is_empty() && built_in_scope(&kind).is_none() => {
                lacks = Some(format!("the sandbox has no definition of {kind}, so it was not checked"));
            }
            Err(ref error @ Error::NotServed { ref served, .. }) => {
                let successor = served.first().cloned().or_else(|| replacement_of(&kind.kind));
                findings.push(Finding { successor, ..Finding::new(FindingKind::Rejected, error.to_string()) });
            }
            Err(error @ Error::Forbidden { reason: Refusal::Prerequisite, .. }) => lacks = Some(error.to_string()),
            Err(error @ Error::UnknownFields(_)) => {
                findings.push(Finding::new(FindingKind::Rejected, error.to_string()))
            }
            Err(error @ (Error::Invalid(_) | Error::Rejected { .. })) if extent == Extent::Whole => {
                findings.push(Finding::new(FindingKind::Rejected, error.to_string()));
            }
            Ok(()) | Err(_) => {}
        }
        findings.iter_mut().for_each(|finding| finding.api_version = Some(api_version.to_owned()));
        Examination { findings, lacks, ..Examination::default() }
    }
}

fn replacement_of(kind: &str) -> Option<String> {
    RETIRED.iter().find(|(retired, _)| *retired == kind).map(|(_, replacement)| (*replacement).to_owned())
}

/// The server ends the warning of a deprecated API with `; use GROUP/VERSION KIND`, if it has a successor.
fn warned(warning: String, kind: &str) -> Finding {
    if !warning.to_lowercase().contains("deprecated") {
        return Finding::new(FindingKind::Warning, warning);
    }
    let advice = warning.rsplit_once("; use ").and_then(|(_, advice)| advice.split_once(' '));
    let successor = match advice {
        _ if !warning.contains(&format!(" {kind} is deprecated")) => None,
        Some((api_version, its_kind)) if its_kind == kind => Some(api_version.to_owned()),
        Some((api_version, its_kind)) => Some(format!("{api_version} {its_kind}")),
        None => replacement_of(kind),
    };
    Finding { successor, ..Finding::new(FindingKind::Deprecated, warning) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_warning_of_an_api_names_a_successor() {
        let read = |warning: &str, kind| {
            let Finding { kind, successor, .. } = warned(warning.to_owned(), kind);
            (kind, successor.unwrap_or_default())
        };
        let deprecated = |successor: &str| (FindingKind::Deprecated, successor.to_owned());
        let moved = "batch/v1beta1 CronJob is deprecated in v1.21+, unavailable in v1.25+; use batch/v1 CronJob";
        assert_eq!(read(moved, "CronJob"), deprecated("batch/v1"));
        let renamed = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice";
        assert_eq!(read(renamed, "Endpoints"), deprecated("discovery.k8s.io/v1 EndpointSlice"));
        let retired = "policy/v1beta1 PodSecurityPolicy is deprecated in v1.21+, unavailable in v1.25+";
        assert_eq!(read(retired, "PodSecurityPolicy"), deprecated("Pod Security Admission"));
        assert_eq!(read(r#"spec.nodeSelector[a]: deprecated since v1.14; use "b" instead"#, "Pod"), deprecated(""));
        assert_eq!(read("duplicate port name", "Pod"), (FindingKind::Warning, String::new()));
    }
}
