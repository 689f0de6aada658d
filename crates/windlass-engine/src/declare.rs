//! Takes a program's requests, resolves what they refer to, and handles those that write nothing to a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::oneshot;
use windlass_model::{EntryId, Map, Op, Resource, ResourceOptions, Role, Step, Urn, Value, diff};

use crate::aliases::{Parent, former_urns};
use crate::execute::with_outputs;
use crate::ledger::{Fate, Ledger, Match, Placed};
use crate::planner::{permit_replacement, quiet_op};
use crate::run::{Halt, Run};
use crate::{
    Identity, Import, Invocation, InvokeError, Placement, Reading, Refused, Registered, Registration, Submitted,
    Verdict,
};

/// A registration with its references resolved.
pub(crate) struct Goal {
    /// With the inputs as the program gave them.
    pub resource: Resource,
    pub former_urns: Vec<Urn>,
    pub providers: BTreeMap<String, EntryId>,
    pub delete_before_replace: bool,
    pub import: Option<Import>,
}

/// Lets others refer to a resource, as soon as it has an entry.
pub(crate) struct Placer {
    placed: Option<Placed>,
    signal: Option<oneshot::Sender<()>>,
}

impl Placer {
    pub fn place(&mut self, run: &Run, urn: &Urn, id: EntryId) {
        if let Some(placed) = self.placed.take() {
            run.ledger().place(urn, Placed { id, ..placed });
        }
        if let Some(signal) = self.signal.take() {
            let _ = signal.send(());
        }
    }
}

impl Run {
    pub async fn submit(self: &Arc<Self>, registration: Registration) -> Result<Submitted, Refused> {
        self.spawn(registration, None).await
    }

    pub async fn read(self: &Arc<Self>, reading: Reading) -> Result<Registered, Refused> {
        let Reading { type_token, name, id, placement, additional_secret_outputs } = reading;
        let registration =
            Registration { type_token, name, placement, additional_secret_outputs, custom: true, ..Default::default() };
        self.spawn(registration, Some(id)).await?.ready().await
    }

    /// The work runs in a task of its own, so that a program which goes away cannot abandon a write halfway.
    async fn spawn(
        self: &Arc<Self>,
        registration: Registration,
        read: Option<Option<String>>,
    ) -> Result<Submitted, Refused> {
        let (stack, project) = (&self.settings.stack, &self.settings.project);
        let Registration { type_token, name, placement, .. } = &registration;
        let urn = Urn::new(stack, project, placement.parent.as_ref(), type_token, name).map_err(|error| {
            self.fail(Verdict::ResourceFailed, None, &format!("cannot name the resource `{name}`: {error}"));
            Refused { urn: None }
        })?;
        let refused = Refused { urn: Some(urn.clone()) };
        let declared = self.ledger().declare(&urn);
        if let Err(halt) = declared {
            self.report(&urn, &halt);
            return Err(refused);
        }

        let (signal, placed) = oneshot::channel();
        let (result, ready) = oneshot::channel();
        let (run, task_urn, task_refused) = (self.clone(), urn.clone(), refused.clone());
        self.tasks.spawn(async move {
            let mut placer = Placer { placed: None, signal: Some(signal) };
            let _ = result.send(match run.fulfil(&task_urn, registration, read, &mut placer).await {
                Ok(done) => Ok(Registered { urn: task_urn, id: done.id.clone(), outputs: done.outputs.clone() }),
                Err(halt) => {
                    run.ledger().refuse(&task_urn);
                    run.report(&task_urn, &halt);
                    Err(task_refused)
                }
            });
        });
        placed.await.map(|()| Submitted { urn, ready }).map_err(|_| refused)
    }

    async fn fulfil(
        &self,
        urn: &Urn,
        registration: Registration,
        read: Option<Option<String>>,
        placer: &mut Placer,
    ) -> Result<Arc<Resource>, Halt> {
        if self.stop.is_cancelled() {
            return Err(Halt::Stopped);
        }
        self.reporter.conceal(registration.inputs.values());
        let version = registration.placement.version.clone();
        let mut goal = resolve(&self.ledger(), urn, registration)?;
        if read.is_some() {
            goal.resource.role = Role::External;
        }
        if !self.preview {
            reject_unknowns(&mut goal.resource)?;
        }
        if matches!(goal.resource.role, Role::Managed | Role::External) {
            goal.resource.links.provider = Some(self.pick_provider(urn.package(), &goal.providers, version).await?);
        }
        placer.placed = Some(Placed {
            id: EntryId(0),
            former_urns: goal.former_urns.clone(),
            providers: goal.providers.clone(),
            protect: goal.resource.options.protect,
            retain_on_delete: goal.resource.options.retain_on_delete,
        });

        // Boxed, so that a thousand waiting tasks do not each carry the largest of these.
        let (id, resource) = match goal.resource.role {
            Role::Component => Box::pin(self.keep_component(goal)).await?,
            Role::Provider => Box::pin(self.keep_provider(goal)).await?,
            Role::External => Box::pin(self.keep_external(goal, read.flatten())).await?,
            Role::Managed => Box::pin(self.deploy(goal, placer)).await?,
        };
        placer.place(self, urn, id);
        Ok(resource)
    }

