//! Pulumi's messages, and their translation to and from the engine's types.

mod codec;
mod options;
mod package;
mod request;
mod source;
mod transform;

pub(crate) use codec::Codec;
pub(crate) use options::{options_to_wire, provider_reference};
pub(crate) use package::package_reference;
pub(crate) use request::{
    RequestError, ignored_options, invocation, method_call, reading, registration, repair_old_node_aliases, sources,
    sources_to_wire,
};
pub(crate) use transform::{invoke_transform_request, transform_request, transformed, transformed_invocation};

#[allow(clippy::enum_variant_names, reason = "the names are the protocol's")]
pub(crate) mod proto {
    tonic::include_proto!("pulumirpc");
}

/// Our `.proto` files as an encoded `FileDescriptorSet`, for comparing with an SDK's own.
pub const PROTOCOL_DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The self-managed backends of Pulumi give every stack this organization.
pub const ORGANIZATION: &str = "organization";
/// The key of a provider's configuration that is for the engine, and that the plugin never sees.
pub(crate) const INTERNAL: &str = "__internal";
/// The SDKs' own limit.
pub(crate) const MAX_MESSAGE_BYTES: usize = 400 << 20;

impl From<proto::LogSeverity> for windlass_engine::Severity {
    fn from(severity: proto::LogSeverity) -> Self {
        match severity {
            proto::LogSeverity::Debug => Self::Debug,
            proto::LogSeverity::Info => Self::Info,
            proto::LogSeverity::Warning => Self::Warning,
            proto::LogSeverity::Error => Self::Error,
        }
    }
}
