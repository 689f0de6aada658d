//! Values, URNs, resources, steps and diffs, with no I/O.

mod diff;
mod key;
mod map;
mod path;
mod redact;
mod reference;
mod resource;
mod scalar;
mod snapshot;
mod step;
mod urn;
mod value;

pub use diff::{Change, ChangeKind, diff};
pub use key::ObjectKey;
pub use map::Map;
pub use path::{PathError, PropertyPath, Segment};
pub use redact::Redactor;
pub use reference::{
    ARCHIVE_SIGNATURE, ASSET_SIGNATURE, REFERENCE_SIGNATURE, SIGNATURE_KEY, flatten_references, reference,
};
pub use resource::{EntryId, Links, Resource, ResourceOptions, Role, Stage, Timeouts};
pub use scalar::plain_scalar;
pub use snapshot::{IntegrityError, Record, Snapshot};
pub use step::{Drift, FieldDrift, Op, Reason, Related, ReplaceOrder, Step};
pub use urn::{STACK_TYPE, Urn, UrnError};
pub use value::{Value, carry_secrets, map_from_json, map_to_json};
