//! Questions to the user, and data for scripts.

use std::fs::{File, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crate::display::{self, Suspender};
use crate::env_vars;
use crate::error::{Error, IoContext};

#[derive(Clone)]
pub struct Console {
    interactive: bool,
    display: Arc<Mutex<Option<Suspender>>>,
}

impl Console {
    pub fn new(non_interactive: bool) -> Self {
        let has_terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
        let unattended =
            env_vars::is_on(env_vars::CI) || env_vars::text(env_vars::TERM).is_some_and(|term| term == "dumb");
        Self { interactive: has_terminal && !unattended && !non_interactive, display: Arc::default() }
    }

    pub fn is_interactive(&self) -> bool {
        self.interactive
    }

    /// Names the display that must give way to a question.
    pub fn share_with(&self, display: Suspender) {
        *self.display.lock().unwrap_or_else(PoisonError::into_inner) = Some(display);
    }

    pub fn exclusively<T>(&self, dialogue: impl FnOnce() -> T) -> T {
        let display = self.display.lock().unwrap_or_else(PoisonError::into_inner).clone();
        match display {
            Some(display) => display.suspend(dialogue),
            None => dialogue(),
        }
    }

    /// Whether to ask for confirmation. It is an error if that is needed and there is nobody to ask.
    pub fn needs_confirmation(&self, yes: bool) -> Result<bool, Error> {
        match yes || env_vars::is_on(env_vars::SKIP_CONFIRMATIONS) {
            false if !self.interactive => {
                Err(Error::Usage("--yes must be passed in to proceed when running in non-interactive mode".to_owned()))
            }
            approved => Ok(!approved),
        }
    }
}

pub fn ask(question: &str) -> Result<String, Error> {
    let mut answer = String::new();
    write!(io::stderr(), "{} ", display::printable(question))
        .and_then(|()| io::stdin().read_line(&mut answer))
        .cannot("read the answer")?;
    Ok(without_line_ending(&answer).to_owned())
}

pub fn ask_hidden(question: &str) -> Result<String, Error> {
    rpassword::prompt_password(format!("{question} ")).cannot("read the answer")
}

pub fn confirm(question: &str) -> Result<bool, Error> {
    Ok(matches!(ask(&format!("{question} [y/N]"))?.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn without_line_ending(text: &str) -> &str {
    text.strip_suffix('\n').map_or(text, |line| line.strip_suffix('\r').unwrap_or(line))
}

/// Data on stdout, byte for byte unless a terminal would obey it. A reader that has seen enough is no error.
pub fn write_line(text: &str) -> Result<(), Error> {
    if io::stdout().is_terminal() {
        display::print_line(text);
        return Ok(());
    }
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.cannot("write to standard output"),
    }
}

pub fn write_json(value: &serde_json::Value) -> Result<(), Error> {
    write_line(&format!("{value:#}"))
}

pub fn write_table<const N: usize>(indent: &str, header: [&str; N], rows: Vec<[String; N]>) -> Result<(), Error> {
    // People read a table, also through a pager or in a log.
    let rows = rows.into_iter().map(|row| row.map(|cell| display::printable(&cell).into_owned()));
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count());
        let leading: String = row.iter().zip(widths).take(N - 1).map(padded).collect();
        format!("{indent}{leading}{}", row[N - 1])
    };
    write_line(&rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}

/// What [`write_line`] would print, in a file. It is made private, because state and manifests are sensitive.
pub fn write_file(path: &Path, text: &str) -> Result<(), Error> {
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    let write = |mut file: File| {
        if file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        writeln!(file, "{text}")
    };
    file.and_then(write).cannot(format!("write {}", path.display()))
}
