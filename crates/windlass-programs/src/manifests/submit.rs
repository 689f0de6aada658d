//! Registers each object as soon as what it depends on allows.

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use windlass_engine::{Monitor, Placement, ProgramError, Refused, Registration, Severity, Submitted};
use windlass_kube::manifest::Object;
use windlass_model::{STACK_TYPE, Urn, map_from_json};

use crate::order::{Edge, Wait};

enum Progress {
    Written(usize, Submitted),
    Ready(usize),
}

pub(super) async fn all(monitor: &Monitor, objects: &[Object], edges: &[Vec<Edge>]) -> Result<(), ProgramError> {
    let root = monitor.register(root(monitor)).await.map_err(|_| ProgramError::Reported)?.urn;
    let mut schedule = Schedule::new(edges);
    let mut urns: Vec<Option<Urn>> = vec![None; objects.len()];
    let mut running = FuturesUnordered::<BoxFuture<Result<Progress, Refused>>>::new();
    let mut free = schedule.independent();
    let mut refused = false;
    loop {
        for index in free.drain(..) {
            let dependencies = edges[index].iter().filter_map(|edge| urns[edge.on].clone()).collect();
            let submission = monitor.submit(registration(&objects[index], &root, dependencies));
            running.push(async move { Ok(Progress::Written(index, submission.await?)) }.boxed());
        }
        match running.next().await {
            Some(Ok(Progress::Written(index, submitted))) => {
                urns[index] = Some(submitted.urn.clone());
                running.push(async move { submitted.ready().await.map(|_| Progress::Ready(index)) }.boxed());
                free = schedule.reach(index, Wait::Written);
            }
            Some(Ok(Progress::Ready(index))) => free = schedule.reach(index, Wait::Ready),
            Some(Err(_)) => refused = true,
            None if refused => break,
            None => return Ok(()),
        }
    }
    if let skipped @ 1.. = schedule.blocked() {
        let message = format!("skipped {skipped} of {} objects, because what they depend on failed", objects.len());
        monitor.log(Severity::Warning, None, &message);
    }
    Err(ProgramError::Reported)
}

fn root(monitor: &Monitor) -> Registration {
    let settings = monitor.settings();
    let name = format!("{}-{}", settings.project, settings.stack);
    Registration { type_token: STACK_TYPE.to_owned(), name, ..Registration::default() }
}

fn registration(object: &Object, root: &Urn, dependencies: Vec<Urn>) -> Registration {
    let group = if object.group().is_empty() { "core" } else { object.group() };
    Registration {
        type_token: format!("kubernetes:{group}/{}:{}", object.version(), object.kind()),
        name: match object.namespace() {
            Some(namespace) => format!("{namespace}/{}", object.name()),
            None => object.name().to_owned(),
        },
        custom: true,
        inputs: map_from_json(object.body().clone()),
        placement: Placement { parent: Some(root.clone()), dependencies, ..Placement::default() },
        ..Registration::default()
    }
}

/// Counts what each object still waits for.
struct Schedule {
    awaited: Vec<usize>,
    dependents: Vec<Vec<(usize, Wait)>>,
}

impl Schedule {
    fn new(edges: &[Vec<Edge>]) -> Self {
        let mut dependents = vec![Vec::new(); edges.len()];
        for (index, edges) in edges.iter().enumerate() {
            edges.iter().for_each(|edge| dependents[edge.on].push((index, edge.wait)));
        }
        Self { awaited: edges.iter().map(Vec::len).collect(), dependents }
    }

    fn independent(&self) -> Vec<usize> {
        (0..self.awaited.len()).filter(|&index| self.awaited[index] == 0).collect()
    }

    /// Notes that an object has come so far, and returns those that this sets free.
    fn reach(&mut self, index: usize, reached: Wait) -> Vec<usize> {
        let waiting = self.dependents[index].iter().filter(|(_, wait)| *wait == reached);
        let set_free = |&(dependent, _): &(usize, Wait)| {
            self.awaited[dependent] -= 1;
            (self.awaited[dependent] == 0).then_some(dependent)
        };
        waiting.filter_map(set_free).collect()
    }

    fn blocked(&self) -> usize {
        self.awaited.iter().filter(|&&count| count > 0).count()
    }
}
