//! All that is particular to one typed resource.

use std::time::Duration;

use serde_json::Value as Json;
use windlass_kube::Error;
use windlass_kube::fields::LAST_APPLIED;

use super::field::{Field, string};
use super::mapper::flatten;
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::Address;
use crate::value::Value;

pub const WAIT_FOR_ANNOTATIONS: &str = "wait_for_annotations";
pub const LIVE_ANNOTATIONS: &str = "live_annotations";

pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub retired: Option<Retired>,
    /// All but `id` and `timeouts`.
    pub fields: Vec<Field>,
    pub schema_version: i64,
    pub has_identity: bool,
    pub wait: Wait,
    pub create_timeout: Duration,
    pub update_timeout: Duration,
    pub delete_timeout: Duration,
    /// Checks that involve more than one field.
    pub validate: fn(config: &Value) -> Vec<Diagnostic>,
    /// Amends a plan.
    pub planned: fn(planned: &mut Value, prior: &Value, config: &Value),
    /// Warns of a part of an update that will not be made.
    pub caveat: fn(prior: &Value, planned: &Value) -> Option<Diagnostic>,
    /// Gives a live object the shape of the table, where the two differ.
    pub shown: fn(object: &mut Json, known: &Value),
    /// Amends that for a data source.
    pub published: fn(object: &mut Json, config: &Value),
    /// The reverse of `shown`, for a body that is about to be sent.
    pub sent: fn(body: &mut Json, write: &Write<'_>),
}

/// What to do on a cluster that no longer serves the API version.
#[derive(Clone, Copy)]
pub enum Retired {
    /// Use this version, which has the same shape.
    Into(&'static str),
    /// Tell the user to move to this type.
    MoveTo(&'static str),
}

/// When the kind's own rule of readiness is awaited. Each name is that of the flag which turns the wait on.
#[derive(Clone, Copy)]
pub enum Wait {
    Never,
    /// On create, with no flag.
    Always,
    OnCreate(&'static str),
    OnWrite(&'static str),
    /// On create, for the ServiceAccount `default` of a namespace.
    DefaultAccount(&'static str),
}

impl Wait {
    pub fn switch(self) -> Option<&'static str> {
        match self {
            Self::Never | Self::Always => None,
            Self::OnCreate(switch) | Self::OnWrite(switch) | Self::DefaultAccount(switch) => Some(switch),
        }
    }
}

/// `live` and `prior` are null for a create.
pub struct Write<'a> {
    pub live: &'a Json,
    pub prior: &'a Value,
    pub planned: &'a Value,
    pub config: &'a Value,
}

pub const fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

impl Kind {
    pub fn new(api_version: &'static str, name: &'static str, mut fields: Vec<Field>) -> Self {
        fields.extend([string(WAIT_FOR_ANNOTATIONS).list().local(), string(LIVE_ANNOTATIONS).map().computed()]);
        Self {
            api_version,
            name,
            retired: None,
            fields,
            schema_version: 0,
            has_identity: true,
            wait: Wait::Never,
            create_timeout: minutes(20),
            update_timeout: minutes(20),
            delete_timeout: minutes(20),
            validate: |_| Vec::new(),
            planned: |_, _, _| {},
            caveat: |_, _| None,
            shown: |_, _| {},
            published: |_, _| {},
            sent: |_, _| {},
        }
    }

    /// Waits for readiness after each write, if `switch` is set.
    pub fn awaited(self, switch: Field) -> Self {
        self.with_switch(switch, Wait::OnWrite)
    }

    /// Waits for readiness after the create, if `switch` is set.
    pub fn awaited_once(self, switch: Field) -> Self {
        self.with_switch(switch, Wait::OnCreate)
    }

    pub fn with_switch(mut self, switch: Field, wait: fn(&'static str) -> Wait) -> Self {
        self.wait = wait(switch.name);
        self.fields.push(switch.local());
        self
    }

    pub fn is_namespaced(&self) -> bool {
        let metadata = self.fields.iter().find(|field| field.name == "metadata").and_then(Field::blocks);
        metadata.is_some_and(|metadata| metadata.fields.iter().any(|field| field.name == "namespace"))
    }

    pub fn address(&self, namespace: Option<&str>, name: &str) -> Address {
        Address {
            api_version: self.api_version.to_owned(),
            kind: self.name.to_owned(),
            namespace: self.is_namespaced().then(|| namespace.unwrap_or("default").to_owned()),
            name: name.to_owned(),
        }
    }

    pub fn parse_id(&self, id: &str) -> Result<Address> {
        match (self.is_namespaced(), id.split('/').collect::<Vec<_>>().as_slice()) {
            (true, [namespace, name]) if !namespace.is_empty() && !name.is_empty() => {
                Ok(self.address(Some(namespace), name))
            }
            (false, [name]) if !name.is_empty() => Ok(self.address(None, name)),
            (namespaced, _) => {
                let form = if namespaced { "NAMESPACE/NAME" } else { "NAME" };
                Err(Diagnostic::error(
                    "Invalid ID",
                    format!("The ID of a {} has the form {form}, unlike {id:?}.", self.name),
                ))
            }
        }
    }

    pub fn address_in(&self, state: &Value) -> Result<Address> {
        self.parse_id(state["id"].as_str().unwrap_or_default())
    }

    pub async fn served_address(&self, cx: &Context, state: &Value) -> Result<Address> {
        self.served(cx, self.address_in(state)?).await
    }

    /// The address at a version that this cluster serves.
    pub async fn served(&self, cx: &Context, address: Address) -> Result<Address> {
        let Some(retired) = self.retired else { return Ok(address) };
        match (cx.session()?.cluster.resolve(self.api_version, self.name).await, retired) {
            (Ok(_), _) => Ok(address),
            (Err(Error::NotServed { .. }), Retired::Into(version)) => {
                Ok(Address { api_version: version.to_owned(), ..address })
            }
            (Err(Error::NotServed { .. }), Retired::MoveTo(successor)) => Err(Diagnostic::error(
                format!("This cluster does not serve {} at {}", self.name, self.api_version),
                format!("Use {successor}. A `moved` block takes existing state there."),
            )),
            (Err(error), _) => Err(error.into()),
        }
    }

    /// The state for `shown`, a live object in the shape of the table, with the annotations of `live`.
    pub fn state(&self, shown: &Json, live: &Json, known: &Value) -> Value {
        let mut state = flatten(&self.fields, shown, known);
        let annotations = live["metadata"]["annotations"].as_object().into_iter().flatten();
        // Plans print this attribute. Tools keep copies of an object in annotations, and of a Secret's values too.
        let is_safe = |key: &str| self.name != "Secret" && !COPIES.contains(&key);
        let annotations = annotations.filter(|(key, _)| is_safe(key) || awaits(known, key));
        state.set(LIVE_ANNOTATIONS, Value::object(annotations.map(|(key, value)| (key.as_str(), value.into()))));
        state.set("timeouts", known["timeouts"].clone());
        state.set(
            "id",
            id(live["metadata"]["namespace"].as_str(), live["metadata"]["name"].as_str().unwrap_or_default()),
        );
        state
    }
}

const COPIES: [&str; 4] =
    [LAST_APPLIED, "banzaicloud.com/last-applied", "kapp.k14s.io/original", "objectset.rio.cattle.io/applied"];

pub fn awaits(state: &Value, annotation: &str) -> bool {
    state[WAIT_FOR_ANNOTATIONS].items().iter().any(|key| key.as_str() == Some(annotation))
}

pub fn id(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
}
