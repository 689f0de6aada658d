//! Whether the provider has reached the cluster that holds a resource's object.

use super::fetch;
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::private::{Home, Private};
use crate::resource::Address;

pub async fn here(cx: &Context) -> Result<Home> {
    let cluster = &cx.session()?.cluster;
    Ok(Home { identity: cluster.identity().await?, server: cluster.server().to_owned() })
}

/// Records the cluster on first contact, and refuses another. False if the user has chosen to switch, and so to
/// abandon the object.
pub async fn is_at_home(cx: &Context, address: &Address, private: &mut Private) -> Result<bool> {
    let mut here = here(cx).await?;
    if let Some(home) = &private.home {
        if let Some(evidence) = evidence_of_another(cx, address, private.uid.as_deref(), home, &here).await? {
            return if cx.provider.consent.switch_cluster {
                Ok(false)
            } else {
                Err(refusal(address, home, &here, &evidence))
            };
        }
        here.identity = here.identity.or_else(|| home.identity.clone());
    }
    private.home = Some(here);
    Ok(true)
}

/// For an object with another UID than the recorded one. Unless the cluster has proved to be the `recorded` one, it
/// may be another that has the same names, even at the same address.
pub async fn demand_proof(cx: &Context, address: &Address, recorded: Option<Home>) -> Result<()> {
    let here = here(cx).await?;
    if cx.provider.consent.switch_cluster
        || recorded.is_some_and(|it| it.identity.is_some() && it.identity == here.identity)
    {
        return Ok(());
    }
    let detail = format!(
        "{address} at {} has another UID than the one in the state, so this may be another cluster.\n\
         Check the provider's settings. If the object was made again, remove it from the state and import it. To move \
         on purpose, set WINDLASS_SWITCH_CLUSTER=true.",
        here.server
    );
    Err(Diagnostic::error("Wrong cluster", detail))
}

async fn evidence_of_another(
    cx: &Context,
    address: &Address,
    uid: Option<&str>,
    home: &Home,
    here: &Home,
) -> Result<Option<String>> {
    if let (Some(was), Some(is)) = (&home.identity, &here.identity) {
        return Ok((was != is).then(|| format!("its kube-system has the UID {is}, not {was}")));
    }
    // A UID is unique in the world, so the object itself proves the cluster.
    let is_same = home.server == here.server || fetch(cx, address).await?.is_some_and(|live| Some(live.uid()) == uid);
    Ok((!is_same).then(|| "the object with the recorded UID is not there".to_owned()))
}

fn refusal(address: &Address, home: &Home, here: &Home, evidence: &str) -> Diagnostic {
    let detail = format!(
        "{address} was deployed to the cluster at {}, and the cluster at {} is another one: {evidence}.\n\
         Check the provider's settings. To move there on purpose and abandon what is on the old cluster, set \
         WINDLASS_SWITCH_CLUSTER=true.",
        home.server, here.server
    );
    Diagnostic::error("Wrong cluster", detail)
}
