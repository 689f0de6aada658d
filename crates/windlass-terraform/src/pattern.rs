//! Regular expressions, which configurations write for Go.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// In turn: quoted text, what Go reads as a literal and we would not, and what must be passed over whole.
static TOKEN: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r"(?s)\\Q(?<quoted>.*?)(?:\\E|\z)|\\(?<angle>[<>])|\\[pPx]\{[^}]*\}|\\.|\{[0-9]+(?:,[0-9]*)?\}|(?<brace>\{)",
    )
});

pub fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    let translate = |token: &Captures<'_>| {
        let literal = ["quoted", "angle", "brace"].into_iter().find_map(|name| token.name(name));
        literal.map_or_else(|| token[0].to_owned(), |text| regex::escape(text.as_str()))
    };
    Regex::new(&TOKEN.as_ref().map_err(Clone::clone)?.replace_all(pattern, translate))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_go_takes_literally_is_literal() {
        for (pattern, hit, miss) in [
            (r#"^{"groups".*}$"#, r#"{"groups":1}"#, "groups"),
            (r"^\Qa.b\E.\Q(", "a.b!(", "axb!("),
            (r"^\<a{,2}\>", "<a{,2}>", "a"),
            (r"^a{2}\p{Greek}\x{41}\{\\{", r"aaβA{\{", "a{2}"),
        ] {
            let compiled = compile(pattern).unwrap();
            assert!(compiled.is_match(hit) && !compiled.is_match(miss), "{pattern}");
        }
        assert!(compile("(").is_err());
    }
}
