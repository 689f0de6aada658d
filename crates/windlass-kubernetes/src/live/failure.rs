//! What a failed request means to the engine, and what the user can do about it.

use windlass_engine::{FailureKind, ProviderError};
use windlass_kube::{Error, FieldConflict, Refusal};
use windlass_model::Resource;

use super::Live;
use crate::inputs::{group_kind, object_id};
use crate::scopes::built_in_scope;

pub fn is_unreachable(error: &Error) -> bool {
    matches!(error, Error::Unreachable { .. } | Error::Settings { .. } | Error::Interrupted { .. })
}

/// For a request that changes nothing.
pub fn read_failed(error: Error) -> ProviderError {
    ProviderError::rejected(error.to_string())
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
            "{error}, and this stack does not own it. To adopt it, run `windlass import {} {} {id}` (with --app for \
             manifests), or in a program set the resource option `import` to {id:?}. To adopt all such objects, set the provider's `upsertExistingObjects` or \
             PULUMI_K8S_UPSERT_EXISTING_OBJECTS=true",
            resource.urn.type_token(),
            resource.urn.name(),
            id = object_id(&resource.inputs),
        ),
        Error::UidMismatch { .. } => format!("{error}. Run with --refresh to plan from what is there now"),
        Error::FieldConflicts(conflicts) => explain_conflicts(conflicts),
        _ => error.to_string(),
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
