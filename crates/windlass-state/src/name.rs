//! The name of a stack within a backend.

use crate::Error;

const MAX_LENGTH: usize = 100;

/// A project's name and a stack's, each safe to use as one component of a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackName {
    project: String,
    stack: String,
}

impl StackName {
    pub fn new(project: &str, stack: &str) -> Result<Self, Error> {
        validate("project", project)?;
        validate("stack", stack)?;
        Ok(Self { project: project.to_owned(), stack: stack.to_owned() })
    }

    pub fn project(&self) -> &str {
        &self.project
    }

    pub fn stack(&self) -> &str {
        &self.stack
    }
}

pub(crate) fn validate(kind: &'static str, name: &str) -> Result<(), Error> {
    let problem = if name.is_empty() {
        "it is empty"
    } else if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)) {
        "it may hold only A-Z, a-z, 0-9, '_', '.' and '-'"
    } else if name.len() > MAX_LENGTH {
        "it is longer than 100 characters"
    } else if name == "." || name == ".." {
        "it stands for a folder"
    } else {
        return Ok(());
    };
    Err(Error::InvalidName { kind, name: name.to_owned(), problem })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_its_folder() {
        for bad in ["", ".", "..", "../a", "a/b", "/a", "a\\b", "a b", "a\0", "é", &"a".repeat(101)] {
            assert!(StackName::new(bad, "dev").is_err(), "{bad:?}");
            assert!(StackName::new("shop", bad).is_err(), "{bad:?}");
        }
        for good in ["a", "A-1_b.c", "...", ".hidden", &"a".repeat(100)] {
            StackName::new(good, good).unwrap();
        }
    }
}
