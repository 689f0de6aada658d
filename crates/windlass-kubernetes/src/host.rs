//! Starts a provider from its configuration.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use windlass_charts::Tools;
use windlass_engine::{FailureKind, ProviderError, ProviderHost, Reporter, StartRequest, Started};
use windlass_kube::{Access, Cluster, ConnectionSettings, RequestSlots};
use windlass_model::{Map, Resource, Role, Value};

use crate::components::{Components, Site};
use crate::detached::{Absence, Detached};
use crate::live::{Contact, Live, is_unreachable, with_remedy};
use crate::render::Renderer;
use crate::scopes::Definitions;
use crate::settings::{CONTEXT_NAMESPACE, Settings, with_credentials_secret};

/// The settings that decide where objects go.
const DESTINATION: [&str; 5] = ["kubeconfig", "context", "cluster", "clusterIdentifier", "renderYamlToDirectory"];

pub struct HostOptions {
    /// How many requests may be in flight, over all providers.
    pub parallel: usize,
    /// A kubeconfig that every provider uses, whatever its own settings say.
    pub redirect: Option<PathBuf>,
    /// Where relative paths in the settings start: the program's folder.
    pub folder: PathBuf,
    /// Whether a Helm upgrade may delete a Namespace or a CRD.
    pub allow_cascade: bool,
}

/// It remembers what a run has changed, so each run needs its own.
pub struct Host {
    slots: RequestSlots,
    redirect: Option<PathBuf>,
    folder: PathBuf,
    allow_cascade: bool,
    definitions: Arc<Definitions>,
    tools: OnceLock<Tools>,
    offline: bool,
}

impl Host {
    pub fn new(options: HostOptions) -> Self {
        let HostOptions { parallel, redirect, folder, allow_cascade } = options;
        Self {
            allow_cascade,
            slots: RequestSlots::new(parallel),
            redirect,
            folder,
            definitions: Arc::default(),
            tools: OnceLock::new(),
            offline: false,
        }
    }

    /// For a preview that only wants the objects: a cluster is contacted only for what the program reads from it.
    #[must_use]
    pub fn offline(self) -> Self {
        Self { offline: true, ..self }
    }

    fn settings(&self, request: &StartRequest<'_>) -> Result<Settings, ProviderError> {
        let mut settings = Settings::parse(request.config, |name| std::env::var(name).ok())?;
        for key in &settings.unrecognised {
            request.reporter.warn(format!("the Kubernetes provider has no setting `{key}`, so it is ignored"));
        }
        if settings.client_side {
            request
                .reporter
                .info("enableServerSideApply is off: objects are still applied server-side, and conflicts are forced");
        }
        let beside_program =
            settings.kubeconfig.as_ref().map(|path| self.folder.join(path)).filter(|path| path.is_file());
        if let Some(path) = beside_program {
            settings.kubeconfig = Some(path.to_string_lossy().into_owned());
        }
        if let Some(kubeconfig) = &self.redirect {
            settings.kubeconfig = Some(kubeconfig.to_string_lossy().into_owned());
            (settings.context, settings.cluster, settings.render_directory) = (None, None, None);
        }
        Ok(settings)
    }

    fn components(&self, site: Site, settings: &Settings, request: &StartRequest<'_>) -> Components {
        let reporter = request.reporter.about(None);
        let installs = reporter.clone();
        let tools = self.tools.get_or_init(|| Tools::new(&self.folder, move |step| installs.info(step)));
        let fallback = matches!(site, Site::Folder | Site::Cluster(_)).then(|| "default".to_owned());
        let is_known = !request.config.get("namespace").is_some_and(Value::contains_unknown);
        Components {
            site,
            namespace: settings.namespace.clone().or(fallback).filter(|_| is_known),
            folder: self.folder.clone(),
            tools: tools.clone(),
            helm_settings: settings.helm.clone(),
            quiet_hooks: settings.quiet_hooks,
            allow_cascade: self.allow_cascade,
            definitions: self.definitions.clone(),
            reporter,
        }
    }

    async fn connect(&self, settings: &Settings, request: &StartRequest<'_>) -> windlass_kube::Result<Cluster> {
        let (reporter, quiet) = (request.reporter.about(None), settings.quiet_deprecations);
        let cluster = Cluster::connect(ConnectionSettings {
            kubeconfig: settings.kubeconfig.clone(),
            context: settings.context.clone(),
            cluster: settings.cluster.clone(),
            request_timeout: settings.client.timeout,
            qps: settings.client.qps,
            burst: settings.client.burst,
            slots: self.slots.clone(),
            access: if request.preview { Access::Preview } else { Access::ReadWrite },
            on_warning: Some(Arc::new(move |warning| {
                if !(quiet && warning.contains("deprecated")) {
                    reporter.warn(warning);
                }
            })),
        })
        .await?;
        conceal(request.reporter, cluster.credential_secrets());
        Ok(cluster)
    }
}

