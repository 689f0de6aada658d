//! Random programs, edits, failures and crashes. `PROPTEST_CASES=20000` makes it a long run.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proptest::{option, sample};
use windlass_model::Stage;

use super::script::{Script, Thing, execute};
use super::world::{Inner, SEALED, World, number};
use crate::{Operation, Settings, Verdict};

const QUICK_CASES: u32 = 150;
/// Few enough that programs keep trading them.
const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

#[derive(Clone, Debug)]
struct Round {
    script: Script,
    kind: Kind,
    flakiness: u64,
    continue_on_error: bool,
    dies_at: Option<usize>,
}

#[derive(Clone, Debug)]
enum Kind {
    Update { refresh: bool },
    Targeted { logical: &'static str, dependents: bool },
    Refresh,
    Destroy,
}

prop_compose! {
    fn script()(
        logical in Just(NAMES).prop_shuffle(),
        names in Just(NAMES).prop_shuffle(),
        traits in vec((any::<[bool; 3]>(), 0..2_u8, 0..4_u8, any::<u8>()), 0..5),
        fails_after in option::weighted(0.15, 0..5_usize),
    ) -> Script {
        let count = traits.len();
        let thing = |(position, ([named, in_component, delete_first], value, sealed, bits)): (usize, ([bool; 3], u8, u8, u8))| Thing {
            logical: logical[position].into(),
            name: (named || bits > 128).then(|| names[position].into()),
            uses: (0..position).filter(|earlier| bits >> earlier & 1 == 1).collect(),
            // The last logical name is never in use, so the first thing may claim to have had it.
            alias: (position == 0 && bits & 1 == 1).then(|| logical[count].into()),
            sealed: sealed / 3,
            protect: false,
            in_component, delete_first, value,
        };
        Script { things: traits.into_iter().enumerate().map(thing).collect(), fails_after }
    }
}

prop_compose! {
    fn round()(
        script in script(),
        kind in prop_oneof![
            6 => any::<bool>().prop_map(|refresh| Kind::Update { refresh }),
            2 => (sample::select(&NAMES[..]), any::<bool>()).prop_map(|(logical, dependents)| Kind::Targeted { logical, dependents }),
            1 => Just(Kind::Refresh),
            1 => Just(Kind::Destroy),
        ],
        flakiness in sample::select(&[0_u64, 0, 5, 15][..]),
        continue_on_error in any::<bool>(),
        dies_at in option::weighted(0.3, 0..25_usize),
    ) -> Round {
        Round { script, kind, flakiness, continue_on_error, dies_at }
    }
}

/// Plays the round, and checks what must hold however it went.
fn play(world: &World, round: &Round, dies_at: Option<usize>) {
    let before = world.lock().clone();
    let operation = match round.kind {
        Kind::Update { .. } | Kind::Targeted { .. } => round.script.update(),
        Kind::Refresh => Operation::Refresh,
        Kind::Destroy => Operation::Destroy,
    };
    let prepare = |settings: &mut Settings| {
        let mut inner = world.lock();
        (inner.flakiness, inner.dies_at) = (round.flakiness, dies_at);
        settings.continue_on_error = round.continue_on_error;
        settings.refresh = matches!(round.kind, Kind::Update { refresh: true });
        if let Kind::Targeted { logical, dependents } = round.kind {
            settings.selection.targets = vec![format!("**::{logical}").parse().unwrap()];
            settings.selection.target_dependents = dependents;
        }
    };
    let ran = execute(world, operation, false, prepare);
    assert_eq!(ran.outcome.verdict == Verdict::Succeeded, ran.errors.is_empty(), "{:?}", ran.errors);
    world.lock().flakiness = 0;

    let after = world.lock().clone();
    assert_all_tracked(&after);
    match round.kind {
        Kind::Refresh => assert_eq!(after.objects, before.objects),
        Kind::Destroy => {}
        Kind::Update { .. } | Kind::Targeted { .. } => assert_declared_survive(&before, &after, &round.script),
    }
}

fn assert_all_tracked(inner: &Inner) {
    let mut stored = inner.stored.clone();
    stored.drop_dangling_links();
    stored.verify().unwrap();
    let keys: Vec<_> = stored.entries().filter_map(|(_, resource)| Some(&resource.key.as_ref()?.name)).collect();
    assert_eq!(keys.iter().collect::<BTreeSet<_>>().len(), keys.len(), "an object has two entries: {keys:?}");
    for name in inner.objects.keys() {
        let tracks = |(_, it): (_, &std::sync::Arc<windlass_model::Resource>)| {
            it.key.as_ref().is_some_and(|key| key.name == *name) && it.stage != Stage::Deleted
        };
        assert!(stored.entries().any(tracks), "{name} is live and not in the state");
    }
}

/// An object goes only if its own declaration needs a new one, or if a program that ran to its end left it out.
fn assert_declared_survive(before: &Inner, after: &Inner, script: &Script) {
    for (name, object) in before.objects.iter().filter(|(_, object)| !object.terminating) {
        if after.objects.get(name).is_some_and(|now| now.uid == object.uid && !now.terminating) {
            continue;
        }
        let needs_new = |thing: &Thing| object.fields[SEALED] != number(thing.sealed);
        if let Some(thing) = script.things.iter().find(|thing| thing.name.as_ref() == Some(name)) {
            assert!(needs_new(thing), "{name} is still declared, and was deleted");
            continue;
        }
        let entries = || before.stored.entries().map(|(_, resource)| resource);
        let entry = entries().find(|it| it.key.as_ref().is_some_and(|key| key.name == *name)).unwrap();
        let is_only_one = entries().filter(|it| it.urn == entry.urn).count() == 1 && !entry.superseded;
        let heir = script.things.iter().find(|thing| thing.name.is_none() && thing.urn() == entry.urn);
        if let Some(thing) = heir.filter(|_| is_only_one && name.contains('-')) {
            assert!(needs_new(thing), "{name} is still declared, and was deleted");
        }
        let replaced_in_place =
            name.contains('-') && script.things.iter().any(|thing| thing.delete_first && needs_new(thing));
        assert!(script.fails_after.is_none() || replaced_in_place, "a program that failed deleted {name}");
    }
}

/// One clean run reaches the goal, after a preview that writes nothing, and the next has nothing to do.
fn assert_converges(world: &World, script: &Script) {
    let script = Script { fails_after: None, ..script.clone() };
    let before = world.lock().clone();
    let preview = execute(world, script.update(), true, |_| {});
    assert_eq!(preview.outcome.verdict, Verdict::Succeeded, "{:?}", preview.errors);
    assert_eq!(world.lock().ticks, 0, "a preview wrote");

    let update = execute(world, script.update(), false, |_| {});
    assert_eq!(update.outcome.verdict, Verdict::Succeeded, "{:?}", update.errors);
    let inner = world.lock().clone();
    assert_all_tracked(&inner);
    assert_declared_survive(&before, &inner, &script);
    assert!(inner.stored.entries().all(|(_, resource)| resource.stage == Stage::Ready && !resource.superseded));
    let recorded = |thing: &Thing| {
        let resource = inner.stored.get(inner.stored.current(&thing.urn()).unwrap()).unwrap();
        assert_eq!(
            (&resource.inputs["value"], &resource.inputs[SEALED]),
            (&number(thing.value), &number(thing.sealed))
        );
        (resource.id.clone().unwrap(), (resource.inputs.clone(), false))
    };
    let live = inner.objects.iter().map(|(name, object)| (name.clone(), (object.fields.clone(), object.terminating)));
    assert_eq!(live.collect::<BTreeMap<_, _>>(), script.things.iter().map(recorded).collect());

    assert_eq!(script.up(world), [""; 0]);
    assert_eq!(world.lock().ticks, 0, "a run with nothing to do wrote to the journal");
}

fn config() -> ProptestConfig {
    let default = ProptestConfig::default();
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { default.cases } else { QUICK_CASES };
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..default }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_failure_or_crash_loses_an_object_or_needs_a_human(
        seed in any::<u64>(),
        history in vec(round(), 1..5),
        last in round(),
        next in script(),
    ) {
        let world = World::new(seed);
        history.iter().for_each(|round| play(&world, round, round.dies_at));

        let start = world.lock().clone();
        play(&world, &last, None);
        let boundaries = world.lock().ticks;
        for dies_at in 0..=boundaries {
            let world = World::from(start.clone());
            play(&world, &last, Some(dies_at));
            // The user runs the same program again, or has edited it meanwhile.
            assert_converges(&world, if dies_at % 2 == 0 { &last.script } else { &next });
        }
    }
}
