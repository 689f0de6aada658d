//! Takes a program's registrations, and hands each to what deals with its sort of resource.

use std::sync::Arc;

use tokio::sync::oneshot;
use windlass_model::{EntryId, Map, Op, Resource, Role, Stage, Step, Urn, Value};

use crate::goal::Goal;
use crate::ledger::{Entry, Placed};
use crate::run::{Halt, Run};
use crate::{Reading, Refused, Registered, Registration, Submitted, Verdict};

/// Lets others refer to a resource, as soon as it has an entry.
pub(crate) struct Placer {
    placed: Option<Placed>,
    signal: Option<oneshot::Sender<()>>,
}

impl Placer {
    /// A resource that the run has left out has no entry.
    pub fn place(&mut self, run: &Run, urn: &Urn, id: Option<EntryId>) {
        if let Some(placed) = self.placed.take() {
            run.ledger().place(urn, Placed { id, ..placed });
        }
        if let Some(signal) = self.signal.take() {
            let _ = signal.send(());
        }
    }
}

enum Request {
    Register,
    /// With the id to read, if it is known.
    Read(Option<String>),
}

enum Answer {
    Kept(Entry),
    /// It does not exist, and the run leaves it out. These of its outputs are known all the same.
    LeftOut(Map),
}

impl Run {
    pub async fn submit(self: &Arc<Self>, registration: Registration) -> Result<Submitted, Refused> {
        self.spawn(registration, Request::Register).await
    }

    pub async fn read(self: &Arc<Self>, reading: Reading) -> Result<Registered, Refused> {
        let Reading { type_token, name, id, inputs, placement, additional_secret_outputs } = reading;
        let registration = Registration {
            type_token,
            name,
            inputs,
            placement,
            additional_secret_outputs,
            custom: true,
            ..Default::default()
        };
        self.spawn(registration, Request::Read(id)).await?.ready().await
    }

    pub fn urn_of(&self, registration: &Registration) -> Result<Urn, Refused> {
        let Registration { type_token, name, placement, .. } = registration;
        Urn::new(&self.settings.stack, &self.settings.project, placement.parent.as_ref(), type_token, name).map_err(
            |error| {
                self.fail(Verdict::ResourceFailed, None, &format!("cannot name the resource `{name}`: {error}"));
                Refused { urn: None }
            },
        )
    }