#[async_trait]
impl ProviderHost for Host {
    async fn start(&self, request: StartRequest<'_>) -> Result<Started, ProviderError> {
        let mut settings = self.settings(&request)?;
        if settings.strict {
            // It is no argument of a `Provider`, so only a default provider gets it, from the stack's configuration.
            return Err(ProviderError::rejected(
                "`strictMode` forbids the default Kubernetes provider: give each resource an explicit one",
            ));
        }
        let mut config = with_credentials_secret(request.config);
        let pinned =
            request.previous_config.filter(|_| !request.resources.is_empty()).and_then(|it| it.get(CONTEXT_NAMESPACE));
        config.extend(pinned.map(|namespace| (CONTEXT_NAMESPACE.to_owned(), namespace.clone())));
        let renewed = request.renewed.iter().any(|setting| DESTINATION.contains(&setting.as_str()));
        let may_switch = request.may_switch || renewed || identifier_changed(&settings, request.previous_config);
        let started = |provider, config, switched| Ok(Started { provider, config, switched });

        let is_unknown = |key: &&str| request.config.get(key).is_some_and(Value::contains_unknown);
        if DESTINATION.iter().any(is_unknown) && self.redirect.is_none() {
            request.reporter.info("the cluster is not known yet, so its objects are previewed without contacting it");
            let mut components =
                self.components(Site::Unknown { has_objects: !request.resources.is_empty() }, &settings, &request);
            if !request.config.contains_key("namespace") {
                components.namespace = pinned.and_then(Value::as_str).map(str::to_owned);
            }
            return started(Arc::new(Detached::new(Absence::Unknown, settings, components)), config, false);
        }
        if let Some(directory) = settings.render_directory.clone() {
            let components = self.components(Site::Folder, &settings, &request);
            let renderer = Renderer::new(&self.folder, &directory, settings, components);
            let switched = renderer.is_new_to(request.resources);
            if switched && !may_switch && request.resources.iter().any(|resource| resource.uid.is_some()) {
                return Err(ProviderError::rejected(
                    "with `renderYamlToDirectory`, the objects that this provider has deployed would be deleted from their cluster. \
                     To see their YAML, render from another stack. To go ahead, run `up` with --switch-cluster",
                ));
            }
            return started(Arc::new(renderer), config, switched);
        }

        let cluster = self.connect(&settings, &request).await;
        if let Some(cluster) = cluster.as_ref().ok().filter(|_| !request.config.contains_key("namespace")) {
            settings.namespace = Some(pin_namespace(cluster, &mut config, request.reporter));
        }
        let components = self.components(Site::Cluster(cluster.clone()), &settings, &request);
        let mut live = Live::new(cluster.clone(), settings.clone(), components, &request);
        live.namespace_is_unknown = is_unknown(&"namespace");
        if self.offline {
            if let (Err(error), None, false) = (&cluster, &settings.namespace, is_unknown(&"namespace")) {
                let namespace = pinned.and_then(Value::as_str).unwrap_or("default");
                request.reporter.about(None).info(format!("objects that name no namespace get `{namespace}`: {error}"));
                settings.namespace = Some(namespace.to_owned());
            }
            let absence = Absence::Unwanted { reader: Arc::new(live), reporter: request.reporter.clone() };
            let components = self.components(Site::Printout, &settings, &request);
            return started(Arc::new(Detached::new(absence, settings, components)), config, false);
        }
        if request.resources.is_empty() {
            // A provider may be used only for functions, so nothing is contacted before its first object.
            return match cluster {
                Err(error) if settings.names_a_cluster() => Err(ProviderError::rejected(with_remedy(&error))),
                _ => started(Arc::new(live), config, false),
            };
        }
        match live.recognise(request.resources, may_switch).await {
            Ok(Contact::Same) => started(Arc::new(live), config, false),
            Ok(Contact::Switched) => started(Arc::new(live), config, true),
            Ok(Contact::Refused(message)) => Err(out_of_reach(message)),
            Err(error) if is_unreachable(&error) && (settings.delete_unreachable || settings.skip_unreachable) => {
                request.reporter.warn(format!("{error}; going on without it, as the provider's settings ask"));
                let absence = Absence::Unreachable(error.to_string());
                let components = self.components(Site::Unreachable, &settings, &request);
                started(Arc::new(Detached::new(absence, settings, components)), config, false)
            }
            Err(error) => Err(out_of_reach(with_remedy(&error))),
        }
    }
}

/// The context's namespace is a habit of one user, and must not move a stack's objects. The first one met stays.
fn pin_namespace(cluster: &Cluster, config: &mut Map, reporter: &Reporter) -> String {
    let current = cluster.context_namespace();
    let pinned = config.get_or_insert_with(CONTEXT_NAMESPACE, || current.into()).as_str().unwrap_or(current);
    if pinned != current {
        reporter.about(None).info(format!(
            "objects that name no namespace stay in `{pinned}`, though the kubeconfig's context now names `{current}`. \
             To move them, set the provider's `namespace`"
        ));
    }
    pinned.to_owned()
}

/// The namespace that a stack with one provider stays in, if it has objects.
pub fn pinned_namespace<'a>(resources: impl Iterator<Item = &'a Resource>) -> Option<String> {
    let (mut pinned, mut has_objects) = (None, false);
    for resource in resources {
        has_objects |= resource.role == Role::Managed;
        pinned = pinned.or(resource.inputs.get(CONTEXT_NAMESPACE).filter(|_| resource.role == Role::Provider));
    }
    pinned.filter(|_| has_objects)?.as_str().map(str::to_owned)
}

fn out_of_reach(message: String) -> ProviderError {
    ProviderError { kind: FailureKind::Unusable, message }
}

fn conceal(reporter: &Reporter, secrets: &[String]) {
    reporter.conceal(&secrets.iter().map(|secret| Value::from(secret.as_str()).into_secret()).collect::<Vec<_>>());
}

fn identifier_changed(settings: &Settings, previous: Option<&Map>) -> bool {
    let before = previous.and_then(|config| config.get("clusterIdentifier")?.as_str());
    before.zip(settings.cluster_identifier.as_deref()).is_some_and(|(before, now)| before != now)
}
