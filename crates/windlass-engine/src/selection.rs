//! Which resources a run is limited to: `--target`, `--exclude` and `--replace`.

use std::collections::HashMap;
use std::str::FromStr;

use regex::Regex;
use windlass_model::{EntryId, Snapshot, Urn};

/// The default selects everything and forces nothing.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// If there are any, only these are changed.
    pub targets: Vec<UrnPattern>,
    /// What depends on a target, or is its child, is a target too.
    pub target_dependents: bool,
    pub excludes: Vec<UrnPattern>,
    pub exclude_dependents: bool,
    /// Protected resources, and what they need, are spared instead of failing the run.
    pub exclude_protected: bool,
    /// These are replaced even if nothing about them has changed.
    pub replace: Vec<UrnPattern>,
}

/// A URN in which `*` stands for anything but a colon, and `**` for anything.
#[derive(Clone, Debug)]
pub struct UrnPattern {
    text: String,
    regex: Regex,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is neither a URN nor a pattern with `*`; `windlass stack --show-urns` lists the URNs")]
pub struct PatternError(String);

impl FromStr for UrnPattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        let error = || PatternError(text.to_owned());
        if !text.contains('*') {
            text.parse::<Urn>().map_err(|_| error())?;
        }
        let within_parts = |run: &str| run.split('*').map(regex::escape).collect::<Vec<_>>().join("[^:]*");
        let expression = text.split("**").map(within_parts).collect::<Vec<_>>().join(".*");
        Ok(Self { text: text.to_owned(), regex: Regex::new(&format!("(?s)^{expression}$")).map_err(|_| error())? })
    }
}

fn any_matches(patterns: &[UrnPattern], urn: &Urn) -> bool {
    patterns.iter().any(|pattern| pattern.regex.is_match(urn.as_str()))
}

/// How the selection bears on one resource.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Standing {
    targeted: bool,
    excluded: bool,
}

impl Selection {
    /// `links` are the standings of the resource's parent, provider and dependencies.
    pub(crate) fn standing(&self, urn: &Urn, links: impl IntoIterator<Item = Standing>) -> Standing {
        let own = Standing { targeted: any_matches(&self.targets, urn), excluded: any_matches(&self.excludes, urn) };
        links.into_iter().fold(own, |standing, link| Standing {
            targeted: standing.targeted || (link.targeted && self.target_dependents),
            excluded: standing.excluded || (link.excluded && self.exclude_dependents),
        })
    }

    pub(crate) fn selects(&self, standing: Standing) -> bool {
        (self.targets.is_empty() || standing.targeted) && !standing.excluded
    }

    /// Whether each entry of `snapshot` is selected.
    pub(crate) fn over(&self, snapshot: &Snapshot) -> HashMap<EntryId, bool> {
        let mut standings = HashMap::new();
        for (id, resource) in snapshot.in_dependency_order() {
            let standing =
                self.standing(&resource.urn, resource.links.all().filter_map(|link| standings.get(&link).copied()));
            standings.insert(id, standing);
        }
        standings.into_iter().map(|(id, standing)| (id, self.selects(standing))).collect()
    }

    pub(crate) fn forces_replacement(&self, urn: &Urn) -> bool {
        any_matches(&self.replace, urn)
    }

    /// A plain URN that names nothing is a mistake. A pattern may match nothing.
    pub(crate) fn first_unknown(&self, is_known: impl Fn(&Urn) -> bool) -> Option<&str> {
        let texts = [&self.targets, &self.excludes, &self.replace].into_iter().flatten().map(|it| it.text.as_str());
        texts.filter(|text| !text.contains('*')).find(|text| text.parse().is_ok_and(|urn| !is_known(&urn)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_star_stops_at_a_colon_and_two_do_not() {
        let urn = "urn:pulumi:dev::shop::a:b:C$k:apps/v1:D::web.1".parse().unwrap();
        let matches = |pattern: &str| any_matches(&[pattern.parse().unwrap()], &urn);
        assert!(matches("**::web.1") && matches("urn:pulumi:*::shop::**:D::w*") && matches(urn.as_str()));
        assert!(!matches("*::web.1") && !matches("**::web") && !matches("**::w.b.1"));
        assert!("web".parse::<UrnPattern>().is_err());
    }
}
