//! `drift`: compares the real resources with the state, and changes neither.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use windlass_engine::{Condition, Config, Selection, Settings, Sighting, UrnPattern};
use windlass_kubernetes::{Host, HostOptions};
use windlass_model::Snapshot;
use windlass_pulumi::plugin::{PluginHost, Surroundings};
use windlass_state::StackName;

use super::stack::migrate;
use crate::args::Target;
use crate::display::{ColorChoice, Display, DriftReport, Options};
use crate::error::Error;
use crate::interrupt;
use crate::providers::Providers;
use crate::stack_config::{ConfigArgs, Saving};
use crate::stdio::Console;
use crate::workspace::Workspace;

const PARALLEL: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    config: ConfigArgs,
    /// Check only this resource (repeatable; * and ** are wildcards)
    #[arg(short, long = "target", value_name = "URN", help_heading = "Selection")]
    targets: Vec<UrnPattern>,
    /// Do not check this resource (repeatable)
    #[arg(short = 'x', long = "exclude", value_name = "URN", help_heading = "Selection")]
    excludes: Vec<UrnPattern>,
    /// Print JSON, and nothing else, on standard output
    #[arg(short, long, help_heading = "Output")]
    json: bool,
}

pub async fn run(args: Args, console: &Console) -> Result<(), Error> {
    let workspace = Workspace::new(&args.target)?;
    let stack = workspace.existing_stack()?;
    migrate::check_origin(&workspace, &stack, false)?;
    let (backend, keyring) = (workspace.backend()?, workspace.keyring(&stack, console));
    let (config, _) = args.config.load(&workspace, &stack, &keyring, Saving::Discard)?;
    let is_narrowed = !args.targets.is_empty();
    let selection = Selection { targets: args.targets, excludes: args.excludes, ..Selection::default() };

    let mut sightings = survey(&workspace, &stack, config, selection, backend.read(&stack, &keyring)?).await?;
    if sightings.is_empty() && is_narrowed {
        return Err(Error::Failed(
            "--target selects no resource that the stack manages, so nothing was checked".into(),
        ));
    }
    if sightings.iter().any(|sighting| matches!(sighting.condition, Condition::Drifted(_))) {
        discount_own_writes(&mut sightings, &backend.read(&stack, &keyring)?);
    }
    let report = DriftReport::new(stack.project(), stack.stack(), sightings);
    report.print(args.json);
    match (report.unchecked(), report.drifted()) {
        (0, 0) => Ok(()),
        (0, _) => Err(Error::Drifted),
        _ => Err(Error::Failed("the check for drift is incomplete".to_owned())),
    }
}

async fn survey(
    workspace: &Workspace,
    stack: &StackName,
    config: Config,
    selection: Selection,
    snapshot: Snapshot,
) -> Result<Vec<Sighting>, Error> {
    let surroundings = workspace.project_of(stack).map(Surroundings::of).unwrap_or_default();
    let token = CancellationToken::new();
    let options =
        HostOptions { parallel: PARALLEL, redirect: None, folder: surroundings.folder(), allow_cascade: false };
    let plugins = PluginHost::new(surroundings, config.clone(), token.clone());
    let providers = Arc::new(Providers { kubernetes: Host::new(options), plugins, rehearsing: false });
    let defaults = Settings::new(stack.project(), stack.stack(), providers.clone());
    let settings = Settings { config, selection, parallel: PARALLEL, interrupt: token.clone(), ..defaults };

    let (reporter, display) = Display::start(Options { color: ColorChoice::global(), ..Options::default() });
    let survey = async {
        let sightings = windlass_engine::survey(settings, snapshot, reporter).await;
        providers.shut_down().await;
        sightings
    };
    let sightings = interrupt::stopping_with(&token, survey).await;
    display.close();
    if token.is_cancelled() {
        return Err(Error::Cancelled("the check for drift"));
    }
    sightings
        .map_err(|unknown| Error::Failed(format!("{unknown}; `windlass stack --show-urns` lists those that it has")))
}

/// No lock is held, so an update may have run meanwhile. It journals each write first, which the `latest` state shows.
fn discount_own_writes(sightings: &mut [Sighting], latest: &Snapshot) {
    for Sighting { id, resource, condition } in sightings {
        if matches!(condition, Condition::Drifted(_)) && latest.get(*id) != Some(resource) {
            *condition = Condition::Unchecked("another run changed it during the check; check again".to_owned());
        }
    }
}
