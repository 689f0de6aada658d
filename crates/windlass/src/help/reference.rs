//! The command reference, as Markdown.

use clap::{Arg, ArgAction, Command};

use super::{examples, join};

const INTRODUCTION: &str = "\
# Command reference

<!-- Generated from the code: cargo run -- reference > docs/commands.md -->

`windlass COMMAND --help` prints the same. [The command line](cli.md) explains stacks, configuration, variables and exit
codes. The examples assume a project `shop` with the stacks `dev` and `staging`, and manifests in `k8s/`.
";
const TABLE: &str = "\n| Argument | Meaning |\n|---|---|\n";

/// Flags with a heading that several commands take are listed once, under that heading.
struct Shared(Vec<(String, Vec<String>)>);

impl Shared {
    fn of(root: &Command) -> Self {
        let mut groups: Vec<(String, Vec<String>)> = Vec::new();
        let rows: Vec<_> =
            root.get_subcommands().flat_map(arguments).map(|it| (it.get_help_heading(), row(it))).collect();
        for (heading, row) in rows.iter().filter(|one| rows.iter().filter(|other| one == other).count() > 1) {
            let Some(heading) = heading else { continue };
            match groups.iter_mut().find(|(known, _)| known == heading) {
                Some((_, rows)) if rows.contains(row) => {}
                Some((_, rows)) => rows.push(row.clone()),
                None => groups.push(((*heading).to_owned(), vec![row.clone()])),
            }
        }
        Self(groups)
    }

    fn holds(&self, arg: &Arg) -> bool {
        self.0.iter().any(|(heading, rows)| Some(&**heading) == arg.get_help_heading() && rows.contains(&row(arg)))
    }

    /// A link to each group, with the flags that the command takes if those are not all.
    fn links(&self, taken: &[&Arg]) -> Vec<String> {
        let link = |(heading, rows): &(String, Vec<String>)| {
            let taken = taken.iter().filter(|arg| arg.get_help_heading() == Some(heading));
            let names: Vec<_> = taken.filter_map(|arg| Some(format!("`--{}`", arg.get_long()?))).collect();
            let link = format!("[{heading}](#{})", anchor(heading));
            match names.len() {
                0 => None,
                count if count == rows.len() => Some(link),
                _ => Some(format!("{link} ({})", names.join(", "))),
            }
        };
        self.0.iter().filter_map(link).collect()
    }
}

pub fn markdown(mut root: Command) -> String {
    root.build();
    let shared = Shared::of(&root);
    let mut text = format!("{INTRODUCTION}{}\n| Command | What it does |\n|---|---|\n", example_block(""));
    for child in children(&root) {
        text += &format!("| [`{0}`](#windlass-{0}) | {1} |\n", child.get_name(), about(child));
    }
    text += "\n## Shared options\n\nEvery command takes the global options. A subcommand takes its parent's `--stack` and `--app` too.\n";
    text.extend(shared.0.iter().map(|(heading, rows)| format!("\n### {heading}\n{TABLE}{}", rows.concat())));
    text.extend(children(&root).map(|child| section(child, &root, child.get_name(), &shared)));
    text
}

fn section(command: &Command, parent: &Command, path: &str, shared: &Shared) -> String {
    let level = if path.contains(' ') { "###" } else { "##" };
    let mut text = format!("\n{level} windlass {path}\n\n{}.", about(command));
    let aliases: Vec<_> = command.get_all_aliases().map(|alias| format!("`{alias}`")).collect();
    if !aliases.is_empty() {
        text += &format!(" Also called {}.", aliases.join(", "));
    }
    let is_inherited = |arg: &&Arg| arg.is_global_set() && parent.get_arguments().any(|it| it.get_id() == arg.get_id());
    let (common, mut own): (Vec<_>, Vec<_>) =
        arguments(command).filter(|arg| !is_inherited(arg)).partition(|arg| shared.holds(arg));
    if !common.is_empty() {
        text += &format!(" Shared options: {}.", shared.links(&common).join(", "));
    }
    text += "\n";
    if !own.is_empty() {
        own.sort_by_key(|arg| !arg.is_positional());
        text += TABLE;
        text.extend(own.into_iter().map(row));
    }
    text += &example_block(path);
    text.extend(children(command).map(|child| section(child, command, &join(path, child.get_name()), shared)));
    text
}

fn example_block(path: &str) -> String {
    examples(path).map(|examples| format!("\n```sh\n{examples}\n```\n")).unwrap_or_default()
}

fn children(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|child| !child.is_hide_set() && child.get_name() != "help")
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set() && !matches!(arg.get_action(), ArgAction::Help))
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-")
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let mut meaning = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values();
        let choices: Vec<_> = choices.iter().filter(|it| !it.is_hide_set()).map(|it| it.get_name()).collect();
        if !choices.is_empty() && !arg.is_hide_possible_values_set() {
            meaning += &format!(" [one of: {}]", choices.join(", "));
        }
        meaning.extend(arg.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    meaning.extend(arg.get_env().map(|name| format!(" [variable: `{}`]", name.display())));
    format!("| {short}`{arg}` | {} |\n", meaning.replace('|', "\\|"))
}
