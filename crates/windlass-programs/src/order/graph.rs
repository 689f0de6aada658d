//! A dependency graph that never has a cycle.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::{Edge, Wait};

/// Two groups that are both larger than this are joined through one object, and not pair by pair.
const MAX_DIRECT_GROUP: usize = 8;

pub(super) struct Graph {
    edges: Vec<Vec<Edge>>,
    pairs: HashSet<(usize, usize)>,
    has_dependents: Vec<bool>,
    gates: HashSet<usize>,
}

impl Graph {
    pub fn new(size: usize) -> Self {
        let (pairs, gates) = Default::default();
        Self { edges: vec![Vec::new(); size], pairs, has_dependents: vec![false; size], gates }
    }

    pub fn into_edges(self) -> Vec<Vec<Edge>> {
        self.edges
    }

    /// Adds an edge unless the pair has one. The error is the way by which `on` leads back to `from`.
    pub fn try_link(&mut self, from: usize, on: usize, wait: Wait) -> Result<(), Vec<usize>> {
        if self.pairs.contains(&(from, on)) {
            return Ok(());
        }
        if (from == on || self.has_dependents[from])
            && let Some(way_back) = self.path(on, |node| node == from)
        {
            return Err(way_back);
        }
        self.pairs.insert((from, on));
        self.has_dependents[on] = true;
        self.edges[from].push(Edge { on, wait });
        Ok(())
    }

    /// Has `from` written after each of `targets`, where that makes no cycle. True if none was left out.
    pub fn link(&mut self, from: usize, targets: impl IntoIterator<Item = usize>) -> bool {
        targets.into_iter().filter(|&on| self.try_link(from, on, Wait::Written).is_err()).count() == 0
    }

    /// [`Self::link`] for each of `dependents`, with a number of edges that grows with the sum of the two groups.
    pub fn link_groups(&mut self, dependents: &[usize], targets: &[usize]) {
        let large = dependents.len().min(targets.len()) > MAX_DIRECT_GROUP;
        let mut hub = None;
        for &from in dependents {
            if hub.is_some() && self.link(from, hub) {
                continue;
            }
            if self.link(from, targets.iter().copied()) && large && hub.is_none() && !self.is_gated(from) {
                hub = Some(from);
            }
        }
    }

    /// Notes that `node` waits for a readiness that may need any other object.
    pub fn add_gate(&mut self, node: usize) {
        self.gates.insert(node);
    }

    /// Whether `node` is a gate or comes after one. Waiting for it without need could be a deadlock.
    pub fn is_gated(&self, node: usize) -> bool {
        !self.gates.is_empty() && self.path(node, |node| self.gates.contains(&node)).is_some()
    }

    /// A way along the edges from `start` to a goal, with both ends.
    fn path(&self, start: usize, is_goal: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
        let mut came_from = HashMap::new();
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if is_goal(node) {
                let mut path: Vec<_> = std::iter::successors(Some(node), |node| came_from.get(node).copied()).collect();
                path.reverse();
                return Some(path);
            }
            for edge in &self.edges[node] {
                if let Entry::Vacant(unseen) = came_from.entry(edge.on) {
                    unseen.insert(node);
                    pending.push(edge.on);
                }
            }
        }
        None
    }
}
