//! `helm install`, `upgrade` and `uninstall`, with the same meaning on Helm 3 and 4.

use std::time::Duration;

use windlass_kube::{Access, Cluster};

use crate::run::Run;
use crate::{Chart, Error, Helm, PostRenderer, Record, Result, Values, values};

#[derive(Clone)]
pub struct Deploy {
    pub name: String,
    pub namespace: String,
    pub action: Action,
    pub values: Vec<Values>,
    pub waiting: Waiting,
    /// On failure, uninstall or roll back. It implies a wait.
    pub atomic: bool,
    pub no_hooks: bool,
    pub no_validation: bool,
    pub subchart_notes: bool,
    pub take_ownership: bool,
    pub description: Option<String>,
    pub post_renderer: Option<PostRenderer>,
    /// `key=value`, for the record.
    pub label: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Action {
    Install { create_namespace: bool, skip_crds: bool, reuse_name: bool },
    Upgrade { reuse_values: bool, force: bool, recreate_pods: bool, clean_up_on_fail: bool, max_history: u64 },
}

#[derive(Clone, Copy)]
pub struct Waiting {
    pub for_objects: bool,
    pub for_jobs: bool,
    /// For each hook too.
    pub timeout: Duration,
}

impl Helm {
    pub async fn deploy(&self, cluster: &Cluster, chart: &Chart, request: &Deploy) -> Result<()> {
        let mut run = self.prepare(chart, request)?;
        run.reach(cluster, Access::ReadWrite).await?.text().await.map(drop)
    }

    /// The revision that [`Self::deploy`] would make. Helm cannot write.
    pub async fn dry_run(&self, cluster: &Cluster, chart: &Chart, request: &Deploy) -> Result<Record> {
        let _turn = self.tools.0.renders.acquire().await;
        let mut run = self.prepare(chart, request)?;
        run.reach(cluster, Access::Preview).await?.option("dry-run", "server").option("output", "json").json().await
    }

    pub async fn uninstall(&self, cluster: &Cluster, namespace: &str, name: &str, waiting: Waiting) -> Result<()> {
        let mut run = self.run("uninstall")?;
        run.operand(name).option("namespace", namespace);
        self.wait(&mut run, Waiting { for_jobs: false, ..waiting });
        run.reach(cluster, Access::ReadWrite).await?.text().await.map(drop)
    }

    pub async fn lint(&self, chart: &Chart, layers: &[Values]) -> Result<()> {
        let mut run = self.run("lint")?;
        values::pass(&mut run, layers, self.folder())?;
        run.flag("quiet", true).operand(chart.path()).explains_on_stdout().text().await.map(drop)
    }

    /// Says whether this Helm can do an upgrade that recreates pods.
    pub fn check_recreate_pods(&self) -> Result<()> {
        if self.is_v4() {
            let advice = "Helm 4 cannot do `recreatePods`: remove it, or set WINDLASS_HELM to a Helm 3";
            return Err(Error::Invalid(advice.to_owned()));
        }
        Ok(())
    }

    fn prepare(&self, chart: &Chart, request: &Deploy) -> Result<Run> {
        let spelled = |in_3, in_4| if self.is_v4() { in_4 } else { in_3 };
        let mut run = self.run(if matches!(request.action, Action::Install { .. }) { "install" } else { "upgrade" })?;
        match request.action {
            Action::Install { create_namespace, skip_crds, reuse_name } => {
                run.flag("create-namespace", create_namespace).flag("skip-crds", skip_crds).flag("replace", reuse_name);
            }
            Action::Upgrade { reuse_values, force, recreate_pods, clean_up_on_fail, max_history } => {
                // Given no values at all, Helm would otherwise keep the last ones.
                run.flag("reuse-values", reuse_values).flag("reset-values", !reuse_values);
                run.flag(spelled("force", "force-replace"), force).flag("recreate-pods", recreate_pods);
                run.flag("cleanup-on-fail", clean_up_on_fail).option("history-max", max_history.to_string());
            }
        }
        run.operand(&request.name).operand(chart.path()).option("namespace", &request.namespace);
        run.flag(spelled("atomic", "rollback-on-failure"), request.atomic).flag("no-hooks", request.no_hooks);
        run.flag("disable-openapi-validation", request.no_validation).flag("take-ownership", request.take_ownership);
        run.flag("render-subchart-notes", request.subchart_notes);
        run.option_some("description", request.description.as_ref()).option_some("labels", request.label.as_ref());
        run.option_some("server-side", self.is_v4().then_some("false"));
        self.wait(&mut run, Waiting { for_objects: request.waiting.for_objects || request.atomic, ..request.waiting });
        if let Some(post_renderer) = &request.post_renderer {
            self.post_render(&mut run, &post_renderer.locate(self.folder())?, &post_renderer.arguments)?;
        }
        values::pass(&mut run, &request.values, self.folder())?;
        Ok(run)
    }

    fn wait(&self, run: &mut Run, waiting: Waiting) {
        run.option_some("wait", waiting.for_objects.then_some(if self.is_v4() { "legacy" } else { "true" }));
        run.flag("wait-for-jobs", waiting.for_objects && waiting.for_jobs);
        run.option("timeout", format!("{}s", waiting.timeout.as_secs().max(1)));
    }
}
