//! Heads, snapshots and journals as bytes, wherever those are kept. No I/O.

mod decode;
mod encode;
mod head;
mod lines;
mod v1;
mod value;

pub(crate) use decode::Stored;
pub(crate) use encode::{Encoder, encode_snapshot};
pub use head::{Ending, Origin, Update};
pub(crate) use head::{Head, StoredConfig};
pub(crate) use value::{Clear, Dialect, Json, MAX_DEPTH, parse_json, split_envelope};

pub(crate) const VERSION: u64 = 1;

/// Why a file cannot be read.
#[derive(Debug)]
pub(crate) enum Fault {
    Newer(u64),
    /// The lines before this one, counted from 1, are sound.
    Damage {
        line: usize,
        cause: String,
    },
    /// A sound journal that continues some other snapshot.
    Mismatch(String),
}
