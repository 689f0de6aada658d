//! A delete that takes other things with it needs the user's consent.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_model::{Resource, Role};

use crate::run::{Halt, Run};
use crate::{Cascade, Doomed, Review, Verdict};

/// Enough to see what is at stake without burying the rest of the message.
const MOST_LISTED: usize = 50;

impl Run {
    /// Tells what deleting `doomed` would take with it. In an update it fails, unless the user has allowed that.
    pub async fn review_deletes(&self, doomed: Vec<Doomed>) -> Result<(), Halt> {
        let leaving: Vec<_> = doomed.iter().map(|entry| entry.resource.clone()).collect();
        let mut by_provider = BTreeMap::<_, Vec<_>>::new();
        for entry in doomed {
            by_provider.entry(entry.resource.links.provider).or_default().push(entry);
        }
        let stack: Vec<Arc<Resource>> = self
            .ledger()
            .now()
            .entries()
            .filter(|(_, it)| it.role == Role::Managed)
            .map(|(_, it)| it.clone())
            .collect();
        let mut refused = false;
        for doomed in by_provider.values() {
            let provider = self.provider_of(&doomed[0].resource).await?;
            for cascade in self
                .unless_stopped(provider.review_deletes(Review {
                    doomed,
                    leaving: &leaving,
                    stack: &stack,
                    destroying: self.destroying,
                }))
                .await??
            {
                refused |= !self.permits(cascade);
            }
        }
        if refused { Err(Halt::Stopped) } else { Ok(()) }
    }

    fn permits(&self, Cascade { urn, needs_consent, incidental }: Cascade) -> bool {
        let reporter = self.reporter_for(&urn);
        if !incidental.is_empty() {
            reporter.warn(format!("deleting it also deletes:{}", listed(&incidental)));
        }
        if needs_consent.is_empty() {
            return true;
        }
        let stake = format!("deleting it would also destroy:{}", listed(&needs_consent));
        match (self.settings.allow_cascade, self.preview) {
            (true, _) => reporter.warn(stake),
            (false, true) => reporter.warn(format!("{stake}\nThat needs --allow-cascade.")),
            (false, false) => {
                let message = format!("{stake}\nIt was not deleted. To go ahead, run again with --allow-cascade.");
                self.fail(Verdict::ResourceFailed, Some(&urn), &message);
                return false;
            }
        }
        true
    }
}

fn listed(items: &[String]) -> String {
    let rest = items.len().checked_sub(MOST_LISTED).filter(|rest| *rest > 0).map(|rest| format!("and {rest} more"));
    items.iter().take(MOST_LISTED).chain(&rest).map(|item| format!("\n  {item}")).collect()
}
