//! Infrastructure as code, with Kubernetes built in.

#[allow(dead_code, unused_imports)]
mod display;

mod commands;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(name = "windlass", about)]
enum Cli {
    /// Run a local Kubernetes control plane with a simulated node
    Sandbox(commands::sandbox::Args),
}

fn main() -> ExitCode {
    let Cli::Sandbox(args) = Cli::parse();
    match commands::sandbox::run(args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}
