//! The syntax of `${name.key[0]["other key"]}` within a string.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Accessor {
    Key(String),
    Index(usize),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(String),
    Access { name: String, path: Vec<Accessor>, written: &'a str },
}

pub fn split(mut rest: &str) -> Result<Vec<Piece<'_>>, &'static str> {
    let (mut pieces, mut text) = (Vec::new(), String::new());
    while let Some(start) = rest.find('$') {
        text.push_str(&rest[..start]);
        rest = &rest[start..];
        let Some(inside) = rest.strip_prefix("${") else {
            text.push('$');
            rest = rest.strip_prefix("$$").unwrap_or(&rest[1..]);
            continue;
        };
        let (mut path, after) = accessors(inside)?;
        let Some(Accessor::Key(name)) = (!path.is_empty()).then(|| path.remove(0)) else {
            return Err("`${` must be followed by a name");
        };
        pieces.extend((!text.is_empty()).then(|| Piece::Text(std::mem::take(&mut text))));
        pieces.push(Piece::Access { name, path, written: &rest[..rest.len() - after.len()] });
        rest = after;
    }
    text.push_str(rest);
    pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
    Ok(pieces)
}

/// Reads as far as the closing brace, and returns what follows it too.
fn accessors(mut rest: &str) -> Result<(Vec<Accessor>, &str), &'static str> {
    const UNCLOSED: &str = "`${` is never closed; write `$${` for these two characters themselves";
    let mut path = Vec::new();
    loop {
        rest = rest.trim_start_matches('.');
        if let Some(after) = rest.strip_prefix('}') {
            return Ok((path, after));
        } else if let Some(quoted) = rest.strip_prefix("[\"") {
            let mut quotes = quoted.match_indices('"').map(|(index, _)| index);
            let end = quotes.find(|&index| !quoted[..index].ends_with('\\')).ok_or("a quoted key is never closed")?;
            path.push(Accessor::Key(quoted[..end].replace("\\\"", "\"")));
            rest = quoted[end + 1..].strip_prefix(']').ok_or("a quoted key must be followed by `]`")?;
        } else if let Some(subscript) = rest.strip_prefix('[') {
            let index = subscript.split_once(']').and_then(|(index, after)| Some((index.parse().ok()?, after)));
            let (index, after) = index.ok_or("`[...]` must hold an index from 0, or a key in double quotes")?;
            path.push(Accessor::Index(index));
            rest = after;
        } else {
            let (key, after) = rest.split_at(rest.find(['.', '[', '}']).ok_or(UNCLOSED)?);
            path.push(Accessor::Key(key.to_owned()));
            rest = after;
        }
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
        fn escaped_text_and_a_quoted_key_read_back(text in r#"[$\{}\[\]."aé]{1,8}"#, key in r#"[$\{}\[\]."aé]{0,8}"#) {
            let written = format!("${{name[\"{}\"][3]}}", key.replace('"', "\\\""));
            let source = text.replace('$', "$$") + &written;
            let path = vec![Accessor::Key(key), Accessor::Index(3)];
            let access = Piece::Access { name: "name".into(), path, written: &written };
            prop_assert_eq!(split(&source).unwrap(), [Piece::Text(text), access]);
        }
    }
}
