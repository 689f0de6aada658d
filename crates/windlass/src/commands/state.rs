//! `state`: edits to the state that touch no cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clap::Subcommand;
use windlass_engine::{Config, Store};
use windlass_model::{EntryId, Record, Resource, Snapshot, Stage, Urn};
use windlass_state::{Ending, with_urns};

use crate::args::{Locking, Target};
use crate::display;
use crate::error::Error;
use crate::stdio::{self, Console};
use crate::workspace::Workspace;

const LIST_URNS: &str = "`windlass stack --show-urns` lists the resources";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Command {
    /// Forget resources, and leave their objects where they are
    #[command(aliases = ["remove", "rm"])]
    Delete {
        #[command(flatten)]
        subjects: Subjects,
        /// Forget protected resources too
        #[arg(long)]
        force: bool,
        /// Forget what depends on them too
        #[arg(long)]
        target_dependents: bool,
    },
    /// Keep resources from being deleted or replaced, until an update declares them without `protect`
    Protect(Subjects),
    /// Allow resources to be deleted or replaced
    Unprotect(Subjects),
    /// Give a resource another name in the state, to match one in the program
    Rename {
        /// As `windlass stack --show-urns` lists it
        urn: Urn,
        /// The name in the program
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        new_name: String,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
struct Subjects {
    /// As `windlass stack --show-urns` lists them
    #[arg(value_name = "URN", required_unless_present = "all")]
    urns: Vec<Urn>,
    /// Every resource of the stack
    #[arg(long, conflicts_with = "urns")]
    all: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
struct Consent {
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    locking: Locking,
}

pub async fn run(args: Args, console: &Console) -> Result<(), Error> {
    let (consent, verb) = match &args.command {
        Command::Delete { subjects, .. } => (&subjects.consent, "delete"),
        Command::Protect(subjects) => (&subjects.consent, "protect"),
        Command::Unprotect(subjects) => (&subjects.consent, "unprotect"),
        Command::Rename { consent, .. } => (consent, "rename"),
    };
    // As in Pulumi, a script needs no --yes here.
    let confirm = console.is_interactive() && console.needs_confirmation(consent.yes)?;
    let workspace = Workspace::new(&args.target)?;
    let stack = workspace.existing_stack()?;
    let keyring = workspace.keyring(&stack, console);
    let (mut snapshot, mut store) = workspace.backend()?.open(&stack, &keyring, None, consent.locking.wait()).await?;

    let records = match &args.command {
        Command::Delete { subjects, force, target_dependents } => {
            let named = subjects.find(&snapshot)?;
            let (settled, rest) =
                if subjects.all { (Vec::new(), named) } else { interrupted_creates(&snapshot, named) };
            settled.into_iter().chain(removals(&snapshot, rest, *force, *target_dependents)?).collect()
        }
        Command::Protect(subjects) => protections(&snapshot, &subjects.find(&snapshot)?, true),
        Command::Unprotect(subjects) => protections(&snapshot, &subjects.find(&snapshot)?, false),
        Command::Rename { urn, new_name, .. } => renamings(&snapshot, urn, new_name)?,
    };
    let count = records.len();
    if confirm && !stdio::confirm(&format!("Do you want to {verb} {count} of the state's entries?"))? {
        return Err(Error::Failed("confirmation declined, the state is unchanged".to_owned()));
    }
    records.into_iter().for_each(|record| snapshot.apply(record));
    store.begin("state", &format!("state {verb}"), &Config::new()).await?;
    store.checkpoint(snapshot).await.map_err(|error| Error::Failed(format!("cannot store the state: {error}")))?;
    store.finish(Ending::Succeeded, BTreeMap::new()).await?;
    display::print_note(format!("Changed {count} of the state's entries."));
    Ok(())
}

impl Subjects {
    /// A URN also names an interrupted create, and an object that awaits deletion.
    fn find(&self, snapshot: &Snapshot) -> Result<BTreeSet<EntryId>, Error> {
        if let Some(urn) = self.urns.iter().find(|urn| snapshot.entries().all(|(_, resource)| resource.urn != **urn)) {
            return Err(Error::hinted(format!("the state has no resource {urn}"), LIST_URNS));
        }
        Ok(snapshot.entries().filter(|(_, it)| self.all || self.urns.contains(&it.urn)).map(|(id, _)| id).collect())
    }
}

/// Of a resource whose create was interrupted, only that attempt is forgotten: the object that it was to replace is
/// still there, and so are its dependents. Also returns the entries of the other named resources.
fn interrupted_creates(snapshot: &Snapshot, mut named: BTreeSet<EntryId>) -> (Vec<Record>, BTreeSet<EntryId>) {
    let attempts: Vec<_> =
        snapshot.entries().filter(|(id, it)| named.contains(id) && it.stage == Stage::Creating).collect();
    let mut records = Vec::new();
    for (id, attempt) in attempts {
        named.retain(|other| snapshot.get(*other).is_some_and(|other| other.urn != attempt.urn));
        let is_needed = snapshot.entries().any(|(_, other)| other.links.all().any(|link| link == id));
        records.push(if is_needed { Record::Mark(id, Stage::Deleted) } else { Record::Remove(id) });
        display::print_note(format!("Of {}, this forgets only the interrupted create.", attempt.urn));
    }
    (records, named)
}

fn removals(
    snapshot: &Snapshot,
    mut going: BTreeSet<EntryId>,
    force: bool,
    dependents: bool,
) -> Result<Vec<Record>, Error> {
    for (id, resource) in snapshot.in_dependency_order() {
        let is_dependent = !going.contains(&id) && resource.links.all().any(|link| going.contains(&link));
        if is_dependent && !dependents {
            return Err(Error::Failed(format!("{} depends on it; --target-dependents forgets that too", resource.urn)));
        }
        going.extend(is_dependent.then_some(id));
        if going.contains(&id) && resource.options.protect && !force {
            return Err(Error::Failed(format!("{} is protected; --force forgets it all the same", resource.urn)));
        }
    }
    Ok(going.into_iter().map(Record::Remove).collect())
}

fn protections(snapshot: &Snapshot, named: &BTreeSet<EntryId>, protect: bool) -> Vec<Record> {
    let changing =
        snapshot.entries().filter(|(id, resource)| named.contains(id) && resource.options.protect != protect);
    let changed = changing.map(|(id, resource)| {
        let mut resource = Resource::clone(resource);
        resource.options.protect = protect;
        Record::Put(id, Arc::new(resource))
    });
    changed.collect()
}

/// Entries are linked by number, so only those that hold a reference to the resource change with it.
fn renamings(snapshot: &Snapshot, old: &Urn, name: &str) -> Result<Vec<Record>, Error> {
    let has = |urn: &Urn| snapshot.entries().any(|(_, resource)| resource.urn == *urn);
    let new = Urn::new(old.stack(), old.project(), None, old.qualified_type(), name)
        .map_err(|error| Error::Usage(error.to_string()))?;
    if !has(old) {
        return Err(Error::hinted(format!("the state has no resource {old}"), LIST_URNS));
    }
    if old.is_stack() {
        return Err(Error::Failed("the root is named for the stack; use `windlass stack rename`".to_owned()));
    }
    if new != *old && has(&new) {
        return Err(Error::Failed(format!("the state has a resource {new} already")));
    }
    let renamed = with_urns(snapshot, &|urn| (urn == old).then(|| new.clone()));
    let changed = renamed.entries().filter(|(id, resource)| snapshot.get(*id) != Some(resource));
    Ok(changed.map(|(id, resource)| Record::Put(id, resource.clone())).collect())
}
