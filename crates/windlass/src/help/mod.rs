//! What is made from the definitions of the commands: `--help`, the reference and shell completions.

mod reference;

use clap::{Command, CommandFactory, ValueEnum};
use clap_complete::Shell;

use crate::args::Cli;
use crate::error::Error;
use crate::stdio;

/// Sections that each start with a command's name in brackets. A test runs them as the reference prints them.
const EXAMPLES: &str = include_str!("examples.txt");

#[derive(clap::Args)]
pub struct CompletionArgs {
    /// The shell to complete in
    shell: CompletedShell,
}

#[derive(Clone, Copy, ValueEnum)]
enum CompletedShell {
    Bash,
    Zsh,
    Fish,
}

/// The commands with their examples.
pub fn command() -> Command {
    with_examples(Cli::command(), "")
}

pub fn print_reference() -> Result<(), Error> {
    stdio::write_line(reference::markdown(Cli::command()).trim_end())
}

pub fn print_completion(args: &CompletionArgs) -> Result<(), Error> {
    let shell = match args.shell {
        CompletedShell::Bash => Shell::Bash,
        CompletedShell::Zsh => Shell::Zsh,
        CompletedShell::Fish => Shell::Fish,
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut without_hidden(&Cli::command()), "windlass", &mut script);
    stdio::write_line(String::from_utf8_lossy(&script).trim_end())
}

/// `path` is the command's words after `windlass`.
fn examples(path: &str) -> Option<&'static str> {
    let (_, rest) = EXAMPLES.split_once(&format!("[{path}]\n"))?;
    rest.split("\n[").next().map(str::trim)
}

pub fn join(path: &str, name: &str) -> String {
    format!("{path} {name}").trim_start().to_owned()
}

fn with_examples(mut command: Command, path: &str) -> Command {
    if let Some(examples) = examples(path) {
        let heading = *command.get_styles().get_header();
        let lines: String = examples.lines().map(|line| format!("\n  {line}")).collect();
        command = command.after_help(format!("{heading}Examples:{heading:#}{lines}"));
    }
    command.mut_subcommands(|child| {
        let path = join(path, child.get_name());
        with_examples(child, &path)
    })
}

/// The generated scripts would offer what is hidden too.
fn without_hidden(command: &Command) -> Command {
    let keep = |text: &str| &*text.to_owned().leak();
    Command::new(keep(command.get_name()))
        .about(command.get_about().cloned().unwrap_or_default())
        .visible_aliases(command.get_visible_aliases().map(keep))
        .args(command.get_arguments().filter(|arg| !arg.is_hide_set()).cloned())
        .subcommands(command.get_subcommands().filter(|child| !child.is_hide_set()).map(without_hidden))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visible(command: &Command, path: &str) -> Vec<(String, Command)> {
        let children = command.get_subcommands().filter(|child| !child.is_hide_set());
        let below = children.flat_map(|child| visible(child, &join(path, child.get_name())));
        [(path.to_owned(), command.clone())].into_iter().chain(below).collect()
    }

    /// An argument that names a hidden one, as in `conflicts_with`, would make the generator panic.
    #[test]
    fn the_commands_are_whole_without_what_is_hidden() {
        without_hidden(&Cli::command()).debug_assert();
    }

    #[test]
    fn every_command_has_examples_and_every_argument_has_help() {
        let commands = visible(&Cli::command(), "");
        let mut lacking = Vec::new();
        for (path, command) in &commands {
            let is_shown = examples(path).is_some_and(|it| it.contains(&format!("windlass {path}")));
            lacking.extend((!is_shown).then(|| format!("`{path}` has no example in examples.txt")));
            let bare = command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_help().is_none());
            lacking.extend(bare.map(|arg| format!("`{}` of `{path}` has no help", arg.get_id())));
        }
        assert!(lacking.is_empty(), "{lacking:#?}");
        let sections = EXAMPLES.lines().filter(|line| line.starts_with('[')).count();
        assert_eq!(sections, commands.len(), "examples.txt has a section for no command");
    }
}
