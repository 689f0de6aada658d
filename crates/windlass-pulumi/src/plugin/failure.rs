//! What a failed request to a plugin means.

use prost::Message;
use tonic::{Code, Status};
use windlass_engine::{FailureKind, ProviderError};

use crate::wire::proto;

pub(super) enum Failure {
    Answered(Status),
    /// The plugin was dead already.
    NotSent(String),
    /// No answer came, so nobody knows what the plugin did.
    Lost(String),
}

impl Failure {
    pub fn is_unimplemented(&self) -> bool {
        matches!(self, Self::Answered(status) if status.code() == Code::Unimplemented)
    }

    /// If there is one, the object exists although the request failed.
    pub fn init_failure(&self) -> Option<proto::ErrorResourceInitFailed> {
        let mut failure: proto::ErrorResourceInitFailed = self.detail("ErrorResourceInitFailed")?;
        if failure.reasons.is_empty() {
            failure.reasons.push(self.message());
        }
        Some(failure)
    }

    fn detail<T: Message + Default>(&self, name: &str) -> Option<T> {
        let Self::Answered(status) = self else { return None };
        let details = proto::Status::decode(status.details()).ok()?.details;
        let packed = details.into_iter().find(|detail| detail.type_url.rsplit('.').next() == Some(name))?;
        T::decode(packed.value).ok()
    }

    fn message(&self) -> String {
        let status = match self {
            Self::Answered(status) => status,
            Self::NotSent(message) | Self::Lost(message) => return message.clone(),
        };
        let missing: proto::ConfigureErrorMissingKeys = self.detail("ConfigureErrorMissingKeys").unwrap_or_default();
        let invalid: proto::InputPropertiesError = self.detail("InputPropertiesError").unwrap_or_default();
        let missing = missing.missing_keys.iter().map(|key| {
            format!("`{0}` is missing ({1}); set it with `windlass config set {0}`", key.name, key.description)
        });
        let invalid = invalid.errors.iter().map(|error| complaint(&error.property_path, &error.reason));
        let lines = [status.message().trim_end().to_owned()].into_iter().chain(missing).chain(invalid);
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        if lines.is_empty() {
            format!("the plugin failed and gave no reason ({})", status.code())
        } else {
            lines.join("\n")
        }
    }
}

/// As in Pulumi, an error that the plugin itself returns is taken to have changed nothing.
impl From<Failure> for ProviderError {
    fn from(failure: Failure) -> Self {
        let kind = if matches!(failure, Failure::Lost(_)) { FailureKind::Uncertain } else { FailureKind::Rejected };
        Self { kind, message: failure.message() }
    }
}

/// An error if the plugin has found fault with any input.
pub(super) fn accepted(failures: &[proto::CheckFailure]) -> Result<(), ProviderError> {
    let lines: Vec<_> = failures.iter().map(|failure| complaint(&failure.property, &failure.reason)).collect();
    if lines.is_empty() { Ok(()) } else { Err(ProviderError::rejected(lines.join("\n"))) }
}

fn complaint(property: &str, reason: &str) -> String {
    if property.is_empty() { reason.to_owned() } else { format!("`{property}` is not valid: {reason}") }
}
