//! Values in the YAML shape that users write, with a bare `[secret]` or `[unknown]` for what cannot be shown.

use std::borrow::Cow;

use windlass_model::{ARCHIVE_SIGNATURE, ASSET_SIGNATURE, Map, REFERENCE_SIGNATURE, SIGNATURE_KEY, Urn, Value};

use super::style::{is_unprintable, printable};

/// Where a value stands in its parent.
#[derive(Clone, Copy)]
pub enum Slot<'a> {
    Root,
    Key(&'a str),
    Item,
}

pub fn lines(slot: Slot, value: &Value, show_secrets: bool) -> Vec<String> {
    let mut writer = Writer { lines: Vec::new(), show_secrets };
    writer.value(0, slot, value);
    writer.lines
}

/// What says which thing this is comes first, and the rest by alphabet.
pub fn ordered(members: &Map) -> impl Iterator<Item = (&String, &Value)> {
    const FIRST: [&str; 4] = ["apiVersion", "kind", "name", "metadata"];
    let first = FIRST.iter().filter_map(|key| members.iter().find(|(name, _)| name == key));
    first.chain(members.iter().filter(|(key, _)| !FIRST.contains(&key.as_str())))
}

struct Writer {
    lines: Vec<String>,
    show_secrets: bool,
}

impl Writer {
    fn value(&mut self, indent: usize, slot: Slot, value: &Value) {
        match if self.show_secrets { value.reveal() } else { value } {
            Value::Object(members) if !members.is_empty() => match special(members) {
                Some(label) => self.line(indent, slot, &printable(&label)),
                None => self.collection(indent, slot, ordered(members).map(|(key, member)| (Slot::Key(key), member))),
            },
            Value::Array(items) if !items.is_empty() => {
                self.collection(indent, slot, items.iter().map(|item| (Slot::Item, item)));
            }
            Value::String(text) if text.trim().contains('\n') || is_one_ended_line(text) => {
                self.block(indent, slot, text);
            }
            Value::String(text) => self.line(indent, slot, &string(text)),
            other => self.line(indent, slot, &other.to_string()),
        }
    }

    fn line(&mut self, indent: usize, slot: Slot, text: &str) {
        self.lines.push(match slot {
            Slot::Root => text.to_owned(),
            Slot::Key(key) => format!("{:indent$}{}: {text}", "", string(key)),
            Slot::Item => format!("{:indent$}- {text}", ""),
        });
    }

    fn collection<'a>(&mut self, indent: usize, slot: Slot, children: impl Iterator<Item = (Slot<'a>, &'a Value)>) {
        if let Slot::Key(key) = slot {
            self.lines.push(format!("{:indent$}{}:", "", string(key)));
        }
        let first = self.lines.len();
        let inner = if matches!(slot, Slot::Root) { indent } else { indent + 2 };
        children.for_each(|(slot, child)| self.value(inner, slot, child));
        if let Slot::Item = slot {
            self.lines[first].replace_range(indent..=indent, "-");
        }
    }

    fn block(&mut self, indent: usize, slot: Slot, text: &str) {
        let indentation = if text.trim_start_matches('\n').starts_with(' ') { "2" } else { "" };
        let (body, chomping) = match text.strip_suffix('\n') {
            Some(body) if body.ends_with('\n') => (body, "+"),
            Some(body) => (body, ""),
            None => (text, "-"),
        };
        self.line(indent, slot, &format!("|{indentation}{chomping}"));
        self.lines.extend(body.split('\n').map(|line| match line {
            "" => String::new(),
            line => format!("{:indent$}  {}", "", printable(line)),
        }));
    }
}

/// An asset or archive by its place and the start of its hash, and a reference by its resource.
fn special(members: &Map) -> Option<String> {
    let plain = |key| members.get(key).filter(|value| !value.is_secret()).and_then(Value::as_str);
    let kind = match plain(SIGNATURE_KEY)? {
        ASSET_SIGNATURE => "asset",
        ARCHIVE_SIGNATURE => "archive",
        REFERENCE_SIGNATURE => {
            let urn: Urn = plain("urn")?.parse().ok()?;
            return Some(format!("[resource {} {}]", urn.type_token(), urn.name()));
        }
        _ => return None,
    };
    let words = [Some(kind), plain("path").or(plain("uri")), plain("hash").and_then(|hash| hash.get(..7))];
    Some(format!("[{}]", words.into_iter().flatten().collect::<Vec<_>>().join(" ")))
}

