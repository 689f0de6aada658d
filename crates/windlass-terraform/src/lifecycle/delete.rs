//! Deletes an object, unless that would take with it what belongs to others.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use windlass_kube::cascade::{Container, Contents, Deleter, Losses, Surveyor, losses};
use windlass_kube::{Deletion, GroupKind, Metadata, Propagation, is_definition, is_namespace, owns_pods};

use super::{Live, is_terraform, locate};
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::private::Private;
use crate::resource::Address;

/// How long what Terraform wrote may stay as it is before we conclude that this run is not deleting it.
const SIBLING_PATIENCE: Duration = Duration::from_secs(10);
const RECHECK: Duration = Duration::from_secs(1);
const MOST_NAMED: usize = 20;
const REMEDY: &str = "To delete them too, set WINDLASS_ALLOW_CASCADE=true.";

/// A provider sees no state but the resource's own, so all that it knows of the rest is who wrote it.
struct Presumed(HashSet<String>);

impl Presumed {
    fn written_by_terraform(contents: &Contents) -> Self {
        let objects = contents.objects.iter().map(|object| &object.metadata);
        let written = objects.filter(|it| it.managed_fields.iter().any(|fields| is_terraform(&fields.manager)));
        Self(written.map(|it| it.uid.clone()).collect())
    }
}

impl Deleter for Presumed {
    fn manager(&self) -> &str {
        ""
    }

    fn keeps(&self, _: &Container) -> Vec<String> {
        Vec::new()
    }

    fn has_uid(&self, uid: &str) -> bool {
        self.0.contains(uid)
    }

    fn deletes_uid(&self, uid: &str) -> bool {
        self.has_uid(uid)
    }

    fn owns(&self, _: &GroupKind, object: &Metadata) -> bool {
        self.has_uid(&object.uid)
    }

    fn gives_up_claim(&self, _: &Metadata) -> bool {
        false
    }
}

#[derive(Default)]
struct Cascade {
    /// What is lost if this run deletes all that Terraform wrote.
    foreign: Losses,
    /// What is lost if the delete goes ahead now.
    present: Losses,
}

fn holds_others(address: &Address) -> bool {
    is_namespace(&address.group_kind()) || is_definition(&address.group_kind())
}

async fn survey(cx: &Context, address: &Address, live: &Live) -> Result<Cascade> {
    if !holds_others(address) || live.object["metadata"]["deletionTimestamp"].is_string() {
        return Ok(Cascade::default());
    }
    let surveyor = Surveyor::new(&cx.session()?.cluster);
    let contents = match is_namespace(&address.group_kind()) {
        true => surveyor.namespace(&address.name).await?,
        false => surveyor.instances(&live.object).await,
    };
    let (terraform, nobody) = (Presumed::written_by_terraform(&contents), Presumed(HashSet::new()));
    let lineage = surveyor.trace(&contents.objects.iter().collect::<Vec<_>>(), &nobody).await;
    Ok(Cascade { foreign: losses(&contents, &terraform, &lineage), present: losses(&contents, &nobody, &lineage) })
}

fn listed(losses: &[String]) -> String {
    let more = losses.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    losses.iter().take(MOST_NAMED).chain(&more).map(|line| format!("  {line}\n")).collect()
}

/// Warns, in a plan, of what a delete would take with it.
pub async fn review_delete(cx: &Context, address: &Address, private: &Private) -> Result<()> {
    if cx.is_unknown() || !holds_others(address) {
        return Ok(());
    }
    let Some(live) = locate(cx, address, &mut private.clone()).await? else { return Ok(()) };
    let Losses { needs_consent, incidental } = survey(cx, address, &live).await?.foreign;
    let summary = format!("Deleting {address} also deletes other objects");
    if !needs_consent.is_empty() {
        let outlook =
            if cx.provider.consent.cascade { String::new() } else { format!("The apply will refuse. {REMEDY}") };
        cx.warn(Diagnostic::warning(summary, format!("{}{}{outlook}", listed(&needs_consent), listed(&incidental))));
    } else if !incidental.is_empty() {
        cx.warn(Diagnostic::warning(summary, listed(&incidental)));
    }
    Ok(())
}

/// Terraform deletes in parallel what does not depend on the container, so its own objects get time to go.
async fn guard(cx: &Context, address: &Address, live: &Live) -> Result<()> {
    let (mut fewest, mut since) = (usize::MAX, Instant::now());
    loop {
        let Cascade { foreign, present } = survey(cx, address, live).await?;
        let left = present.needs_consent;
        if left.is_empty() {
            return Ok(());
        }
        if left.len() < fewest {
            (fewest, since) = (left.len(), Instant::now());
        }
        if !foreign.needs_consent.is_empty() || since.elapsed() > SIBLING_PATIENCE {
            let detail = format!("It still holds:\n{}{REMEDY}", listed(&left));
            return Err(Diagnostic::error(format!("Deleting {address} would delete other objects"), detail));
        }
        sleep(RECHECK).await;
    }
}

/// Returns once the object is gone. It never touches another of the same name.
pub async fn delete(cx: &Context, address: &Address, private: &Private, timeout: Duration) -> Result<()> {
    let Some(live) = locate(cx, address, &mut private.clone()).await? else { return Ok(()) };
    if !cx.provider.consent.cascade {
        cx.until_stopped(guard(cx, address, &live)).await?;
    }
    let session = cx.session()?;
    let propagation = if owns_pods(&address.group_kind()) { Propagation::Foreground } else { Propagation::Background };
    if session.cluster.delete(&live.target, live.uid(), propagation).await? == Deletion::Pending {
        cx.until_stopped(async { Ok(session.waiter.until_gone(&live.target, live.uid(), timeout, drop).await?) })
            .await?;
    }
    Ok(())
}
