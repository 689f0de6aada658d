//! Providers as resources: starting them, and making the default ones on first use.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use tokio::sync::OnceCell;
use windlass_model::{EntryId, Map, Op, ReplaceOrder, Resource, Role, Urn, Value, diff};

use crate::builtin::{self, Builtin};
use crate::goal::Goal;
use crate::ledger::{Entry, Fate};
use crate::run::{Halt, Run};
use crate::{Provider, StartRequest, Started, planner};

const DISABLE_DEFAULTS: &str = "pulumi:disable-default-providers";

#[derive(Default)]
pub(crate) struct Registry {
    running: OnceMap<EntryId, Result<Arc<dyn Provider>, Halt>>,
    defaults: OnceMap<Urn, Result<EntryId, Halt>>,
}

/// As in [`StartRequest`].
#[derive(Default)]
struct Consent<'a> {
    may_switch: bool,
    renewed: &'a [String],
}

/// Computes each value once, however many tasks ask for it.
struct OnceMap<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for OnceMap<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> OnceMap<K, V> {
    async fn get_or_init<F: Future<Output = V>>(&self, key: K, init: impl FnOnce() -> F) -> V {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(|| Box::pin(init())).await.clone()
    }

    fn insert(&self, key: K, value: V) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key, Arc::new(OnceCell::from(value)));
    }
}

/// Pulumi's name for a default provider, which holds its plugin's version and download URL.
fn default_name(plugin: &Map) -> String {
    let mut name = "default".to_owned();
    if let Some(version) = plugin.get("version").and_then(Value::as_str) {
        let (release, build) = version.split_once('+').unwrap_or((version, ""));
        let release = release.replacen('-', ".", 1);
        name.extend(release.split('.').chain(build.split_terminator('.')).flat_map(|part| ["_", part]));
    }
    if let Some(url) = plugin.get("__internal").and_then(|internal| internal.get("pluginDownloadURL")?.as_str()) {
        let plain =
            |byte: u8| if byte.is_ascii_alphanumeric() || b"-.".contains(&byte) { char::from(byte) } else { '_' };
        let parts = url.split('/').filter(|part| !part.is_empty()).map(|part| part.bytes().map(plain).collect());
        name = format!("{name}_{}", parts.collect::<Vec<String>>().join("/"));
    }
    name
}

impl Run {
    /// Makes it on first use. `plugin` is as in [`crate::Placement`].
    pub async fn default_provider(&self, package: &str, plugin: Map) -> Result<EntryId, Halt> {
        if self.defaults_are_disabled(package) {
            return Err(Halt::Failed(format!(
                "the default provider for `{package}` is turned off by `{DISABLE_DEFAULTS}`; pass a provider explicitly"
            )));
        }
        let name = default_name(&plugin);
        let urn =
            Urn::new(&self.settings.stack, &self.settings.project, None, &format!("pulumi:providers:{package}"), &name)
                .map_err(|error| Halt::Failed(error.to_string()))?;
        let make = || async {
            // Reported here, once, and not by each of the resources that wanted it.
            self.make_default_provider(&urn, package, plugin).await.map_err(|halt| {
                self.report(&urn, &halt);
                Halt::Stopped
            })
        };
        self.registry.defaults.get_or_init(urn.clone(), make).await
    }

    fn defaults_are_disabled(&self, package: &str) -> bool {
        let list = self.settings.config.get(DISABLE_DEFAULTS).and_then(|value| value.as_str()).unwrap_or_default();
        let packages: Vec<String> = serde_json::from_str(list).unwrap_or_else(|_| vec![list.to_owned()]);
        package != builtin::PACKAGE && packages.iter().any(|listed| listed == "*" || listed == package)
    }

