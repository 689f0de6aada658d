//! Parses arguments as Pulumi does, and answers for the commands and flags of Pulumi's that Windlass lacks.

use std::env;

use clap::builder::BoolishValueParser;
use clap::error::ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand};
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches};

use crate::args::Cli;
use crate::error::Error;
use crate::help::{self, join};
use crate::{display, env_vars};

/// Flags as `name`, `name/s` with a short form, and with a final `=` if they take a value or `?` if they may.
struct Lacking {
    commands: &'static [&'static str],
    flags: &'static str,
    /// Why going on without the flag would be wrong. `None` if it is harmless.
    refusal: Option<&'static str>,
}

const RUNS: &[&str] = &["preview", "up", "refresh", "destroy", "import"];
const EVERY_COMMAND: &[&str] = &[""];

const fn harmless(commands: &'static [&'static str], flags: &'static str) -> Lacking {
    Lacking { commands, flags, refusal: None }
}

const fn refused(commands: &'static [&'static str], flags: &'static str, reason: &'static str) -> Lacking {
    Lacking { commands, flags, refusal: Some(reason) }
}

const FLAGS: &[Lacking] = &[
    harmless(
        EVERY_COMMAND,
        "emoji/e logflow logtostderr verbose/v= tracing= tracing-header= otel-traces= profiling= memprofilerate= \
         disable-integrity-checking",
    ),
    refused(EVERY_COMMAND, "fully-qualify-stack-names/Q", "`stack ls --all` prints full names"),
    harmless(
        RUNS,
        "suppress-permalink? suppress-progress show-config show-reads urns \
         show-replacement-steps show-policy-remediations show-full-output skip-plugin-pre-install neo copilot \
         neo-task-on-failure skip-config-validation",
    ),
    harmless(&["refresh"], "skip-pending-creates clear-pending-creates"),
    harmless(&["stack rm"], "remove-backups"),
    harmless(&["new"], "offline/o template-mode/t"),
    harmless(&["about"], "transitive/t"),
    harmless(&["stack init"], "yes/y"),
    harmless(&["config", "config get"], "open"),
    harmless(&["plugin install"], "parallel="),
    harmless(&["install"], "parallel= reinstall no-plugins"),
    refused(RUNS, "policy-pack= policy-pack-config=", "Windlass does not run policy packs"),
    refused(RUNS, "plan= save-plan= strict", "Windlass has no saved plans"),
    refused(RUNS, "ignore-protect", "run `windlass state unprotect` first"),
    refused(RUNS, "attach-debugger? remote import-file= import-pending-creates=", "run the command without it"),
    refused(RUNS, "override-env=", "Windlass does not read Pulumi ESC"),
    refused(RUNS, "output=", "use `--json`"),
    refused(&["stack ls", "stack history", "stack tag ls", "plugin ls", "whoami", "about"], "output=", "use `--json`"),
    refused(&["stack"], "output=", "use `stack export`, or `stack output --json`"),
    refused(&["plugin ls"], "project/p", "only a run finds out which plugins a program needs"),
    refused(
        &["import"],
        "file/f= from= parent= provider= properties= generate-resources=",
        "import one object at a time, or use the `import` option in the program",
    ),
    refused(&["new"], "runtime-options=", "set `runtime.options` in Pulumi.yaml afterwards"),
    refused(&["new"], "ai= language= remote-stack-config", "run the command without it"),
    refused(&["stack init"], "teams= remote-config", "run the command without it"),
    refused(&["stack ls"], "organization/o=", "a backend has only one organization"),
    refused(
        &["login"],
        "default-org= insecure interactive oidc-token= oidc-org= oidc-team= oidc-user= oidc-expiration=",
        "it is for Pulumi Cloud",
    ),
    refused(&["install"], "use-language-version-tools", "put the right Node or Python on PATH"),
];

const COMMANDS: &[(&str, &str)] = &[
    (
        "",
        "api console convert convert-trace deployment do env events gen-markdown \
         generate-cli-spec insights logs neo org package policy project replay-events schema template view-trace watch",
    ),
    ("stack", "drift get schedule webhook"),
    ("state", "edit get move mv repair taint untaint upgrade"),
    ("stack history", "events"),
    ("config", "env"),
    ("plugin", "run"),
    ("about", "env"),
];

