//! The name of a resource within a stack.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// The type of a stack's root resource.
pub const STACK_TYPE: &str = "pulumi:pulumi:Stack";
const PROVIDER_PREFIX: &str = "pulumi:providers:";
const PREFIX: &str = "urn:pulumi:";

/// `urn:pulumi:<stack>::<project>::<parent types$type>::<name>`. Only the name may contain `::`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Urn(Arc<str>);

#[derive(Debug, thiserror::Error)]
pub enum UrnError {
    #[error("`{0}` is not a URN of the form urn:pulumi:<stack>::<project>::<type>::<name>")]
    Malformed(String),
    #[error("`{0}` cannot be part of a URN: it is empty, contains `::`, or starts or ends with `:`")]
    BadPart(String),
}

impl Urn {
    /// A parent that is the stack's root adds nothing to the type.
    pub fn new(
        stack: &str,
        project: &str,
        parent: Option<&Urn>,
        type_token: &str,
        name: &str,
    ) -> Result<Self, UrnError> {
        let ambiguous =
            |part: &&str| part.is_empty() || part.contains("::") || part.starts_with(':') || part.ends_with(':');
        if let Some(part) = [stack, project, type_token].into_iter().find(ambiguous) {
            return Err(UrnError::BadPart(part.to_owned()));
        }
        let text = match parent.filter(|parent| !parent.is_stack()) {
            Some(parent) => format!("{PREFIX}{stack}::{project}::{}${type_token}::{name}", parent.qualified_type()),
            None => format!("{PREFIX}{stack}::{project}::{type_token}::{name}"),
        };
        Ok(Self(text.into()))
    }

    fn part(&self, index: usize) -> &str {
        self.0[PREFIX.len()..].splitn(4, "::").nth(index).unwrap_or_default()
    }

    pub fn stack(&self) -> &str {
        self.part(0)
    }

    pub fn project(&self) -> &str {
        self.part(1)
    }

    /// The types of the ancestors and of the resource, joined by `$`.
    pub fn qualified_type(&self) -> &str {
        self.part(2)
    }

    pub fn type_token(&self) -> &str {
        self.qualified_type().rsplit('$').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.part(3)
    }

    /// The package whose provider manages this resource.
    pub fn package(&self) -> &str {
        self.type_token().split(':').next().unwrap_or_default()
    }

    /// For a provider resource, the package that it serves.
    pub fn provided_package(&self) -> Option<&str> {
        self.type_token().strip_prefix(PROVIDER_PREFIX)
    }

    /// Default providers are the engine's own doing, so displays and counts leave them out.
    pub fn is_default_provider(&self) -> bool {
        self.provided_package().is_some() && (self.name() == "default" || self.name().starts_with("default_"))
    }

    pub fn is_stack(&self) -> bool {
        self.qualified_type() == STACK_TYPE
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Urn {
    type Err = UrnError;

    fn from_str(text: &str) -> Result<Self, UrnError> {
        match text.strip_prefix(PREFIX) {
            Some(rest) if rest.splitn(4, "::").count() == 4 => Ok(Self(text.into())),
            _ => Err(UrnError::Malformed(text.to_owned())),
        }
    }
}

impl fmt::Display for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_carries_its_parents_types_but_not_the_roots() {
        let root = Urn::new("dev", "shop", None, STACK_TYPE, "shop-dev").unwrap();
        let parent = Urn::new("dev", "shop", Some(&root), "acme:Web", "web").unwrap();
        let child = Urn::new("dev", "shop", Some(&parent), "kubernetes:apps/v1:Deployment", "a::b").unwrap();
        assert_eq!(child.as_str(), "urn:pulumi:dev::shop::acme:Web$kubernetes:apps/v1:Deployment::a::b");
        assert_eq!((child.name(), child.package()), ("a::b", "kubernetes"));
        assert_eq!(child.as_str().parse::<Urn>().unwrap(), child);
    }

    #[test]
    fn text_that_would_split_differently_is_refused() {
        assert!("urn:pulumi:dev::shop::name".parse::<Urn>().is_err());
        assert!(Urn::new("dev", "a::b", None, "t", "n").is_err());
        assert!(Urn::new("dev", "shop", None, "kubernetes:apps/v1:", "n").is_err());
    }
}
