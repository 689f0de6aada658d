//! What turns YAML, charts and kustomizations into resources: the provider's components, and the parts that they share
//! with the functions behind the SDKs' older ones.

mod arguments;
mod chart;
mod children;
mod kustomize;
mod sdk_chart;
mod secrecy;
mod sources;
mod values;
mod yaml;

use std::path::PathBuf;
use std::sync::Arc;

use windlass_charts::{HelmSettings, Tools};
use windlass_engine::{FailureKind, Monitor, ProviderError, Registered, Registration, Reporter};
use windlass_kube::Cluster;
use windlass_model::{Map, Urn, Value, reference};

use crate::scopes::Definitions;
pub use arguments::{Arguments, members};
use children::Brood;
pub use children::Member;
pub use secrecy::{RenderedSecrets, carry, with_decoys};
pub use values::gather;

type Result<T, E = ProviderError> = std::result::Result<T, E>;

pub struct Components {
    pub site: Site,
    /// The provider's default namespace. `None` if it is not known yet.
    pub namespace: Option<String>,
    /// Where relative paths start.
    pub folder: PathBuf,
    pub tools: Tools,
    pub helm_settings: HelmSettings,
    pub quiet_hooks: bool,
    pub allow_cascade: bool,
    pub definitions: Arc<Definitions>,
    pub reporter: Reporter,
}

/// Where the provider's objects go.
pub enum Site {
    Cluster(Result<Cluster, windlass_kube::Error>),
    /// `renderYamlToDirectory`.
    Folder,
    /// `windlass render`, which contacts no cluster for them.
    Printout,
    /// A preview does not know the cluster yet.
    Unknown {
        has_objects: bool,
    },
    /// It does not answer, and the settings say to go on.
    Unreachable,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    ConfigFile,
    ConfigGroup,
    Chart,
    Directory,
}

impl Form {
    fn of(token: &str) -> Result<Self> {
        match token {
            "kubernetes:yaml/v2:ConfigFile" => Ok(Self::ConfigFile),
            "kubernetes:yaml/v2:ConfigGroup" => Ok(Self::ConfigGroup),
            "kubernetes:helm.sh/v4:Chart" => Ok(Self::Chart),
            "kubernetes:kustomize/v2:Directory" => Ok(Self::Directory),
            _ => Err(rejected(format!("the Kubernetes provider has no component {token}"))),
        }
    }
}

/// Whether one of the provider's components is its parent.
pub fn is_child(urn: &Urn) -> bool {
    urn.qualified_type().rsplit('$').nth(1).is_some_and(|parent| Form::of(parent).is_ok())
}

/// What a component came to.
enum Outcome {
    Children(Vec<Urn>),
    /// It cannot tell its children, for this reason.
    Undetermined(&'static str),
}

impl Components {
    pub async fn construct(&self, mut registration: Registration, monitor: Monitor) -> Result<Registered> {
        let form = Form::of(&registration.type_token)?;
        // As in Pulumi, the state has the component without its inputs. The engine holds its transforms.
        let inputs = std::mem::take(&mut registration.inputs);
        let mut own = Registration { custom: false, transforms: Vec::new(), import: None, ..registration.clone() };
        own.placement.dependencies.extend(std::mem::take(&mut own.property_dependencies).into_values().flatten());
        let urn = monitor.register(own).await.map_err(rejected)?.urn;

        let reporter = self.reporter.about(Some(urn.clone()));
        for option in idle_options(&registration) {
            reporter.warn(format!("`{option}` does not reach a component's objects; set it with `transforms`"));
        }
        let (resources, children) = match self.fill(form, &urn, &registration, inputs, &monitor).await? {
            Outcome::Children(children) => {
                let refer = |urn| reference(urn, Some(monitor.id_of(urn).map_or(Value::Unknown, Value::from)));
                (Value::Array(children.iter().map(refer).collect()), children)
            }
            Outcome::Undetermined(reason) => {
                reporter.warn(format!("its objects are not shown, and are left as they are: {reason}"));
                monitor.keep_children(&urn);
                (if monitor.is_dry_run() { Value::Unknown } else { Value::Array(Vec::new()) }, Vec::new())
            }
        };
        Ok(Registered {
            urn,
            id: None,
            outputs: Map::from([("resources".into(), resources)]),
            dependencies: [("resources".into(), children)].into(),
            skipped: false,
        })
    }

    async fn fill(
        &self,
        form: Form,
        urn: &Urn,
        registration: &Registration,
        inputs: Map,
        monitor: &Monitor,
    ) -> Result<Outcome> {
        let is_known = |(key, value): (&String, &Value)| {
            !value.contains_unknown() || (key == "objs" && yaml::are_identified(value))
        };
        if !inputs.iter().all(is_known) {
            return Ok(Outcome::Undetermined("some of its inputs are not known yet"));
        }
        let reporter = self.reporter.about(Some(urn.clone()));
        let mut arguments = Arguments::new(inputs);
        let prefix = arguments.exact_text("resourcePrefix")?.unwrap_or_else(|| urn.name().to_owned());
        let skip_await = arguments.flag("skipAwait")?;
        let own_namespace =
            if matches!(form, Form::Chart | Form::Directory) { arguments.text("namespace")? } else { None };
        let namespace = own_namespace.as_deref().or(self.namespace.as_deref());

        let members = match (form, &self.site) {
            (_, Site::Cluster(Err(error))) => {
                return Err(ProviderError { kind: FailureKind::Unusable, message: error.to_string() });
            }
            (_, Site::Unreachable) => return Ok(Outcome::Undetermined("the cluster is out of reach")),
            (Form::ConfigFile, _) => Some(self.config_file(arguments).await?),
            (Form::ConfigGroup, _) => Some(self.config_group(arguments).await?),
            (Form::Directory, _) => Some(self.directory(arguments).await?),
            (Form::Chart, _) => self.chart(arguments, urn.name(), namespace, &reporter).await?,
        };
        let undetermined = Outcome::Undetermined("they depend on the cluster, which is not known yet");
        let Some(members) = members else { return Ok(undetermined) };
        let brood = Brood {
            members,
            parent: urn,
            prefix: &prefix,
            namespace,
            skip_await,
            plugin: &registration.placement.plugin,
            dependencies: registration.property_dependencies.get("namespace").map_or(&[], Vec::as_slice),
        };
        Ok(self.register_children(brood, monitor, &reporter).await?.map_or(undetermined, Outcome::Children))
    }
}

/// The options that a component takes, and neither uses nor passes on.
fn idle_options(registration: &Registration) -> impl Iterator<Item = &'static str> {
    let options = [
        ("ignoreChanges", !registration.ignore_changes.is_empty()),
        ("replaceOnChanges", !registration.replace_on_changes.is_empty()),
        ("additionalSecretOutputs", !registration.additional_secret_outputs.is_empty()),
        ("customTimeouts", registration.timeouts != Default::default()),
        ("deleteBeforeReplace", registration.delete_before_replace == Some(true)),
        ("import", registration.import.is_some()),
    ];
    options.into_iter().filter_map(|(option, is_set)| is_set.then_some(option))
}

pub fn rejected(cause: impl ToString) -> ProviderError {
    ProviderError::rejected(cause.to_string())
}
