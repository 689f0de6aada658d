//! What resources and operations are called.

use anstyle::Style;
use windlass_model::{Op, PropertyPath, Resource, Step, Urn};

use super::Kind;
use super::style::{ADDED, CHANGED, FAINT, PLAIN, REMOVED, REPLACED, paint, printable};

#[derive(Clone, Copy)]
pub struct Verb {
    pub symbol: &'static str,
    pub style: Style,
    pub planned: &'static str,
    pub running: &'static str,
    pub done: &'static str,
}

impl Verb {
    pub fn of(op: Op, kind: Kind) -> Self {
        let (symbol, style, planned, running, done) = match op {
            // A refresh changes the state alone, so its words must not suggest a write to the cluster.
            Op::Update if kind.is_refresh() => ("~", CHANGED, "refresh", "refreshing", "refreshed"),
            Op::Delete if kind.is_refresh() => ("-", CHANGED, "forget", "forgetting", "forgotten"),
            Op::Create => ("+", ADDED, "create", "creating", "created"),
            Op::Import => ("=", ADDED, "import", "importing", "imported"),
            Op::Update => ("~", CHANGED, "update", "updating", "updated"),
            Op::Replace(_) => ("+-", REPLACED, "replace", "replacing", "replaced"),
            Op::Delete | Op::DeleteReplaced => ("-", REMOVED, "delete", "deleting", "deleted"),
            Op::Move => ("->", PLAIN, "move", "moving", "moved"),
            Op::Read => (">", PLAIN, "read", "reading", "read"),
            Op::Discard => ("<", PLAIN, "discard", "discarding", "discarded"),
            Op::Same => ("", FAINT, "same", "checking", "unchanged"),
        };
        Self { symbol, style, planned, running, done }
    }

    /// The symbol and one of the words, padded to `width`.
    pub fn column(self, word: &str, width: usize) -> String {
        paint(self.style, format_args!("{:>2} {word:width$}", self.symbol))
    }
}

/// `Deployment` for Kubernetes, whose kinds speak for themselves, and otherwise the whole type.
pub fn kind(urn: &Urn) -> String {
    let token = urn.type_token();
    match urn.provided_package() {
        Some(_) => "Provider".to_owned(),
        None if urn.is_stack() || urn.package() == "kubernetes" => {
            printable(token.rsplit(':').next().unwrap_or(token)).into_owned()
        }
        None => printable(token).into_owned(),
    }
}

pub fn resource(urn: &Urn) -> String {
    format!("{} {}", kind(urn), printable(urn.name()))
}

/// What to put before a message about a resource, unless the message begins by naming it.
pub fn subject(urn: &Urn, message: &str) -> Option<String> {
    let named = message.strip_prefix(&kind(urn)).and_then(|rest| rest.strip_prefix(' ')?.split_whitespace().next());
    // A manifest that leaves out its namespace goes by the object's name alone.
    let is_it = |name: &str| name == urn.name() || name.split_once('/').is_some_and(|(_, name)| name == urn.name());
    (!named.is_some_and(|name| is_it(name.trim_end_matches(':')))).then(|| resource(urn))
}

/// The logical name, then the object's own if that is another. `result` knows a name that the server chose.
pub fn name(step: &Step, result: Option<&Resource>) -> String {
    let logical = step.urn.name();
    match result.or(step.new.as_deref()).or(step.old.as_deref()).and_then(object_name) {
        Some(object) if object != logical => format!("{} ({})", printable(logical), printable(&object)),
        _ => printable(logical).into_owned(),
    }
}

pub fn step(step: &Step, result: Option<&Resource>) -> String {
    format!("{} {}", kind(&step.urn), name(step, result))
}

pub fn object_name(resource: &Resource) -> Option<String> {
    let is_secret =
        |field| PropertyPath::of_keys(["metadata", field]).get(&resource.inputs).is_some_and(|v| v.is_secret());
    if is_secret("name") || is_secret("namespace") {
        return None;
    }
    match &resource.key {
        Some(key) => Some(key.namespace.as_ref().map_or_else(|| key.name.clone(), |ns| format!("{ns}/{}", key.name))),
        // Reads and Patches own no object, but their id names one.
        None => resource.id.clone().filter(|_| resource.urn.package() == "kubernetes"),
    }
}

/// What a moved resource was called, with as much of its type as tells the two apart.
pub fn former(step: &Step) -> Option<String> {
    let old = step.moved_from()?;
    let name = printable(old.name());
    Some(if old.qualified_type() == step.urn.qualified_type() {
        name.into_owned()
    } else {
        format!("{} {name}", printable(&old.qualified_type().replace('$', " > ")))
    })
}
