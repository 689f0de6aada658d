//! Installs, upgrades and uninstalls. Helm waits by itself, so each ends with the release ready or failed.

use windlass_charts::{Deploy, Record, Status};
use windlass_engine::{Deletion, FailureKind, NotReady, ProviderError, Transition, Written};
use windlass_model::{Map, Resource, Stage};

use super::inputs::{self, flag};
use super::observe::trouble;
use super::outputs::{self, DIGEST};
use super::plan::refuse_to_take_over;
use super::{LABEL, OnCluster, Result, locked};
use crate::components::rejected;
use crate::inputs::text;

const INSTALL_CUT_SHORT: &str = "Windlass was ended during the install";
const UPGRADE_CUT_SHORT: &str = "Windlass was ended during the upgrade";

impl<'a> OnCluster<'a> {
    pub async fn create(&self, new: &'a Resource) -> Result<Written> {
        let last = self.latest(&new.inputs).await?;
        last.iter().try_for_each(|record| refuse_to_take_over(new, record))?;
        if !flag(&new.inputs, "createNamespace") {
            self.require_namespace(text(&new.inputs, "namespace").unwrap_or_default()).await?;
        }
        self.deploy(new, inputs::install(new, last.is_some()), last.as_ref(), &Map::new()).await
    }

    async fn require_namespace(&self, name: &str) -> Result<()> {
        let look =
            async { self.cluster.get(&self.cluster.resolve("v1", "Namespace").await?.locate(None, name)?).await };
        match look.await {
            Ok(None) => Err(ProviderError {
                kind: FailureKind::Premature,
                message: format!("the namespace {name} does not exist; declare it, or set `createNamespace`"),
            }),
            // Many who may deploy to a namespace may not read it.
            Ok(Some(_)) | Err(_) => Ok(()),
        }
    }

    pub async fn update(&self, transition: Transition<'a>) -> Result<Written> {
        let Transition { old, new, adopting, .. } = transition;
        let gone = || rejected("the release is gone. Run with --refresh to install it again");
        let last = self.installed(&new.inputs).await?.ok_or_else(gone)?;
        self.require_same(old, &last)?;
        if adopting {
            let diff = self.diff(transition, &self.releases.components.reporter).await?;
            if diff.changes.is_empty() && diff.update.is_empty() {
                let mut written = self.written(&last, &new.inputs, &Map::new());
                written.outputs.extend(self.digest(&new.inputs).await?.map(|digest| (DIGEST.to_owned(), digest)));
                return Ok(written);
            }
        }
        if last.info.status.is_pending() {
            self.settle(old, &last).await?;
        }
        // An upgrade would skip the hooks of the install that never ended.
        let never_installed = last.info.status == Status::PendingInstall || last.info.description == INSTALL_CUT_SHORT;
        let request = if never_installed { inputs::install(new, true) } else { inputs::upgrade(new) };
        if flag(&new.inputs, "lint") {
            let chart = self.chart_of(&new.inputs).await?;
            self.releases.helm().await?.lint(&chart, &request.values).await.map_err(rejected)?;
        }
        self.deploy(new, request, Some(&last), &old.outputs).await
    }

    /// We hold the stack's lock, and Helm ends with the run that starts it. So nobody is at work on a revision of ours.
    async fn settle(&self, old: &'a Resource, pending: &Record) -> Result<()> {
        let status = pending.info.status;
        // The rollback of an `atomic` upgrade has the label of the revision that it goes back to.
        let is_our_rollback = status == Status::PendingRollback && old.stage == Stage::Updating;
        if !self.made(pending) && !is_our_rollback {
            return Err(rejected(format!(
                "revision {} of the release is {}, and this stack did not start it. Wait for it to end, or if its Helm was \
                 killed, run `helm rollback`",
                pending.revision,
                status.as_str()
            )));
        }
        let description = if status == Status::PendingInstall { INSTALL_CUT_SHORT } else { UPGRADE_CUT_SHORT };
        self.history(&old.inputs)?.mark_failed(pending, description).await.map_err(rejected)
    }