/// Exits for `--help` and for arguments that Pulumi would not take either.
pub fn parse() -> Result<Cli, Error> {
    let matches = match widen(Cli::command(), "").try_get_matches() {
        Ok(matches) => matches,
        // Help reads better without the `=true` forms and a variable for every flag.
        Err(error) if matches!(error.kind(), DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand) => {
            help::command().try_get_matches().err().unwrap_or(error).exit()
        }
        Err(error) => error.exit(),
    };
    check(&matches, "")?;
    Ok(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()))
}

fn lacking_flags(path: &str) -> impl Iterator<Item = (Arg, Option<&'static str>)> {
    let rows = FLAGS.iter().filter(move |row| row.commands.contains(&path));
    rows.flat_map(|row| row.flags.split_whitespace().map(|spec| (hidden_flag(spec), row.refusal)))
}

fn hidden_flag(spec: &'static str) -> Arg {
    let names = spec.trim_end_matches(['=', '?']);
    let (long, short) = names.split_once('/').unwrap_or((names, ""));
    let flag = Arg::new(long).long(long).short(short.chars().next()).hide(true);
    match &spec[names.len()..] {
        "=" => flag.action(ArgAction::Append).allow_hyphen_values(true),
        "?" => flag.num_args(0..=1).require_equals(true).default_missing_value("true"),
        _ => flag.action(ArgAction::SetTrue),
    }
}

fn lacking_commands(path: &str) -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().filter(move |(parent, _)| *parent == path).flat_map(|(_, names)| names.split_whitespace())
}

fn widen(command: Command, path: &str) -> Command {
    let rest = || Arg::new("rest").num_args(0..).trailing_var_arg(true).allow_hyphen_values(true);
    command
        .args_override_self(true)
        .args(lacking_flags(path).map(|(flag, _)| flag.global(path.is_empty())))
        .mut_args(with_pulumi_forms)
        .mut_subcommands(|child| {
            let path = join(path, child.get_name());
            widen(child, &path)
        })
        .subcommands(
            lacking_commands(path).map(|name| Command::new(name).hide(true).disable_help_flag(true).arg(rest())),
        )
}

/// Any switch can be written `--switch=false`, and any flag as a variable.
fn with_pulumi_forms(mut arg: Arg) -> Arg {
    let Some(long) = arg.get_long() else { return arg };
    let variable = format!("{}{}", env_vars::OPTION_PREFIX, long.to_uppercase().replace('-', "_"));
    if env_vars::text(&variable).is_some() {
        arg = arg.env(&*variable.leak());
    } else if arg.get_env().is_some_and(|name| env::var_os(name).is_some_and(|value| value.is_empty())) {
        arg = arg.env(None);
    }
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    let switch = arg.action(ArgAction::Set).value_parser(BoolishValueParser::new()).value_name("BOOL");
    switch.num_args(0..=1).require_equals(true).default_missing_value("true").default_value("false")
}

fn check(matches: &ArgMatches, path: &str) -> Result<(), Error> {
    for (flag, refusal) in lacking_flags(path) {
        let name = flag.get_id().as_str();
        // `whoami` has a `--verbose` of its own.
        if name == "verbose" && matches.subcommand_name() == Some("whoami") {
            continue;
        }
        let is_switch = matches!(flag.get_action(), ArgAction::SetTrue);
        let is_given = if is_switch { matches.get_flag(name) } else { matches.contains_id(name) };
        match refusal.filter(|_| is_given) {
            Some(reason) => return Err(Error::Usage(format!("Pulumi's --{name} is not supported: {reason}"))),
            None if is_given => display::print_warning(format!("--{name} has no effect in Windlass")),
            None => {}
        }
    }
    let Some((name, matches)) = matches.subcommand() else { return Ok(()) };
    if !lacking_commands(path).any(|lacking| lacking == name) {
        return check(matches, &join(path, name));
    }
    Err(Error::Usage(format!("Pulumi's `{}` command is not supported", join(path, name))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_lacking_flag_collides_with_one_of_ours() {
        widen(Cli::command(), "").debug_assert();
    }

    #[test]
    fn every_lacking_flag_belongs_to_a_command() {
        for path in FLAGS.iter().flat_map(|row| row.commands) {
            let command = Cli::command();
            let found = path
                .split_whitespace()
                .try_fold(&command, |parent, name| parent.get_subcommands().find(|child| child.get_name() == name));
            assert!(found.is_some(), "{path}");
        }
    }
}
