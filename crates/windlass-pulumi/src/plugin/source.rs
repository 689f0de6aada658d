//! Where a plugin's releases are published.

use regex::Regex;
use semver::Version;

use super::PluginError;

pub(super) const OVERRIDES: &str = "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES";
const PULUMI_GITHUB: &str = "github://api.github.com/pulumi";
const PULUMI_RELEASES: &str = "https://get.pulumi.com/releases/plugins";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// A URL to which the archive's name is added.
    Folder(String),
    GitHub {
        host: String,
        repository: String,
    },
    GitLab {
        host: String,
        project: String,
    },
}

/// The URLs to try in turn. `overrides` is `pattern=URL,pattern=URL`, and the first match wins.
pub(super) fn candidates(name: &str, url: Option<&str>, overrides: &str) -> Result<Vec<String>, PluginError> {
    let bad = |problem: String| PluginError::BadVariable { variable: OVERRIDES, problem };
    let rules = overrides.split(',').filter(|rule| !rule.is_empty()).map(|rule| {
        let (pattern, url) = rule.split_once('=').ok_or_else(|| bad("write it as PATTERN=URL,PATTERN=URL".into()))?;
        Ok((Regex::new(pattern).map_err(|error| bad(error.to_string()))?, url))
    });
    let rules = rules.collect::<Result<Vec<_>, PluginError>>()?;
    let overridden = |url: &str| rules.iter().find_map(|(pattern, replacement)| substitute(pattern, url, replacement));

    let first = with_repository(url.unwrap_or(PULUMI_GITHUB), name);
    Ok(match overridden(&first) {
        Some(replaced) => vec![with_repository(&replaced, name)],
        None if url.is_some() => vec![first],
        None => vec![first, overridden(PULUMI_RELEASES).unwrap_or_else(|| PULUMI_RELEASES.to_owned())],
    })
}

/// Fills in `$1` and `${group}`. Any other `${...}` stays, since it may be one of [`Source::Folder`]'s.
fn substitute(pattern: &Regex, url: &str, replacement: &str) -> Option<String> {
    let groups = pattern.captures(url)?;
    let fill = |text: String, (index, name): (usize, Option<&str>)| {
        let value = groups.get(index).map_or("", |group| group.as_str());
        let text = text.replace(&format!("${index}"), value);
        name.iter().fold(text, |text, name| text.replace(&format!("${{{name}}}"), value))
    };
    Some(pattern.capture_names().enumerate().fold(replacement.to_owned(), fill))
}

fn with_repository(url: &str, name: &str) -> String {
    let url = url.trim_end_matches('/');
    let names_only_an_owner = url.strip_prefix("github://").is_some_and(|rest| rest.split('/').count() == 2);
    if names_only_an_owner { format!("{url}/pulumi-{name}") } else { url.to_owned() }
}

impl Source {
    pub fn parse(url: &str) -> Result<Self, String> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        match (scheme, &rest.split('/').collect::<Vec<_>>()[..]) {
            ("http" | "https", _) => Ok(Self::Folder(url.to_owned())),
            ("github", [host, owner, name]) => {
                Ok(Self::GitHub { host: (*host).into(), repository: format!("{owner}/{name}") })
            }
            ("gitlab", [host, project]) => Ok(Self::GitLab { host: (*host).into(), project: (*project).into() }),
            ("git", _) => {
                Err("Windlass clones no repositories; clone it, and name it under `plugins.providers`".into())
            }
            _ => Err(format!(
                "its URL, which starts with `{scheme}://`, must be https://..., github://HOST/OWNER[/REPOSITORY] or \
                 gitlab://HOST/PROJECT"
            )),
        }
    }
}

/// The operating system and the processor, in Go's words.
pub(super) fn platform() -> (&'static str, &'static str) {
    use std::env::consts::{ARCH, OS};
    let processor = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    (if OS == "macos" { "darwin" } else { OS }, processor)
}

pub(super) fn archive_name(name: &str, version: &Version) -> String {
    let (system, processor) = platform();
    format!("pulumi-resource-{name}-v{version}-{system}-{processor}.tar.gz")
}

pub(super) fn archive_url(folder: &str, name: &str, version: &Version) -> String {
    let ((system, processor), number) = (platform(), escaped(&version.to_string()));
    let values = [("${NAME}", name), ("${VERSION}", &number), ("${OS}", system), ("${ARCH}", processor)];
    let folder = values.iter().fold(folder.to_owned(), |url, (mark, value)| url.replace(mark, value));
    format!("{folder}/{}", escaped(&archive_name(name, version)))
}

/// Of all that a name or version may hold, only this is special, and only to some servers.
fn escaped(text: &str) -> String {
    text.replace('+', "%2B")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_with_no_url_comes_from_github_or_else_from_pulumi() {
        let urls = |url, overrides| candidates("aws", url, overrides).unwrap();
        assert_eq!(urls(None, ""), ["github://api.github.com/pulumi/pulumi-aws", PULUMI_RELEASES]);
        assert_eq!(urls(Some("github://git.test/us/"), ""), ["github://git.test/us/pulumi-aws"]);
        assert_eq!(urls(None, "^https://get=https://mirror.test")[1], "https://mirror.test");
    }

    #[test]
    fn an_override_replaces_every_default_and_may_use_its_groups() {
        let rules = "^nothing=x,^github://[^/]+/(?P<owner>[^/]+)/(.+)=https://mirror.test/${owner}/$2/${VERSION}";
        let urls = candidates("aws", None, rules).unwrap();
        assert_eq!(urls, ["https://mirror.test/pulumi/pulumi-aws/${VERSION}"]);
        let url = archive_url(&urls[0], "aws", &"1.0.0+a".parse().unwrap());
        assert!(url.starts_with("https://mirror.test/pulumi/pulumi-aws/1.0.0%2Ba/pulumi-resource-aws-v1.0.0%2Ba-"));
        assert!(["no equals sign", "(=x"].iter().all(|rules| candidates("aws", None, rules).is_err()));
    }
}
