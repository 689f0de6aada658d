//! Checks a declaration against what the cluster serves. This is the one place where scope is decided.

use windlass_engine::{Checked, FailureKind, ProviderError, Reporter};
use windlass_kube::{Error, GroupKind, Scope};
use windlass_model::{Map, Resource, Urn};

use super::{Live, Session};
use crate::inputs::{Declared, Placement, group_kind, text};
use crate::scopes::{built_in_scope, scope_of};

impl Live {
    pub(super) async fn check_inputs(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        inputs: Map,
        reporter: &Reporter,
    ) -> Result<Checked, ProviderError> {
        let declared = Declared::new(urn, old, inputs, &self.definitions, reporter)?;
        let session = self.session().await?;
        let scope = match group_kind(&declared.inputs) {
            Some(kind) => self.scope(session, &kind, &declared.inputs, old, reporter).await?,
            None => None,
        };
        let namespace = self.settings.namespace.as_deref().unwrap_or(session.cluster.context_namespace());
        Ok(declared.place(|_| Placement {
            cluster: Some(&session.identity),
            default_namespace: (!self.namespace_is_unknown).then_some(namespace),
            scope,
        }))
    }

    /// `None` only in a preview, for a kind that something else is expected to install first.
    async fn scope(
        &self,
        session: &Session,
        kind: &GroupKind,
        inputs: &Map,
        old: Option<&Resource>,
        reporter: &Reporter,
    ) -> Result<Option<Scope>, ProviderError> {
        let api_version = text(inputs, "apiVersion").unwrap_or_default();
        if let Some(declared) = self.definitions.scope(kind).filter(|_| self.definitions.has_changed(kind)) {
            return Ok(Some(declared));
        }
        let error = match session.cluster.resolve(api_version, &kind.kind).await {
            Ok(served) => return Ok(Some(served.scope)),
            Err(error) => error,
        };
        // An object that needs no write can do without its API: it may be down, or the version may have been removed.
        let unchanged_type =
            old.filter(|old| ["apiVersion", "kind"].iter().all(|key| text(&old.inputs, key) == text(inputs, key)));
        let old_scope = unchanged_type.and_then(|old| old.key.as_ref()).map(scope_of);
        match (&error, old_scope.or_else(|| self.definitions.scope(kind))) {
            (Error::NotServed { .. } | Error::Unavailable { .. }, Some(scope)) => {
                if let Error::NotServed { served, .. } = &error
                    && !served.is_empty()
                    && old_scope.is_some()
                    && !self.definitions.has_changed(kind)
                {
                    reporter.warn(format!("{error}. It cannot be updated until its `apiVersion` is changed"));
                }
                Ok(Some(scope))
            }
            (Error::NotServed { .. }, None) if built_in_scope(kind).is_none() => {
                let message = format!("{error}. Its CustomResourceDefinition must be installed first");
                if !self.preview {
                    return Err(ProviderError { kind: FailureKind::Premature, message });
                }
                reporter.warn(message);
                Ok(None)
            }
            _ => Err(ProviderError::rejected(super::with_remedy(&error))),
        }
    }
}
