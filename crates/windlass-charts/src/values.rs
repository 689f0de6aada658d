//! A chart's values.

use std::fmt::Write;
use std::path::Path;

use serde_json::Value;

use crate::run::Run;
use crate::{Content, Result};

/// One layer of values. Later layers win, but as in Helm every `Set` wins over every document.
#[derive(Clone)]
pub enum Values {
    Yaml(Content),
    Json(Value),
    /// `a.b=1,c=2`. Helm takes it only as an argument, so it is for what the user typed as one of ours.
    Set(SetForm, String),
}

/// Helm's `--set`, `--set-string`, `--set-file`, `--set-json` and `--set-literal`.
#[derive(Clone, Copy, Debug)]
pub enum SetForm {
    Typed,
    String,
    File,
    Json,
    Literal,
}

impl SetForm {
    fn flag(self) -> &'static str {
        match self {
            Self::Typed => "set",
            Self::String => "set-string",
            Self::File => "set-file",
            Self::Json => "set-json",
            Self::Literal => "set-literal",
        }
    }
}

pub(crate) fn pass(run: &mut Run, layers: &[Values], folder: &Path) -> Result<()> {
    for (index, layer) in layers.iter().enumerate() {
        let (name, text) = match layer {
            Values::Set(form, text) => {
                run.option(form.flag(), text);
                continue;
            }
            Values::Yaml(content) => {
                // Helm names the file in its errors.
                let name = if let Content::Path(path) = content { path.file_name() } else { None };
                let text = encoding_rs::UTF_8.decode(&content.read(folder)?).0.into_owned();
                (name.map(|name| name.to_string_lossy()), text)
            }
            Values::Json(value) => (None, as_yaml(value)),
        };
        let path = run.scratch.write(&format!("{index}/{}", name.as_deref().unwrap_or("values.yaml")), text)?;
        run.list_option("values", &path.to_string_lossy());
    }
    Ok(())
}

/// JSON is YAML, but for some characters that YAML refuses or takes for a line break.
fn as_yaml(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                // Writing to a string cannot fail.
                let _ = write!(text, "\\u{:04x}", u32::from(character));
            }
            _ => text.push(character),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn characters_that_yaml_would_change_are_escaped() {
        assert_eq!(as_yaml(&json!({"a": "é\u{85}\u{7f}\n"})), r#"{"a":"é\u0085\u007f\n"}"#);
    }
}
