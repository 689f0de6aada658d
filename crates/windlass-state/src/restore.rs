//! The way back from damaged state.

use std::collections::BTreeMap;

use jiff::Timestamp;
use windlass_model::Map;

use crate::format::{Head, Stored};
use crate::lock::Lock;
use crate::stack::{JOURNAL, SNAPSHOT, Stack, number_of};
use crate::storage::{HEAD, stem};
use crate::writer::Writer;
use crate::{Ending, Error, Keyring, history};

/// The version that a stack was returned to.
#[derive(Debug)]
pub struct Restored {
    pub resources: usize,
    /// When the last update in it began or ended.
    pub updated: Option<Timestamp>,
    /// Whether it may lack something that the stack had recorded.
    pub incomplete: bool,
}

/// Makes the newest sound snapshot, with the sound part of its journal, the current state. `None` if there is no damage.
pub(crate) fn restore(stack: Stack, lock: Lock, keyring: Keyring) -> Result<Option<Restored>, Error> {
    let version = stack.storage().get(&stack.name, HEAD)?.map(|found| found.version);
    let known = sound(stack.head())?.map(|(head, _)| head);
    let seal = known.as_ref().and_then(|head| head.journal.as_ref()).map(|journal| stack.seal(journal)).transpose()?;
    if let Some(head) = &known
        && sound(stack.state(head))?.is_some()
    {
        return Ok(None);
    }
    let files = match &known {
        Some(head) => head.files().cloned().collect(),
        None => stack.data_files(&[])?,
    };
    let by_serial = |kind| files.iter().filter_map(move |file| Some((number_of(kind, file)?, stem(file).to_owned())));
    let (snapshots, journals) = (by_serial(SNAPSHOT).collect(), by_serial(JOURNAL).collect());
    let lineage = known.as_ref().map(|head| head.lineage.as_str());
    let (stored, incomplete) = last_good(&stack, lineage, &snapshots, &journals)?
        .ok_or_else(|| Error::NothingToRestore(stack.storage().locate(&stack.name, "")))?;
    let restored = Restored { resources: stored.snapshot.len(), updated: stored.updated, incomplete };

    let mut head =
        known.unwrap_or_else(|| Head { lineage: stored.snapshot.lineage().into(), snapshots, ..Head::default() });
    head.seals.extend(seal.flatten());
    head.salt = stored.salt.clone().or(head.salt);
    history::close_lost_update(&mut head, &stored.snapshot, &stored.snapshot);
    let snapshot = stored.decrypt(&keyring)?;
    let mut writer = Writer::new(stack, lock, (head, version), keyring, None);
    writer.checkpoint(snapshot)?;
    writer.begin("restore".to_owned(), "", &Map::new())?;
    writer.finish(Ending::Succeeded, BTreeMap::new())?;
    Ok(Some(restored))
}

/// The state, and whether records that were made after it are lost.
fn last_good(
    stack: &Stack,
    lineage: Option<&str>,
    snapshots: &BTreeMap<u64, String>,
    journals: &BTreeMap<u64, String>,
) -> Result<Option<(Stored, bool)>, Error> {
    let newest = snapshots.keys().chain(journals.keys()).max().copied().unwrap_or_default();
    for serial in snapshots.keys().rev().copied().chain([0]) {
        let journal = journals.get(&serial).map(|journal| stack.journal(journal)).transpose()?;
        // A journal that has been deleted reads as an empty one.
        let journal = journal.filter(|(bytes, gap)| !bytes.is_empty() || gap.is_some());
        let start = match (snapshots.get(&serial), &journal, lineage) {
            (Some(file), ..) => sound(stack.snapshot(file))?,
            // The empty state is no good version unless the first journal is there to continue it.
            (None, None, _) => None,
            (None, Some(_), Some(lineage)) => Some(Stored::empty(lineage.to_owned())),
            (None, Some((bytes, _)), None) => Stored::before(bytes).ok(),
        };
        let is_ours =
            |stored: &Stored| stored.serial == serial && lineage.is_none_or(|it| it == stored.snapshot.lineage());
        let Some(mut stored) = start.filter(is_ours) else { continue };
        let is_whole = match &journal {
            Some((bytes, gap)) => stored.replay(bytes).is_ok() && gap.is_none(),
            None => true,
        };
        // A journal stands in for the snapshot that followed it, but not for a journal that continued that one.
        let reached = serial + u64::from(journal.is_some() && !journals.contains_key(&(serial + 1)));
        return Ok(Some((stored, !is_whole || reached < newest)));
    }
    Ok(None)
}

/// `None` for damage. Any other failure, such as a newer format or a lost connection, stays one.
fn sound<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::Damaged { .. }) => Ok(None),
        result => result.map(Some),
    }
}
