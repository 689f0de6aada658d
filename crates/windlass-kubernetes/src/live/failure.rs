//! What a failed request means to the engine, and what the user can do about it.

use windlass_engine::{FailureKind, ProviderError};
use windlass_kube::{Error, FieldConflict, Refusal, WaitError, WaitErrorKind};
use windlass_model::Resource;

use super::Live;
use crate::inputs::{group_kind, object_id};
use crate::scopes::built_in_scope;

pub fn is_unreachable(error: &Error) -> bool {
    matches!(error, Error::Unreachable { .. } | Error::Settings { .. } | Error::Interrupted { .. })
}

/// For a request that changes nothing.
pub fn read_failed(error: Error) -> ProviderError {
    ProviderError::rejected(with_remedy(&error))
}

pub fn with_remedy(error: &Error) -> String {
    followed_by(error, remedy(error))
}

pub(super) fn explain_wait(error: &WaitError) -> String {
    let remedy = match &error.kind {
        WaitErrorKind::TimedOut => Some(
            "If it only needs more time, raise the annotation `pulumi.com/timeoutSeconds`,\nor in a program the option `customTimeouts`.",
        ),
        WaitErrorKind::Failed => Some("Correct its declaration, or what it runs; the next run checks it again."),
        WaitErrorKind::Deleted => Some("Run with --refresh to make it again."),
        WaitErrorKind::Api(cause) => remedy(cause),
    };
    followed_by(error, remedy)
}

fn followed_by(error: &impl std::fmt::Display, remedy: Option<&str>) -> String {
    remedy.map_or_else(|| error.to_string(), |remedy| format!("{error}\n{remedy}"))
}

/// What to do next, for the errors that do not say so themselves.
fn remedy(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Settings { .. } => "Check KUBECONFIG, or the provider's `kubeconfig` and `context`.",
        Error::Credentials { .. } => "Log in again, or check the kubeconfig's user.",
        Error::Unreachable { .. } | Error::Gateway { .. } | Error::BadReply { .. } => {
            "Check that the cluster is up, and that the kubeconfig's context names it."
        }
        Error::NotServed { served, .. } if served.is_empty() => "Check its `apiVersion` and `kind`.",
        Error::NotServed { .. } => "Change its `apiVersion` to one that the cluster serves.",
        Error::NamespaceMissing { .. } => "Declare that Namespace too, or name one that exists.",
        Error::UnknownFields(_) => "Check the spelling and the nesting; `kubectl explain` lists a kind's fields.",
        Error::Invalid(_) => "Correct its declaration; `kubectl explain` says what a field takes.",
        Error::Forbidden { reason, .. } => match reason {
            Refusal::Rbac => "Ask the cluster's administrator for that right, or use other credentials.",
            Refusal::NamespaceTerminating => "Wait until the namespace is gone, then run again.",
            Refusal::Admission => "Change it to meet the cluster's policy, or ask for an exemption.",
            Refusal::NamespaceUnprepared => "Check that the cluster's controller manager is running.",
            Refusal::Prerequisite => "Declare what it names too, or name one that exists.",
        },
        Error::WebhookUnreachable { .. } => "Check the webhook's Service and the pods behind it.",
        Error::Throttled { .. } => "Run again later, or with a lower --parallel.",
        Error::Conflict { .. } | Error::Expired { .. } | Error::Interrupted { .. } => "Run the command again.",
        Error::ServerFailure { .. } => "Run again; if it persists, see the API server's log.",
        _ => return None,
    })
}

impl Live {
    /// For a write of `resource`, or a dry run of one.
    pub(super) fn write_failed(&self, error: Error, resource: &Resource) -> ProviderError {
        let kind = group_kind(&resource.inputs);
        let may_resolve = match &error {
            Error::NamespaceMissing { .. }
            | Error::Forbidden { reason: Refusal::NamespaceUnprepared | Refusal::Prerequisite, .. } => true,
            Error::NotServed { .. } => kind.is_some_and(|kind| built_in_scope(&kind).is_none()),
            Error::UnknownFields(_) => kind.is_some_and(|kind| self.definitions.has_just_changed(&kind)),
            _ => false,
        };
        let kind = match () {
            () if self.preview => FailureKind::Rejected,
            () if error.outcome_unknown() => FailureKind::Uncertain,
            () if may_resolve => FailureKind::Premature,
            () => FailureKind::Rejected,
        };
        ProviderError { kind, message: explain(&error, resource) }
    }
}

fn explain(error: &Error, resource: &Resource) -> String {
    match error {
        Error::AlreadyExists { .. } => format!(
            "{error}, and this stack does not own it.\n\
             To adopt it, run `windlass import {} {} {id}`\n\
             (with --app for manifests), or in a program set the resource option\n\
             `import` to {id:?}. To adopt all such objects, set the provider's\n\
             `upsertExistingObjects` or PULUMI_K8S_UPSERT_EXISTING_OBJECTS=true",
            resource.urn.type_token(),
            resource.urn.name(),
            id = object_id(&resource.inputs),
        ),
        Error::UidMismatch { .. } => format!("{error}. Run with --refresh to plan from what is there now"),
        Error::FieldConflicts(conflicts) => explain_conflicts(conflicts),
        _ => with_remedy(error),
    }
}

fn explain_conflicts(conflicts: &[FieldConflict]) -> String {
    let line = |it: &FieldConflict| format!("\n  {} is owned by {:?}", it.field.trim_start_matches('.'), it.manager);
    format!(
        "other field managers own what this would change:{}\n\
         To leave a field to them, stop declaring it, or in a program list it in `ignoreChanges`. To take it, set the \
         annotation `pulumi.com/patchForce: \"true\"`; if it was this stack's before, --refresh takes it back too.",
        conflicts.iter().map(line).collect::<String>()
    )
}