    fn require_same(&self, resource: &Resource, record: &Record) -> Result<()> {
        if self.is_recorded(resource, record) {
            return Ok(());
        }
        Err(rejected(format!(
            "the release {}/{} is another one than this stack deployed: it has been uninstalled and installed again. \
             Run with --refresh to take it as the stack's",
            record.namespace, record.name
        )))
    }

    /// Helm's exit status does not say what it has changed. The revision that it leaves does.
    async fn deploy(
        &self,
        new: &'a Resource,
        mut request: Deploy,
        last: Option<&Record>,
        earlier: &Map,
    ) -> Result<Written> {
        let revision = last.map_or(1, |last| last.revision + 1);
        request.label = Some(format!("{LABEL}={}", self.label(revision)));
        let (chart, digest) = (self.chart_of(&new.inputs).await?, self.digest(&new.inputs).await?);
        let outcome = self.releases.helm().await?.deploy(self.cluster, &chart, &request).await;
        let uncertain = |message| ProviderError { kind: FailureKind::Uncertain, message };
        let record = match (self.installed(&new.inputs).await, &outcome) {
            (Ok(Some(record)), _) if self.made(&record) && record.revision >= revision => record,
            // The rollback of an `atomic` upgrade has failed too.
            (Ok(Some(it)), Err(error)) if it.revision >= revision && it.info.status != Status::Deployed => {
                return Err(uncertain(error.to_string()));
            }
            (Ok(record), Err(error)) if record.as_ref().is_none_or(|it| !it.info.status.is_pending()) => {
                return Err(rejected(error));
            }
            (_, Err(error)) => return Err(uncertain(error.to_string())),
            (Err(error), Ok(())) => return Err(uncertain(error.message)),
            (Ok(_), Ok(())) => {
                return Err(uncertain("something else changed the release as soon as it was deployed".into()));
            }
        };
        let mut written = self.written(&record, &new.inputs, earlier);
        written.outputs.remove(DIGEST);
        written.outputs.extend(digest.map(|digest| (DIGEST.to_owned(), digest)));
        if let (false, Err(error)) = (written.ready, outcome) {
            locked(&self.releases.failures).insert(new.urn.clone(), error.to_string());
        }
        Ok(written)
    }

    pub async fn await_ready(&self, resource: &'a Resource) -> Result<Map, NotReady> {
        let failed = |message| NotReady { message, outputs: None };
        if let Some(message) = locked(&self.releases.failures).remove(&resource.urn) {
            return Err(failed(message));
        }
        let record = self.installed(&resource.inputs).await.map_err(|error| failed(error.message))?;
        let record = record.ok_or_else(|| failed("the release is gone".into()))?;
        trouble(&record)
            .map_or_else(|| Ok(outputs::of(&record, &resource.inputs, &resource.outputs)), |it| Err(failed(it)))
    }

    pub async fn delete(&self, resource: &'a Resource) -> Result<Deletion> {
        let Some(record) = self.latest(&resource.inputs).await? else { return Ok(Deletion::Gone) };
        self.require_same(resource, &record)?;
        let (helm, waiting) =
            (self.releases.helm().await?, inputs::waiting(&resource.inputs, resource.options.timeouts.delete));
        match helm.uninstall(self.cluster, &record.namespace, &record.name, waiting).await {
            Ok(()) => Ok(Deletion::Gone),
            Err(error) => {
                let is_untouched = self
                    .latest(&resource.inputs)
                    .await
                    .is_ok_and(|now| now.is_some_and(|it| it.info.status == record.info.status));
                let kind = if is_untouched { FailureKind::Rejected } else { FailureKind::Uncertain };
                Err(ProviderError { kind, message: error.to_string() })
            }
        }
    }
}
