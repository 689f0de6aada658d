//! A registration with the URNs in it resolved to entries of the state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use windlass_model::{EntryId, Map, Resource, ResourceOptions, Role, Urn};

use crate::aliases::{Parent, former_urns};
use crate::ledger::{Ledger, Placed};
use crate::run::Halt;
use crate::selection::Standing;
use crate::{Import, Placement, Registration, Selection};

pub(crate) struct Goal {
    /// With the inputs as the program gave them.
    pub resource: Resource,
    /// What it passes on, once it has an entry.
    pub placed: Placed,
    /// Something that it refers to, which does not exist because the run has left it out.
    pub lacks: Option<Urn>,
    pub delete_before_replace: Option<bool>,
    pub import: Option<Import>,
}

/// Follows references, and remembers what it met on the way.
struct Links<'a> {
    ledger: &'a Ledger,
    standings: Vec<Standing>,
    lacks: Option<Urn>,
}

impl Links<'_> {
    fn follow(&mut self, urn: &Urn, relation: &str) -> Result<Arc<Placed>, Halt> {
        let placed = self.ledger.placed(urn, relation)?;
        self.standings.push(placed.standing);
        if placed.id.is_none() {
            self.lacks.get_or_insert_with(|| urn.clone());
        }
        Ok(placed)
    }

    fn ids(&mut self, urns: &[Urn]) -> Result<BTreeSet<EntryId>, Halt> {
        urns.iter().filter_map(|urn| self.follow(urn, "dependency").map(|placed| placed.id).transpose()).collect()
    }
}

impl Goal {
    /// For a resource that the engine declares itself.
    pub fn plain(resource: Resource) -> Self {
        Self { resource, placed: Placed::default(), lacks: None, delete_before_replace: None, import: None }
    }

    pub fn resolve(
        ledger: &Ledger,
        selection: &Selection,
        urn: &Urn,
        registration: Registration,
    ) -> Result<Self, Halt> {
        let Registration { placement, inputs, import, .. } = registration;
        let role = match (registration.custom, urn.provided_package()) {
            (false, _) => Role::Component,
            (true, Some(_)) => Role::Provider,
            (true, None) => Role::Managed,
        };
        let mut resource = Resource { inputs, ..Resource::new(urn.clone(), role) };

        let mut links = Links { ledger, standings: Vec::new(), lacks: None };
        let parent = placement.parent.as_ref().map(|urn| links.follow(urn, "parent")).transpose()?;
        resource.links.parent = parent.as_ref().and_then(|parent| parent.id);
        resource.links.dependencies = links.ids(&placement.dependencies)?;
        resource.links.replace_with = links.ids(&registration.replace_with)?;
        resource.links.deleted_with = match &registration.deleted_with {
            Some(urn) => links.follow(urn, "`deletedWith` resource")?.id,
            None => parent.as_ref().and_then(|parent| parent.deleted_with),
        };
        for (property, urns) in registration.property_dependencies {
            let ids = links.ids(&urns)?;
            resource.links.dependencies.extend(&ids);
            resource.links.property_dependencies.extend((!ids.is_empty()).then_some((property, ids)));
        }
        let implied = ledger.implied_dependencies(&resource.links);
        resource.links.dependencies.extend(implied);
        let providers = inherit_providers(ledger, &placement, &registration.providers)?;
        if let Some(provider) = providers.get(urn.package()).filter(|_| role == Role::Managed) {
            resource.links.provider = links.follow(provider, "provider")?.id;
        }

        let inherited = |flag: fn(&Placed) -> bool| parent.as_deref().is_some_and(flag);
        resource.options = ResourceOptions {
            protect: registration.protect.unwrap_or(inherited(|parent| parent.protect)),
            retain_on_delete: registration.retain_on_delete.unwrap_or(inherited(|parent| parent.retain_on_delete)),
            ignore_changes: registration.ignore_changes,
            replace_on_changes: registration.replace_on_changes,
            additional_secret_outputs: registration.additional_secret_outputs,
            timeouts: registration.timeouts,
            import_id: import.as_ref().map(|import| import.id.clone()),
            replacement_trigger: registration
                .replacement_trigger
                .map(|it| Map::from([("value".into(), it)]))
                .unwrap_or_default(),
            hooks: registration.hooks,
        };

        let lineage =
            placement.parent.as_ref().zip(parent.as_ref()).map(|(urn, it)| Parent { urn, former: &it.former_urns });
        let placed = Placed {
            id: None,
            former_urns: former_urns(urn, &registration.aliases, lineage)
                .map_err(|error| Halt::Failed(format!("one of its aliases is not valid: {error}")))?,
            providers,
            protect: resource.options.protect,
            retain_on_delete: resource.options.retain_on_delete,
            deleted_with: resource.links.deleted_with,
            transforms: registration.transforms,
            standing: selection.standing(urn, links.standings),
        };
        Ok(Self {
            resource,
            placed,
            lacks: links.lacks,
            delete_before_replace: registration.delete_before_replace,
            import,
        })
    }

    pub fn former_urns(&self) -> &[Urn] {
        &self.placed.former_urns
    }

    /// Outside a preview, an unknown can be neither stored nor sent. A component's inputs are only a record, so it
    /// does without them.
    pub fn reject_unknowns(&mut self) -> Result<(), Halt> {
        let Resource { role, inputs, options, .. } = &mut self.resource;
        if *role == Role::Component {
            inputs.retain(|_, value| !value.contains_unknown());
        }
        if options.replacement_trigger.values().any(|value| value.contains_unknown()) {
            return Err(Halt::Failed("its `replacementTrigger` is unknown, which only a preview allows".into()));
        }
        match inputs.iter().find(|(_, value)| value.contains_unknown()) {
            Some((property, _)) => {
                Err(Halt::Failed(format!("its input `{property}` is unknown, which only a preview allows")))
            }
            None => Ok(()),
        }
    }
}

/// The explicit providers in force, by package: the parent's, then those in `own`, then the placement's.
pub(crate) fn inherit_providers(
    ledger: &Ledger,
    placement: &Placement,
    own: &BTreeMap<String, Urn>,
) -> Result<BTreeMap<String, Urn>, Halt> {
    let parent = placement.parent.as_ref().map(|urn| ledger.placed(urn, "parent")).transpose()?;
    let mut providers = parent.map(|parent| parent.providers.clone()).unwrap_or_default();
    for urn in own.values().chain(&placement.provider) {
        let package = urn.provided_package().ok_or_else(|| Halt::Failed(format!("{urn} is not a provider")))?;
        providers.insert(package.to_owned(), urn.clone());
    }
    Ok(providers)
}
