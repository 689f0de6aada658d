//! The scope of kinds that discovery cannot tell us about: there is no cluster to ask, or their CRD is not there yet.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use windlass_kube::{GroupKind, Scope};
pub use windlass_kube::{built_in_scope, is_definition};
use windlass_model::{Map, ObjectKey, PropertyPath};

use crate::components::RenderedSecrets;
use crate::inputs::group_kind;

/// How long an API server may go on validating against a CRD's previous schema.
const SCHEMA_LAG: Duration = Duration::from_secs(5);

/// The scope that an object's kind had when its key was made.
pub fn scope_of(key: &ObjectKey) -> Scope {
    if key.namespace.is_some() { Scope::Namespaced } else { Scope::Cluster }
}

/// The CRDs, Namespaces and rendered secrets that this run has declared, under any provider.
#[derive(Default)]
pub struct Definitions {
    kinds: Mutex<HashMap<GroupKind, Definition>>,
    /// Those that a preview would create, or has found missing.
    namespaces: Mutex<HashSet<String>>,
    pub rendered_secrets: RenderedSecrets,
}

#[derive(Clone, Copy)]
struct Definition {
    scope: Scope,
    changed: Option<Instant>,
}

impl Definitions {
    fn known(&self) -> MutexGuard<'_, HashMap<GroupKind, Definition>> {
        self.kinds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// True the first time.
    pub fn note_namespace(&self, name: &str) -> bool {
        self.namespaces.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned())
    }

    /// Notes a CRD's inputs. It has `changed` if this run has written it, or in a preview would write it.
    pub fn note(&self, crd: &Map, changed: bool) {
        let text = |keys: &[&str]| Some(PropertyPath::of_keys(keys.iter().copied()).get(crd)?.as_str()?.to_owned());
        if let (Some(group), Some(kind)) = (text(&["spec", "group"]), text(&["spec", "names", "kind"])) {
            let scope =
                if text(&["spec", "scope"]).as_deref() == Some("Cluster") { Scope::Cluster } else { Scope::Namespaced };
            let mut known = self.known();
            let definition = known.entry(GroupKind::new(group, kind)).or_insert(Definition { scope, changed: None });
            *definition = Definition { scope, changed: changed.then(Instant::now).or(definition.changed) };
        }
    }

    /// Notes the CRDs among objects that are registered at once, since an instance may be checked before its CRD.
    pub fn note_all<'a>(&self, objects: impl IntoIterator<Item = &'a Map>) {
        let crds = objects.into_iter().filter(|object| group_kind(object).is_some_and(|kind| is_definition(&kind)));
        crds.for_each(|crd| self.note(crd, false));
    }

    pub fn scope(&self, kind: &GroupKind) -> Option<Scope> {
        self.known().get(kind).map(|definition| definition.scope)
    }

    pub fn has_changed(&self, kind: &GroupKind) -> bool {
        self.known().get(kind).is_some_and(|definition| definition.changed.is_some())
    }

    pub fn has_just_changed(&self, kind: &GroupKind) -> bool {
        self.known().get(kind).and_then(|definition| definition.changed).is_some_and(|at| at.elapsed() < SCHEMA_LAG)
    }

    /// The best that can be said with no cluster.
    pub fn offline_scope(&self, kind: &GroupKind) -> Option<Scope> {
        built_in_scope(kind).or_else(|| self.scope(kind))
    }
}
