//! Infrastructure as code, with Kubernetes built in.

mod args;
mod automation;
mod chart_values;
mod commands;
mod compat;
mod display;
mod env_vars;
mod error;
mod files;
mod help;
mod interrupt;
mod location;
mod passphrase;
mod providers;
mod read_ahead;
mod runner;
mod stack_config;
mod stack_references;
mod stdio;
mod workspace;

use std::env;
use std::process::ExitCode;

use args::{Color, Command};
use display::ColorChoice;
use error::{Error, IoContext};
use stdio::Console;

/// Values are walked by recursion, and a CRD's schema nests deeply.
const THREAD_STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            display::print_error(error.to_string(), error.hint().as_slice());
            error.exit_code().into()
        }
    }
}

fn run() -> Result<(), Error> {
    // It fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    if windlass_terraform::is_plugin_process() {
        return commands::terraform::serve();
    }
    let cli = compat::parse()?;
    match cli.color {
        Color::Auto => ColorChoice::Auto,
        Color::Always => ColorChoice::Always,
        Color::Never => ColorChoice::Never,
    }
    .write_global();
    if let Some(folder) = &cli.cwd {
        env::set_current_dir(folder).cannot(format!("enter {}", folder.display()))?;
    }

    let console = Console::new(cli.non_interactive);
    match cli.command {
        Command::New(args) => block_on(commands::new::run(args, &console)),
        Command::Preview(args) => block_on(commands::deploy::preview(args, &console)),
        Command::Up(args) => block_on(commands::deploy::up(args, &console)),
        Command::Refresh(args) => block_on(commands::deploy::refresh(args, &console)),
        Command::Drift(args) => block_on(commands::drift::run(args, &console)),
        Command::Destroy(args) => block_on(commands::deploy::destroy(args, &console)),
        Command::Render(args) => block_on(commands::render::run(args, &console)),
        Command::Import(args) => block_on(commands::import::run(args, &console)),
        Command::Stack(args) => block_on(commands::stack::run(args, &console)),
        Command::Login(args) => commands::login::login(args),
        Command::Logout(args) => commands::login::logout(args),
        Command::State(args) => block_on(commands::state::run(args, &console)),
        Command::Config(args) => commands::config::run(args, &console),
        Command::Install(args) => block_on(commands::install::run(args)),
        Command::Plugin(args) => block_on(commands::plugin::run(args, &console)),
        Command::Sandbox(args) => Ok(commands::sandbox::run(args)?),
        Command::Terraform(args) => commands::terraform::run(args),
        Command::Cancel(args) => block_on(commands::cancel::run(args, &console)),
        Command::Whoami(args) => commands::about::whoami(&args),
        Command::About(args) => commands::about::about(args),
        Command::Completion(args) => help::print_completion(&args),
        Command::Reference => help::print_reference(),
        Command::Version => stdio::write_line(automation::version()),
    }
}

fn block_on(command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    run_to_end(async {
        interrupt::listen().cannot("listen for signals")?;
        command.await
    })
}

fn run_to_end(command: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().thread_stack_size(THREAD_STACK_BYTES).enable_all().build();
    let runtime = runtime.cannot("start threads")?;
    let result = runtime.block_on(command);
    // Dropping the tasks ends their child processes, but a credential plugin that hangs must not keep us.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    result
}
