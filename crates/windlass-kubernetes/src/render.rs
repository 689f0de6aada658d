//! `renderYamlToDirectory`: a provider that writes each object to a file, and contacts no cluster.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use windlass_engine::{
    Checked, Deletion, Diff, Found, Monitor, Observation, Provider, ProviderError, Registered, Registration, Reporter,
    Transition, Written,
};
use windlass_model::{Map, Reason, Resource, Urn, Value, diff, map_to_json};

use crate::components::Components;
use crate::inputs::{Declared, Placement, group_kind, metadata_text, object_id, text};
use crate::outputs::FIELD_MANAGER;
use crate::scopes::{Definitions, is_definition};
use crate::settings::Settings;
use crate::token::is_patch;
use crate::{immutable, invoke};

/// Stands where a cluster's identity would, in the keys of rendered objects.
pub const DIRECTORY_PREFIX: &str = "directory:";

pub struct Renderer {
    directory: PathBuf,
    identity: String,
    settings: Settings,
    definitions: Arc<Definitions>,
    components: Components,
}

impl Renderer {
    /// The directory is known by its name as written, so that a checkout elsewhere renders the same objects.
    pub fn new(base: &Path, directory: &Path, settings: Settings, components: Components) -> Self {
        Self {
            identity: format!("{DIRECTORY_PREFIX}{}", directory.display()),
            directory: base.join(directory),
            settings,
            definitions: components.definitions.clone(),
            components,
        }
    }

    pub fn is_new_to(&self, resources: &[Arc<Resource>]) -> bool {
        resources.iter().filter_map(|resource| resource.key.as_ref()).any(|key| key.cluster != self.identity)
    }

    fn path(&self, resource: &Resource) -> PathBuf {
        let object = &resource.inputs;
        let patch = patch_label(resource).map(|label| format!("-patch-{label}")).unwrap_or_default();
        let name = format!(
            "{}-{}-{}-{}{patch}.yaml",
            text(object, "apiVersion").unwrap_or_default().replace(':', "_"),
            text(object, "kind").unwrap_or_default().to_lowercase(),
            metadata_text(object, "namespace").unwrap_or("default"),
            metadata_text(object, "name").unwrap_or_default(),
        );
        let folder = if group_kind(object).is_some_and(|kind| is_definition(&kind)) { "0-crd" } else { "1-manifest" };
        // No name may lead out of the folder.
        self.directory.join(folder).join(name.replace(['/', '\0'], "_"))
    }

    fn render(&self, resource: &Resource) -> Result<Written, ProviderError> {
        let path = self.path(resource);
        let failed = |error: String| ProviderError::rejected(format!("cannot write {}: {error}", path.display()));
        let object = map_to_json(&resource.inputs).ok_or_else(|| failed("part of it is unknown".into()))?;
        let yaml = serde_saphyr::to_string(&object).map_err(|error| failed(error.to_string()))?;
        write_private(&path, &yaml).map_err(|error| failed(error.to_string()))?;
        Ok(written(resource))
    }

    fn remove(&self, resource: &Resource) -> Result<(), ProviderError> {
        let path = self.path(resource);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(ProviderError::rejected(format!("cannot remove {}: {error}", path.display())))
            }
            _ => Ok(()),
        }
    }
}

/// Tells a Patch's file from its object's. It is recorded, since a resource can be renamed with no write.
fn patch_label(resource: &Resource) -> Option<&str> {
    let label = text(&resource.outputs, FIELD_MANAGER).unwrap_or(resource.urn.name());
    is_patch(&resource.urn, &resource.inputs).then_some(label)
}

fn written(resource: &Resource) -> Written {
    let mut outputs = resource.inputs.clone();
    outputs.extend(patch_label(resource).map(|label| (FIELD_MANAGER.into(), label.into())));
    Written { id: object_id(&resource.inputs), uid: None, outputs, ready: true }
}

fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

#[async_trait]
impl Provider for Renderer {
    async fn check(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        inputs: Map,
        reporter: &Reporter,
    ) -> Result<Checked, ProviderError> {
        let declared = Declared::new(urn, old, inputs, &self.definitions, reporter)?;
        if declared.inputs.values().any(Value::contains_secret) {
            reporter.warn("it holds secrets, which are rendered in clear");
        }
        Ok(declared.place(|inputs| Placement {
            cluster: Some(&self.identity),
            default_namespace: Some(self.settings.namespace.as_deref().unwrap_or("default")),
            scope: group_kind(inputs)
                .map(|kind| self.definitions.offline_scope(&kind).unwrap_or(windlass_kube::Scope::Namespaced)),
        }))
    }

    async fn observe(&self, _: &Resource) -> Result<Option<Observation>, ProviderError> {
        Ok(Some(Observation::default()))
    }

    async fn inspect(&self, _: &Resource) -> Result<Option<Observation>, ProviderError> {
        Err(ProviderError::rejected("its provider renders it to a file, so no cluster is known to hold it"))
    }

    async fn diff(&self, Transition { old, new, .. }: Transition<'_>, _: &Reporter) -> Result<Diff, ProviderError> {
        let update = self.settings.always_render.then_some(Reason::AlwaysWritten).into_iter().collect();
        let renamed_by = immutable::by_convention(&old.inputs, &new.inputs, &self.settings);
        let replace = renamed_by.surely.into_iter().chain(renamed_by.perhaps).map(Reason::Field).collect();
        Ok(Diff {
            changes: diff(&old.inputs, &new.inputs),
            update,
            replace,
            predicted: new.inputs.clone(),
            ..Diff::default()
        })
    }

    async fn preview_create(&self, new: &Resource, _: bool, _: &Reporter) -> Result<Map, ProviderError> {
        Ok(new.inputs.clone())
    }

    async fn create(&self, new: &Resource, _: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        self.render(new)
    }

    async fn update(&self, Transition { old, new, .. }: Transition<'_>) -> Result<Written, ProviderError> {
        let written = self.render(new)?;
        if self.path(old) != self.path(new) {
            self.remove(old)?;
        }
        Ok(written)
    }

    async fn delete(&self, resource: &Resource) -> Result<Deletion, ProviderError> {
        self.remove(resource).map(|()| Deletion::Gone)
    }

    async fn recover(&self, intent: &Resource) -> Result<Option<Written>, ProviderError> {
        Ok(self.path(intent).exists().then(|| written(intent)))
    }

    async fn read(&self, _: &Urn, id: &str, _: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        Err(ProviderError::rejected(format!("cannot read '{id}': a provider that renders to a folder has no cluster")))
    }

    async fn invoke(&self, token: &str, arguments: &Map) -> Result<Map, ProviderError> {
        invoke::invoke(token, arguments, &self.components).await
    }

    async fn construct(&self, registration: Registration, monitor: Monitor) -> Result<Registered, ProviderError> {
        self.components.construct(registration, monitor).await
    }
}
