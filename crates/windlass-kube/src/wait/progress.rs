//! What a wait tells its caller along the way.

use std::collections::HashSet;

/// Both kinds quote the cluster's messages and logs: mask them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    /// Where an ordinary wait stands. It replaces the previous status.
    Status(String),
    /// Something is wrong, though it may pass. Each is told once, and may have several lines.
    Problem(String),
}

/// Passes on only what is news.
pub(super) struct Reporter<F> {
    on_progress: F,
    status: String,
    told: HashSet<String>,
}

impl<F: FnMut(Progress)> Reporter<F> {
    pub fn new(on_progress: F) -> Self {
        Self { on_progress, status: String::new(), told: HashSet::new() }
    }

    pub fn report(&mut self, status: &str, problems: &[String]) {
        if self.status != status {
            status.clone_into(&mut self.status);
            (self.on_progress)(Progress::Status(status.to_owned()));
        }
        for problem in problems {
            if self.told.insert(problem.clone()) {
                (self.on_progress)(Progress::Problem(problem.clone()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_told_when_it_changes_and_a_problem_only_once() {
        let mut heard = Vec::new();
        let mut reporter = Reporter::new(|progress| heard.push(progress));
        let problem = ["no image".to_owned()];
        reporter.report("0 of 2", &problem);
        reporter.report("0 of 2", &[]);
        reporter.report("1 of 2", &problem);
        let status = |text: &str| Progress::Status(text.to_owned());
        assert_eq!(heard, [status("0 of 2"), Progress::Problem("no image".to_owned()), status("1 of 2")]);
    }
}
