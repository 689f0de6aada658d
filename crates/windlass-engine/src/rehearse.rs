//! An update that only wants to know what is wrong. A resource that fails becomes a finding, and the program is told
//! that it was skipped. So whatever depends on it is still declared, and has its own turn.

use std::sync::Arc;
use std::time::Duration;

use windlass_model::{Map, Resource, Role, Urn, Value, flatten_references};

use crate::declare::Placer;
use crate::execute::with_outputs;
use crate::goal::Goal;
use crate::ledger::Entry;
use crate::run::{Halt, Run};
use crate::{Examination, Finding, FindingKind, Findings, Provider, Registered, Registration, builtin};

/// The packages whose providers write to the sandbox, or to the throwaway state.
const SANDBOXED: [&str; 2] = ["kubernetes", builtin::PACKAGE];
/// How long a wait may go on once an object is missing, since it may be for that very object.
const PATIENCE: Duration = Duration::from_secs(20);
const NO_PROVIDER: &str = "its provider was not started";

fn is_sandboxed(urn: &Urn) -> bool {
    SANDBOXED.contains(&urn.provided_package().unwrap_or(urn.package()))
}

fn skipped(reason: impl Into<String>) -> Finding {
    Finding::new(FindingKind::Skipped, reason)
}

impl Run {
    pub fn findings(&self) -> Option<&Findings> {
        self.settings.findings.as_deref()
    }

    /// Does nothing outside a rehearsal.
    pub fn note(&self, urn: &Urn, mut finding: Finding) {
        let Some(findings) = self.findings() else { return };
        finding.message = self.reporter.mask(&finding.message);
        finding.object = finding.object.map(|object| self.reporter.mask(&object));
        findings.add(urn, finding);
    }

    pub fn note_declaration(&self, urn: &Urn, registration: &Registration) {
        if let Some(findings) = self.findings() {
            findings.declare(urn, registration.placement.parent.clone(), registration.source.clone());
        }
    }

    /// That another provider cannot start, say for want of credentials, says nothing of the Kubernetes release.
    pub fn note_failure(&self, urn: &Urn, message: &str) {
        let is_excused = urn.provided_package().is_some() && !is_sandboxed(urn);
        self.note(urn, Finding::new(if is_excused { FindingKind::Skipped } else { FindingKind::Failed }, message));
    }

    /// `read` holds the id of what is only to be read, if that is known. `Err` has the outputs of a resource that was
    /// not deployed.
    pub async fn rehearse(&self, mut goal: Goal, read: Option<String>, placer: &mut Placer) -> Result<Entry, Map> {
        let urn = goal.resource.urn.clone();
        let result = match goal.resource.role {
            Role::Managed if is_sandboxed(&urn) => return Box::pin(self.rehearse_write(goal, placer)).await,
            Role::Managed => return Err(self.only_preview(goal.resource).await),
            Role::External => return self.rehearse_read(goal, read).await,
            Role::Provider if !is_sandboxed(&urn) && unknown_input(&goal.resource).is_some() => {
                self.note(&urn, skipped("its settings come from a resource that was not deployed"));
                return Err(Map::new());
            }
            role => {
                goal.resource.inputs.retain(|_, value| !value.contains_unknown());
                if role == Role::Provider { self.keep_provider(goal).await } else { self.keep_component(goal).await }
            }
        };
        result.map_err(|halt| {
            self.report(&urn, &halt);
            Map::new()
        })
    }

    async fn usable_provider(&self, resource: &Resource) -> Option<Arc<dyn Provider>> {
        let provider = self.provider_of(resource).await.ok();
        if provider.is_none() && !self.stop.is_cancelled() {
            self.note(&resource.urn, skipped(NO_PROVIDER));
        }
        provider
    }

