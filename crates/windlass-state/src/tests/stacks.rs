use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use windlass_model::Stage;

use super::*;
use crate::find_pulumi_stack;
use crate::format::MAX_DEPTH;

fn name(project: &str, stack: &str) -> StackName {
    StackName::new(project, stack).unwrap()
}

#[tokio::test]
async fn a_stack_is_created_once_and_gets_a_new_lineage_after_removal() {
    let home = Home::new();
    let first = home.read().unwrap();
    assert!(matches!(home.backend.create(&home.name), Err(Error::AlreadyExists(_))));
    home.backend.remove(&home.name, false, Duration::ZERO).await.unwrap();
    assert!(home.files().is_empty());
    assert!(!home.backend.exists(&home.name).unwrap());
    assert!(matches!(home.read(), Err(Error::NotFound(_))));
    assert!(matches!(home.open_with(&KEYRING).await, Err(Error::NotFound(_))));
    home.backend.create(&home.name).unwrap();
    assert_ne!(home.read().unwrap().lineage(), first.lineage());
}

#[tokio::test]
async fn removing_a_stack_with_resources_needs_force() {
    let home = Home::new();
    home.crash_after(vec![put(1, secret("a"))]).await;
    let refused = home.backend.remove(&home.name, false, Duration::ZERO).await;
    assert!(matches!(refused, Err(Error::NotEmpty { resources: 1, .. })));
    home.backend.remove(&home.name, true, Duration::ZERO).await.unwrap();
    assert!(home.backend.list(None).unwrap().is_empty());
}

#[test]
fn names_that_differ_only_in_case_are_refused() {
    let home = Home::new();
    for alike in [name("shop", "Dev"), name("SHOP", "prod")] {
        assert!(matches!(home.backend.create(&alike), Err(Error::CaseCollision { .. })));
        assert!(matches!(home.backend.read_sealed(&alike), Err(Error::CaseCollision { .. })));
    }
}

#[tokio::test]
async fn the_list_counts_the_journal_and_shows_running_and_damaged_stacks() {
    let home = Home::new();
    home.backend.create(&name("shop", "new")).unwrap();
    home.backend.create(&name("shop", "torn")).unwrap();
    home.backend.create(&name("blog", "dev")).unwrap();
    home.write("../torn/head", "");
    let (_, mut store) = home.open().await;
    store.append(vec![put(1, secret("a")), put(2, "b")]).await.unwrap();

    assert_eq!(home.backend.list(None).unwrap().len(), 4);
    let listed = home.backend.list(Some("shop")).unwrap();
    assert_eq!(listed.iter().map(|stack| stack.name.stack()).collect::<Vec<_>>(), ["dev", "new", "torn"]);
    let facts =
        |index: usize| listed[index].summary.as_ref().map(|s| (s.resources, s.in_progress, s.last_update.is_some()));
    assert_eq!(facts(0).unwrap(), (2, true, true));
    assert_eq!(facts(1).unwrap(), (0, false, false));
    assert!(matches!(facts(2), Err(Error::Damaged { .. })));
    drop(store);
    assert!(!home.backend.summary(&home.name).unwrap().in_progress);
}

#[tokio::test]
async fn files_and_folders_are_private() {
    let home = Home::new();
    home.update(vec![put(1, "a")]).await;
    home.crash_after(vec![put(2, "b")]).await;
    let modes = descendants(home.root.path()).into_iter().map(|path| path.metadata().unwrap().permissions().mode());
    assert_eq!(modes.map(|mode| mode & 0o077).collect::<Vec<_>>(), [0; 9]);
}

#[tokio::test]
async fn reading_changes_no_byte_even_after_a_crash() {
    let home = Home::new();
    let expected = home.crash_after(vec![put(1, secret("a"))]).await;
    home.write("journal", home.text("journal") + "0123");
    let before = home.files();
    assert_eq!(home.read().unwrap(), expected);
    home.backend.read_sealed(&home.name).unwrap();
    home.backend.export(&home.name, None, |_| {}).unwrap();
    home.backend.list(None).unwrap();
    assert_eq!(home.files(), before);
}