/// What a block of one line reads as.
fn is_one_ended_line(text: &str) -> bool {
    text.ends_with('\n') && !text.trim().is_empty()
}

/// Quoted where YAML would read it as something else, so that `"80"` and `80` can be told apart.
pub fn string(text: &str) -> Cow<'_, str> {
    if is_plain(text) { text.into() } else { printable(&serde_json::Value::from(text).to_string()).into_owned().into() }
}

fn is_plain(text: &str) -> bool {
    const WORDS: [&str; 11] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null", "-.inf", "-"];
    let has_syntax = text.ends_with([' ', ':'])
        || [": ", " #", "\t"].iter().any(|syntax| text.contains(syntax))
        || ["- ", "---"].iter().any(|syntax| text.starts_with(syntax));
    let has_type = WORDS.iter().any(|word| word.eq_ignore_ascii_case(text)) || looks_numeric(text);
    text.starts_with(|first: char| first.is_alphanumeric() || "/_-$".contains(first))
        && !(has_syntax || has_type || text.contains(is_unprintable))
}

/// Numbers in any base, dates and times; but not `500m` or `10.0.0.1`.
fn looks_numeric(text: &str) -> bool {
    let digits = text.trim_start_matches('-');
    ["0x", "0o", "0b"].iter().any(|base| digits.starts_with(base))
        || (digits.starts_with(|first: char| first.is_ascii_digit() || first == '.')
            && digits.chars().all(|character| character.is_ascii_digit() || "_+-.:eETZ".contains(character))
            && digits.matches('.').count() < 2)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn yaml(value: impl Into<Value>, show_secrets: bool) -> String {
        lines(Slot::Root, &value.into(), show_secrets).join("\n")
    }

    #[test]
    fn nests_as_users_write_it() {
        let value = json!({"a": {}, "list": [{"name": "web", "ports": [80]}, [1, 2], null, []], "text": "x\n\ny\n"});
        let expected = "\
a: {}
list:
  - name: web
    ports:
      - 80
  - - 1
    - 2
  - null
  - []
text: |
  x

  y";
        assert_eq!(yaml(value, false), expected);
    }

    #[test]
    fn a_block_says_how_its_text_starts_and_ends() {
        assert_eq!(yaml("a\r\nb", false), "|-\n  a\\r\n  b");
        assert_eq!(yaml(" a\n\n", false), "|2+\n   a\n");
        assert_eq!(yaml("\n", false), r#""\n""#);
    }

    #[test]
    fn quotes_only_what_would_read_differently() {
        for plain in ["nginx:1.27", "500m", "10.0.0.1", "--port=80", "/healthz", "http://a/b#c", "two words"] {
            assert_eq!(string(plain), plain);
        }
        for odd in ["", "80", "-1.5", "1e3", "0x1F", "No", "null", "2026-01-02", "a: b", "a ", "*", "[secret]"] {
            assert_eq!(string(odd), format!("\"{odd}\""));
        }
        assert_eq!(string("a\x1b\u{9b}"), r#""a\u001b\u009b""#);
    }

    #[test]
    fn assets_archives_and_references_take_one_line() {
        let value = json!([
            {SIGNATURE_KEY: ASSET_SIGNATURE, "path": "a.txt", "hash": "0123456789"},
            {SIGNATURE_KEY: ARCHIVE_SIGNATURE, "assets": {}, "hash": "abcdef0123"},
            {SIGNATURE_KEY: REFERENCE_SIGNATURE, "urn": "urn:pulumi:s::p::a:b:C::web"},
        ]);
        assert_eq!(yaml(value, false), "- [asset a.txt 0123456]\n- [archive abcdef0]\n- [resource a:b:C web]");
    }

    #[test]
    fn secrets_and_unknowns_are_marked_at_any_depth() {
        let items = vec![Value::from(json!({"k": "v"})).into_secret(), Value::Unknown, Value::Unknown.into_secret()];
        let value = Value::Object(Map::from([("a".into(), Value::Array(items))]));
        assert_eq!(yaml(value.clone(), false), "a:\n  - [secret]\n  - [unknown]\n  - [unknown]");
        assert_eq!(yaml(value, true), "a:\n  - k: v\n  - [unknown]\n  - [unknown]");
    }
}
