//! An object is known by its key, whatever the program calls it.

use serde_json::json;

use super::{UP, python_project, recorded_ids, run, state, within, write_python};
use crate::rig::Cluster;
use crate::rig::objects::{claim, config_map};

/// The same objects twice: under a plain provider, and under one that would take over what exists.
const LEDGER: &str = "
for side, ns in given['namespaces'].items():
    provider = k8s.Provider(side, upsert_existing_objects=side == 'upsert')
    options = ResourceOptions(provider=provider)
    if given['wrapper'] == 'file':
        k8s.yaml.ConfigFile(side, file=f'{side}.yaml', opts=options)
        continue
    if given['wrapper'] == 'component':
        group = pulumi.ComponentResource('shop:index:Ledger', side, None, ResourceOptions(providers=[provider]))
        options = ResourceOptions(parent=group)
    disk, *maps = given['names']
    k8s.core.v1.PersistentVolumeClaim(f'{side}-{disk}', metadata={'name': 'ledger-data', 'namespace': ns}, opts=options,
        spec={'access_modes': ['ReadWriteOnce'], 'resources': {'requests': {'storage': '1Gi'}}})
    objects = ['ledger-conf', 'ledger-notes'] + ['ledger-conf'] * (given['twice'] == side)
    for logical, name in zip(maps, objects):
        k8s.core.v1.ConfigMap(f'{side}-{logical}', metadata={'name': name, 'namespace': ns}, data={'is': name}, opts=options)";

#[test]
fn renaming_wrapping_and_swapping_write_nothing_and_a_double_declaration_deletes_nothing() {
    let cluster = Cluster::shared();
    let sides = [("plain", cluster.namespace("ledger")), ("upsert", cluster.namespace("ledger"))];
    let workspace = python_project(&cluster);
    let objects =
        [("PersistentVolumeClaim", "ledger-data"), ("ConfigMap", "ledger-conf"), ("ConfigMap", "ledger-notes")];
    let mut ids = Vec::new();
    for (side, ns) in &sides {
        let [conf, notes] = ["ledger-conf", "ledger-notes"].map(|name| config_map(name, json!({"is": name})));
        workspace
            .write_manifests(format!("{side}.yaml"), &[claim("ledger-data"), conf, notes].map(|it| within(ns, it)));
        ids.extend(objects.map(|(_, name)| format!("{ns}/{name}")));
    }
    ids.sort();
    let edit = |wrapper: &str, names: &[&str], twice: &str| {
        let namespaces = json!({"plain": sides[0].1, "upsert": sides[1].1});
        let given = json!({"namespaces": namespaces, "wrapper": wrapper, "names": names, "twice": twice});
        write_python(&workspace, given, LEDGER);
    };
    let uids = || sides.each_ref().map(|(_, ns)| objects.map(|(kind, name)| ns.uid(kind, name)));

    edit("", &["data", "conf", "notes"], "");
    run(&workspace, UP).success();
    let (before, mark) = (uids(), cluster.mark());
    let assert_untouched = || {
        let writes = cluster.writes_since(mark);
        assert!(writes.is_empty(), "{writes:?}");
        assert_eq!(uids(), before);
        assert_eq!(recorded_ids(&state(&workspace, "")), ids);
    };

    edit("", &["disk", "a", "b"], "");
    run(&workspace, "up --yes").success().says("6 to move").says("6 moved").never_says("create").never_says("delete");
    assert_untouched();
    for (wrapper, names, moved) in [
        ("component", ["disk", "a", "b"], "6 moved"),
        ("file", ["disk", "a", "b"], "6 moved"),
        ("", ["disk", "a", "b"], "6 moved"),
        ("", ["disk", "b", "a"], "4 moved"),
    ] {
        edit(wrapper, &names, "");
        run(&workspace, UP).success().says(moved);
        assert_untouched();
    }
    for command in ["preview", "refresh --yes", "preview", UP] {
        run(&workspace, &format!("{command} --expect-no-changes")).success();
    }

    for (side, ns) in &sides {
        edit("", &["disk", "b", "a", "again"], side);
        let refusal = run(&workspace, UP).failure().says(&format!("ConfigMap {ns}/ledger-conf is declared twice"));
        refusal.says(&format!("::{side}-b")).says(&format!("::{side}-again"));
        assert_untouched();
    }
}
