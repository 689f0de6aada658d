//! The one place that turns a server's answer into an [`Error`], and the only one that reads its wording.

use http::HeaderMap;
use serde::Deserialize;

use super::invalid::LONGEST_ECHO;
use super::{Cause, Error, FieldConflict, Invalid, Refusal};
use crate::{ApiKind, ObjectRef};

/// A page from a proxy is left out past this size, since cutting it could split a secret.
const LONGEST_FOREIGN_BODY: usize = 300;

/// Hiccups between the API server and its storage.
const TRANSIENT_WORDINGS: &[&str] = &[
    "etcdserver: leader changed",
    "etcdserver: no leader",
    "etcdserver: request timed out",
    "etcdserver: too many requests",
    "code = Unavailable",
    "code = DeadlineExceeded",
    "context deadline exceeded",
    "connection reset by peer",
    "connection refused",
    "resource quota evaluation timed out",
];

/// Failures with code 500 that come before anything is stored.
const UNWRITTEN_WORDINGS: &[&str] = &[
    "etcdserver: request is too large",
    "trying to send message larger than max",
    "failed to create typed live object",
    "failed to convert live object",
    "failed to convert merged object",
    "failed to convert to unversioned",
];

/// What a request was about.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Subject<'a> {
    Object(&'a ObjectRef),
    Collection(&'a ApiKind),
    /// The discovery document of an `apiVersion`.
    Api(&'a str),
    Server,
}

impl Subject<'_> {
    fn api_version(self) -> Option<String> {
        match self {
            Self::Object(object) => Some(object.kind().api_version()),
            Self::Collection(kind) => Some(kind.api_version()),
            Self::Api(api_version) => Some(api_version.to_owned()),
            Self::Server => None,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Object(object) => object.to_string(),
            _ => "the request".to_owned(),
        }
    }

    fn not_served(self) -> Option<Error> {
        let kind = match self {
            Self::Object(object) => &object.kind().kind,
            Self::Collection(kind) => &kind.kind,
            Self::Api(_) | Self::Server => "any kind",
        };
        Some(Error::NotServed { api_version: self.api_version()?, kind: kind.to_owned(), served: Vec::new() })
    }

    /// Only a group with a dot in its name can have an APIService's backend behind it.
    fn unavailable(self) -> Option<Error> {
        let api_version = self.api_version().filter(|api_version| api_version.contains('.'))?;
        Some(Error::Unavailable { api_version })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    kind: String,
    reason: String,
    message: String,
    details: Option<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    kind: String,
    causes: Option<Vec<Cause>>,
}

/// Sorts an answer whose HTTP status, or whose watch event, says that the request failed.
pub(crate) fn classify(server: &str, subject: Subject<'_>, code: u16, headers: &HeaderMap, body: &[u8]) -> Error {
    match serde_json::from_slice::<Status>(body) {
        Ok(status) if status.kind == "Status" => status.into_error(server, subject, code),
        _ => classify_text(server, subject, code, headers, String::from_utf8_lossy(body).trim()),
    }
}

fn classify_text(server: &str, subject: Subject<'_>, code: u16, headers: &HeaderMap, text: &str) -> Error {
    let message = match text.len() {
        0 => "an empty body".to_owned(),
        1..=LONGEST_FOREIGN_BODY => text.to_owned(),
        length => format!("a body of {length} bytes"),
    };
    let known = match code {
        401 => Some(Error::Unauthorized { server: server.to_owned() }),
        404 if is_from_api_server(headers) => subject.not_served(),
        429 => Some(Error::Throttled { message: message.clone() }),
        503 if is_from_api_server(headers) && is_backend_failure(subject, text) => subject.unavailable(),
        _ => None,
    };
    known.unwrap_or_else(|| Error::Gateway { server: server.to_owned(), code, message })
}

/// Any Go program answers `404 page not found`, so only these headers tell the API server from a proxy.
fn is_from_api_server(headers: &HeaderMap) -> bool {
    headers.contains_key("audit-id")
        || headers.contains_key("x-kubernetes-pf-flowschema-uid")
        || headers.get("cache-control").is_some_and(|value| value == "no-cache, private")
}

/// A failed attempt to reach the backend does not show that an object was not written, so it counts for the rest only.
fn is_backend_failure(subject: Subject<'_>, message: &str) -> bool {
    message == "service unavailable"
        || (!matches!(subject, Subject::Object(_)) && message.to_lowercase().contains("error trying to reach service"))
}

impl Status {
    fn into_error(self, server: &str, subject: Subject<'_>, code: u16) -> Error {
        let Details { name, kind, causes } = self.details.unwrap_or_default();
        let (message, causes) = (self.message, causes.unwrap_or_default());
        // A webhook or a policy picks its own status code and words, so these come before all else.
        if is_denial(&message) {
            return Error::Forbidden { reason: Refusal::Admission, message };
        }
        let known = match code {
            400 | 500 if message.contains("resourceVersion should not be set") => {
                Some(Error::ResourceVersionRefused { object: subject.describe() })
            }
            400 if message.ends_with("does not support dry run") => {
                Some(Error::DryRunUnsupported { message: message.clone() })
            }
            400 => strict_decoding_failure(&message),
            401 => Some(Error::Unauthorized { server: server.to_owned() }),
            403 => Some(Error::Forbidden { reason: refusal(&message, &causes), message: message.clone() }),
            404 if self.reason == "NotFound" && is_missing_role(subject, &kind) => {
                Some(Error::Forbidden { reason: Refusal::Prerequisite, message: message.clone() })
            }
            404 if self.reason == "NotFound" => not_found(subject, &kind, &name),
            409 if self.reason == "AlreadyExists" => Some(Error::AlreadyExists { object: subject.describe() }),
            // Parallel writes in a namespace with a quota race to update the quota's own record.
            409 if kind == "resourcequotas"
                && matches!(subject, Subject::Object(object) if object.kind().plural != kind) =>
            {
                Some(Error::ServerFailure { code, message: message.clone(), transient: true })
            }
            409 => Some(conflict(subject, &message, causes)),
            410 => Some(Error::Expired { message: message.clone() }),
            422 => Some(invalid(subject, &message, causes)),
            429 => Some(Error::Throttled { message: message.clone() }),
            500 => internal_error(subject, &message),
            503 if is_backend_failure(subject, &message) => subject.unavailable(),
            _ => None,
        };
        known.unwrap_or_else(|| match code {
            500.. => {
                let transient = matches!(code, 502..=504)
                    || self.reason == "ServerTimeout"
                    || TRANSIENT_WORDINGS.iter().any(|wording| message.contains(wording));
                Error::ServerFailure { code, message, transient }
            }
            _ => Error::Rejected { code, message },
        })
    }
}

fn is_denial(message: &str) -> bool {
    (message.starts_with("admission webhook \"") && message.contains("\" denied the request"))
        || message.contains("\" is forbidden: ValidatingAdmissionPolicy '")
}

fn refusal(message: &str, causes: &[Cause]) -> Refusal {
    let says = |words| message.contains(words);
    if causes.iter().any(|cause| cause.reason == "NamespaceTerminating") {
        Refusal::NamespaceTerminating
    } else if (says("forbidden: User \"") && says("\" cannot ")) || says("is attempting to grant RBAC permissions") {
        Refusal::Rbac
    } else if says("serviceaccount \"default\" not found") || says("status unknown for quota") {
        Refusal::NamespaceUnprepared
    } else if says("error looking up service account")
        || says("no PriorityClass with name")
        || (says("RuntimeClass \"") && says("not found"))
    {
        Refusal::Prerequisite
    } else {
        Refusal::Admission
    }
}

/// Only a user who may bind any role can bind one that does not exist.
fn is_missing_role(subject: Subject<'_>, resource: &str) -> bool {
    matches!(resource, "roles" | "clusterroles")
        && matches!(subject, Subject::Object(object) if object.kind().kind.ends_with("RoleBinding"))
}

fn not_found(subject: Subject<'_>, resource: &str, name: &str) -> Option<Error> {
    match subject {
        _ if name.is_empty() => subject.not_served(),
        Subject::Object(object) if resource == "namespaces" && object.namespace() == Some(name) => {
            Some(Error::NamespaceMissing { namespace: name.to_owned() })
        }
        Subject::Object(object) if object.name() == name && names_kind(resource, object.kind()) => {
            Some(Error::NotFound { object: object.to_string() })
        }
        _ => None,
    }
}

/// The API server writes the plural. Extension servers also write the singular or the kind.
fn names_kind(resource: &str, kind: &ApiKind) -> bool {
    resource == kind.plural || resource.eq_ignore_ascii_case(&kind.kind)
}

fn conflict(subject: Subject<'_>, message: &str, causes: Vec<Cause>) -> Error {
    let conflicts: Vec<FieldConflict> = causes
        .into_iter()
        .filter(|cause| cause.reason == "FieldManagerConflict")
        .map(|cause| FieldConflict {
            manager: first_quoted(&cause.message).unwrap_or(cause.message),
            field: cause.field,
        })
        .collect();
    if !conflicts.is_empty() {
        Error::FieldConflicts(conflicts)
    } else if ["uid mismatch", "UID in the precondition", "UID in precondition"].iter().any(|w| message.contains(w)) {
        Error::UidMismatch { object: subject.describe() }
    } else {
        Error::Conflict { message: message.to_owned() }
    }
}

fn invalid(subject: Subject<'_>, message: &str, reported: Vec<Cause>) -> Error {
    if reported.iter().any(|cause| cause.field == "metadata.uid") {
        return Error::UidMismatch { object: subject.describe() };
    }
    let mut causes = reported;
    causes.dedup();
    if causes.is_empty() {
        causes.push(Cause { message: message.to_owned(), ..Cause::default() });
    }
    Error::Invalid(Invalid { object: subject.describe(), causes })
}

/// Server-side apply reports a body that does not fit the schema as a 500.
fn internal_error(subject: Subject<'_>, message: &str) -> Option<Error> {
    if let Some(rest) = message.strip_prefix("failed to create typed patch object") {
        let problems = if rest.starts_with(" (") { rest.split_once("): ")?.1 } else { rest.strip_prefix(": ")? };
        Some(schema_mismatch(subject, problems))
    } else if message.contains("failed calling webhook") || message.contains("conversion webhook for") {
        Some(Error::WebhookUnreachable { message: message.to_owned() })
    } else if message.starts_with("failed to convert new object") {
        // A value of the right type that does not parse, such as a quantity or base64. The server names no field.
        let problem = message.rsplit_once("Kind=").and_then(|(_, rest)| rest.split_once(": "));
        Some(invalid(subject, problem.map_or(message, |(_, problem)| problem), Vec::new()))
    } else if UNWRITTEN_WORDINGS.iter().any(|wording| message.contains(wording)) {
        Some(Error::Rejected { code: 500, message: message.to_owned() })
    } else {
        None
    }
}

/// `problems` is `.path: problem`, or `errors:` and an indented line for each.
fn schema_mismatch(subject: Subject<'_>, problems: &str) -> Error {
    const UNDECLARED: &str = "field not declared in schema";
    let lines =
        problems.strip_prefix("errors:\n  .").map_or_else(|| vec![problems], |all| all.split("\n  .").collect());
    let causes: Vec<Cause> = lines
        .into_iter()
        .map(|line| {
            let (field, message) = line.split_once(": ").unwrap_or(("", line));
            let field = field.trim_start_matches('.').to_owned();
            Cause { field, reason: "FieldValueTypeInvalid".to_owned(), message: without_go_value(message) }
        })
        .collect();
    if causes.iter().all(|cause| cause.message == UNDECLARED) {
        Error::UnknownFields(causes.into_iter().map(|cause| cause.field).collect())
    } else {
        Error::Invalid(Invalid { object: subject.describe(), causes })
    }
}

/// Turns `expected string, got &value.valueUnstructured{Value:1}` into `expected string, got 1`.
fn without_go_value(message: &str) -> String {
    let Some((expected, got)) = message.split_once(", got &") else { return message.to_owned() };
    let value =
        got.trim_start_matches("value.valueUnstructured").strip_prefix('{').and_then(|got| got.strip_suffix('}'));
    match value.map(|value| value.strip_prefix("Value:").unwrap_or(value)) {
        Some(value) if value.len() <= LONGEST_ECHO && !value.contains("interface {}") => {
            format!("{expected}, got {value}")
        }
        _ => expected.to_owned(),
    }
}

fn strict_decoding_failure(message: &str) -> Option<Error> {
    let (_, problems) = message.rsplit_once("strict decoding error: ")?;
    let fields: Vec<String> = problems.split("unknown field ").skip(1).filter_map(first_quoted).collect();
    (!fields.is_empty()).then_some(Error::UnknownFields(fields))
}

/// The first string in double quotes, unescaped.
fn first_quoted(text: &str) -> Option<String> {
    serde_json::Deserializer::from_str(&text[text.find('"')?..]).into_iter().next()?.ok()
}
