//! The order and the refusals of particular runs.

use windlass_model::{Op, ReplaceOrder};

use super::script::{Script, Thing, execute};
use super::world::World;
use crate::{Operation, Verdict};

fn named(logical: &str, name: &str, uses: &[usize]) -> Thing {
    Thing { logical: logical.into(), name: Some(name.into()), uses: uses.into(), ..Thing::default() }
}

fn deployed(things: impl Into<Vec<Thing>>) -> (World, Script) {
    let (world, script) = (World::new(1), Script { things: things.into(), fails_after: None });
    script.up(&world);
    (world, script)
}

fn chain() -> [Thing; 3] {
    [named("a", "a", &[]), named("b", "b", &[0]), named("c", "c", &[1])]
}

#[test]
fn creates_follow_dependencies_and_deletes_reverse_them() {
    let (world, _) = deployed(chain());
    assert_eq!(world.lock().writes, ["create a", "create b", "create c"]);
    let ran = execute(&world, Operation::Destroy, false, |_| {});
    assert_eq!(world.lock().writes, ["delete c", "delete b", "delete a"]);
    assert!(ran.outcome.snapshot.is_empty());
}

#[test]
fn swapping_names_and_changing_parents_are_moves() {
    let (world, mut script) = deployed([named("x", "a", &[]), named("y", "b", &[])]);
    script.things = vec![named("y", "a", &[]), Thing { in_component: true, ..named("x", "b", &[]) }];
    let ran = execute(&world, script.update(), false, |_| {});
    assert_eq!((world.lock().writes.len(), ran.outcome.counts[&Op::Move]), (0, 2));
}

#[test]
fn a_generated_name_is_replaced_create_first_and_a_fixed_one_delete_first() {
    let generated = Thing { name: None, ..named("g", "", &[]) };
    let (world, mut script) = deployed([generated, named("user", "user", &[0])]);
    let old = world.lock().objects.keys().next().unwrap().clone();
    script.things[0].sealed = 1;
    let writes = script.up(&world);
    assert!(writes[0].starts_with("create g-"));
    assert_eq!(writes[1..], ["update user".to_owned(), format!("delete {old}")]);

    script.things[1].sealed = 1;
    let preview = execute(&world, script.update(), true, |_| {});
    assert_eq!(preview.outcome.counts[&Op::Replace(ReplaceOrder::DeleteFirst)], 1);
    assert_eq!(script.up(&world), ["delete user", "create user"]);
}

#[test]
fn an_alias_keeps_a_generated_name() {
    let (world, mut script) = deployed([Thing { name: None, ..named("old", "", &[]) }]);
    script.things[0] = Thing { name: None, alias: Some("old".into()), ..named("new", "", &[]) };
    assert_eq!(script.up(&world), [""; 0]);
}

#[test]
fn one_protected_resource_stops_every_delete() {
    let (world, mut script) = deployed([Thing { protect: true, ..named("a", "a", &[]) }, named("b", "b", &[0])]);
    assert!(execute(&world, Operation::Destroy, false, |_| {}).errors[0].contains("protected"));
    script.things[0].sealed = 1;
    assert!(execute(&world, script.update(), false, |_| {}).errors[0].contains("protected"));
    assert_eq!(world.lock().objects.len(), 2);

    execute(&world, Operation::Destroy, false, |settings| settings.selection.exclude_protected = true);
    assert_eq!(world.lock().writes, ["delete b"]);
}

#[test]
fn an_object_declared_twice_names_both_declarations_and_deletes_nothing() {
    let (world, mut script) = deployed([named("x", "a", &[]), named("gone", "b", &[])]);
    script.things[1] = named("y", "a", &[]);
    let errors = execute(&world, script.update(), false, |_| {}).errors;
    assert!(errors[0].contains("Thing::x") && errors[0].contains("Thing::y"), "{errors:?}");
    assert_eq!(world.lock().writes, [""; 0]);
}

#[test]
fn a_targeted_run_changes_only_its_targets() {
    let (world, mut script) = deployed(chain());
    script.things.iter_mut().for_each(|thing| thing.value = 1);
    script.things.push(named("d", "d", &[]));
    let target = |operation, name: &str, dependents| {
        let ran = execute(&world, operation, false, |settings| {
            settings.selection.targets = vec![named(name, "", &[]).urn().as_str().parse().unwrap()];
            settings.selection.target_dependents = dependents;
        });
        (world.lock().writes.join(", "), ran.errors.join("\n"))
    };
    assert_eq!(target(script.update(), "b", false), ("update b".into(), String::new()));
    assert!(target(script.update(), "typo", false).1.contains("neither the program nor the state"));
    assert!(target(Operation::Destroy, "b", false).1.contains("--target-dependents"));
    assert_eq!(target(Operation::Destroy, "b", true), ("delete c, delete b".into(), String::new()));
    assert!(target(script.update(), "c", false).1.contains("does not exist yet"));
}

#[test]
fn a_targeted_delete_spares_an_object_that_an_untargeted_resource_declares() {
    let (world, mut script) = deployed([named("old", "a", &[])]);
    script.things[0].logical = "new".into();
    let ran = execute(&world, script.update(), false, |settings| {
        settings.selection.targets = vec!["**::old".parse().unwrap()]
    });
    assert_eq!((ran.outcome.verdict, world.lock().writes.len()), (Verdict::Succeeded, 0));
}

#[test]
fn an_interrupted_run_starts_nothing() {
    let world = World::new(1);
    let script = Script { things: chain().into(), fails_after: None };
    let ran = execute(&world, script.update(), false, |settings| settings.interrupt.cancel());
    assert_eq!((ran.outcome.verdict, ran.errors.len(), world.lock().ticks), (Verdict::Interrupted, 0, 0));
}

#[test]
fn a_move_that_loses_protection_cannot_also_replace() {
    let (world, mut script) = deployed([Thing { protect: true, in_component: true, ..named("a", "a", &[]) }]);
    script.things[0] = Thing { sealed: 1, ..named("a", "a", &[]) };
    assert!(execute(&world, script.update(), false, |_| {}).errors[0].contains("protected"));
    assert_eq!(world.lock().writes, [""; 0]);
}

#[test]
fn what_went_with_a_replaced_dependency_is_created_again() {
    let (world, mut script) = deployed([named("space", "space", &[]), named("inside", "inside", &[0])]);
    world.lock().objects.remove("inside");
    assert_eq!(script.up(&world), [""; 0], "mere drift is left alone");
    script.things[0].sealed = 1;
    assert_eq!(script.up(&world), ["delete space", "create space", "create inside"]);
}

#[test]
fn another_failure_never_leaves_a_replacement_half_done() {
    for seed in 0..50 {
        let (world, mut script) = deployed([named("a", "a", &[]), named("b", "b", &[])]);
        let taken = world.lock().objects["b"].clone();
        world.lock().objects.insert("taken".into(), taken);
        world.lock().seed = seed;
        script.things[0].sealed = 1;
        script.things.push(named("c", "taken", &[1]));
        assert_eq!(execute(&world, script.update(), false, |_| {}).outcome.verdict, Verdict::ResourceFailed);
        assert!(world.lock().objects.get("a").is_some_and(|object| !object.terminating), "seed {seed}");
    }
}
