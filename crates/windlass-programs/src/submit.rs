//! Registers each object of a set as soon as what it depends on allows.

use std::collections::VecDeque;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use windlass_engine::{Monitor, Placement, Refused, Registration, Severity, SourcePosition, Submitted};
use windlass_kube::manifest::Object;
use windlass_model::Urn;

use crate::order::{Edge, OrderError, Wait, order};

/// How many objects may be registered and not yet written. Each costs memory, and more would not make a run faster.
const WINDOW: usize = 512;
/// If nothing moves for this long the window doubles, since those in it may wait for something that comes after them.
const STALL: Duration = Duration::from_secs(1);

/// What each object of a set depends on. Manifest sets and the provider's components are both deployed through it.
pub struct Ordered {
    edges: Vec<Vec<Edge>>,
}

enum Progress {
    Written(usize, Result<Submitted, Refused>),
    Ready(Result<usize, Refused>),
}

impl Ordered {
    pub fn new(objects: &[Object], default_namespace: Option<&str>) -> Result<Self, OrderError> {
        Ok(Self { edges: order(objects, default_namespace)? })
    }

    /// Asks for each object's registration once, by its index, and returns the URNs in that order when all are ready.
    pub async fn submit(
        &self,
        monitor: &Monitor,
        mut registration: impl FnMut(usize) -> Registration,
    ) -> Result<Vec<Urn>, Refused> {
        let total = self.edges.len();
        let mut schedule = Schedule::new(&self.edges);
        let mut urns: Vec<Option<Urn>> = vec![None; total];
        let mut running = FuturesUnordered::<BoxFuture<Progress>>::new();
        let mut free = VecDeque::from(schedule.independent());
        let (mut unwritten, mut window) = (0, WINDOW.max(monitor.settings().parallel.saturating_mul(2)));
        let mut refusal = None;
        loop {
            for index in free.drain(..free.len().min(window - unwritten)) {
                unwritten += 1;
                let mut registration = registration(index);
                let dependencies = self.edges[index].iter().filter_map(|edge| urns[edge.on].clone());
                registration.placement.dependencies.extend(dependencies);
                let submission = monitor.submit(registration);
                running.push(async move { Progress::Written(index, submission.await) }.boxed());
            }
            let progress = tokio::select! {
                biased;
                progress = running.next() => progress,
                () = tokio::time::sleep(STALL), if !free.is_empty() => {
                    window *= 2;
                    continue;
                }
            };
            unwritten -= usize::from(matches!(progress, Some(Progress::Written(..))));
            match progress {
                Some(Progress::Written(index, Ok(submitted))) => {
                    urns[index] = Some(submitted.urn.clone());
                    running.push(async move { Progress::Ready(submitted.ready().await.map(|_| index)) }.boxed());
                    free.extend(schedule.reach(index, Wait::Written));
                }
                Some(Progress::Ready(Ok(index))) => free.extend(schedule.reach(index, Wait::Ready)),
                Some(Progress::Written(_, Err(refused)) | Progress::Ready(Err(refused))) => refusal = Some(refused),
                None => break,
            }
        }
        if let skipped @ 1.. = schedule.blocked() {
            let message = format!("skipped {skipped} of {total} objects, because what they depend on failed");
            monitor.log(Severity::Warning, None, &message);
        }
        refusal.map_or_else(|| Ok(urns.into_iter().flatten().collect()), Err)
    }
}

/// An object's registration, but for its inputs. It is named `<namespace>/<name>`, or by its name alone.
pub fn registration_of(object: &Object, namespace: Option<&str>, parent: &Urn) -> Registration {
    let group = if object.group().is_empty() { "core" } else { object.group() };
    Registration {
        type_token: format!("kubernetes:{group}/{}:{}", object.version(), object.kind()),
        name: match namespace {
            Some(namespace) => format!("{namespace}/{}", object.name()),
            None => object.name().to_owned(),
        },
        custom: true,
        placement: Placement { parent: Some(parent.clone()), ..Placement::default() },
        source: Some(position_of(object)),
        ..Registration::default()
    }
}

/// Where the user wrote it.
pub fn position_of(object: &Object) -> SourcePosition {
    let source = object.source();
    match &source.original {
        Some(original) => SourcePosition { file: original.file.clone(), line: original.line },
        None => SourcePosition { file: source.file.to_string(), line: Some(source.line) },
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
