//! Creates and updates, by server-side apply. A dry run takes the same path as the write that it stands for.

use std::time::Duration;

use futures::FutureExt;
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};
use windlass_kube::fields::{self, Share};
use windlass_kube::{ApplyOptions, Cluster, Error, FieldConflict, ObjectRef, Refusal, built_in_scope};

use super::{Live, hide_secret_data, home, is_at_home, locate};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::private::Private;
use crate::resource::Address;

/// How long a write is tried again while what it needs may be on its way, from a resource that it does not depend on.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a server may go on validating against a CRD's previous schema.
const SCHEMA_LAG: Duration = Duration::from_secs(5);
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Writer<'a> {
    pub manager: &'a str,
    /// Takes fields from any other manager.
    pub force: bool,
}

pub enum Rehearsal {
    /// The object as the write would leave it.
    Accepted(Json),
    /// Only a new object can have these fields so.
    Immutable(Vec<String>),
    /// The cluster cannot tell yet.
    Skipped,
}

impl Writer<'_> {
    /// Not `Terraform`, under which `kubernetes_labels` on the same object would erase its fields.
    pub const TYPED: Writer<'static> = Writer { manager: "terraform-windlass", force: false };

    /// Whether all that this manager owns is the resource's own, from before.
    fn succeeds(self, manager: &str, private: &Private) -> bool {
        let is_former = private.manager.as_deref() == Some(manager) && manager != self.manager;
        is_former || (is_upstream_manager(manager) && self.manager == Self::TYPED.manager)
    }
}

/// Upstream's typed resources name no manager, so the server takes one from their user agent.
pub fn is_upstream_manager(manager: &str) -> bool {
    manager == "HashiCorp" || manager.starts_with("terraform-provider-kubernetes")
}

/// Never takes over an object that exists.
pub async fn create(
    cx: &Context,
    address: &Address,
    body: &Json,
    writer: Writer<'_>,
    private: &mut Private,
) -> Result<Live> {
    hide_secret_data(cx, body);
    let cluster = &cx.session()?.cluster;
    let write = |target| async move { cluster.create(&target, body, writer.manager, false).await };
    create_by(cx, address, writer, private, write).await
}

/// [`create`] for a body that server-side apply refuses.
pub async fn post(
    cx: &Context,
    address: &Address,
    body: &Json,
    writer: Writer<'_>,
    private: &mut Private,
) -> Result<Live> {
    let cluster = &cx.session()?.cluster;
    let write = |target| async move { cluster.post(&target, body, writer.manager).await };
    create_by(cx, address, writer, private, write).await
}

async fn create_by<F: Future<Output = Result<Json, Error>>>(
    cx: &Context,
    address: &Address,
    writer: Writer<'_>,
    private: &mut Private,
    write: impl Fn(ObjectRef) -> F,
) -> Result<Live> {
    let home = home::here(cx).await?;
    let live = patiently(cx, address, write).await?;
    let (uid, manager) = (Some(live.uid().to_owned()), Some(writer.manager.to_owned()));
    *private =
        Private { home: Some(home), uid, manager, notes: std::mem::take(&mut private.notes), ..Private::default() };
    Ok(live)
}

pub async fn update(
    cx: &Context,
    address: &Address,
    body: &Json,
    writer: Writer<'_>,
    private: &mut Private,
) -> Result<Live> {
    hide_secret_data(cx, body);
    let cluster = &cx.session()?.cluster;
    let Some(Live { target, object }) = locate(cx, address, private).await? else {
        return Err(Diagnostic::error(
            "The object is gone",
            format!("{address} no longer exists. Plan again, with a refresh."),
        ));
    };
    let prior: &Private = private;
    let share = |manager: &str, _| if writer.succeeds(manager, prior) { Share::All } else { Share::Nothing };
    cluster.inherit(&target, object, writer.manager, |object| fields::inherited(object, writer.manager, share)).await?;
    let mut live =
        patiently(cx, address, |target| async move { apply(cluster, &target, body, writer, prior, false).await })
            .await?;
    if private.imported {
        live.object = cluster.take_over(&live.target, live.object, writer.manager).await?;
    }
    private.imported = false;
    private.manager = Some(writer.manager.to_owned());
    Ok(live)
}

