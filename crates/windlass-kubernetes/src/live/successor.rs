//! Makes sure that the cluster would take a replacement, before the object that it replaces is deleted.
//!
//! A refused update never reaches admission, so it says nothing of what a policy thinks of the new object. A dry run of
//! a create does, but the old object still has the name, so that is made under another.

use windlass_engine::{Reporter, Transition};
use windlass_kube::{ApplyOptions, Error, Refusal};
use windlass_model::{Resource, map_to_json};

use super::{Live, Session};

const SUFFIX_LENGTH: usize = 5;

impl Live {
    pub(super) async fn admit_successor(
        &self,
        session: &Session,
        Transition { old, new, .. }: Transition<'_>,
        reporter: &Reporter,
    ) -> Result<(), Error> {
        let refusal = match self.create_stand_in(session, new).await {
            Err(error @ (Error::Invalid(_) | Error::Forbidden { reason: Refusal::Admission, .. })) => error,
            result => return result,
        };
        // The refusal may be one of any second object: for its name, a quota, or a port that the old one holds.
        // Then a copy of the old object is refused too, while the old object itself is not.
        if self.create_stand_in(session, old).await.is_ok() || self.reapply(session, old).await.is_err_and(is_denial) {
            return Err(refusal);
        }
        reporter.warn(format!("its replacement cannot be fully validated while the old object exists: {refusal}"));
        Ok(())
    }

    async fn create_stand_in(&self, session: &Session, resource: &Resource) -> Result<(), Error> {
        let real = session.address(&resource.inputs).await?;
        let stand_in = real.kind().locate(real.namespace(), &similar_name(real.name()))?;
        let body = map_to_json(&resource.inputs).unwrap_or_default();
        match session.cluster.create(&stand_in, &body, &self.manager, true).await {
            Ok(_) | Err(Error::AlreadyExists { .. }) => Ok(()),
            Err(Error::Invalid(mut invalid)) => {
                invalid.object = format!("the replacement of {real}");
                Err(Error::Invalid(invalid))
            }
            Err(error) => Err(error),
        }
    }

    async fn reapply(&self, session: &Session, resource: &Resource) -> Result<(), Error> {
        let (target, body) = (session.address(&resource.inputs).await?, map_to_json(&resource.inputs));
        let options = ApplyOptions { manager: &self.manager, force: true, dry_run: true };
        session.cluster.apply(&target, &body.unwrap_or_default(), options).await.map(drop)
    }
}

fn is_denial(error: Error) -> bool {
    matches!(error, Error::Forbidden { reason: Refusal::Admission, .. })
}

/// Starts like `name` and, unless that is very short, is as long, since rules for names are mostly about those two.
fn similar_name(name: &str) -> String {
    let kept = name.chars().count().saturating_sub(SUFFIX_LENGTH).max(SUFFIX_LENGTH);
    name.chars().take(kept).chain(uuid::Uuid::new_v4().simple().to_string().chars().take(SUFFIX_LENGTH)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_keeps_the_start_of_a_name_and_does_not_lengthen_a_long_one() {
        let long = "a".repeat(63);
        assert_eq!(similar_name(&long).len(), 63);
        assert!(similar_name("db").starts_with("db") && similar_name(&long).starts_with(&long[..58]));
    }
}
