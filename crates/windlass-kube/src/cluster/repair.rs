//! Two states of an object that server-side apply cannot get out of by itself.

use serde_json::Value as Json;

use crate::{ApplyOptions, Cluster, Error, Invalid, ObjectRef, fields};

impl Cluster {
    /// An apply that first removes what stands in its way, if that is one of these. A dry run cannot remove it.
    pub async fn apply_repairing(
        &self,
        target: &ObjectRef,
        body: &Json,
        options: ApplyOptions<'_>,
    ) -> Result<Json, Error> {
        let failure = match self.apply(target, body, options).await {
            Err(failure @ Error::ServerFailure { transient: false, .. }) => failure,
            Err(Error::Invalid(invalid)) if stale_strategy(&invalid, body).is_some() => Error::Invalid(invalid),
            result => return result,
        };
        let Ok(Some(live)) = self.get(target).await else { return Err(failure) };
        let strategy = if let Error::Invalid(invalid) = &failure { stale_strategy(invalid, body) } else { None };
        let obsolete = self.obsolete_versions(target, &live).await;
        if strategy.is_none() && obsolete.is_empty() {
            return Err(failure);
        }
        if options.dry_run {
            return Err(Error::DryRunUnsupported { message: failure.to_string() });
        }
        if let Some(strategy) = strategy {
            // An apply removes only what it owns, so we first apply the defaults as they are.
            let mut owned = fields::owned_by(&live, options.manager);
            owned["spec"][strategy] = live["spec"][strategy].clone();
            owned["metadata"]["uid"] = body["metadata"]["uid"].clone();
            self.apply(target, &owned, options).await?;
        } else {
            self.json_patch(target, &fields::relabelling_patch(&live, &obsolete), options.manager).await?;
        }
        self.apply(target, body, options).await
    }

    /// The versions in which the object was once written, and which its CRD has since dropped.
    async fn obsolete_versions<'a>(&self, target: &ObjectRef, live: &'a Json) -> Vec<&'a str> {
        let mut obsolete = Vec::new();
        for version in fields::other_versions(live) {
            if let Err(Error::NotServed { .. }) = self.resolve(version, &target.kind().kind).await {
                obsolete.push(version);
            }
        }
        obsolete
    }
}

/// The field of `spec` whose defaulted `rollingUpdate` is all that keeps the workload from taking another strategy.
fn stale_strategy(invalid: &Invalid, body: &Json) -> Option<&'static str> {
    let [cause] = &invalid.causes[..] else { return None };
    let is_stale = |field: &&str| {
        cause.field == format!("spec.{field}.rollingUpdate") && body["spec"][field]["rollingUpdate"].is_null()
    };
    ["strategy", "updateStrategy"].into_iter().find(is_stale)
}
