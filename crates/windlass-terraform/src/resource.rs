//! What a resource and a data source must do. The server decodes, encodes and masks around them.

use async_trait::async_trait;
use serde_json::Value as Json;

use crate::context::Context;
use crate::diagnostic::{Diagnostic, Path, Result};
use crate::private::{Private, PrivateFormat};
use crate::schema::Schema;
use crate::value::Value;

/// One resource as the state holds it.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    pub state: Value,
    pub private: Private,
}

/// A create, where `prior` is null, or an update.
pub struct Change {
    pub prior: Value,
    /// In a plan, the configuration with the prior values of the computed attributes that it leaves null. In an apply,
    /// what was planned.
    pub proposed: Value,
    /// The only place where write-only attributes have their values.
    pub config: Value,
    /// In a plan, the prior instance's. In an apply, the plan's.
    pub private: Private,
}

pub struct Plan {
    pub planned: Instance,
    /// Terraform replaces the resource if the value at any of these changes, and then plans again with no prior state.
    pub requires_replace: Vec<Path>,
}

/// A failed apply.
pub struct Failure {
    pub diagnostic: Diagnostic,
    /// What was written all the same. With `None` the prior state stays. Terraform taints what a failed create leaves.
    pub written: Option<Box<Instance>>,
}

impl<E: Into<Diagnostic>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { diagnostic: error.into(), written: None }
    }
}

/// Names an object in the cluster. It is also the resource identity that Terraform stores, and can import by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// Which of upstream's identity schemas a resource has. Terraform refuses state with an identity that we do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdentityShape {
    None,
    Namespaced,
    ClusterScoped,
}

pub enum Import {
    Id(String),
    Identity(Address),
}

/// Any part of a configuration may be unknown in `validate` and `plan`. In what is returned, attributes that are left
/// out become null, and lists of blocks empty.
#[async_trait]
pub trait Resource: Send + Sync {
    fn schema(&self) -> Schema;

    /// Has Terraform tolerate plans and results that depart from the configuration, as it does for its old SDK.
    fn legacy_type_system(&self) -> bool {
        false
    }

    fn private_format(&self) -> PrivateFormat {
        PrivateFormat::Json
    }

    fn identity_shape(&self) -> IdentityShape {
        IdentityShape::None
    }

    /// The identity of an instance, if its shape has one and the state tells it.
    fn identity(&self, _state: &Value) -> Option<Address> {
        None
    }

    /// Runs before the provider is configured.
    fn validate(&self, _config: &Value) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Rewrites stored state of this or an earlier schema version, which [`Value::from_state`] then reads.
    fn upgrade(&self, _version: i64, state: Json) -> Result<Json> {
        Ok(state)
    }

    /// Whether a `moved` block may bring state from this type, which then goes through [`Resource::upgrade`].
    fn moves_from(&self, _type_name: &str) -> bool {
        false
    }

    /// `None` if the object is gone. It is not called while the provider's settings are unknown.
    async fn read(&self, cx: &Context, current: Instance) -> Result<Option<Instance>>;

    async fn plan(&self, cx: &Context, change: Change) -> Result<Plan>;

    /// A chance to warn of what a delete would do, or to refuse it.
    async fn plan_delete(&self, _cx: &Context, _prior: &Instance) -> Result<()> {
        Ok(())
    }

    async fn apply(&self, cx: &Context, change: Change) -> Result<Instance, Failure>;

    async fn delete(&self, cx: &Context, prior: Instance) -> Result<()>;

    /// Enough state for [`Resource::read`], which Terraform calls next.
    async fn import(&self, cx: &Context, import: Import) -> Result<Instance>;
}

#[async_trait]
pub trait DataSource: Send + Sync {
    fn schema(&self) -> Schema;

    fn validate(&self, _config: &Value) -> Vec<Diagnostic> {
        Vec::new()
    }

    async fn read(&self, cx: &Context, config: Value) -> Result<Value>;
}
