//! The commands, and the flags that several of them share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use windlass_engine::{Selection, UrnPattern};

use crate::automation::AutomationArgs;
use crate::chart_values::ChartValues;
use crate::commands::{
    about, cancel, config, deploy, drift, import, install, login, new, plugin, render, sandbox, stack, state, terraform,
};
use crate::stack_config::ConfigArgs;
use crate::{env_vars, help};

#[derive(Parser)]
#[command(name = "windlass", about, version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Run as if started in this folder
    #[arg(short = 'C', long, global = true, value_name = "FOLDER", help_heading = "Global options")]
    pub cwd: Option<PathBuf>,
    /// Never prompt, and print plain lines
    #[arg(long, global = true, help_heading = "Global options")]
    pub non_interactive: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", help_heading = "Global options")]
    pub color: Color,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a project from a template
    New(new::Args),
    /// Show what an update would change
    #[command(alias = "pre")]
    Preview(deploy::PreviewCommand),
    /// Create, update and delete resources to match the program
    #[command(visible_alias = "update")]
    Up(deploy::UpArgs),
    /// Bring the state in line with the cluster
    Refresh(deploy::RefreshArgs),
    /// Report what was changed outside the stack, by whom and when; exit with code 7 if anything was
    Drift(drift::Args),
    /// Delete all of a stack's resources
    #[command(aliases = ["down", "dn"])]
    Destroy(deploy::DestroyArgs),
    /// Print the objects that an update would send, as YAML
    Render(render::Args),
    /// Adopt an existing object, and print its declaration
    Import(import::Args),
    /// Show and manage stacks
    Stack(stack::Args),
    /// Edit the state, and touch no cluster
    State(state::Args),
    /// Show and edit a stack's configuration
    Config(config::Args),
    /// Choose where state is kept
    Login(login::Args),
    /// Go back to keeping state on this machine
    Logout(login::LogoutArgs),
    /// Install the program's dependencies
    Install(install::Args),
    /// Install, list and remove the plugins of other providers
    Plugin(plugin::Args),
    /// Run a local Kubernetes control plane with a simulated node
    Sandbox(sandbox::Args),
    /// Use Windlass as the Kubernetes provider of Terraform or OpenTofu
    Terraform(terraform::Args),
    /// Stop the run that holds a stack's lock
    Cancel(cancel::Args),
    /// Print the user's name, as locks and the history show it
    Whoami(about::WhoAmIArgs),
    /// Describe this installation, its backend and the stack
    About(about::Args),
    /// Print a script that completes commands and flags in a shell
    #[command(alias = "gen-completion")]
    Completion(help::CompletionArgs),
    /// Print the version
    Version,
    /// Print the command reference, as Markdown
    #[command(hide = true)]
    Reference,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Color {
    Auto,
    #[value(alias = "raw")]
    Always,
    Never,
}

/// Which stack a command is about.
#[derive(Args, Clone, Default)]
pub struct Target {
    /// The stack [default: the selected one, or `default` for an app]
    #[arg(short, long, global = true, value_name = "NAME", help_heading = "Stack and app")]
    pub stack: Option<String>,
    /// Work on this set of manifests and not on a Pulumi project
    #[arg(long, global = true, value_name = "NAME", help_heading = "Stack and app")]
    pub app: Option<String>,
    /// The app's manifests: a file, a folder, a chart, a kustomization, or - for standard input (repeatable)
    #[arg(long, global = true, value_name = "PATH", help_heading = "Stack and app")]
    pub manifests: Vec<PathBuf>,
    /// The namespace for the app's objects that name none
    #[arg(long, global = true, value_name = "NAME", help_heading = "Stack and app")]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub values: ChartValues,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Locking {
    /// How long to wait for another run to release the stack, such as 5m
    #[arg(long, value_name = "DURATION", env = env_vars::LOCK_WAIT, value_parser = humantime::parse_duration)]
    #[arg(help_heading = "Running")]
    lock_wait: Option<Duration>,
}

impl Locking {
    pub fn wait(self) -> Duration {
        self.lock_wait.unwrap_or_default()
    }
}