    /// The entry of a resource that owns no object, and what was in it.
    pub fn claim_by_name(&self, goal: &Goal) -> Result<(EntryId, Option<Arc<Resource>>), Halt> {
        let mut ledger = self.ledger();
        let by_name = ledger.find_by_name(&goal.resource.urn, &goal.former_urns)?;
        match ledger.claim(&goal.resource, &Identity::None, by_name)? {
            Match::Kept((id, old)) => Ok((id, Some(old))),
            Match::Outgrown((_, old)) => permit_replacement(&old, &goal.resource).map(|()| (ledger.allocate(), None)),
            Match::Fresh => Ok((ledger.allocate(), None)),
        }
    }

    async fn keep_component(&self, goal: Goal) -> Result<(EntryId, Arc<Resource>), Halt> {
        let (id, old) = self.claim_by_name(&goal)?;
        let outputs = old.as_ref().map(|old| old.outputs.clone()).unwrap_or_default();
        self.keep_record(id, old, Resource { outputs, ..goal.resource }, None).await
    }

    /// The step for a resource that exists only in the state. Its `op` follows from its inputs, unless one is given.
    pub async fn keep_record(
        &self,
        id: EntryId,
        old: Option<Arc<Resource>>,
        mut new: Resource,
        op: Option<Op>,
    ) -> Result<(EntryId, Arc<Resource>), Halt> {
        let changes = old.as_ref().map(|old| diff(&old.inputs, &new.inputs)).unwrap_or_default();
        let op = op.unwrap_or(match &old {
            None => Op::Create,
            Some(old) if changes.is_empty() => quiet_op(old, &new),
            Some(_) => Op::Update,
        });
        let now = Some(Timestamp::now());
        new.created = old.as_ref().map_or(now, |old| old.created);
        new.modified = old.as_ref().filter(|_| !op.is_change()).map_or(now, |old| old.modified);
        let new = self.ledger().put(id, new);
        let step = Step { changes, ..Step::new(op, new.urn.clone(), old, Some(new.clone())) };
        self.step(step, async { Ok(Some(new.clone())) }).await?;
        Ok((id, new))
    }

    async fn keep_external(&self, goal: Goal, object_id: Option<String>) -> Result<(EntryId, Arc<Resource>), Halt> {
        let mut new = goal.resource.clone();
        // What this preview would create is not there to be read, and the object may well be a product of it.
        let premature =
            self.ledger().dependencies(&new.links).iter().any(|on| on.role == Role::Managed && on.id.is_none());
        if let Some(object_id) = object_id.filter(|_| !premature) {
            let provider = self.provider_of(&new).await?;
            let found = self.unless_stopped(provider.read(&new.urn, &object_id, None)).await??;
            let found = found.ok_or_else(|| Halt::Failed(format!("resource '{object_id}' does not exist")))?;
            self.reporter.conceal(found.outputs.values());
            new = with_outputs(Resource { id: Some(object_id), ..new }, found.outputs);
        } else if !self.preview {
            return Err(Halt::Failed("the id to read is not known".into()));
        }

        let by_name = self.ledger().find_by_name(&new.urn, &goal.former_urns)?;
        let (id, old) = match by_name {
            // Reading what the same URN owned until now gives up the object without deleting it.
            Some((id, old)) if old.role == Role::Managed && old.id == new.id && self.ledger().fate(id).is_none() => {
                self.ledger().set_fate(id, Fate::Kept);
                (id, Some(old))
            }
            _ => self.claim_by_name(&goal)?,
        };
        self.keep_record(id, old, new, Some(Op::Read)).await
    }

