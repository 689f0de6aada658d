use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{env, thread};

use super::*;

#[tokio::test]
async fn a_second_writer_is_refused_or_waits_its_turn() {
    let home = Home::new();
    let (_, mut first) = home.open().await;
    let brief = home.backend.open(&home.name, &KEYRING, None, Duration::from_millis(20)).await;
    assert!(matches!(brief, Err(Error::Locked { .. })));
    assert!(matches!(home.backend.remove(&home.name, true, Duration::ZERO).await, Err(Error::Locked { .. })));

    let finish = async move { first.append(vec![put(1, "a")]).await.unwrap() };
    let (second, ()) = tokio::join!(home.backend.open(&home.name, &KEYRING, None, Duration::from_secs(60)), finish);
    assert_eq!(second.unwrap().0.len(), 1);
}

/// Runs itself again, as the process that holds the lock.
#[tokio::test]
async fn the_lock_names_its_holder_and_ends_when_that_is_killed_though_its_child_lives() {
    const HOLD: &str = "WINDLASS_TEST_HOLD_LOCK";
    if let Some(root) = env::var_os(HOLD) {
        let name = StackName::new("shop", "dev").unwrap();
        let _open = Backend::new(root).open(&name, &KEYRING, None, Duration::ZERO).await.unwrap();
        let mut child = Command::new("cat").spawn().unwrap();
        println!("holding");
        child.wait().unwrap();
        return;
    }
    let home = Home::new();
    let mut holder = Command::new(env::current_exe().unwrap())
        .args(["the_lock_names_its_holder", "--nocapture"])
        .env(HOLD, home.root.path().join("home"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let _keeps_the_child_alive = holder.stdin.take();
    assert!(BufReader::new(holder.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap().ends_with("holding")));

    let message = home.open_with(&KEYRING).await.err().unwrap().to_string();
    let host = nix::unistd::gethostname().unwrap().into_string().unwrap();
    assert!(message.starts_with("the stack is currently locked by "), "{message}");
    assert!(message.contains(&format!("@{host} (pid {}), who has held it for ", holder.id())), "{message}");

    holder.kill().unwrap();
    holder.wait().unwrap();
    home.open().await;
}

#[tokio::test]
async fn a_reader_beside_a_writer_sees_whole_states_and_never_goes_back() {
    const UPDATES: u64 = 30;
    let home = Home::new();
    let (backend, name) = (home.backend.clone(), home.name.clone());
    let reader = thread::spawn(move || {
        let mut seen = 0;
        while seen < UPDATES {
            backend.summary(&name).unwrap();
            let ids: Vec<_> = backend.read(&name, &KEYRING).unwrap().entries().map(|(id, _)| id.0).collect();
            assert!(ids.len() as u64 >= seen);
            seen = ids.len() as u64;
            assert_eq!(ids, Vec::from_iter(0..seen));
        }
    });
    for id in 0..UPDATES {
        home.update(vec![put(id, "a")]).await;
    }
    reader.join().unwrap();
}
