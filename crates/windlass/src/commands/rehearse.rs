//! `up --sandbox`: an update on a throwaway cluster, and a report of what that cluster made of it.

use std::sync::Arc;

use windlass_engine::{Findings, Operation};
use windlass_pulumi::plugin::Surroundings;
use windlass_sandbox::Version;
use windlass_state::Backend;

use super::deploy::Source;
use super::sandbox;
use crate::args::RunArgs;
use crate::display::{self, RehearsalReport};
use crate::error::Error;
use crate::passphrase;
use crate::runner::{Rehearsal, Runner, Stages, State};
use crate::stack_config::Saving;
use crate::stack_references::OtherStacks;
use crate::stdio::Console;
use crate::workspace::Workspace;

/// The stack's name when none is named or selected.
const SANDBOX_STACK: &str = "sandbox";

pub async fn run(
    args: &RunArgs,
    version: Option<Version>,
    expect_no_changes: bool,
    console: &Console,
) -> Result<(), Error> {
    let workspace = Workspace::new(&args.target)?;
    let stack = match workspace.stack() {
        Err(Error::NoStackSelected) => workspace.parse_stack(SANDBOX_STACK)?,
        stack => stack?,
    };
    let source = Source::for_run(&workspace, &stack, args)?;
    let (config, _) = args.config.load(&workspace, &stack, &workspace.keyring(&stack, console), Saving::Discard)?;
    if !workspace.is_app() {
        display::print_warning(
            "only the cluster is a sandbox: the program's own code, and what it reads from clouds, is real",
        );
    }
    let sandbox = sandbox::start_throwaway(version)?;
    let (kubeconfig, version) = (sandbox.kubeconfig(), sandbox.programs().version.to_string());
    let findings = Arc::<Findings>::default();

    // In the sandbox's folder, the state goes with it however this process ends.
    let backend = Backend::new(sandbox.folder().join("state"));
    let state = State { backend, keyring: passphrase::throwaway_keyring(), salt: None, made_on_first_use: true };
    let mut runner = Runner::with_state(stack, state, config, args, console);
    runner.expect_no_changes = expect_no_changes;
    // A rehearsal needs no real backend, unless its program reads another stack.
    runner.other_stacks = OtherStacks::new(&workspace, &runner.stack, console).ok();
    runner.surroundings = workspace.project_of(&runner.stack).map(Surroundings::of).unwrap_or_default();
    runner.surroundings.kubeconfig = Some(kubeconfig.clone());
    let program = source.into_program(Some(&kubeconfig));
    runner.rehearsal = Some(Rehearsal { kubeconfig, findings: findings.clone() });
    // A preview would only say that everything is new.
    let result = runner.run(Operation::Update(program), Stages::UpdateOnly).await;
    sandbox.stop();

    let report = RehearsalReport::new(version.clone(), findings.all(), findings.are_complete(), workspace.folder());
    report.print(args.json);
    let summary = Some(report.summary()).filter(|it| !it.is_empty()).map(|it| format!(": {it}")).unwrap_or_default();
    match result {
        Ok(_) => {
            display::print_note(format!(
                "The rehearsal succeeded on Kubernetes {version}{summary}. The sandbox and its state are gone."
            ));
            Ok(())
        }
        Err(Error::RunFailed { .. }) => {
            Err(Error::Failed(format!("the rehearsal failed on Kubernetes {version}{summary}")))
        }
        Err(error) => Err(error),
    }
}
