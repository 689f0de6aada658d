use std::sync::{Arc, Mutex};

use windlass_model::STACK_TYPE;

use super::*;
use crate::{Purpose, SecretError};

/// A keyring that gives these answers in turn, and the questions that it was asked.
fn answering(answers: &'static [&str]) -> (Keyring, Arc<Mutex<Vec<Purpose>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let (log, mut answers) = (Arc::clone(&asked), answers.iter());
    let keyring = Keyring::new(move |purpose| {
        log.lock().unwrap().push(purpose);
        Ok(answers.next().ok_or("asked too often")?.to_string())
    });
    (keyring, asked)
}

#[test]
fn a_ciphertext_in_pulumis_scheme_decrypts() {
    let crypter = KEYRING.unlock(Some(SALT)).unwrap();
    assert_eq!(crypter.decrypt("v1:3aFiqpsswAUbv9/O:fZY2Uq0pQ0SNp90psujZK6Dp+ouKf5Q=").unwrap(), "hunter2");
    let altered = crypter.decrypt("v1:3aFiqpsswAUbv9/O:gZY2Uq0pQ0SNp90psujZK6Dp+ouKf5Q=");
    assert!(matches!(altered, Err(SecretError::Undecryptable)));
    for malformed in ["", "hunter2", "v2:3aFiqpsswAUbv9/O:AAAA", "v1:AAAA:AAAA", "v1:3aFiqpsswAUbv9/O:!"] {
        assert!(matches!(crypter.decrypt(malformed), Err(SecretError::MalformedCiphertext)), "{malformed}");
        assert!(matches!(no_passphrase().unlock(Some(malformed)), Err(SecretError::MalformedSalt)), "{malformed}");
    }
    assert_ne!(crypter.encrypt("a").unwrap(), crypter.encrypt("a").unwrap());
}

#[tokio::test]
async fn the_passphrase_is_asked_for_once_at_the_first_secret_and_its_salt_is_journaled() {
    let home = Home::new();
    let (keyring, asked) = answering(&[""]);
    let (empty, mut store) = home.backend.open(&home.name, &keyring, None, Duration::ZERO).await.unwrap();
    let records = [put(1, "open"), put(2, secret("b")), put(3, secret("c"))];
    store.append(records[..1].to_vec()).await.unwrap();
    home.backend.read(&home.name, &keyring).unwrap();
    assert_eq!(*asked.lock().unwrap(), []);
    store.append(records[1..2].to_vec()).await.unwrap();
    store.append(records[2..].to_vec()).await.unwrap();
    drop(store);
    assert!(home.text("journal").contains(keyring.unlock(None).unwrap().salt()));
    assert_eq!(*asked.lock().unwrap(), [Purpose::Create]);

    // The state's own salt wins over the stack file's, which another passphrase made.
    let (later, asked) = answering(&[""]);
    assert_eq!(home.open_with(&later).await.unwrap().0, applied(empty, records));
    assert_eq!(*asked.lock().unwrap(), [Purpose::Unlock]);
}

#[tokio::test]
async fn a_wrong_passphrase_says_so_changes_nothing_and_is_asked_for_again() {
    let home = Home::new();
    let expected = home.crash_after(vec![put(1, secret("a"))]).await;
    assert!(home.text("journal").contains(SALT));
    let before = home.files();
    let (keyring, _) = answering(&["wrong", PASSPHRASE]);
    assert!(home.open_with(&keyring).await.err().unwrap().to_string().starts_with("incorrect passphrase"));
    assert_eq!(home.files(), before);
    assert_eq!(home.open_with(&keyring).await.unwrap().0, expected);
}

#[tokio::test]
async fn a_missing_passphrase_fails_before_any_write_and_leaves_the_store_usable() {
    let home = Home::new();
    let (empty, mut store) = home.open_with(&no_passphrase()).await.unwrap();
    store.append(vec![put(1, "a")]).await.unwrap();
    let before = home.files();
    assert_eq!(store.unlock().await.unwrap_err().to_string(), "no passphrase is set");
    let refused = store.append(vec![put(2, "b"), put(3, secret("c"))]).await;
    assert_eq!(refused.unwrap_err().to_string(), "no passphrase is set");
    store.checkpoint(applied(empty.clone(), [put(3, secret("c"))])).await.unwrap_err();
    assert_eq!(home.files(), before);
    let expected = applied(empty, [put(1, "a")]);
    store.checkpoint(expected.clone()).await.unwrap();
    assert_eq!(home.read().unwrap(), expected);
}

#[tokio::test]
async fn a_sealed_read_shows_where_the_secrets_are() {
    let home = Home::new();
    let mut root = Resource::new(urn(STACK_TYPE, "shop-dev"), Role::Component);
    root.outputs.insert("db".into(), object([("host", "db".into()), ("password", secret("hunter2"))]));
    home.update(vec![Record::Put(EntryId(1), root.into())]).await;
    let sealed = home.backend.read_sealed(&home.name).unwrap();
    assert_eq!(sealed.outputs().unwrap()["db"], object([("host", "db".into()), ("password", secret("[secret]"))]));
    assert_eq!(sealed.resources().len(), 1);
}
