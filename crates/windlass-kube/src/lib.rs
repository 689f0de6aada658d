//! Kubernetes itself: connection, discovery, manifests, apply, watch and readiness.

mod built_in;
pub mod cascade;
mod cluster;
mod connection;
mod discovery;
mod error;
pub mod fields;
mod immutable;
pub mod json;
mod object;
mod readiness;
mod wait;
mod watch;

pub use built_in::{built_in_scope, is_claim, is_definition, is_namespace, owns_pods};
pub use cluster::{
    ApplyOptions, Cluster, Deletion, ListOptions, Page, Propagation, ServerVersion, WatchEvent, WatchOptions,
    WatchStream,
};
pub use cluster::{ManagedFields, Metadata, OwnerReference};
pub use connection::{
    Access, ConnectionSettings, ReplyBody, RequestSlots, WarningHandler, pod_kubeconfig, read_kubeconfig, with_warnings,
};
pub use discovery::catalogue::Catalogue;
pub use error::{Cause, Error, FieldConflict, Invalid, Refusal, Result};
pub use immutable::immutable_fields;
pub use object::{ApiKind, GroupKind, Location, ObjectRef, Scope};

pub mod manifest;
pub use readiness::{Criteria, Facts, Readiness, WaitFor, WaitForError, assess};
pub use wait::{Progress, WaitError, WaitErrorKind, Waiter};
