use super::*;
use crate::writer::{KEPT_SNAPSHOTS, KEPT_UPDATES};

fn count(home: &Home, kind: &str) -> usize {
    home.files().keys().filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(kind)).count()
}

#[tokio::test]
async fn history_is_bounded_and_an_update_that_changes_nothing_stores_no_file() {
    let home = Home::new();
    let config = Map::from([("shop:password".into(), secret("hunter2"))]);
    let changing = KEPT_SNAPSHOTS as u64 + 2;
    for version in 1..=changing {
        home.run(vec![put(1, format!("value {version}").as_str())], &config).await;
    }
    assert_eq!(["snapshot", "journal", "config"].map(|kind| count(&home, kind)), [KEPT_SNAPSHOTS, 1, 1]);
    let export = |version| home.backend.export_version(&home.name, version, None, |_| {});
    assert!(matches!(export(2), Err(Error::VersionExpired(2))));
    assert!(export(3).unwrap().contains("value 3"));

    let files = Vec::from_iter(home.files().into_keys());
    for _ in changing..=KEPT_UPDATES as u64 {
        home.run(vec![], &config).await;
    }
    assert_eq!(Vec::from_iter(home.files().into_keys()), files);
    assert_eq!(home.backend.history(&home.name).unwrap().len(), KEPT_UPDATES);
    assert!(matches!(export(1), Err(Error::NoSuchVersion(1))));
    assert!(export(KEPT_UPDATES as u64).unwrap().contains(&format!("value {changing}")));
}

#[tokio::test]
async fn an_update_that_never_ends_is_lost_and_keeps_the_state_that_it_reached() {
    let home = Home::new();
    let ending = || home.backend.history(&home.name).unwrap().pop().unwrap().ending;
    let (_, mut store) = home.open().await;
    store.begin("update", "", &Map::new()).await.unwrap();
    store.append(vec![put(1, "reached")]).await.unwrap();
    assert_eq!(ending(), None);
    drop(store);
    assert_eq!(ending(), Some(Ending::Lost));
    home.run(vec![put(1, "later")], &Map::new()).await;
    assert_eq!(ending(), Some(Ending::Lost));
    assert!(home.backend.export_version(&home.name, 1, None, |_| {}).unwrap().contains("reached"));
}

#[tokio::test]
async fn a_new_key_leaves_nothing_under_the_old_one_and_a_failure_on_the_way_changes_nothing() {
    let home = Home::new();
    let config = Map::from([("shop:password".into(), secret("hunter2"))]);
    home.run(vec![put(1, secret("damaged"))], &config).await;
    let damaged = home.path("snapshot");
    home.run(vec![put(1, secret("earlier"))], &config).await;
    home.run(vec![put(1, secret("current"))], &config).await;
    fs::write(&damaged, home.text("snapshot").replace("lineage", "lineagf")).unwrap();
    let new = Keyring::new(|_| Ok("new".into()));
    let (expected, store) = home.open().await;

    fs::create_dir(home.path("scratch")).unwrap();
    store.change_key(&new).await.unwrap_err();
    assert_eq!(home.read().unwrap(), expected);
    fs::remove_dir(home.path("scratch")).unwrap();

    assert_eq!(store.change_key(&new).await.unwrap(), [damaged.display().to_string()]);
    drop(store);
    assert!(home.files().values().all(|bytes| !String::from_utf8_lossy(bytes).contains(SALT)));
    assert!(home.backend.export_version(&home.name, 2, Some(&new), |_| {}).unwrap().contains("earlier"));
    let first = home.backend.history(&home.name).unwrap().pop().unwrap();
    assert_eq!(home.backend.config_of(&home.name, &first, Some(&new)).unwrap(), config);
    home.write("snapshot", "");
    home.backend.restore(&home.name, &new, Duration::ZERO).await.unwrap();
    assert_eq!(home.backend.read(&home.name, &new).unwrap(), expected);
}