#[tokio::test]
async fn a_reused_id_inherits_no_link_from_a_crashed_run() {
    let home = Home::new();
    let mut child = Resource::new(urn("acme:index:Thing", "child"), Role::Component);
    child.links.dependencies.insert(EntryId(2));
    home.crash_after(vec![put(2, "a"), Record::Put(EntryId(1), child.into()), Record::Remove(EntryId(2))]).await;
    home.crash_after(vec![put(2, "b"), Record::Mark(EntryId(2), Stage::Deleting)]).await;
    let snapshot = home.read().unwrap();
    assert!(snapshot.get(EntryId(1)).unwrap().links.dependencies.is_empty());
    assert_eq!(snapshot.get(EntryId(2)).unwrap().stage, Stage::Deleting);
}

#[tokio::test]
async fn what_could_not_be_read_back_is_not_written() {
    let home = Home::new();
    let (empty, mut store) = home.open().await;
    let before = home.files();
    let unknown = put(1, Value::Array(vec![Value::Unknown]).into_secret());
    let too_deep = put(1, nested(MAX_DEPTH + 1, Value::Null));
    for (record, cause) in [(unknown, "not known"), (too_deep, "more than 512 levels")] {
        let appended = store.append(vec![put(2, "fine"), record.clone()]).await;
        assert!(appended.unwrap_err().to_string().contains(cause));
        assert!(store.checkpoint(applied(empty.clone(), [record])).await.unwrap_err().to_string().contains(cause));
    }
    let orphan = Record::Put(EntryId(1), Resource::new(urn("acme:index:Thing", "a"), Role::Managed).into());
    assert!(store.checkpoint(applied(empty, [orphan])).await.unwrap_err().to_string().contains("no provider"));
    assert!(store.checkpoint(Snapshot::new("other".into())).await.unwrap_err().to_string().contains("another stack"));
    assert_eq!(home.files(), before);
}

fn nested(levels: usize, leaf: Value) -> Value {
    (0..levels).fold(leaf, |value, _| object([("a", value)]))
}

#[tokio::test]
async fn values_at_the_depth_limit_are_read_back_and_exported() {
    let home = Home::new();
    let secret_throughout = (0..MAX_DEPTH).fold(secret("a"), |value, _| Value::Array(vec![value]).into_secret());
    let deep_secret = nested(MAX_DEPTH, Value::Null).into_secret();
    let expected =
        home.update(vec![put(1, nested(MAX_DEPTH, secret("a"))), put(2, deep_secret), put(3, secret_throughout)]).await;
    assert!(home.open().await.0 == expected);
    assert!(home.backend.export(&home.name, Some(&KEYRING), |_| {}).unwrap().contains("plaintext"));
}

#[tokio::test]
async fn edge_numbers_and_look_alike_markers_stay_as_they_are() {
    let home = Home::new();
    let mut value = Value::from(json!([
        9_007_199_254_740_993_i64, i64::MIN, u64::MAX, 0.1, 5e-324, f64::MAX,
        {"$secret": ["v1:a:b"]},
        {"$$secret": 1, "$secret": 2, "secret": 3, "$ref": 4},
        {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "v1:a:b"},
    ]));
    let plain = home.crash_after(vec![put(1, value.clone())]).await;
    assert_eq!(home.backend.read(&home.name, &no_passphrase()).unwrap(), plain);
    value = value.into_secret();
    let encrypted = home.update(vec![put(1, value)]).await;
    assert_eq!(home.read().unwrap(), encrypted);
}

#[test]
fn a_stack_of_pulumis_is_found_in_either_layout_and_any_compression() {
    for file in ["shop/dev.json", "shop/dev.json.gz", "shop/dev.json.zst", "dev.json", "dev.json.gz", "dev.json.zst"] {
        let root = TempDir::new().unwrap();
        assert_eq!(find_pulumi_stack(root.path(), &name("shop", "dev")).unwrap(), None);
        let path = root.path().join(".pulumi/stacks").join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "").unwrap();
        assert_eq!(find_pulumi_stack(root.path(), &name("shop", "dev")).unwrap(), Some(path));
        assert_eq!(find_pulumi_stack(root.path(), &name("shop", "prod")).unwrap(), None);
    }
}
