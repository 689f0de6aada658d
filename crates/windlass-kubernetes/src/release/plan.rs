//! What would happen to a release. Helm cannot write here.

use std::sync::Arc;

use windlass_charts::{Chart, Deploy, Manifests, Record, Render, Rendered, Status};
use windlass_engine::{Diff, ProviderError, Reporter, Transition};
use windlass_kube::manifest::Object;
use windlass_model::{Change, Map, PropertyPath, Reason, Resource, Stage, Value, diff, map_from_json};

use super::inputs::{self, essentials, flag, layers, reuses_values, source, values};
use super::objects::{self, Side};
use super::outputs::{self, DIGEST};
use super::{OnCluster, Result, key};
use crate::components::{rejected, with_decoys};
use crate::inputs::{group_kind, text};
use crate::scopes::is_definition;

/// By inputs alone. Another name or namespace is another key, which the engine sees for itself once it is known.
pub fn compare(Transition { old, new, .. }: Transition<'_>) -> Diff {
    let changes = diff(&essentials(&old.inputs), &new.inputs);
    let mut diff = Diff { predicted: outputs::predicted(&new.inputs), ..Diff::default() };
    for path in ["name", "namespace"].map(|key| PropertyPath::of_keys([key])) {
        match changes.iter().find(|change| change.path == path) {
            Some(change) if change.new.as_ref().is_some_and(Value::is_unknown) => {
                diff.update.push(Reason::Undetermined(path))
            }
            Some(_) => diff.replace.push(Reason::Field(path)),
            None => {}
        }
    }
    Diff { changes, ..diff }
}

impl<'a> OnCluster<'a> {
    pub async fn diff(&self, transition: Transition<'a>, reporter: &Reporter) -> Result<Diff> {
        let Transition { old, new, live, .. } = transition;
        let mut diff = compare(transition);
        let Some(live) = live else { return Ok(diff) };
        let status = live.get("status").and_then(|status| status.get("status")?.as_str()).unwrap_or_default();
        if status != Status::Deployed.as_str() && (old.stage != Stage::Ready || transition.adopting) {
            diff.update.push(Reason::Asked(format!("its last revision is {status}")));
        }
        if new.inputs.values().any(Value::contains_unknown) {
            return Ok(diff);
        }
        let is_due = !diff.changes.is_empty() || !diff.update.is_empty();
        let is_edited = self.is_edited(old, new).await?;
        let needs_objects = if is_due { self.preview || self.could_cascade(new).await? } else { is_edited };
        if !needs_objects {
            return Ok(diff);
        }
        let objects = self.object_changes(new, live).await;
        if !is_due && !objects.as_ref().is_ok_and(Vec::is_empty) {
            diff.update.push(Reason::Asked("its chart has been edited".into()));
        }
        match objects {
            Ok(changes) => {
                self.guard_cascades(&changes, reporter)?;
                diff.changes.extend(changes);
            }
            // What Helm lacks may be what another resource is about to supply.
            Err(error) if self.preview => reporter.warn(format!("its objects' changes are not shown: {error}")),
            Err(_) => {}
        }
        Ok(diff)
    }

    async fn is_edited(&self, old: &'a Resource, new: &Resource) -> Result<bool> {
        let Some(source) = source(&new.inputs) else { return Ok(false) };
        let Some(chart) = self.releases.local_chart(&source).await? else { return Ok(false) };
        match text(&old.outputs, DIGEST) {
            Some(digest) => Ok(chart.digest().map_err(rejected)? != digest),
            None => {
                Ok(self.installed(&old.inputs).await?.is_some_and(|record| chart.has_other_templates_than(&record)))
            }
        }
    }

    /// The outputs with the present digest, for a release that needs no upgrade.
    pub async fn with_digest(&self, resource: &Resource) -> Result<Option<Map>> {
        let digest = self.digest(&resource.inputs).await?.filter(|digest| resource.outputs.get(DIGEST) != Some(digest));
        Ok(digest.map(|digest| resource.outputs.clone().into_iter().chain([(DIGEST.to_owned(), digest)]).collect()))
    }

    pub(super) async fn digest(&self, inputs: &Map) -> Result<Option<Value>> {
        let Some(source) = source(inputs) else { return Ok(None) };
        let chart = self.releases.local_chart(&source).await?;
        chart.map(|chart| chart.digest().map(Value::from).map_err(rejected)).transpose()
    }

