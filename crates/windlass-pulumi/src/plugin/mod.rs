//! Provider plugins: finding and installing them, running them, and driving them for the engine.

mod assets;
mod cache;
mod configure;
mod connection;
mod diff;
mod download;
mod error;
mod failure;
mod http;
mod launch;
mod log;
mod provider;
mod remote;
mod source;
mod unconfigured;
mod unpack;
mod wanted;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use windlass_engine::{Config, ProviderError, ProviderHost, Reporter, StartRequest, Started};
use windlass_model::{Map, Urn};

pub use cache::{Cache, Installed};
pub use download::Origin;
pub use error::PluginError;
pub use wanted::{Release, parse_version};

use crate::project::{LocalPlugin, Project};
use crate::{ProgramSpec, Runtime};
use connection::Connection;
use provider::Plugin;
use unconfigured::Unconfigured;
use wanted::Wanted;

/// What a project means to its plugins. The default is no project at all.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// Where plugins run.
    folder: Option<PathBuf>,
    /// Dynamic providers run on its SDK.
    program: Option<ProgramSpec>,
    local: Vec<LocalPlugin>,
    /// In place of the user's `KUBECONFIG`.
    pub kubeconfig: Option<PathBuf>,
}

impl Surroundings {
    pub fn of(project: &Project) -> Self {
        let root = project.root().to_owned();
        let main = root.join(project.main.as_deref().unwrap_or_default());
        let runtime =
            project.runtime.as_ref().and_then(|name| Runtime::parse(name, project.runtime_options.clone()).ok());
        Self {
            folder: main.ancestors().find(|path| path.is_dir()).map(PathBuf::from),
            program: runtime.map(|runtime| ProgramSpec { root, main: project.main.clone(), runtime, env: Vec::new() }),
            local: project.plugins.clone(),
            kubeconfig: None,
        }
    }

    /// Where relative paths start. Without a project it is empty, which stands for the current folder.
    pub fn folder(&self) -> PathBuf {
        self.folder.clone().unwrap_or_default()
    }
}

/// Starts one process for each provider of a run.
pub struct PluginHost {
    surroundings: Surroundings,
    config: Config,
    lifetime: Lifetime,
    started: Mutex<Vec<Arc<Plugin>>>,
}

/// What tells plugins to stop.
struct Lifetime {
    /// Asks them to give up their work.
    interrupt: CancellationToken,
    /// Ends their processes.
    end: CancellationToken,
    processes: TaskTracker,
}

impl PluginHost {
    pub fn new(surroundings: Surroundings, config: Config, interrupt: CancellationToken) -> Self {
        let lifetime = Lifetime { interrupt, end: CancellationToken::new(), processes: TaskTracker::new() };
        Self { surroundings, config, lifetime, started: Mutex::default() }
    }

    /// Starts a provider that can only preview and read, whatever the run is.
    pub async fn start_for_previews(&self, request: StartRequest<'_>) -> Result<Started, ProviderError> {
        if Wanted::from_config(request.package, request.config)?.is_dynamic() {
            return Err(ProviderError::rejected("a rehearsal never calls a dynamic provider"));
        }
        self.start(StartRequest { preview: true, ..request }).await
    }

    async fn connect(&self, wanted: &Wanted, provider: &Urn, reporter: &Reporter) -> Result<Connection, ProviderError> {
        let launch = self.locate(wanted, provider, reporter).await?;
        Connection::open(&wanted.release.name, launch, provider, reporter, &self.lifetime).await
    }

    /// Ends every plugin, and returns when they are gone.
    pub async fn shut_down(&self) {
        let started = std::mem::take(&mut *self.started.lock().unwrap_or_else(PoisonError::into_inner));
        futures::future::join_all(started.iter().map(|plugin| plugin.close())).await;
        self.lifetime.end.cancel();
        self.lifetime.processes.close();
        self.lifetime.processes.wait().await;
    }
}

#[async_trait]
impl ProviderHost for PluginHost {
    async fn start(&self, request: StartRequest<'_>) -> Result<Started, ProviderError> {
        let wanted = Wanted::from_config(request.package, request.config)?;
        let connection = self.connect(&wanted, request.urn, request.reporter).await?;
        let greeted = connection.greet(&wanted).await?;

        let config = if wanted.is_dynamic() {
            // As in Pulumi, a dynamic provider may read all of the stack's configuration.
            request.config.clone().into_iter().chain(self.config.clone()).collect()
        } else {
            connection.check_config(&request).await?
        };
        let switched = match request.previous_config.filter(|_| !wanted.is_dynamic()) {
            Some(previous) => connection.leads_elsewhere(request.urn, previous, &config).await?,
            None => false,
        };
        if config.values().any(windlass_model::Value::contains_unknown) {
            request.reporter.info("its settings are not known yet, so its resources are previewed without asking it");
            return Ok(Started { provider: Arc::new(Unconfigured), config, switched });
        }
        let declared = connection.configure(request.package, &config).await?;
        let capabilities = greeted.unwrap_or(declared);
        let folder = self.surroundings.folder.clone().unwrap_or_default();
        let plugin =
            Arc::new(Plugin::new(connection, capabilities, &request, config.clone(), wanted.is_dynamic(), folder));
        self.started.lock().unwrap_or_else(PoisonError::into_inner).push(plugin.clone());
        Ok(Started { provider: plugin, config, switched })
    }

    async fn schema(&self, provider: &Urn, plugin: &Map, reporter: &Reporter) -> Result<Option<String>, ProviderError> {
        let wanted = Wanted::from_config(provider.provided_package().unwrap_or_default(), plugin)?;
        let connection = self.connect(&wanted, provider, reporter).await?;
        connection.greet(&wanted).await?;
        connection.schema(&wanted).await
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
}