/// Asks the cluster what a create, or with `prior` an update, would do. It fails only on what the rest of the run
/// cannot mend.
pub async fn rehearse(
    cx: &Context,
    address: &Address,
    body: &Json,
    writer: Writer<'_>,
    prior: Option<&Private>,
) -> Result<Rehearsal> {
    hide_secret_data(cx, body);
    let cluster = match cx.session() {
        Ok(session) => &session.cluster,
        Err(_) if cx.is_unknown() => return Ok(Rehearsal::Skipped),
        Err(unusable) if prior.is_some() => return Err(unusable),
        Err(unusable) => {
            cx.warn_of_skipped_validation(unusable.detail);
            return Ok(Rehearsal::Skipped);
        }
    };
    if let Some(prior) = prior
        && !is_at_home(cx, address, &mut prior.clone()).await?
    {
        return Ok(Rehearsal::Skipped);
    }
    let answer = match (address.resolve(cx).await?, prior) {
        (Ok(target), Some(prior)) => apply(cluster, &target, body, writer, prior, true).await,
        (Ok(target), None) => cluster.create(&target, body, writer.manager, true).await,
        (Err(error), _) => Err(error),
    };
    match answer {
        Ok(object) => Ok(Rehearsal::Accepted(object)),
        Err(Error::Invalid(invalid)) if invalid.is_only_immutable() && prior.is_some() => {
            Ok(Rehearsal::Immutable(invalid.immutable_fields().into_iter().map(str::to_owned).collect()))
        }
        Err(error) => excuse(cx, address, error).map(|()| Rehearsal::Skipped),
    }
}

/// A warning of why the cluster would refuse a JSON patch, if it would.
pub async fn objection_to_patch(
    cx: &Context,
    address: &Address,
    target: &ObjectRef,
    patch: &Json,
    writer: Writer<'_>,
) -> Option<Diagnostic> {
    let error = cx.session().ok()?.cluster.try_json_patch(target, patch, writer.manager).await.err()?;
    excuse(cx, address, error).err().map(|refusal| would_refuse(address, refusal.detail))
}

fn would_refuse(address: &Address, cause: impl ToString) -> Diagnostic {
    Diagnostic::warning(format!("The cluster would refuse {address} as things stand"), cause)
}

/// A plan runs before what the object needs is there, and perhaps with fewer rights.
fn excuse(cx: &Context, address: &Address, error: Error) -> Result<()> {
    let is_custom = built_in_scope(&address.group_kind()).is_none();
    match &error {
        Error::AlreadyExists { .. } | Error::NamespaceMissing { .. } | Error::DryRunUnsupported { .. } => {}
        Error::Forbidden { reason: Refusal::NamespaceUnprepared | Refusal::Prerequisite, .. } => {}
        Error::NotServed { .. } if is_custom => {}
        Error::Forbidden { reason: Refusal::Rbac, .. } => {
            cx.warn_of_skipped_validation("These credentials may not write.")
        }
        Error::Unreachable { .. } => cx.warn_of_skipped_validation(&error),
        Error::FieldConflicts(_) | Error::NotServed { .. } | Error::InvalidName { .. } => {
            return Err(explain(address, error));
        }
        Error::Credentials { .. } | Error::Unauthorized { .. } => return Err(explain(address, error)),
        // A custom kind's schema may change in this run, and an address or a port be freed.
        Error::UnknownFields(_) | Error::Invalid(_)
            if !is_custom && !error.to_string().contains("already allocated") =>
        {
            return Err(explain(address, error));
        }
        _ => cx.warn(would_refuse(address, error)),
    }
    Ok(())
}

