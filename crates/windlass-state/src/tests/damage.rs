use super::*;

/// The message of a stack that can be neither read nor opened, and that trying leaves as it was.
async fn refusal(home: &Home) -> String {
    let before = home.files();
    let message = home.read().unwrap_err().to_string();
    assert_eq!(home.open_with(&KEYRING).await.err().unwrap().to_string(), message);
    assert!(matches!(home.backend.create(&home.name), Err(Error::AlreadyExists(_))));
    assert_eq!(home.files(), before);
    message
}

async fn restore(home: &Home) -> crate::Restored {
    home.backend.restore(&home.name, &KEYRING, Duration::ZERO).await.unwrap().unwrap()
}

#[tokio::test]
async fn a_torn_tail_is_ignored_and_gone_before_the_next_append() {
    for tail in ["0badf00d {\"put\":{\"ent", "\0\0\0\0"] {
        let home = Home::new();
        home.crash_after(vec![put(1, "a")]).await;
        home.write("journal", home.text("journal") + tail);
        let expected = home.crash_after(vec![put(2, "b")]).await;
        assert_eq!((expected.len(), home.read().unwrap()), (2, expected));
    }
}

#[tokio::test]
async fn damage_inside_the_journal_names_its_line_and_what_precedes_it_is_restored() {
    let home = Home::new();
    home.crash_after(vec![put(1, "first"), put(2, "second"), put(3, "third")]).await;
    let journal = home.text("journal");
    let lines: Vec<_> = journal.split_inclusive('\n').collect();
    for damaged in [journal.replace("second", "secund"), journal.replace(lines[3], "")] {
        home.write("journal", damaged);
        let message = refusal(&home).await;
        assert!(message.contains("line 4: it does not match its checksum"), "{message}");
        assert!(message.ends_with("run `windlass stack restore`"), "{message}");
    }
    assert!(restore(&home).await.incomplete);
    assert_eq!(home.read().unwrap().len(), 1);
}

#[tokio::test]
async fn no_changed_byte_or_truncation_of_a_snapshot_goes_unnoticed() {
    let home = Home::new();
    home.update(vec![put(1, "a"), put(2, "b")]).await;
    let sound = home.text("snapshot").into_bytes();
    for index in 0..sound.len() - 1 {
        let mut changed = sound.clone();
        changed[index] ^= 1;
        for bytes in [&changed, &sound[..index]] {
            home.write("snapshot", bytes);
            assert!(matches!(home.read(), Err(Error::Damaged { .. })), "byte {index}");
        }
    }
}

#[tokio::test]
async fn restoring_brings_back_all_that_a_lost_snapshot_or_head_held() {
    for file in ["snapshot", "head"] {
        let home = Home::new();
        home.update(vec![put(1, "a")]).await;
        let expected = home.update(vec![put(2, secret("b"))]).await;
        fs::remove_file(home.path(file)).unwrap();
        assert!(refusal(&home).await.contains("it is missing"));
        assert!(!restore(&home).await.incomplete);
        assert_eq!(home.open().await.0, expected);
        let before = home.files();
        assert!(home.backend.restore(&home.name, &KEYRING, Duration::ZERO).await.unwrap().is_none());
        assert_eq!(home.files(), before);
    }
}

#[tokio::test]
async fn a_journal_with_no_head_is_not_an_empty_stack() {
    let home = Home::new();
    let expected = home.crash_after(vec![put(1, "a")]).await;
    fs::remove_file(home.path("head")).unwrap();
    assert!(refusal(&home).await.contains("it is missing"));
    restore(&home).await;
    assert_eq!(home.read().unwrap(), expected);
}

#[tokio::test]
async fn with_no_good_version_left_nothing_is_restored() {
    let home = Home::new();
    home.update(vec![put(1, "a")]).await;
    home.update(vec![put(2, "b")]).await;
    for file in home.files().keys().filter(|file| file.to_string_lossy().contains("snapshot-")) {
        fs::write(file, "").unwrap();
    }
    let refused = home.backend.restore(&home.name, &KEYRING, Duration::ZERO).await;
    assert!(matches!(refused, Err(Error::NothingToRestore(_))), "{refused:?}");
}

#[tokio::test]
async fn a_file_of_another_time_or_stack_is_refused() {
    let (home, other) = (Home::new(), Home::new());
    home.crash_after(vec![put(1, "a")]).await;
    let first = home.text("journal");
    home.crash_after(vec![put(2, "b")]).await;
    other.update(vec![put(1, "a")]).await;
    home.write("journal", &first);
    assert!(refusal(&home).await.contains("continues snapshot 0, not snapshot 1"));
    other.crash_after(vec![put(2, "b")]).await;
    other.write("journal", first);
    assert!(refusal(&other).await.contains("belongs to another stack"));
    other.write("snapshot", home.text("snapshot"));
    assert!(refusal(&other).await.contains("a snapshot of another stack"));
}

#[tokio::test]
async fn a_newer_format_is_refused_whatever_follows_its_first_line() {
    for file in ["head", "snapshot", "journal"] {
        let home = Home::new();
        home.update(vec![put(1, "a")]).await;
        home.crash_after(vec![put(2, "b")]).await;
        home.write(file, b"windlass-state 2\n\xff\x00");
        assert!(refusal(&home).await.contains("version 2, and this Windlass reads up to version 1; upgrade"));
    }
}

#[tokio::test]
async fn files_that_an_editor_saved_read_the_same() {
    let home = Home::new();
    home.update(vec![put(1, "a\r\n")]).await;
    let expected = home.crash_after(vec![put(2, "b")]).await;
    for file in ["head", "snapshot", "journal"] {
        home.write(file, format!("\u{feff}{}", home.text(file).trim_end().replace('\n', "\r\n")));
    }
    assert_eq!(home.read().unwrap(), expected);
}

#[tokio::test]
async fn after_a_failed_write_only_a_checkpoint_goes_on() {
    let home = Home::new();
    let (empty, mut store) = home.open().await;
    store.append(vec![put(1, "a")]).await.unwrap();
    let journaled = applied(empty, [put(1, "a")]);
    fs::create_dir(home.path("scratch")).unwrap();
    store.checkpoint(applied(journaled.clone(), [put(2, "b")])).await.unwrap_err();
    assert!(store.append(vec![put(3, "c")]).await.unwrap_err().to_string().contains("after a failed write"));
    assert_eq!(home.read().unwrap(), journaled);

    fs::remove_dir(home.path("scratch")).unwrap();
    store.checkpoint(journaled.clone()).await.unwrap();
    store.append(vec![put(3, "c")]).await.unwrap();
    assert_eq!(home.read().unwrap(), applied(journaled, [put(3, "c")]));
}
