//! A set of manifest files, charts and kustomizations as a program.

mod load;
mod templates;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use tokio::sync::OnceCell;
use windlass_charts::{RESOURCE_POLICY, SetForm, Values, is_keep_policy};
use windlass_engine::{Monitor, Program, ProgramError, Registration};
use windlass_kube::manifest::Object;
use windlass_model::{STACK_TYPE, Value, map_from_json};

use crate::{Ordered, order, registration_of};
pub use load::LoadError;
pub use templates::Destination;
use templates::Template;

#[derive(Default)]
pub struct Manifests {
    /// Those of the plain files.
    objects: Vec<Object>,
    templates: Vec<Template>,
    values: Vec<Values>,
    pub destination: Destination,
    /// Archives that lie among plain files.
    passed_over: Vec<PathBuf>,
    /// Rendered once, so that an update applies what its preview showed even if a chart makes up a password.
    everything: OnceCell<Vec<Object>>,
}

impl Manifests {
    /// Reads and checks all plain files, so that a bad one applies nothing. Each path is a file, a folder, a chart, a
    /// kustomization or `-` for `stdin`, and must give an object.
    pub fn load(paths: &[impl AsRef<Path>], stdin: impl Read) -> Result<Self, LoadError> {
        let manifests = load::all(paths, stdin)?;
        if manifests.templates.is_empty() {
            order::check(&manifests.objects)?;
        }
        Ok(manifests)
    }

    /// Gives the chart what Helm's `--values` and `--set` flags would.
    pub fn set_values(&mut self, files: &[PathBuf], settings: Vec<(SetForm, String)>) -> Result<(), LoadError> {
        let has_values = !files.is_empty() || !settings.is_empty();
        if has_values && !self.has_chart() {
            return Err(LoadError::NoChart);
        }
        self.values = load::values(files)?;
        self.values.extend(settings.into_iter().map(|(form, text)| Values::Set(form, text)));
        Ok(())
    }

    pub fn has_chart(&self) -> bool {
        self.templates.iter().any(|template| matches!(template, Template::Chart(_)))
    }

    /// Whether the plain files show that the state will hold a secret, and so needs a passphrase.
    pub fn has_secrets(&self) -> bool {
        self.objects.iter().any(|object| object.group().is_empty() && object.kind() == "Secret")
    }

    async fn everything(&self, monitor: &Monitor) -> Result<&[Object], LoadError> {
        for archive in &self.passed_over {
            let archive = archive.display();
            monitor
                .reporter()
                .warn(format!("{archive} is left out; to deploy it as a chart, name it in `--manifests`"));
        }
        if self.templates.is_empty() {
            return Ok(&self.objects);
        }
        let render = async || {
            let mut objects = self.objects.clone();
            for template in &self.templates {
                objects.extend(template.objects(&self.values, &self.destination, monitor).await?);
            }
            Ok(objects)
        };
        self.everything.get_or_try_init(render).await.map(Vec::as_slice)
    }

    async fn deploy(&self, monitor: &Monitor) -> Result<(), ProgramError> {
        let failed = |error: LoadError| ProgramError::Failed(error.to_string());
        let objects = self.everything(monitor).await.map_err(failed)?;
        let ordered = Ordered::new(objects, configured_namespace(monitor)).map_err(|error| failed(error.into()))?;
        let root = monitor.register(root(monitor)).await.map_err(|_| ProgramError::Reported)?.urn;
        let registration = |index: usize| {
            let object = &objects[index];
            let is_kept =
                object.body()["metadata"]["annotations"][RESOURCE_POLICY].as_str().is_some_and(is_keep_policy);
            Registration {
                inputs: map_from_json(object.body().clone()),
                retain_on_delete: is_kept.then_some(true),
                ..registration_of(object, object.namespace(), &root)
            }
        };
        ordered.submit(monitor, registration).await.map(drop).map_err(|_| ProgramError::Reported)
    }
}

#[async_trait]
impl Program for Manifests {
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError> {
        tokio::select! {
            biased;
            () = monitor.stopping() => Err(ProgramError::Reported),
            result = self.deploy(&monitor) => result,
        }
    }
}

fn configured_namespace(monitor: &Monitor) -> Option<&str> {
    let namespace = monitor.settings().config.get("kubernetes:namespace").and_then(Value::as_str);
    namespace.filter(|namespace| !namespace.is_empty())
}

fn root(monitor: &Monitor) -> Registration {
    let settings = monitor.settings();
    let name = format!("{}-{}", settings.project, settings.stack);
    Registration { type_token: STACK_TYPE.to_owned(), name, ..Registration::default() }
}
