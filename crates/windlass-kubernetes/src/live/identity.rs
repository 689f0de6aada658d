//! Which cluster a provider has reached, and whether it is the one that holds the stack's objects.

use std::sync::Arc;

use windlass_engine::{FailureKind, ProviderError};
use windlass_kube::{Cluster, Error, Waiter};
use windlass_model::{Resource, Stage};

use super::{Live, Session, uid_of};
use crate::inputs::{metadata_text, text};
use crate::migration::IMPORTED;
use crate::outputs::{CLUSTER, SERVER};
use crate::render::DIRECTORY_PREFIX;

/// Starts the identity of a cluster whose `kube-system` we may not read.
const UNVERIFIED: &str = "unverified:";
/// How many of our objects may be missing before we take the cluster for another one.
const WITNESSES: usize = 64;

pub enum Contact {
    Same,
    Switched,
    Refused(String),
}

/// The identity of the cluster that a resource was written to.
pub fn home_of(resource: &Resource) -> Option<&str> {
    resource.key.as_ref().map(|key| key.cluster.as_str()).or_else(|| text(&resource.outputs, CLUSTER))
}

impl Live {
    /// Makes first contact. A failure here is the same for every resource, so it ends the run.
    pub(super) async fn session(&self) -> Result<&Session, ProviderError> {
        let open = async || {
            let cluster = self.cluster.clone()?;
            let identity = cluster.identity().await?.unwrap_or_else(|| format!("{UNVERIFIED}{}", cluster.server()));
            Ok(Session::new(cluster, identity))
        };
        let session = self.session.get_or_init(open).await.as_ref();
        session.map_err(|error| ProviderError { kind: FailureKind::Unusable, message: super::with_remedy(error) })
    }

    /// The session, if it is with the cluster that holds `resource`.
    pub(super) async fn session_for(&self, resource: &Resource) -> Result<&Session, ProviderError> {
        let session = self.session().await?;
        match home_of(resource) {
            Some(home) if home != session.identity && !session.is_new_home_for(home) => Err(ProviderError::rejected(
                format!("it is on another cluster than the one at {}", session.cluster.server()),
            )),
            _ => Ok(session),
        }
    }

    /// Makes first contact for a provider that has `resources` already.
    pub async fn recognise(&mut self, resources: &[Arc<Resource>], may_switch: bool) -> Result<Contact, Error> {
        let cluster = self.cluster.clone()?;
        let actual = cluster.identity().await?;
        let homes = resources.iter().filter_map(|resource| Some((resource, home_of(resource)?)));
        let Some((sample, recorded)) = homes.min_by_key(|(_, home)| home.starts_with(IMPORTED)) else {
            return Ok(Contact::Same);
        };
        let mut session = Session::new(cluster, recorded.to_owned());
        let rendered = recorded.starts_with(DIRECTORY_PREFIX);
        let same = match &actual {
            _ if rendered => false,
            Some(actual) if is_verified(recorded) => actual == recorded,
            _ => self.is_witnessed(&session, resources).await?,
        };
        if !same && !may_switch && !rendered {
            return Ok(Contact::Refused(refusal(sample, recorded, session.cluster.server(), actual.as_deref())));
        }
        session.holds_imported = same;
        if same && recorded.starts_with(IMPORTED) {
            session.identity = actual.unwrap_or_else(|| format!("{UNVERIFIED}{}", session.cluster.server()));
        } else if !same {
            session.identity = actual.unwrap_or_else(|| format!("{UNVERIFIED}{}", uuid::Uuid::new_v4()));
        }
        self.session = Ok(session).into();
        Ok(if same { Contact::Same } else { Contact::Switched })
    }
}

impl Session {
    fn new(cluster: Cluster, identity: String) -> Self {
        Self { waiter: Waiter::new(cluster.clone()), cluster, identity, holds_imported: false }
    }

    fn is_new_home_for(&self, home: &str) -> bool {
        self.holds_imported && home.starts_with(IMPORTED)
    }

    /// An imported resource with this cluster's identity.
    pub(super) fn identified(&self, resource: &Resource) -> Option<Resource> {
        let mut resource =
            home_of(resource).is_some_and(|home| self.is_new_home_for(home)).then(|| resource.clone())?;
        match &mut resource.key {
            Some(key) => key.cluster.clone_from(&self.identity),
            None => drop(resource.outputs.insert(CLUSTER.into(), self.identity.as_str().into())),
        }
        Some(resource)
    }

    /// A UID is unique in the world, so one object of ours proves the cluster. If none is sure to exist, as after an
    /// interrupted first create or last delete, all that is left to go by is the address.
    pub(super) async fn holds_any(&self, resources: &[Arc<Resource>]) -> Result<bool, Error> {
        let may_be_gone = |resource: &Resource| matches!(resource.stage, Stage::Deleting | Stage::Deleted);
        let written = resources.iter().filter(|resource| home_of(resource).is_some());
        let mut witnesses: Vec<_> = written.filter_map(|it| Some((it, metadata_text(&it.outputs, "uid")?))).collect();
        witnesses.sort_by_key(|(witness, _)| may_be_gone(witness));
        for (witness, uid) in witnesses.iter().take(WITNESSES) {
            match self.fetch(&witness.inputs).await {
                Ok(Some((_, found))) if uid_of(&found) == Some(uid) => return Ok(true),
                Ok(_) | Err(Error::Forbidden { .. } | Error::Unavailable { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let mut addresses = resources.iter().filter_map(|resource| address_of(resource)).peekable();
        let is_familiar = addresses.peek().is_none() || addresses.any(|address| address == self.cluster.server());
        Ok(is_familiar && witnesses.iter().all(|(witness, _)| may_be_gone(witness)))
    }
}

fn is_verified(identity: &str) -> bool {
    !identity.starts_with(UNVERIFIED) && !identity.starts_with(IMPORTED)
}

/// Where its cluster was when the resource was last written, or else at first contact.
fn address_of(resource: &Resource) -> Option<&str> {
    let at_first_contact = || home_of(resource)?.strip_prefix(UNVERIFIED).filter(|rest| rest.contains("://"));
    text(&resource.outputs, SERVER).or_else(at_first_contact)
}

fn refusal(sample: &Resource, recorded: &str, server: &str, actual: Option<&str>) -> String {
    let was_at = address_of(sample).map(|server| format!(" at {server}")).unwrap_or_default();
    let evidence = match actual {
        Some(actual) if is_verified(recorded) => {
            format!("its kube-system has the UID {actual}, not {recorded}")
        }
        Some(_) => "none of the stack's objects is there".to_owned(),
        None => "none of the stack's objects is there, among those that these credentials may read".to_owned(),
    };
    format!(
        "the stack was deployed to the cluster{was_at}, and the cluster at {server} is another one: {evidence}.\n\
         Check the kubeconfig and its context. To move the stack there on purpose, run `up` with --switch-cluster."
    )
}
