//! What the program has declared so far, and how far each declaration has come.

use std::collections::BTreeMap;
use std::sync::Arc;

use windlass_model::{EntryId, Links, Urn};

use super::Ledger;
use crate::Transform;
use crate::family::lineage;
use crate::run::Halt;
use crate::selection::Standing;

pub(super) enum Declaration {
    UnderWay,
    Refused,
    Placed(Arc<Placed>),
}

/// What a deployed resource passes on to its children and dependents.
#[derive(Clone, Default)]
pub(crate) struct Placed {
    /// `None` if it does not exist and the run has left it out.
    pub id: Option<EntryId>,
    pub former_urns: Vec<Urn>,
    pub providers: BTreeMap<String, Urn>,
    pub protect: bool,
    pub retain_on_delete: bool,
    pub deleted_with: Option<EntryId>,
    pub transforms: Vec<Arc<dyn Transform>>,
    pub standing: Standing,
}

impl Ledger {
    pub fn declare(&mut self, urn: &Urn) -> Result<(), Halt> {
        if self.declarations.contains_key(urn) {
            return Err(Halt::Failed(format!(
                "Duplicate resource URN '{urn}': two resources of this type are named `{}`. Give each a name of its own, \
                 even where one is read with `.get` and the other is created or imported",
                urn.name()
            )));
        }
        self.declarations.insert(urn.clone(), Declaration::UnderWay);
        Ok(())
    }

    pub fn place(&mut self, urn: &Urn, placed: Placed) {
        if let Some((id, resource)) = placed.id.and_then(|id| Some((id, self.now.get(id)?))) {
            self.family.add(id, &resource.links);
        }
        self.declarations.insert(urn.clone(), Declaration::Placed(Arc::new(placed)));
    }

    pub fn refuse(&mut self, urn: &Urn) {
        self.declarations.insert(urn.clone(), Declaration::Refused);
    }

    /// Notes that a child of `parent` was refused, and that the run has said why.
    pub fn note_trouble(&mut self, parent: Option<&Urn>) {
        let parent = parent.and_then(|urn| self.placed(urn, "parent").ok()?.id);
        self.troubled.extend(lineage(&self.now, parent));
    }

    /// Whether it, or anything under it, was refused.
    pub fn is_troubled(&self, urn: &Urn) -> bool {
        match self.declarations.get(urn) {
            Some(Declaration::Refused) => true,
            Some(Declaration::Placed(placed)) => placed.id.is_some_and(|id| self.troubled.contains(&id)),
            Some(Declaration::UnderWay) | None => false,
        }
    }

    /// What the components that `links` depend on hold by now.
    pub fn implied_dependencies(&self, links: &Links) -> Vec<EntryId> {
        self.family.implied_by(links, &self.now)
    }

    /// A resource that another one refers to as its `relation`.
    pub fn placed(&self, urn: &Urn, relation: &str) -> Result<Arc<Placed>, Halt> {
        match self.declarations.get(urn) {
            Some(Declaration::Placed(placed)) => Ok(placed.clone()),
            Some(Declaration::Refused) => Err(Halt::Stopped),
            _ => Err(Halt::Failed(format!("its {relation} {urn} has not been registered"))),
        }
    }

    pub fn any_undeployed(&self) -> Option<Urn> {
        let undeployed =
            self.declarations.iter().find(|(_, declaration)| !matches!(declaration, Declaration::Placed(_)));
        undeployed.map(|(urn, _)| urn.clone())
    }

    /// Whether the program has declared this URN, or the state had it.
    pub fn knows(&self, urn: &Urn) -> bool {
        self.declarations.contains_key(urn) || self.before.entries().any(|(_, resource)| resource.urn == *urn)
    }
}