/// Touches only the recorded object. What was edited by hand is taken back, since the plan showed it as drift.
async fn apply(
    cluster: &Cluster,
    target: &ObjectRef,
    body: &Json,
    writer: Writer<'_>,
    prior: &Private,
    dry_run: bool,
) -> Result<Json, Error> {
    let mut body = body.clone();
    if let (Some(metadata), Some(uid)) = (body.get_mut("metadata").and_then(Json::as_object_mut), &prior.uid) {
        metadata.insert("uid".to_owned(), uid.as_str().into());
    }
    let options = ApplyOptions { manager: writer.manager, force: writer.force || prior.imported, dry_run };
    match cluster.apply_repairing(target, &body, options).await {
        Err(Error::FieldConflicts(mut conflicts)) => {
            // Our own manager is another owner in each API version that it has written.
            let is_ours = |manager: &str| manager == writer.manager || writer.succeeds(manager, prior);
            conflicts.retain(|conflict| !is_ours(&conflict.manager) && !fields::is_by_hand(&conflict.manager));
            if !conflicts.is_empty() {
                return Err(Error::FieldConflicts(conflicts));
            }
            cluster.apply_repairing(target, &body, ApplyOptions { force: true, ..options }).await
        }
        result => result,
    }
}

async fn patiently<F>(cx: &Context, address: &Address, write: impl Fn(ObjectRef) -> F) -> Result<Live>
where
    F: Future<Output = Result<Json, Error>>,
{
    let is_custom = built_in_scope(&address.group_kind()).is_none();
    let (started, mut pause) = (Instant::now(), PAUSES.0);
    loop {
        let error = match address.resolve(cx).await? {
            Ok(target) => match write(target.clone()).await {
                Ok(object) => return Ok(Live { target, object }),
                Err(error) => error,
            },
            Err(error) => error,
        };
        let patience = match error {
            Error::NamespaceMissing { .. }
            | Error::WebhookUnreachable { .. }
            | Error::Forbidden { reason: Refusal::NamespaceUnprepared | Refusal::Prerequisite, .. } => PATIENCE,
            Error::NotServed { .. } if is_custom => PATIENCE,
            Error::UnknownFields(_) if is_custom => SCHEMA_LAG,
            _ => Duration::ZERO,
        };
        if started.elapsed() >= patience {
            return Err(explain(address, error));
        }
        cx.until_stopped(sleep(pause).map(Ok)).await?;
        pause = (pause * 2).min(PAUSES.1);
    }
}

fn explain(address: &Address, error: Error) -> Diagnostic {
    let Address { api_version, kind, namespace, name } = address;
    match &error {
        Error::AlreadyExists { .. } => {
            let (part, prefix) =
                namespace.as_ref().map(|it| (format!(",namespace={it}"), format!("{it}/"))).unwrap_or_default();
            let detail = format!(
                "{error}, and Terraform does not manage it. To adopt it, use an `import` block or `terraform import` \
                 with the ID \"apiVersion={api_version},kind={kind},name={name}{part}\" for a kubernetes_manifest, \
                 or \"{prefix}{name}\" for another type."
            );
            Diagnostic::error("The object already exists", detail)
        }
        Error::FieldConflicts(conflicts) => explain_conflicts(
            conflicts,
            "To leave a field to them, stop declaring it. In a kubernetes_manifest you can also list it in \
             `computed_fields`, or take it with `field_manager { force_conflicts = true }`.",
        ),
        _ => Diagnostic::error(format!("Cannot write {address}"), error),
    }
}

pub fn explain_conflicts(conflicts: &[FieldConflict], remedy: &str) -> Diagnostic {
    let line = |it: &FieldConflict| format!("\n  {} is owned by {:?}", it.field.trim_start_matches('.'), it.manager);
    let lines: String = conflicts.iter().map(line).collect();
    Diagnostic::error(
        "Field manager conflict",
        format!("Other field managers own what this would change:{lines}\n{remedy}"),
    )
}
