use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A Kubernetes 1.x version: a minor such as `1.34`, or an exact release such as `1.34.3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    minor: u32,
    patch: Option<u32>,
}

/// The releases that the project is tested with.
const PINNED: [Version; 2] = [Version { minor: 34, patch: Some(3) }, Version { minor: 21, patch: Some(2) }];

impl Version {
    pub const DEFAULT: Self = Self { minor: 34, patch: None };
    pub(crate) const OLDEST: Self = Self { minor: 21, patch: None };

    pub(crate) fn minor(self) -> u32 {
        self.minor
    }

    /// Whether `release` is this version, or a release of this minor.
    pub(crate) fn admits(self, release: Self) -> bool {
        self.minor == release.minor && (self.patch.is_none() || self.patch == release.patch)
    }

    /// The pinned release of this version, where there is one.
    pub(crate) fn pinned(self) -> Self {
        PINNED.into_iter().find(|release| self.admits(*release)).unwrap_or(self)
    }

    /// Reads what `kube-apiserver --version` prints, such as `Kubernetes v1.34.3-eks+1a2b`.
    pub(crate) fn from_banner(banner: &str) -> Option<Self> {
        banner.trim().strip_prefix("Kubernetes ")?.split(['-', '+']).next()?.parse().ok()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a Kubernetes version; write it like 1.34 or 1.34.3")]
pub struct InvalidVersion(String);

impl FromStr for Version {
    type Err = InvalidVersion;

    fn from_str(text: &str) -> Result<Self, InvalidVersion> {
        let parts = text.strip_prefix('v').unwrap_or(text).split('.');
        match parts.map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
            Ok(&[1, minor]) => Ok(Self { minor, patch: None }),
            Ok(&[1, minor, patch]) => Ok(Self { minor, patch: Some(patch) }),
            _ => Err(InvalidVersion(text.to_owned())),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn a_tested_minor_is_pinned_and_any_other_version_is_kept() {
        for (asked, installed) in
            [("1.34", "1.34.3"), ("v1.34", "1.34.3"), ("1.21", "1.21.2"), ("1.34.0", "1.34.0"), ("1.30", "1.30")]
        {
            assert_eq!(version(asked).pinned().to_string(), installed);
        }
    }

    #[test]
    fn a_minor_admits_its_releases_and_a_release_only_itself() {
        assert!(version("1.34").admits(version("1.34.9")));
        assert!(!version("1.34").admits(version("1.33.0")));
        assert!(!version("1.34.3").admits(version("1.34.9")));
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "1", "2.0", "latest", "1.34.", "1.34.3.1", "1.34 etcd", "../1.34", "1.99999999999"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_vendor_suffix_in_the_banner_is_ignored() {
        assert_eq!(Version::from_banner("Kubernetes v1.30.2-eks+1a2b\n"), Some(version("1.30.2")));
        assert_eq!(Version::from_banner("command not found"), None);
    }
}
