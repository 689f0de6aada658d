//! A program as data, and a way to run it.

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use tokio::sync::mpsc::unbounded_channel;
use windlass_model::{STACK_TYPE, Urn};

use super::world::{SEALED, World, number};
use crate::*;

#[derive(Clone, Debug, Default)]
pub struct Thing {
    pub logical: String,
    /// `None` to have one generated.
    pub name: Option<String>,
    pub in_component: bool,
    pub value: u8,
    pub sealed: u8,
    /// Positions of earlier things. Their ids become its input `uses`.
    pub uses: Vec<usize>,
    pub alias: Option<String>,
    pub delete_first: bool,
    pub protect: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub things: Vec<Thing>,
    /// It fails after registering this many things.
    pub fails_after: Option<usize>,
}

impl Thing {
    pub fn urn(&self) -> Urn {
        let parent = if self.in_component { "test:Group$" } else { "" };
        format!("urn:pulumi:s::p::{parent}test:index:Thing::{}", self.logical).parse().unwrap()
    }

    fn registration(&self, parent: Urn, used: &[Registered]) -> Registration {
        let mut inputs = Config::from([("value".into(), number(self.value)), (SEALED.into(), number(self.sealed))]);
        inputs.extend(self.name.clone().map(|name| ("name".into(), name.into())));
        let ids = used.iter().map(|it| it.outputs.get("name").cloned().unwrap_or(windlass_model::Value::Unknown));
        inputs.insert("uses".into(), windlass_model::Value::Array(ids.collect()));
        let alias = |name| Alias::Spec {
            name: Some(name),
            type_token: None,
            stack: None,
            project: None,
            parent: AliasParent::Same,
        };
        Registration {
            type_token: "test:index:Thing".into(),
            name: self.logical.clone(),
            custom: true,
            inputs,
            placement: Placement { parent: Some(parent), ..Placement::default() },
            property_dependencies: [("uses".into(), used.iter().map(|it| it.urn.clone()).collect())].into(),
            aliases: self.alias.clone().map(alias).into_iter().collect(),
            delete_before_replace: self.delete_first.then_some(true),
            protect: Some(self.protect),
            ..Registration::default()
        }
    }
}

#[async_trait]
impl Program for Script {
    async fn run(&self, monitor: Monitor) -> Result<(), ProgramError> {
        let component = async |type_token: &str, parent| {
            let placement = Placement { parent, ..Placement::default() };
            let registration =
                Registration { type_token: type_token.into(), name: "it".into(), placement, ..Default::default() };
            monitor.register(registration).await.map(|it| it.urn).map_err(|_| ProgramError::Reported)
        };
        let root = component(STACK_TYPE, None).await?;
        let things = &self.things[..self.fails_after.unwrap_or(usize::MAX).min(self.things.len())];
        let group = match things.iter().any(|thing| thing.in_component) {
            true => component("test:Group", Some(root.clone())).await?,
            false => root.clone(),
        };
        let mut registered: Vec<Shared<BoxFuture<'_, Result<Registered, Refused>>>> = Vec::new();
        for thing in things {
            let used = join_all(thing.uses.iter().map(|position| registered[*position].clone()));
            let (monitor, parent) = (&monitor, if thing.in_component { group.clone() } else { root.clone() });
            let register = async move {
                let used = used.await.into_iter().collect::<Result<Vec<_>, _>>()?;
                monitor.register(thing.registration(parent, &used)).await
            };
            registered.push(register.boxed().shared());
        }
        join_all(registered).await;
        self.fails_after.map_or(Ok(()), |_| Err(ProgramError::Failed("it threw".into())))
    }
}

pub struct Ran {
    pub outcome: Outcome,
    pub errors: Vec<String>,
}

/// `prepare` runs once the state is open, to arm the world's faults and change the settings.
pub fn execute(world: &World, operation: Operation, preview: bool, prepare: impl FnOnce(&mut Settings)) -> Ran {
    let snapshot = world.reopen();
    let mut settings = Settings { parallel: 2, ..Settings::new("p", "s", Arc::new(world.clone())) };
    prepare(&mut settings);
    let (events, mut received) = unbounded_channel();
    let mut store = world.clone();
    let running =
        run(operation, settings, snapshot, (!preview).then_some(&mut store as &mut dyn Store), Reporter::new(events));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let outcome = runtime.block_on(async { tokio::time::timeout(std::time::Duration::from_secs(120), running).await });
    let errors = std::iter::from_fn(|| received.try_recv().ok()).filter_map(|event| match event {
        Event::Diagnostic { severity: Severity::Error, message, .. } => Some(message),
        _ => None,
    });
    Ran { errors: errors.collect(), outcome: outcome.expect("the run is stuck") }
}

impl Script {
    pub fn update(&self) -> Operation {
        Operation::Update(Arc::new(self.clone()))
    }

    /// An update that must succeed. Returns its writes.
    #[track_caller]
    pub fn up(&self, world: &World) -> Vec<String> {
        let ran = execute(world, self.update(), false, |_| {});
        assert_eq!(ran.outcome.verdict, Verdict::Succeeded, "{:?}", ran.errors);
        world.lock().writes.clone()
    }
}