    /// The work runs in a task of its own, so that a program which goes away cannot abandon a write halfway.
    async fn spawn(self: &Arc<Self>, registration: Registration, request: Request) -> Result<Submitted, Refused> {
        let urn = self.urn_of(&registration)?;
        self.note_declaration(&urn, &registration);
        let refused = Refused { urn: Some(urn.clone()) };
        let parent = registration.placement.parent.clone();
        let declared = match self.program_done.is_cancelled() {
            true if self.is_healthy() => Err(Halt::Failed("it was registered after the program had ended".into())),
            true => Err(Halt::Stopped),
            false => self.ledger().declare(&urn),
        };
        if let Err(halt) = declared {
            self.ledger().note_trouble(parent.as_ref());
            self.report(&urn, &halt);
            return Err(refused);
        }

        let (signal, placed) = oneshot::channel();
        let (result, ready) = oneshot::channel();
        let (run, task_urn, task_refused) = (self.clone(), urn.clone(), refused.clone());
        self.tasks.spawn(async move {
            let mut placer = Placer { placed: None, signal: Some(signal) };
            run.point_at(&task_urn, registration.source.clone());
            let _ = result.send(match run.fulfil(&task_urn, registration, request, &mut placer).await {
                Ok(Answer::Kept((id, resource))) => {
                    run.point_at(&task_urn, None);
                    placer.place(&run, &task_urn, Some(id));
                    Ok(Registered::new(task_urn, Some(&resource)))
                }
                Ok(Answer::LeftOut(outputs)) => {
                    placer.place(&run, &task_urn, None);
                    Ok(Registered { outputs, ..Registered::new(task_urn, None) })
                }
                Err(halt) => {
                    run.ledger().refuse(&task_urn);
                    run.ledger().note_trouble(parent.as_ref());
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
        mut registration: Registration,
        request: Request,
        placer: &mut Placer,
    ) -> Result<Answer, Halt> {
        if self.stop.is_cancelled() {
            return Err(Halt::Stopped);
        }
        if matches!(request, Request::Register) {
            registration = Box::pin(self.transformed(urn, registration)).await?;
        }
        self.reporter.conceal(registration.inputs.values());
        let plugin = registration.placement.plugin.clone();
        let mut goal = Goal::resolve(&self.ledger(), &self.settings.selection, urn, registration)?;
        placer.placed = Some(goal.placed.clone());
        if matches!(request, Request::Read(_)) {
            goal.resource.role = Role::External;
        }
        let role = goal.resource.role;
        if matches!(role, Role::Managed | Role::External) && !goal.placed.providers.contains_key(urn.package()) {
            goal.resource.links.provider = match self.default_provider(urn.package(), plugin).await {
                Err(Halt::Stopped) if self.findings().is_some() => None,
                provider => Some(provider?),
            };
        }
        // Boxed, so that a thousand waiting tasks do not each carry the largest of these.
        if self.leaves_alone(&goal)? {
            return Ok(Box::pin(self.leave_alone(goal)).await?.map_or(Answer::LeftOut(Map::new()), Answer::Kept));
        }
        if self.findings().is_some() {
            let id = if let Request::Read(id) = request { id } else { None };
            return Ok(Box::pin(self.rehearse(goal, id, placer)).await.map_or_else(Answer::LeftOut, Answer::Kept));
        }
        if !self.preview {
            goal.reject_unknowns()?;
        }
        Ok(Answer::Kept(match (role, request) {
            (_, Request::Read(id)) => Box::pin(self.keep_external(goal, id)).await?,
            (Role::Component, _) => Box::pin(self.keep_component(goal)).await?,
            (Role::Provider, _) => Box::pin(self.keep_provider(goal)).await?,
            _ => Box::pin(self.deploy(goal, placer)).await?,
        }))
    }

    /// Providers, components and reads write nothing, so a selection leaves them out only with what they need.
    fn leaves_alone(&self, goal: &Goal) -> Result<bool, Halt> {
        let selected = self.settings.selection.selects(goal.placed.standing) && !self.is_listening();
        match (goal.resource.role, goal.lacks.as_ref().filter(|_| self.findings().is_none())) {
            (Role::Component, _) => Ok(self.is_listening()),
            (Role::Managed, Some(lacks)) if selected => Err(Halt::Failed(format!(
                "it needs {lacks}, which does not exist yet and which this run leaves out. Target that too"
            ))),
            (Role::Managed, _) => Ok(!selected),
            (_, lacks) => Ok(lacks.is_some()),
        }
    }

    /// Answers from the state. The resource still claims its object, so that no other entry's delete can take it.
    async fn leave_alone(&self, goal: Goal) -> Result<Option<Entry>, Halt> {
        let Resource { urn, role, inputs, links, .. } = &goal.resource;
        let by_name = self.ledger().find_by_name(urn, goal.former_urns())?;
        let mut key = None;
        if let Some(provider) = links.provider.filter(|_| *role == Role::Managed && !self.is_listening()) {
            let (provider, old) = (self.provider(provider).await?, by_name.as_ref().map(|(_, old)| &**old));
            let checked = self.unless_stopped(provider.check(urn, old, inputs.clone(), &self.reporter.muted())).await?;
            key = checked.ok().and_then(|checked| checked.identity.key().cloned());
        }
        let entry = self.ledger().hold(urn, key.as_ref(), by_name)?;
        let Some((id, old)) = entry.filter(|(_, old)| !matches!(old.stage, Stage::Creating | Stage::Deleted)) else {
            return Ok(None);
        };
        let step = Step::new(Op::Same, old.urn.clone(), Some(old.clone()), Some(old.clone()));
        self.step(step, async { Ok(Some(old.clone())) }).await?;
        Ok(Some((id, old)))
    }

    pub fn register_outputs(&self, urn: Urn, outputs: Value) {
        self.reporter.conceal([&outputs].into_iter().filter(|_| urn.is_stack()));
        if !self.is_listening() {
            self.ledger().hold_outputs(urn, outputs);
        }
    }
}
