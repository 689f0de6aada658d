//! Regular expressions, which configurations write for Go.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// In turn: quoted text, a class, what Go reads as a literal and we would not, and what must be passed over whole.
static TOKEN: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r"(?sx) \\Q (?<quoted>.*?) (?:\\E|\z)
        | (?<opening>\[\^?) (?<members>\]? (?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*) \]
        | \\(?<angle>[<>]) | \\[pPx]\{[^}]*\} | \\. | \{[0-9]+(?:,[0-9]*)?\} | (?<brace>\{)",
    )
});

/// One member of a class: a named class, or else a character or a range of them.
static MEMBER: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    let character = r"\\x\{[^}]*\}|\\x..|\\.|.";
    let named = r"\[:\^?[a-z]+:\]|\\[dDsSwW]|\\[pP](?:\{[^}]*\}|.)";
    Regex::new(&format!("(?s){named}|(?<low>{character})(?:-(?<high>{character}))?"))
});

pub fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    let (token, member) = (TOKEN.as_ref().map_err(Clone::clone)?, MEMBER.as_ref().map_err(Clone::clone)?);
    let translate = |token: &Captures<'_>| {
        if let Some(members) = token.name("members") {
            return format!("{}{}]", &token["opening"], member.replace_all(members.as_str(), class_member));
        }
        let literal = ["quoted", "angle", "brace"].into_iter().find_map(|name| token.name(name));
        literal.map_or_else(|| token[0].to_owned(), |text| regex::escape(text.as_str()))
    };
    Regex::new(&token.replace_all(pattern, translate))
}

/// Go's classes neither nest nor have operators, so `[`, `&&` and a dash that makes no range are characters.
fn class_member(member: &Captures<'_>) -> String {
    let character = |name| {
        member.name(name).map(|it| match it.as_str() {
            angle @ (r"\<" | r"\>") => angle[1..].to_owned(),
            escape if escape.starts_with('\\') => escape.to_owned(),
            plain => regex::escape(plain),
        })
    };
    match (character("low"), character("high")) {
        (Some(low), Some(high)) => format!("{low}-{high}"),
        (low, _) => low.unwrap_or_else(|| member[0].to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_compiles_or_fails_and_once_quoted_matches_itself(text in r"[\[\]\\{}()<>^&~:,.*Qpxw1é-]{0,12}") {
            drop(compile(&text));
            let quoted = compile(&format!(r"^\Q{text}\E$")).unwrap();
            prop_assert!(quoted.is_match(&text));
        }
    }

    #[test]
    fn what_go_takes_literally_is_literal() {
        for (pattern, hit, miss) in [
            (r#"^{"groups".*}$"#, r#"{"groups":1}"#, "groups"),
            (r"^\Qa.b\E.\Q(", "a.b!(", "axb!("),
            (r"^\<a{,2}\>", "<a{,2}>", "a"),
            (r"^a{2}\p{Greek}\x{41}\{\\{", r"aaβA{\{", "a{2}"),
            (r"^[\w-.]+$", "a-b.c", "a/b"),
            (r"^[a[][b&&c][+--]$", "[&,", "a&."),
            (r"^[^]a][]{][[:digit:]\x41-\x{43}\<-]+$", "b]1B<-", "]]1"),
        ] {
            let compiled = compile(pattern).unwrap();
            assert!(compiled.is_match(hit) && !compiled.is_match(miss), "{pattern}");
        }
        assert!(compile("(").is_err());
    }
}
