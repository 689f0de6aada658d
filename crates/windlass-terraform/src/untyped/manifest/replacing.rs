//! What to do about a change that only a new object can have. Upstream fails, and a pipeline may apply any plan, so
//! only kinds that hold no data of their own are replaced.

use windlass_kube::{built_in_scope, immutable_fields};

use super::compare::changes;
use super::declared::{Declared, content_of};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Path, Result};
use crate::resource::Address;
use crate::untyped::field::Field;
use crate::value::Value;

const REPLACEABLE: [&str; 11] = [
    "ClusterRoleBinding",
    "ConfigMap",
    "DaemonSet",
    "Deployment",
    "IngressClass",
    "Job",
    "PriorityClass",
    "RoleBinding",
    "RuntimeClass",
    "Secret",
    "StorageClass",
];

fn is_replaceable(address: &Address) -> bool {
    built_in_scope(&address.group_kind()).is_some() && REPLACEABLE.contains(&address.kind.as_str())
}

/// For when no dry run can tell: the immutable fields to which the manifest gives another value. One whose value is not
/// known yet only gets a warning, since a guess must not run a Job again.
pub fn by_table(cx: &Context, declared: &Declared, address: &Address, prior: &Value) -> Vec<String> {
    if !is_replaceable(address) {
        return Vec::new();
    }
    let (object, edits) = (&prior["object"], changes(&content_of(prior), &declared.content));
    let is_edited = |field: &Field| edits.iter().any(|edit| field.is_within(edit) || edit.is_within(field));
    let changed = declared.departures(object).into_iter().filter(is_edited);
    let (known, unknown): (Vec<_>, Vec<_>) = changed.partition(|field| !field.of(&declared.content).is_unknown());
    let sealed = if object["immutable"].as_bool() == Some(true) { "binaryData data immutable" } else { "" };
    let among = |fields: &[Field]| -> Vec<String> {
        let listed = immutable_fields(&address.group_kind()).split_whitespace().chain(sealed.split_whitespace());
        let is_among = |path: &&str| path.parse().is_ok_and(|path| fields.iter().any(|field| field.is_within(&path)));
        listed.filter(is_among).map(str::to_owned).collect()
    };
    let (surely, perhaps) = (among(&known), among(&unknown));
    if surely.is_empty() && !perhaps.is_empty() {
        let detail = format!(
            "The cluster does not let this change, and it is not known yet: {}. If it does change, Terraform stops at \
             an \"inconsistent final plan\", and the next run replaces the object. To take one run, use \
             `replace_triggered_by`.",
            perhaps.join(", ")
        );
        cx.warn(Diagnostic::warning(format!("{address} may have to be replaced"), detail));
    }
    surely
}

/// The path that makes Terraform replace the object. Drift alone never does: then the apply fails, and says why.
pub fn replacement(cx: &Context, address: &Address, fields: &[String], is_edited: bool) -> Result<Option<Path>> {
    let cause = format!("The cluster does not let this change: {}.", fields.join(", "));
    let (summary, detail) = (
        format!("{address} cannot be updated"),
        format!("{cause} To replace it and lose what it holds, run `terraform taint` on it."),
    );
    match (is_edited, is_replaceable(address)) {
        (true, true) => cx.warn(Diagnostic::warning(format!("{address} must be replaced"), cause)),
        (true, false) => return Err(Diagnostic::error(summary, detail)),
        (false, _) => cx.warn(Diagnostic::warning(summary, detail)),
    }
    Ok(is_edited.then(|| vec!["manifest".into()]))
}
