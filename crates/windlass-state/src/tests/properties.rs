use jiff::Timestamp;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use windlass_model::{Links, Map, ObjectKey, PropertyPath, ResourceOptions, Segment, Stage, Timeouts};

use super::*;
use crate::format::{Encoder, Stored};

/// Occurs inside generated secrets and nowhere else.
const CANARY: &str = "hunter2!";
const PROVIDER: EntryId = EntryId(0);

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof![vec(any::<char>(), 0..6).prop_map(String::from_iter), "\\${0,3}secret"]
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(|number| Value::Number(number.into())),
        any::<u64>().prop_map(|number| Value::Number(number.into())),
        any::<u64>().prop_map(|bits| Value::from_f64(f64::from_bits(bits)).unwrap_or_default()),
        text().prop_map(Value::String),
        Just(secret(CANARY)),
    ];
    leaf.prop_recursive(4, 16, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::Array),
            btree_map(text(), inner.clone(), 0..4).prop_map(|it| Value::Object(Map::from_iter(it))),
            inner.clone().prop_map(Value::into_secret),
            inner.prop_map(|value| object([(CANARY, value)]).into_secret()),
        ]
    })
}

fn map() -> impl Strategy<Value = Map> {
    btree_map(text(), value(), 0..3).prop_map(Map::from_iter)
}

fn entry_id() -> impl Strategy<Value = EntryId> {
    (1..6_u64).prop_map(EntryId)
}

fn stage() -> impl Strategy<Value = Stage> {
    let plain = vec![Stage::Creating, Stage::Updating, Stage::Ready, Stage::Deleting, Stage::Deleted];
    prop_oneof![4 => proptest::sample::select(plain), 1 => text().prop_map(Stage::Unready)]
}

fn path() -> impl Strategy<Value = PropertyPath> {
    let segment =
        prop_oneof![text().prop_map(Segment::Key), any::<usize>().prop_map(Segment::Index), Just(Segment::Any)];
    vec(segment, 0..3).prop_map(PropertyPath::from_iter)
}

fn time() -> impl Strategy<Value = Option<Timestamp>> {
    option::of(any::<i64>().prop_map(|nanoseconds| Timestamp::from_nanosecond(nanoseconds.into()).unwrap()))
}

prop_compose! {
    fn key()(cluster in text(), group in text(), kind in text(), namespace in option::of(text()), name in text())
    -> ObjectKey {
        ObjectKey { cluster, group, kind, namespace, name }
    }
}

prop_compose! {
    fn links()(parent in option::of(entry_id()), dependencies in btree_set(entry_id(), 0..3), input in text())
    -> Links {
        let property_dependencies = dependencies.first().map(|id| (input, [*id].into())).into_iter().collect();
        let (deleted_with, replace_with) = (dependencies.last().copied(), parent.into_iter().collect());
        Links { parent, provider: Some(PROVIDER), dependencies, property_dependencies, deleted_with, replace_with }
    }
}

prop_compose! {
    fn options()(
        (protect, retain_on_delete) in any::<(bool, bool)>(),
        (ignore_changes, replace_on_changes) in (vec(path(), 0..2), vec(path(), 0..2)),
        additional_secret_outputs in vec(text(), 0..2),
        (create, update, delete) in any::<(Option<Duration>, Option<Duration>, Option<Duration>)>(),
        import_id in option::of(text()),
        (trigger, hook) in (option::of(text()), option::of(text())),
    ) -> ResourceOptions {
        let timeouts = Timeouts { create, update, delete };
        ResourceOptions {
            protect, retain_on_delete, ignore_changes, replace_on_changes, additional_secret_outputs, timeouts,
            import_id,
            replacement_trigger: trigger.map(|text| ("value".into(), Value::from(text).into_secret())).into_iter().collect(),
            hooks: hook.map(|name| ("AfterDelete".into(), vec![name])).into_iter().collect(),
        }
    }
}

prop_compose! {
    fn resource()(
        urn in "[ab]|c::é".prop_map(|name| urn("acme:index:Thing", &name)),
        role in proptest::sample::select(vec![Role::Component, Role::Provider, Role::Managed, Role::External]),
        (stage, superseded) in (stage(), any::<bool>()),
        (id, key, uid) in (option::of(text()), option::of(key()), option::of(text())),
        (inputs, outputs) in (map(), map()),
        (links, options) in (links(), options()),
        (created, modified) in (time(), time()),
    ) -> Resource {
        Resource { urn, role, stage, superseded, id, key, uid, inputs, outputs, links, options, created, modified }
    }
}

fn records(most: usize) -> impl Strategy<Value = Vec<Record>> {
    let record = prop_oneof![
        4 => (entry_id(), resource().boxed()).prop_map(|(id, resource)| Record::Put(id, resource.into())),
        1 => (entry_id(), stage()).prop_map(|(id, stage)| Record::Mark(id, stage)),
        1 => entry_id().prop_map(Record::Remove),
    ];
    let provider = Record::Put(PROVIDER, Resource::new(urn("pulumi:providers:acme", "default"), Role::Provider).into());
    vec(record, 1..most).prop_map(move |records| [vec![provider.clone()], records].concat())
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn any_state_is_read_back_as_written_and_no_file_shows_a_secret(first in records(8), second in records(8)) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let home = Home::new();
            let stored = home.update(first).await;
            assert_eq!(home.read().unwrap(), stored);
            let journaled = home.crash_after(second).await;
            assert_eq!(home.read().unwrap(), journaled);
            assert!(home.files().values().all(|bytes| !String::from_utf8_lossy(bytes).contains(CANARY)));
            assert!(!home.backend.export(&home.name, None, |_| {}).unwrap().contains(CANARY));
            assert_eq!(home.open().await.0, journaled);
            assert_eq!(home.read().unwrap(), journaled);
        });
    }
}

proptest! {
    #![proptest_config(config(6))]

    #[test]
    fn a_journal_cut_at_any_byte_gives_the_records_before_the_cut(records in records(5)) {
        let empty = Snapshot::new("lineage".into());
        let mut encoder = Encoder::new("lineage".into(), 0, KEYRING.clone(), Some(SALT.into()));
        let (mut journal, mut ends) = (Vec::new(), Vec::new());
        for record in records.chunks(1) {
            journal.extend(encoder.records(record).unwrap());
            // A record counts once all but its line end is there.
            ends.push(journal.len() - 1);
        }
        for cut in 0..=journal.len() {
            let mut stored = Stored::empty("lineage".into());
            stored.replay(&journal[..cut]).unwrap();
            let whole = ends.partition_point(|end| *end <= cut);
            prop_assert_eq!(stored.decrypt(&KEYRING).unwrap(), applied(empty.clone(), records[..whole].to_vec()));
        }
    }
}