    async fn rehearse_write(&self, mut goal: Goal, placer: &mut Placer) -> Result<Entry, Map> {
        // There is nothing to import in an empty cluster, and nothing to replace.
        goal.import = None;
        goal.resource.options.replacement_trigger = Map::new();
        let mut declared = goal.resource.clone();
        flatten_references(&mut declared.inputs);
        let urn = &declared.urn;
        let provider = self.usable_provider(&declared).await.ok_or_else(Map::new)?;
        let mut examination = self.examine(&*provider, &declared, false).await;
        let is_rejected = |it: &Examination| it.findings.iter().any(Finding::is_failure);
        if is_rejected(&examination) {
            // A write would only say the same.
        } else if let Some(input) = unknown_input(&declared) {
            let reason = "only its API version and field names were checked";
            self.note(
                urn,
                skipped(format!("its `{input}` needs a value that nothing in the sandbox has given; {reason}")),
            );
        } else {
            let deployed = self.deploy(goal, placer).await.inspect_err(|halt| self.report(urn, halt));
            if examination.lacks.is_some() {
                // What it lacked may have come meanwhile.
                examination = self.examine(&*provider, &declared, deployed.is_ok()).await;
            }
            if let Ok(entry) = deployed {
                return Ok(entry);
            }
            let excuse = examination.lacks.take().filter(|_| !is_rejected(&examination));
            if let Some(findings) = self.findings().filter(|_| excuse.is_some() || is_rejected(&examination)) {
                findings.withdraw_failures(urn);
            }
            excuse.into_iter().for_each(|excuse| self.note(urn, skipped(excuse)));
        }
        self.something_is_missing.cancel();
        Err(with_outputs(declared, examination.outputs).outputs)
    }

    /// What `is_deployed` may stand in the way of its own dry run, so then only warnings count.
    async fn examine(&self, provider: &dyn Provider, declared: &Resource, is_deployed: bool) -> Examination {
        let muted = self.reporter.muted();
        let examination = self.unless_stopped(provider.examine(declared, &muted)).await.unwrap_or_default();
        self.reporter.conceal(examination.outputs.values());
        for finding in examination.findings.iter().filter(|it| !(is_deployed && it.is_failure())) {
            self.note(&declared.urn, finding.clone());
        }
        examination
    }

    /// The outputs that a preview would give.
    async fn only_preview(&self, mut new: Resource) -> Map {
        let Some(provider) = self.usable_provider(&new).await else { return Map::new() };
        if !provider.accepts_references() {
            flatten_references(&mut new.inputs);
        }
        let (urn, reporter) = (new.urn.clone(), self.reporter_for(&new.urn));
        let preview = async {
            new.inputs = provider.check(&urn, None, new.inputs.clone(), &reporter).await?.inputs;
            reporter.conceal(new.inputs.values());
            provider.preview_create(&new, false, &reporter).await
        };
        let (reason, outputs) = match self.unless_stopped(preview).await {
            Ok(Ok(outputs)) => ("it is not Kubernetes, so it was only previewed".to_owned(), outputs),
            Ok(Err(error)) => (format!("it is not Kubernetes, and its preview failed: {error}"), Map::new()),
            Err(_) => return Map::new(),
        };
        self.note(&urn, skipped(reason));
        let previewed = with_outputs(new, outputs);
        self.reporter.conceal_resource(&previewed);
        previewed.outputs
    }

    /// What a program reads is seldom in an empty cluster.
    async fn rehearse_read(&self, goal: Goal, id: Option<String>) -> Result<Entry, Map> {
        let urn = goal.resource.urn.clone();
        self.usable_provider(&goal.resource).await.ok_or_else(Map::new)?;
        self.keep_external(goal, id).await.map_err(|halt| {
            if let Halt::Failed(message) | Halt::Fatal(message) = halt {
                self.note(&urn, skipped(format!("it could not be read: {message}")));
            }
            Map::new()
        })
    }

    /// Stands an empty component in for one that its provider did not build.
    pub async fn stand_in(self: &Arc<Self>, urn: Urn, registration: Registration, halt: &Halt) -> Registered {
        match halt {
            Halt::Stopped => self.note(&urn, skipped(NO_PROVIDER)),
            halt => self.report(&urn, halt),
        }
        self.something_is_missing.cancel();
        if self.ledger().placed(&urn, "component").is_err() {
            let Registration { type_token, name, placement, .. } = registration;
            let _ = self.submit(Registration { type_token, name, placement, ..Registration::default() }).await;
        }
        Registered::new(urn, None)
    }

    /// In a rehearsal, gives up a wait that may be for an object which will never come.
    pub async fn with_patience<T>(&self, urn: &Urn, wait: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        let worn_out = async {
            self.something_is_missing.cancelled().await;
            tokio::time::sleep(PATIENCE).await;
        };
        tokio::select! {
            result = wait => result,
            () = worn_out, if self.findings().is_some() => {
                self.note(urn, skipped("it was accepted but did not get ready; it may need what was rejected or skipped"));
                Err(Halt::Stopped)
            }
        }
    }
}

fn unknown_input(resource: &Resource) -> Option<&String> {
    resource.inputs.iter().find(|(_, value)| Value::contains_unknown(value)).map(|(name, _)| name)
}