/// The flags of every command that runs the engine.
#[derive(Args, Clone)]
pub struct RunArgs {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub locking: Locking,
    /// Allow deploying to another cluster than the one that holds the stack's objects
    #[arg(long, env = env_vars::SWITCH_CLUSTER, help_heading = "Running")]
    pub switch_cluster: bool,
    /// Allow deleting a Namespace, CRD or claim that would take others' objects or data with it
    #[arg(long, env = env_vars::ALLOW_CASCADE, help_heading = "Running")]
    pub allow_cascade: bool,
    /// After a failure, go on with all that does not depend on it
    #[arg(long, env = env_vars::CONTINUE_ON_ERROR, help_heading = "Running")]
    pub continue_on_error: bool,
    /// Run the program in a refresh or destroy too, for its hooks and its providers' present settings
    #[arg(long, env = env_vars::RUN_PROGRAM, help_heading = "Running")]
    pub run_program: bool,
    #[command(flatten)]
    pub selection: SelectionArgs,
    #[command(flatten)]
    pub config: ConfigArgs,
    #[command(flatten)]
    pub automation: AutomationArgs,
    /// A note for the stack's history
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Running")]
    pub message: Option<String>,
    /// How many requests may be under way at once; 0 for no limit
    #[arg(short, long, value_name = "N", env = env_vars::PARALLEL, default_value_t = 32, allow_negative_numbers = true)]
    #[arg(help_heading = "Running")]
    pub parallel: i32,
    /// Show every changed field
    #[arg(long, help_heading = "Output")]
    pub diff: bool,
    /// Print JSON, and nothing else, on standard output
    #[arg(short, long, help_heading = "Output")]
    pub json: bool,
    /// Show unchanged resources too
    #[arg(long, help_heading = "Output")]
    pub show_sames: bool,
    /// Show secrets in clear, in outputs and in diffs
    #[arg(long, help_heading = "Output")]
    pub show_secrets: bool,
    /// Leave out the stack's outputs
    #[arg(long, help_heading = "Output")]
    pub suppress_outputs: bool,
    /// Show debug messages
    #[arg(short, long, help_heading = "Output")]
    pub debug: bool,
}

/// In a URN, `*` stands for anything but a colon and `**` for anything.
#[derive(Args, Clone)]
pub struct SelectionArgs {
    /// Change only this resource (repeatable; `*` and `**` are wildcards)
    #[arg(short, long = "target", value_name = "URN", help_heading = "Selection")]
    targets: Vec<UrnPattern>,
    /// Target what depends on the targets too
    #[arg(long, help_heading = "Selection")]
    target_dependents: bool,
    /// Leave this resource alone (repeatable)
    #[arg(short = 'x', long = "exclude", value_name = "URN", help_heading = "Selection")]
    excludes: Vec<UrnPattern>,
    /// Exclude what depends on the excluded too
    #[arg(long, help_heading = "Selection")]
    exclude_dependents: bool,
    /// Delete no protected resource, and nothing that one needs
    #[arg(long, help_heading = "Selection")]
    exclude_protected: bool,
    /// Replace this resource even if it has not changed (repeatable)
    #[arg(long, value_name = "URN", help_heading = "Selection")]
    replace: Vec<UrnPattern>,
    /// Both --target and --replace
    #[arg(long, value_name = "URN", help_heading = "Selection")]
    target_replace: Vec<UrnPattern>,
}

impl From<SelectionArgs> for Selection {
    fn from(args: SelectionArgs) -> Self {
        Self {
            targets: [args.targets, args.target_replace.clone()].concat(),
            target_dependents: args.target_dependents,
            excludes: args.excludes,
            exclude_dependents: args.exclude_dependents,
            exclude_protected: args.exclude_protected,
            replace: [args.replace, args.target_replace].concat(),
        }
    }
}

#[derive(Args, Clone, Copy)]
pub struct Approval {
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub yes: bool,
    /// Go ahead with no preview and no confirmation
    #[arg(short = 'f', long)]
    pub skip_preview: bool,
}
