//! Pulumi's messages, and their translation to and from the engine's types.

mod codec;
mod request;

pub(crate) use codec::Codec;
pub(crate) use request::{RequestError, ignored_options, invocation, reading, registration};

#[allow(clippy::enum_variant_names, reason = "the names are the protocol's")]
pub(crate) mod proto {
    tonic::include_proto!("pulumirpc");
}

/// Our `.proto` files as an encoded `FileDescriptorSet`, for comparing with an SDK's own.
pub const PROTOCOL_DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The self-managed backends of Pulumi give every stack this organization.
pub(crate) const ORGANIZATION: &str = "organization";