    async fn make_default_provider(&self, urn: &Urn, package: &str, plugin: Map) -> Result<EntryId, Halt> {
        let prefix = format!("{package}:");
        let own = self
            .settings
            .config
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.into(), value.clone())));
        // The `pulumi` keys of the configuration are the engine's, and no provider's.
        let inputs = own.filter(|_| package != builtin::PACKAGE).chain(plugin).collect();
        let goal = Goal::plain(Resource { inputs, ..Resource::new(urn.clone(), Role::Provider) });
        Ok(self.keep_provider(goal).await?.0)
    }

    pub async fn keep_provider(&self, goal: Goal) -> Result<Entry, Halt> {
        let (mut id, old) = self.claim_by_name(&goal)?;
        let mut new = goal.resource;
        if let Some(old) = &old {
            self.apply_options(old, &mut new);
        }
        let mut predecessors = self.predecessors(&new.urn, old.clone().map(|old| (id, old)));
        let previous_config = predecessors.first().map(|(_, previous)| &previous.inputs);
        let held = predecessors.iter().map(|(id, _)| *id).collect();
        let mut renewed = old.as_ref().map(|old| self.renewed_settings(old, &new)).unwrap_or_default();
        // This run's contact uses up what the renewal allows.
        new.modified = (!renewed.is_empty()).then(Timestamp::now);
        renewed.retain(|setting| {
            let was = old.as_ref().and_then(|old| old.inputs.get(setting));
            !was.zip(new.inputs.get(setting)).is_some_and(|(was, is)| was.same_as(is))
        });
        if let Some(setting) = renewed.iter().find(|it| new.inputs.get(it).is_some_and(Value::contains_unknown)) {
            self.reporter_for(&new.urn).warn(format!(
                "its `{setting}` comes from a resource which this update creates anew. If that leads to another \
                 cluster or account, everything under this provider is created there afresh"
            ));
        }
        let consent = Consent { may_switch: self.settings.switch_cluster, renewed: &renewed };
        let started = self.start(&new.urn, &new.inputs, previous_config, &held, consent).await?;
        self.reporter.conceal(started.config.values());

        // Another default provider may have claimed its own entry while this one started.
        predecessors.retain(|(previous, _)| *previous == id || self.ledger().fate(*previous).is_none());
        let mut op = None;
        if started.switched && self.is_listening() {
            return Err(Halt::Failed(
                "its settings lead somewhere else than where its resources are; run `up` first".into(),
            ));
        } else if started.switched {
            old.iter().try_for_each(|old| planner::permit_replacement(old, &new))?;
            // The superseded entry is the lasting record that the switch was allowed.
            let mut ledger = self.ledger();
            for (previous, _) in &predecessors {
                ledger.set_fate(*previous, Fate::Replaced);
                ledger.supersede(*previous);
            }
            id = ledger.allocate();
            op = old.is_some().then_some(Op::Replace(ReplaceOrder::CreateFirst));
        } else {
            // What is deleted under an old provider then has the present credentials. Another version of a plugin may
            // have dropped the very types that are to be deleted, so the old one is started for those.
            let ledger = self.ledger();
            for (previous, stored) in &predecessors {
                if ledger.fate(*previous).is_none() && started.provider.knows_types_of(&stored.inputs) {
                    self.registry.running.insert(*previous, Ok(started.provider.clone()));
                }
            }
            new.id = old.as_ref().and_then(|old| old.id.clone());
        }
        self.registry.running.insert(id, Ok(started.provider));
        new.id = new.id.or_else(|| (!self.preview).then(|| uuid::Uuid::new_v4().to_string()));
        (new.inputs, new.outputs) = (started.config.clone(), started.config);
        self.keep_record(id, old, new, op).await
    }

    /// Keeps the old settings at the ignored paths, and warns of a replacement that the options ask for in vain.
    fn apply_options(&self, old: &Resource, new: &mut Resource) {
        let reporter = self.reporter_for(&new.urn);
        for path in planner::ignore_changes(&new.options.ignore_changes, &old.inputs, &mut new.inputs) {
            reporter.info(format!("cannot ignore changes to `{path}`: its parent was removed or changed shape"));
        }
        let watched = planner::watched_changes(old, new, &diff(&old.inputs, &new.inputs));
        if !(watched.is_empty() && self.asked_replacement(old, new).is_empty()) {
            reporter.warn(
                "a provider is replaced only when its settings lead somewhere else, and not for --replace, \
                 `replaceOnChanges`, `replaceWith` or `replacementTrigger`. Use those on its resources",
            );
        }
    }

    /// The settings that come from a resource created after the provider was last recorded. It goes by the state, so
    /// the answer outlasts a crash.
    fn renewed_settings(&self, old: &Resource, new: &Resource) -> Vec<String> {
        let ledger = self.ledger();
        let is_renewed = |sources: &BTreeSet<EntryId>| {
            let (mut pending, mut seen) = (Vec::from_iter(sources), HashSet::new());
            while let Some(id) = pending.pop() {
                let Some(source) = ledger.now().get(*id).filter(|_| seen.insert(id)) else { continue };
                // What lives in a cluster, or only in the state, is never what a cluster is made of.
                let is_foreign =
                    ![Some(builtin::PACKAGE), new.urn.provided_package()].contains(&Some(source.urn.package()));
                if source.role == Role::Managed && is_foreign && (source.id.is_none() || source.created > old.modified)
                {
                    return true;
                }
                pending.extend(source.links.property_dependencies.values().flatten());
            }
            false
        };
        let settings = new.links.property_dependencies.iter();
        settings.filter(|(_, sources)| is_renewed(sources)).map(|(setting, _)| setting.clone()).collect()
    }

    /// The old entries that a provider carries on from. An SDK upgrade renames the default provider, so a default one
    /// carries on from all earlier defaults of its package.
    fn predecessors(&self, urn: &Urn, own: Option<Entry>) -> Vec<Entry> {
        let ledger = self.ledger();
        let renamed = ledger.before().entries().filter(|(id, old)| {
            urn.is_default_provider()
                && old.urn.is_default_provider()
                && old.urn.type_token() == urn.type_token()
                && old.is_current()
                && ledger.fate(*id).is_none()
        });
        own.into_iter().chain(renamed.map(|(id, old)| (id, old.clone()))).collect()
    }

    async fn start(
        &self,
        urn: &Urn,
        config: &Map,
        previous_config: Option<&Map>,
        held_by: &HashSet<EntryId>,
        Consent { may_switch, renewed }: Consent<'_>,
    ) -> Result<Started, Halt> {
        if urn.provided_package() == Some(builtin::PACKAGE) {
            return Ok(Started {
                provider: Arc::new(Builtin(self.settings.stacks.clone())),
                config: config.clone(),
                switched: false,
            });
        }
        let (lineage, (ids, resources)): (_, (Vec<_>, Vec<_>)) = {
            let ledger = self.ledger();
            let held =
                ledger.before().entries().filter(|(_, it)| it.links.provider.is_some_and(|id| held_by.contains(&id)));
            (ledger.before().lineage().to_owned(), held.map(|(id, resource)| (id, resource.clone())).unzip())
        };
        let request = StartRequest {
            urn,
            refresh: self.settings.refresh,
            parallel: self.settings.parallel,
            package: urn.provided_package().unwrap_or_default(),
            config,
            previous_config,
            resources: &resources,
            may_switch,
            renewed,
            preview: self.preview,
            lineage: &lineage,
            reporter: &self.reporter_for(urn),
        };
        let started = self.unless_stopped(self.settings.providers.start(request)).await??;
        ids.into_iter().for_each(|id| self.ledger().amend(id, |resource| started.provider.identified(resource)));
        Ok(started)
    }

    /// The provider of that entry. One that no program has registered in this run starts from its stored configuration.
    pub async fn provider(&self, id: EntryId) -> Result<Arc<dyn Provider>, Halt> {
        let start = || async {
            let stored = self.ledger().before().get(id).cloned();
            let stored = stored.ok_or_else(|| Halt::Failed("its provider is not in the state".into()))?;
            Ok(self
                .start(&stored.urn, &stored.inputs, Some(&stored.inputs), &[id].into(), Consent::default())
                .await?
                .provider)
        };
        self.registry.running.get_or_init(id, start).await
    }

    pub async fn provider_of(&self, resource: &Resource) -> Result<Arc<dyn Provider>, Halt> {
        self.provider(resource.links.provider.ok_or_else(|| Halt::Failed("it has no provider".into()))?).await
    }

    /// Starts the providers of `entries`, and reports each that fails once. Those that a switch has left behind may be
    /// out of reach: they are returned instead, with the reason for each.
    pub async fn start_providers_of(&self, entries: &[Entry]) -> HashMap<EntryId, String> {
        let ids: HashSet<EntryId> = entries.iter().filter_map(|(_, resource)| resource.links.provider).collect();
        let attempts = ids.into_iter().map(|id| async move { (id, self.provider(id).await) });
        let mut excused = HashMap::new();
        for (id, result) in futures::future::join_all(attempts).await {
            let provider = self.ledger().now().get(id).cloned();
            match result {
                Err(Halt::Fatal(message)) if provider.as_ref().is_some_and(|it| it.superseded) => {
                    drop(excused.insert(id, message))
                }
                Err(Halt::Failed(message) | Halt::Fatal(message)) => {
                    self.fail(crate::Verdict::ResourceFailed, provider.as_ref().map(|it| &it.urn), &message);
                }
                Ok(_) | Err(Halt::Stopped) => {}
            }
        }
        excused
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::map_from_json;

    #[test]
    fn a_default_provider_is_named_as_pulumi_names_it() {
        let name = |plugin| super::default_name(&map_from_json(plugin));
        assert_eq!(name(json!({})), "default");
        assert_eq!(name(json!({"version": "1.2.3-rc-a.1+x-y.z"})), "default_1_2_3_rc-a_1_x-y_z");
        let from_github =
            json!({"version": "0.4.0", "__internal": {"pluginDownloadURL": "github://api.github.com/acme/"}});
        assert_eq!(name(from_github), "default_0_4_0_github_/api.github.com/acme");
    }
}
