//! `stack migrate`: copies a stack out of a self-managed Pulumi backend, and notices if Pulumi goes on with it.

use windlass_state::{Checkpoint, Deployment, Error as StateError, Origin, StackName};

use super::import;
use crate::args::Locking;
use crate::display;
use crate::error::Error;
use crate::location::Location;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

#[derive(clap::Args)]
pub struct Args {
    /// The same as --stack
    pub name: Option<String>,
    /// Pulumi's backend, such as s3://BUCKET or file://FOLDER, if it is not where Windlass keeps its state
    #[arg(long, value_name = "URL")]
    from: Option<String>,
    /// Replace the state that Windlass has, and go on where `stack import` needs --force
    #[arg(short, long)]
    force: bool,
    /// Copy nothing, and stop checking whether Pulumi has updated the original
    #[arg(long, conflicts_with_all = ["from", "force"])]
    detach: bool,
    #[command(flatten)]
    locking: Locking,
}

pub async fn migrate(workspace: &Workspace, args: &Args, console: &Console) -> Result<(), Error> {
    if workspace.is_app() {
        return Err(Error::Usage("only a project's stack can be migrated, and not an app's".to_owned()));
    }
    let (stack, backend) = (workspace.stack()?, workspace.backend()?);
    let (name, keyring) = (stack.stack(), workspace.keyring(&stack, console));
    if args.detach {
        backend.open(&workspace.existing_stack()?, &keyring, None, args.locking.wait()).await?.1.detach().await?;
        return stdio::write_line(&format!("Updates of '{name}' no longer check Pulumi's stack."));
    }

    let existed = backend.exists(&stack)?;
    let earlier = if existed { backend.origin(&stack)? } else { None };
    let from = args.from.as_deref().map(|url| absolute(url, workspace)).transpose()?;
    let from = from.or_else(|| earlier?.backend);
    let checkpoint = fetch(workspace, from.as_deref(), &stack)?.ok_or_else(|| Error::NoStack {
        stack: name.to_owned(),
        hint: "name Pulumi's backend with --from URL. From Pulumi Cloud, use `pulumi stack export` and `stack import`"
            .to_owned(),
    })?;
    let deployment = import::accept(Deployment::read(&checkpoint.bytes[..], &stack, &keyring)?, args.force)?;
    let (count, place) = (deployment.resources().len(), &checkpoint.place);
    let origin = Origin {
        backend: from,
        project: stack.project().to_owned(),
        stack: name.to_owned(),
        digest: checkpoint.digest(),
    };

    if !existed {
        backend.create_from(&stack, &origin)?;
    }
    let copy = async {
        let (present, store) = import::open(workspace, &stack, &keyring, &deployment, args.locking).await?;
        if !present.is_empty() && !args.force {
            let problem = "already has resources in Windlass; --force replaces their state with Pulumi's";
            return Err(Error::Failed(format!("stack '{name}' {problem}")));
        }
        let forgotten = import::forgotten(&present, &deployment);
        store.import(deployment, &format!("migrated from {place}"), Some(origin)).await?;
        Ok(forgotten)
    };
    let copied = copy.await;
    if copied.is_err() && !existed {
        // An empty stack would pass for the truth. The first error is the one to report.
        let _ = backend.remove(&stack, false, args.locking.wait()).await;
    }
    copied?.into_iter().for_each(display::print_warning);
    if workspace.project_of(&stack).is_some() {
        workspace.select(&stack)?;
    }
    stdio::write_line(&format!(
        "Copied {count} resources from {place}, which is unchanged.\n`windlass preview` should now show no changes."
    ))
}

/// A URL that means the same from any folder.
fn absolute(url: &str, workspace: &Workspace) -> Result<String, Error> {
    Ok(match Location::parse(url, workspace.folder())? {
        Location::Folder(folder) => {
            format!("file://{}", folder.to_string_lossy().replace('%', "%25").replace('?', "%3F"))
        }
        _ => url.to_owned(),
    })
}

fn fetch(workspace: &Workspace, url: Option<&str>, stack: &StackName) -> Result<Option<Checkpoint>, Error> {
    let location = url.map_or_else(|| workspace.location(), |url| Location::parse(url, workspace.folder()))?;
    Ok(location.pulumi_backend()?.checkpoint(stack)?)
}

/// Two tools with a state each would undo each other's work. So once Pulumi has gone on with a stack that was
/// migrated, whatever `writes` is refused, and a preview is warned.
pub fn check_origin(workspace: &Workspace, stack: &StackName, writes: bool) -> Result<(), Error> {
    let origin = match workspace.backend()?.origin(stack) {
        Ok(Some(origin)) => origin,
        Ok(None) | Err(StateError::NotFound(_)) => return Ok(()),
        Err(error) => return Err(error.into()),
    };
    let original = StackName::new(&origin.project, &origin.stack)?;
    let refusal = match fetch(workspace, origin.backend.as_deref(), &original) {
        _ if origin.digest.is_empty() => {
            Error::Failed("the migration of this stack was cut short; run `windlass stack migrate` again".to_owned())
        }
        Ok(Some(checkpoint)) if checkpoint.digest() != origin.digest => Error::Failed(format!(
            "Pulumi has updated this stack since it was migrated ({}), so the state here may be out of date.\n\
             Take Pulumi's state with `windlass stack migrate --force`, or keep this one with `windlass stack migrate --detach`",
            checkpoint.place
        )),
        Ok(_) => return Ok(()),
        Err(locked @ Error::State(StateError::LockedByPulumi(_))) => locked,
        // The old backend may have been given up, which must not stop deployments.
        Err(error) => {
            display::print_warning(format!(
                "cannot tell whether Pulumi has updated this stack: {error}. `windlass stack migrate --detach` ends this check"
            ));
            return Ok(());
        }
    };
    if writes {
        return Err(refusal);
    }
    display::print_warning(refusal.to_string());
    Ok(())
}
