//! `stack output`.

use serde_json::Value as Json;
use windlass_model::{Map, Value};

use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

/// Without `show_secrets` each secret reads `[secret]`, and no passphrase is needed.
pub fn read(workspace: &Workspace, show_secrets: bool, console: &Console) -> Result<Map, Error> {
    let (stack, backend) = (workspace.existing_stack()?, workspace.backend()?);
    let sealed = backend.read_sealed(&stack)?.outputs().cloned().unwrap_or_default();
    if !show_secrets || !sealed.values().any(Value::contains_secret) {
        return Ok(sealed);
    }
    Ok(backend.read(&stack, &workspace.keyring(&stack, console))?.outputs().cloned().unwrap_or_default())
}

pub fn print(outputs: &Map, name: Option<&str>, json: bool) -> Result<(), Error> {
    if let Some(name) = name {
        let value = find(outputs, name)?;
        return if json { stdio::write_json(&to_json(value)) } else { stdio::write_line(&to_text(value)) };
    }
    if json {
        return stdio::write_json(&outputs.iter().map(|(name, value)| (name, to_json(value))).collect::<Json>());
    }
    stdio::write_line(&format!("Current stack outputs ({}):", outputs.len()))?;
    if outputs.is_empty() {
        return stdio::write_line("    No output values currently in this stack");
    }
    let rows = outputs.iter().map(|(name, value)| [name.clone(), to_text(value)]);
    stdio::write_table("    ", ["OUTPUT", "VALUE"], rows.collect())
}

/// A shell evaluates these lines, so a name that is no variable's is refused before any is printed.
pub fn for_shell(outputs: &Map, name: Option<&str>) -> Result<(), Error> {
    let names = name.map_or_else(|| outputs.keys().map(String::as_str).collect(), |name| vec![name]);
    let lines = names.into_iter().map(|name| assignment(name, &to_text(find(outputs, name)?)));
    lines.collect::<Result<Vec<_>, _>>()?.iter().try_for_each(|line| stdio::write_line(line))
}

fn assignment(name: &str, value: &str) -> Result<String, Error> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !name.starts_with(|c: char| !c.is_ascii_digit()) || !name.chars().all(is_word) {
        return Err(Error::Failed(format!(
            "the output '{name}' cannot be a shell variable; name another, or use --json"
        )));
    }
    Ok(match value.chars().all(|c| is_word(c) || "-./:@".contains(c)) {
        true => format!("{name}={value}"),
        false => format!("{name}='{}'", value.replace('\'', r"'\''")),
    })
}

fn find<'a>(outputs: &'a Map, name: &str) -> Result<&'a Value, Error> {
    outputs.get(name).ok_or_else(|| {
        Error::hinted(
            format!("current stack does not have output property '{name}'"),
            "`windlass stack output` lists the outputs",
        )
    })
}

fn to_json(value: &Value) -> Json {
    value.to_json().unwrap_or_default()
}

fn to_text(value: &Value) -> String {
    value.as_str().map_or_else(|| to_json(value).to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_takes_every_value_as_text_and_gets_no_odd_name() {
        assert_eq!(assignment("url", "http://a/b").unwrap(), "url=http://a/b");
        assert_eq!(assignment("_a1", "it's $(x)\n~").unwrap(), "_a1='it'\\''s $(x)\n~'");
        assert!(["", "1a", "a-b", "a;b", "$(x)"].iter().all(|name| assignment(name, "").is_err()));
    }
}
