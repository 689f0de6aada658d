//! Which entries have all that they refer to.

use std::collections::{HashSet, VecDeque};

use super::source::Result;
use super::template::Entry;

pub struct Schedule {
    awaited: Vec<usize>,
    dependents: Vec<Vec<usize>>,
    ready: VecDeque<usize>,
}

impl Schedule {
    pub fn new(entries: &[Entry]) -> Self {
        let mut dependents = vec![Vec::new(); entries.len()];
        for (index, entry) in entries.iter().enumerate() {
            entry.needs.iter().for_each(|&needed| dependents[needed].push(index));
        }
        let ready = (0..entries.len()).filter(|&index| entries[index].needs.is_empty()).collect();
        Self { awaited: entries.iter().map(|entry| entry.needs.len()).collect(), dependents, ready }
    }

    pub fn take_ready(&mut self) -> Option<usize> {
        self.ready.pop_front()
    }

    pub fn finish(&mut self, index: usize) {
        for &dependent in &self.dependents[index] {
            self.awaited[dependent] -= 1;
            self.ready.extend((self.awaited[dependent] == 0).then_some(dependent));
        }
    }

    pub fn is_blocked(&self, index: usize) -> bool {
        self.awaited[index] > 0
    }
}

pub fn reject_cycles(entries: &[Entry]) -> Result<()> {
    let mut schedule = Schedule::new(entries);
    while let Some(index) = schedule.take_ready() {
        schedule.finish(index);
    }
    // Whatever is blocked needs something else that is, so following those needs must come round.
    let (mut path, mut seen) = (Vec::new(), HashSet::new());
    let mut next = (0..entries.len()).find(|&index| schedule.is_blocked(index));
    while let Some(index) = next {
        path.push(index);
        if !seen.insert(index) {
            let cycle = path.iter().skip_while(|&&step| step != index).map(|&step| entries[step].name.as_str());
            let cycle = cycle.collect::<Vec<_>>().join(" -> ");
            return Err(entries[index].at.problem(format!("these depend on each other in a circle: {cycle}")));
        }
        next = entries[index].needs.iter().copied().find(|&needed| schedule.is_blocked(needed));
    }
    Ok(())
}
