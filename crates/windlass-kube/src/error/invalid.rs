//! An object that failed the server's validation.

use std::fmt;

/// An echoed value longer than this buries the reason.
pub(super) const LONGEST_ECHO: usize = 160;

/// Kubernetes has no code for "this field cannot change": each kind words it, and so does each CRD's author.
const IMMUTABLE_WORDINGS: &[&str] = &[
    "immutable",
    "may not change once set",
    "may not be changed",
    "cannot change roleref",
    "cannot be changed",
    "can not be changed",
    "cannot be modified",
    "updates to statefulset spec for fields other than",
    "pod updates may not change fields other than",
    "self == oldself",
    "oldself == self",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    /// What was rejected, such as `Deployment shop/web`.
    pub object: String,
    /// Never empty.
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct Cause {
    /// Such as `spec.clusterIPs[0]`. Empty if the server named none.
    pub field: String,
    /// Such as `FieldValueInvalid`.
    pub reason: String,
    /// Whole, as the server sent it.
    pub message: String,
}

impl Invalid {
    /// Whether a new object with the same content would pass.
    pub fn is_only_immutable(&self) -> bool {
        self.causes.iter().all(Cause::is_immutable)
    }

    /// The fields that were rejected because only a new object can have another value in them.
    pub fn immutable_fields(&self) -> Vec<&str> {
        let mut fields: Vec<&str> =
            self.causes.iter().filter(|cause| cause.is_immutable()).map(|cause| cause.field.as_str()).collect();
        fields.dedup();
        fields
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes: Vec<String> = self.causes.iter().map(ToString::to_string).collect();
        write!(f, "{} is invalid: {}", self.object, causes.join("; "))
    }
}

impl Cause {
    fn is_immutable(&self) -> bool {
        // What is fixed in `metadata` is the server's own record, and no new object would have the value either.
        if !matches!(self.reason.as_str(), "FieldValueInvalid" | "FieldValueForbidden")
            || self.field.starts_with("metadata.")
        {
            return false;
        }
        let detail = split_echo(&self.message).map_or(self.message.as_str(), |(_, detail)| detail);
        let detail = detail.lines().next().unwrap_or_default().to_lowercase();
        IMMUTABLE_WORDINGS.iter().any(|wording| detail.contains(wording))
            || (detail.contains("updates to ") && detail.contains(" are forbidden"))
    }
}

impl fmt::Display for Cause {
    /// Secrets are masked later by exact match, so an echoed value is shown whole or not at all.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        match (split_echo(&self.message), self.message.split_once('\n')) {
            (Some((echo, detail)), _) if echo.len() > LONGEST_ECHO => write!(f, "Invalid value: {detail}"),
            // Pods and claims append a diff of their spec, in which the server itself cuts long values short.
            (None, Some((sentence, _diff))) if self.is_immutable() => f.write_str(sentence),
            _ => f.write_str(&self.message),
        }
    }
}

/// Splits `Invalid value: <JSON or Go literal>: <detail>` into the literal and the detail.
fn split_echo(message: &str) -> Option<(&str, &str)> {
    let rest = message.strip_prefix("Invalid value: ")?;
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for (at, character) in rest.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth = depth.checked_sub(1)?,
            ':' if depth == 0 => return Some((&rest[..at], rest[at + 1..].trim_start())),
            // No literal has a bare space, so this is a sentence and the server left the value out.
            ' ' if depth == 0 && !rest[..at].ends_with("interface") => return None,
            _ => {}
        }
    }
    None
}
