//! The URNs that a resource may have had in earlier runs.

use windlass_model::{Urn, UrnError};

use crate::{Alias, AliasParent};

pub(crate) struct Parent<'a> {
    pub urn: &'a Urn,
    pub former: &'a [Urn],
}

/// The resource's own aliases in order, then what follows from its parent's.
pub(crate) fn former_urns(urn: &Urn, aliases: &[Alias], parent: Option<Parent<'_>>) -> Result<Vec<Urn>, UrnError> {
    let parent_urn = parent.as_ref().map(|parent| parent.urn);
    let mut former = aliases.iter().map(|alias| resolve(alias, urn, parent_urn)).collect::<Result<Vec<_>, _>>()?;
    if let Some(parent) = parent {
        let own: Vec<Urn> = [urn.clone()].into_iter().chain(former.iter().cloned()).collect();
        for old_parent in parent.former {
            for child in &own {
                // By convention a component prefixes its children's names with its own.
                let renamed =
                    child.name().strip_prefix(parent.urn.name()).map(|rest| old_parent.name().to_owned() + rest);
                for name in renamed.as_deref().into_iter().chain([child.name()]) {
                    let (stack, project) = (old_parent.stack(), old_parent.project());
                    former.push(Urn::new(stack, project, Some(old_parent), child.type_token(), name)?);
                }
            }
        }
    }
    let mut seen = std::collections::HashSet::from([urn.clone()]);
    former.retain(|candidate| seen.insert(candidate.clone()));
    Ok(former)
}

fn resolve(alias: &Alias, urn: &Urn, parent_now: Option<&Urn>) -> Result<Urn, UrnError> {
    match alias {
        Alias::Urn(urn) => Ok(urn.clone()),
        Alias::Spec { name, type_token, stack, project, parent } => Urn::new(
            stack.as_deref().unwrap_or(urn.stack()),
            project.as_deref().unwrap_or(urn.project()),
            match parent {
                AliasParent::Same => parent_now,
                AliasParent::None => None,
                AliasParent::Urn(parent) => Some(parent),
            },
            type_token.as_deref().unwrap_or(urn.type_token()),
            name.as_deref().unwrap_or(urn.name()),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urn(tail: &str) -> Urn {
        format!("urn:pulumi:s::p::{tail}").parse().unwrap()
    }

    fn spec(name: Option<&str>, parent: AliasParent) -> Alias {
        Alias::Spec { name: name.map(Into::into), type_token: None, stack: None, project: None, parent }
    }

    #[test]
    fn what_an_alias_leaves_out_is_as_it_is_now() {
        let parent = urn("c:C::web");
        let aliases =
            [spec(Some("old"), AliasParent::Same), spec(None, AliasParent::None), spec(None, AliasParent::Same)];
        let former = former_urns(&urn("c:C$k:K::new"), &aliases, Some(Parent { urn: &parent, former: &[] })).unwrap();
        assert_eq!(former, [urn("c:C$k:K::old"), urn("k:K::new")]);
    }

    #[test]
    fn a_child_follows_its_renamed_parent() {
        let parent = Parent { urn: &urn("c:New::web"), former: &[urn("c:Old::site")] };
        let former = former_urns(&urn("c:New$k:K::web-config"), &[], Some(parent)).unwrap();
        assert_eq!(former, [urn("c:Old$k:K::site-config"), urn("c:Old$k:K::web-config")]);
    }
}