    pub async fn invoke(&self, invocation: Invocation) -> Result<Option<Map>, InvokeError> {
        let Invocation { token, arguments, placement } = invocation;
        self.reporter.conceal(arguments.values());
        if arguments.values().any(Value::contains_unknown) {
            return Ok(None);
        }
        let call = async {
            let package = token.split(':').next().unwrap_or_default();
            let providers = inherit_providers(&self.ledger(), &placement, &BTreeMap::new())?;
            let provider = self.provider(self.pick_provider(package, &providers, placement.version).await?).await?;
            Ok(self.unless_stopped(provider.invoke(&token, &arguments)).await??)
        };
        call.await.map(Some).map_err(|halt| match halt {
            Halt::Failed(message) | Halt::Fatal(message) => InvokeError(self.reporter.mask(&message)),
            Halt::Stopped => InvokeError("the run is stopping".into()),
        })
    }

    pub fn register_outputs(&self, urn: Urn, outputs: Value) {
        self.reporter.conceal([&outputs].into_iter().filter(|_| urn.is_stack()));
        self.ledger().hold_outputs(urn, outputs);
    }
}

fn resolve(ledger: &Ledger, urn: &Urn, registration: Registration) -> Result<Goal, Halt> {
    let Registration { placement, inputs, import, .. } = registration;
    let role = match (registration.custom, urn.provided_package()) {
        (false, _) => Role::Component,
        (true, Some(_)) => Role::Provider,
        (true, None) => Role::Managed,
    };
    let mut resource = Resource { inputs, ..Resource::new(urn.clone(), role) };

    let ids = |urns: &[Urn]| -> Result<BTreeSet<_>, Halt> {
        urns.iter().map(|urn| Ok(ledger.placed(urn, "dependency")?.id)).collect()
    };
    let parent = placement.parent.as_ref().map(|urn| ledger.placed(urn, "parent")).transpose()?;
    resource.links.parent = parent.as_ref().map(|parent| parent.id);
    resource.links.dependencies = ids(&placement.dependencies)?;
    for (property, urns) in registration.property_dependencies.into_iter().filter(|(_, urns)| !urns.is_empty()) {
        let ids = ids(&urns)?;
        resource.links.dependencies.extend(&ids);
        resource.links.property_dependencies.insert(property, ids);
    }

    let inherited = |flag: fn(&Placed) -> bool| parent.as_deref().is_some_and(flag);
    resource.options = ResourceOptions {
        protect: registration.protect.unwrap_or(inherited(|parent| parent.protect)),
        retain_on_delete: registration.retain_on_delete.unwrap_or(inherited(|parent| parent.retain_on_delete)),
        ignore_changes: registration.ignore_changes,
        replace_on_changes: registration.replace_on_changes,
        additional_secret_outputs: registration.additional_secret_outputs,
        timeouts: registration.timeouts,
        import_id: import.as_ref().map(|import| import.id.clone()),
    };

    let lineage =
        placement.parent.as_ref().zip(parent.as_ref()).map(|(urn, it)| Parent { urn, former: &it.former_urns });
    Ok(Goal {
        former_urns: former_urns(urn, &registration.aliases, lineage)
            .map_err(|error| Halt::Failed(format!("one of its aliases is not valid: {error}")))?,
        providers: inherit_providers(ledger, &placement, &registration.providers)?,
        delete_before_replace: registration.delete_before_replace,
        resource,
        import,
    })
}

/// The explicit providers in force, by package: the parent's, then those in `own`, then the placement's.
fn inherit_providers(
    ledger: &Ledger,
    placement: &Placement,
    own: &BTreeMap<String, Urn>,
) -> Result<BTreeMap<String, EntryId>, Halt> {
    let parent = placement.parent.as_ref().map(|urn| ledger.placed(urn, "parent")).transpose()?;
    let mut providers = parent.map(|parent| parent.providers.clone()).unwrap_or_default();
    for urn in own.values().chain(&placement.provider) {
        let package = urn.provided_package().ok_or_else(|| Halt::Failed(format!("{urn} is not a provider")))?;
        providers.insert(package.to_owned(), ledger.placed(urn, "provider")?.id);
    }
    Ok(providers)
}

/// Outside a preview, an unknown can be neither stored nor sent. A component's inputs are only a record, so it does
/// without them.
fn reject_unknowns(resource: &mut Resource) -> Result<(), Halt> {
    if resource.role == Role::Component {
        resource.inputs.retain(|_, value| !value.contains_unknown());
    }
    match resource.inputs.iter().find(|(_, value)| value.contains_unknown()) {
        Some((property, _)) => {
            Err(Halt::Failed(format!("its input `{property}` is unknown, which only a preview allows")))
        }
        None => Ok(()),
    }
}