    async fn object_changes(&self, new: &'a Resource, live: &Map) -> Result<Vec<Change>> {
        let current = self.installed(&new.inputs).await?.ok_or_else(|| rejected("the release is gone"))?;
        if current.info.status.is_pending() {
            return Err(rejected(format!("its last revision is {}", current.info.status.as_str())));
        }
        let chart = self.chart_of(&new.inputs).await?;
        let (helm, request) = (self.releases.helm().await?, inputs::upgrade(new));
        let next = helm.dry_run(self.cluster, &chart, &request).await.map_err(rejected)?;
        let old_values = values(live);
        let new_values = if reuses_values(&new.inputs) {
            values(&outputs::recorded(&next, &[&new.inputs, live]))
        } else {
            values(&new.inputs)
        };
        let new_decoyed = self.decoyed(&chart, &request, &new_values).await;
        let own_decoyed =
            if old_values == new_values { None } else { self.decoyed(&chart, &request, &old_values).await };
        let old_decoyed = if old_values == new_values { &new_decoyed } else { &own_decoyed };
        objects::changes(
            &Side { record: &current, values: &old_values, decoyed: old_decoyed.as_ref() },
            &Side { record: &next, values: &new_values, decoyed: new_decoyed.as_ref() },
        )
    }

    /// The upgrade with decoys in place of the secrets in `values`, if there are any and the chart takes them.
    async fn decoyed(&self, chart: &Chart, request: &Deploy, values: &Map) -> Option<Record> {
        if !values.values().any(Value::contains_secret) {
            return None;
        }
        let request = Deploy { values: layers(with_decoys(values)), no_validation: true, ..request.clone() };
        self.releases.helm().await.ok()?.dry_run(self.cluster, chart, &request).await.ok()
    }

    pub(super) async fn chart_of(&self, inputs: &Map) -> Result<Arc<Chart>> {
        self.releases.chart(&source(inputs).ok_or_else(|| rejected("its chart is not known yet"))?).await
    }

    pub async fn preview_create(&self, new: &'a Resource, replacing: bool, reporter: &Reporter) -> Result<Map> {
        if !replacing && key(self.identity, &new.inputs).is_some() {
            // The right to read it may come with a resource that does not exist yet.
            if let Ok(Some(record)) = self.history(&new.inputs)?.latest().await {
                refuse_to_take_over(new, &record)?;
            }
        }
        if !new.inputs.values().any(Value::contains_unknown)
            && let Err(error) = self.note_definitions(new).await
        {
            reporter.warn(format!("its chart cannot be rendered as things are now: {error}"));
        }
        Ok(outputs::predicted(&new.inputs))
    }

    /// Hooks too, but for tests.
    pub async fn objects_to_install(&self, new: &Resource) -> Result<Vec<Object>> {
        let Manifests { objects, hooks } = self.render(new).await?.manifests().map_err(rejected)?;
        let runs_hooks = !flag(&new.inputs, "disableWebhooks");
        let hooks = hooks.into_iter().filter(|hook| runs_hooks && !hook.is_test()).map(|hook| hook.object);
        Ok(objects.into_iter().chain(hooks).collect())
    }

    async fn render(&self, new: &Resource) -> Result<Rendered> {
        let Deploy { name, namespace, values, post_renderer, .. } = inputs::install(new, false);
        let request = Render {
            release: name,
            namespace: Some(namespace),
            values,
            cluster: Some(self.cluster.clone()),
            include_crds: !flag(&new.inputs, "skipCrds"),
            post_renderer,
            ..Render::default()
        };
        let chart = self.chart_of(&new.inputs).await?;
        self.releases.helm().await?.render(&chart, &request).await.map_err(rejected)
    }

    /// So that the preview knows the kinds that the release brings.
    async fn note_definitions(&self, new: &Resource) -> Result<()> {
        let rendered = self.render(new).await?;
        for object in rendered.documents().map_err(rejected)?.into_iter().map(|document| map_from_json(document.value))
        {
            if group_kind(&object).is_some_and(|kind| is_definition(&kind)) {
                self.releases.components.definitions.note(&object, true);
            }
        }
        Ok(())
    }
}

/// Only `replace` reuses a name, and as in Helm only that of a release which has failed or been uninstalled.
pub(super) fn refuse_to_take_over(new: &Resource, record: &Record) -> Result<()> {
    let id = format!("{}/{}", record.namespace, record.name);
    Err(ProviderError::rejected(match record.info.status {
        Status::Failed | Status::Uninstalled if flag(&new.inputs, "replace") => return Ok(()),
        Status::Uninstalled => {
            format!("Helm still has the history of an uninstalled release {id}; set `replace` to use its name")
        }
        _ => format!(
            "the release {id} already exists, and this stack does not own it. To adopt it, set the resource option `import` to {id:?}"
        ),
    }))
}
