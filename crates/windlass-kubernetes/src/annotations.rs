//! The `pulumi.com/*` annotations by which an object steers its own deployment.

use std::time::Duration;

use windlass_engine::ProviderError;
pub use windlass_kube::fields::LAST_APPLIED;
use windlass_kube::{Propagation, WaitFor};
use windlass_model::{Map, Value};

pub const AUTONAMED: &str = "pulumi.com/autonamed";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Long enough to mean "for ever", and short enough to add to a clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Copy)]
pub struct Annotations<'a>(Option<&'a Map>);

impl<'a> Annotations<'a> {
    pub fn of(object: &'a Map) -> Self {
        Self(object.get("metadata").and_then(|metadata| metadata.get("annotations")).and_then(Value::as_object))
    }

    fn text(self, key: &str) -> Option<&'a str> {
        self.0?.get(key)?.as_str()
    }

    fn is_on(self, key: &str) -> bool {
        self.text(key) == Some("true")
    }

    pub fn autonamed(self) -> bool {
        self.is_on(AUTONAMED)
    }

    pub fn skip_await(self) -> bool {
        self.is_on("pulumi.com/skipAwait")
    }

    pub fn replace_unready(self) -> bool {
        self.is_on("pulumi.com/replaceUnready")
    }

    pub fn patch_force(self) -> bool {
        self.is_on("pulumi.com/patchForce")
    }

    pub fn field_manager(self) -> Option<&'a str> {
        self.text("pulumi.com/patchFieldManager").filter(|name| !name.is_empty())
    }

    pub fn wait_for(self) -> Result<Option<WaitFor>, ProviderError> {
        let parsed = self.text("pulumi.com/waitFor").filter(|text| !text.is_empty()).map(WaitFor::parse).transpose();
        parsed.map_err(|error| {
            ProviderError::rejected(format!("the annotation pulumi.com/waitFor is not valid: {error}"))
        })
    }

    /// The `customTimeouts` option wins over the annotation.
    pub fn timeout(self, custom: Option<Duration>) -> Duration {
        let annotated = || self.timeout_text()?.parse().ok().map(Duration::from_secs);
        custom.filter(|timeout| !timeout.is_zero()).or_else(annotated).unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT)
    }

    fn timeout_text(self) -> Option<&'a str> {
        self.text("pulumi.com/timeoutSeconds").map(str::trim)
    }

    pub fn propagation(self) -> Option<Propagation> {
        Some(match self.text("pulumi.com/deletionPropagationPolicy")?.to_ascii_lowercase().as_str() {
            "orphan" => Propagation::Orphan,
            "background" => Propagation::Background,
            _ => Propagation::Foreground,
        })
    }

    /// What the annotations ask for in vain.
    pub fn warnings(self, kind: &str) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(text) = self.timeout_text().filter(|text| text.parse::<u64>().is_err()) {
            warnings.push(format!("pulumi.com/timeoutSeconds is ignored: {text:?} is not a whole number of seconds"));
        }
        if self.replace_unready() && kind != "Job" {
            warnings.push("pulumi.com/replaceUnready is ignored: it applies only to Jobs".to_owned());
        }
        warnings
    }
}
