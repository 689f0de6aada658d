//! Renames, and renames that are cut short.

use windlass_model::{STACK_TYPE, reference};

use super::fencing::remote_home;
use super::*;

fn prod() -> StackName {
    StackName::new("shop", "prod").unwrap()
}

/// A root, and a resource whose secret refers to it and to a resource of another stack.
fn records(stack: &str) -> Vec<Record> {
    let root = Urn::new(stack, "shop", None, STACK_TYPE, &format!("shop-{stack}")).unwrap();
    let foreign = "urn:pulumi:dev::other::t::n".parse().unwrap();
    let mut thing = Resource::new(Urn::new(stack, "shop", None, "a:b:C$a:b:D", "x::y").unwrap(), Role::Component);
    let references = Value::Array(vec![reference(&root, None), reference(&foreign, None)]);
    thing.outputs.insert("value".into(), references.into_secret());
    vec![Record::Put(EntryId(1), Resource::new(root, Role::Component).into()), Record::Put(EntryId(2), thing.into())]
}

async fn rename(home: &Home) -> Result<(), Error> {
    home.backend.begin_rename(&home.name, &prod(), &KEYRING, Duration::ZERO).await?.finish()
}

async fn is_writable(home: &Home, name: &StackName) -> bool {
    home.backend.open(name, &KEYRING, None, Duration::ZERO).await.is_ok()
}

#[tokio::test]
async fn a_rename_that_is_cut_short_at_any_write_leaves_one_writable_stack_at_most_and_can_be_finished() {
    let config = Map::from([("shop:word".to_owned(), secret("hunter2"))]);
    for allowed in 0.. {
        let (home, link) = remote_home(Duration::from_secs(3600), true);
        home.run(records("dev"), &config).await;
        home.backend.set_tag(&home.name, "team".into(), Some("shop".into()), Duration::ZERO).await.unwrap();
        let expected = applied(Snapshot::new(home.read().unwrap().lineage().into()), records("prod"));

        link.fail_after(allowed);
        let was_whole = rename(&home).await.is_ok();
        link.fail_after(usize::MAX);
        assert!(!(is_writable(&home, &home.name).await && is_writable(&home, &prod()).await), "{allowed}");
        assert!(home.backend.list(None).unwrap().iter().all(|listed| listed.summary.is_ok()), "{allowed}");
        if home.backend.exists(&home.name).unwrap() {
            rename(&home).await.unwrap();
        }

        assert!(!home.backend.exists(&home.name).unwrap() && is_writable(&home, &prod()).await);
        assert_eq!(home.backend.read(&prod(), &KEYRING).unwrap(), expected);
        assert_eq!(home.backend.tags(&prod()).unwrap()["team"], "shop");
        let history = home.backend.history(&prod()).unwrap();
        assert!(history.iter().map(|update| &update.kind).eq(["rename", "update"]));
        assert_eq!(home.backend.config_of(&prod(), &history[1], Some(&KEYRING)).unwrap(), config);
        if was_whole {
            return assert!(allowed > 5);
        }
    }
}

#[tokio::test]
async fn a_half_renamed_stack_on_disk_says_how_to_finish() {
    let home = Home::new();
    home.run(records("dev"), &Map::new()).await;
    home.backend.begin_rename(&home.name, &prod(), &KEYRING, Duration::ZERO).await.unwrap().publish().unwrap();
    let refusal = home.open_with(&KEYRING).await.err().unwrap().to_string();
    assert!(refusal.contains("windlass stack rename organization/shop/prod --stack dev"), "{refusal}");
    rename(&home).await.unwrap();
    assert_eq!(home.backend.list(None).unwrap().len(), 1);
}

#[tokio::test]
async fn a_name_that_is_taken_meanwhile_leaves_both_stacks_as_they_were() {
    let home = Home::new();
    let before = home.update(records("dev")).await;
    let renaming = home.backend.begin_rename(&home.name, &prod(), &KEYRING, Duration::ZERO).await.unwrap();
    home.backend.create(&prod()).unwrap();
    assert!(matches!(renaming.finish(), Err(Error::AlreadyExists(_))));
    assert_eq!(home.open().await.0, before);
    assert!(home.backend.read(&prod(), &KEYRING).unwrap().is_empty());
}

#[tokio::test]
async fn cancel_releases_the_lease_of_a_holder_that_is_gone() {
    let (home, _) = remote_home(Duration::from_millis(100), true);
    let stack = crate::stack::Stack { name: home.name.clone(), medium: home.backend.0.clone() };
    let lock = stack.lock(Duration::ZERO).unwrap();
    let claim = stack.storage().get(&home.name, "lock").unwrap().unwrap().bytes;
    drop(lock);
    stack.storage().delete(&home.name, "lock").unwrap();
    stack.storage().put(&home.name, "lock", &claim, None).unwrap().unwrap();
    assert!(home.backend.cancel(&home.name, Duration::from_secs(600)).await.unwrap().is_some());
    assert!(home.backend.cancel(&home.name, Duration::ZERO).await.unwrap().is_none());
}
