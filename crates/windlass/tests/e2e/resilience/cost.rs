//! What a run costs in requests and in bytes of state. Its time is for the benchmark.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use serde_json::{Value, json};

use super::{App, shared};
use crate::rig::objects::config_map;
use crate::rig::{Audited, Cluster, Relay};

const UP: &str = "up --yes --skip-preview";

struct Cost {
    requests: Vec<Audited>,
    snapshots: usize,
    state_bytes: u64,
}

impl Cost {
    fn writes(&self) -> usize {
        self.requests.iter().filter(|request| request.is_write()).count()
    }
}

/// A journal is deleted when its run ends, so each new file of the state is held open from the moment it is seen.
fn cost_of(cluster: &Cluster, app: &App, line: &str) -> Cost {
    let data_files = || {
        let entries = walkdir::WalkDir::new(app.windlass_home()).into_iter().flatten();
        let names = entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.into_path()));
        names.filter(|(name, _)| name.starts_with("snapshot-") || name.starts_with("journal-"))
    };
    let (earlier, mark): (BTreeMap<_, _>, _) = (data_files().collect(), cluster.mark());
    let (mut run, mut written) = (app.start(line), BTreeMap::new());
    run.wait_until("the run to end", |output| {
        let new = data_files().filter(|(name, _)| !earlier.contains_key(name));
        written.extend(new.filter_map(|(name, path)| Some((name, File::open(path).ok()?))));
        output.status.is_some()
    });
    run.wait().success();
    Cost {
        requests: cluster.requests_since(mark),
        snapshots: written.keys().filter(|name| name.starts_with("snapshot-")).count(),
        state_bytes: written.values().map(|file| file.metadata().unwrap().len()).sum(),
    }
}

fn four_kib(index: usize, filler: &str) -> Value {
    config_map(&format!("note-{index:04}"), json!({ "text": filler.repeat(4096) }))
}

/// The state bytes written by a create, and by the change of one object.
fn live_with(count: usize) -> [u64; 2] {
    let (cluster, space) = shared("cost");
    let mut objects: Vec<_> = (0..count).map(|index| four_kib(index, "a")).collect();
    let app = App::new(&cluster, &space, &objects);
    let create = cost_of(&cluster, &app, UP);
    assert_eq!(create.writes(), count);
    assert!(create.requests.len() <= count + 10, "{} requests", create.requests.len());

    let idle = cost_of(&cluster, &app, "up --yes");
    assert_eq!((idle.writes(), idle.snapshots), (0, 0));
    assert!(idle.requests.len() <= 10, "{:#?}", idle.requests);

    objects[7] = four_kib(7, "b");
    app.declare(&objects);
    let change = cost_of(&cluster, &app, UP);
    assert_eq!(change.writes(), 1);
    assert!(change.snapshots <= 2 && change.requests.len() <= 10, "{} {:#?}", change.snapshots, change.requests);
    assert_eq!(space.get("ConfigMap", "note-0007")["data"], objects[7]["data"]);

    let refresh = cost_of(&cluster, &app, "refresh --yes --skip-preview");
    assert_eq!((refresh.writes(), refresh.snapshots), (0, 0));
    assert!(refresh.requests.len() <= 10, "{:#?}", refresh.requests);
    [create.state_bytes, change.state_bytes]
}

#[test]
fn cost_grows_in_a_straight_line() {
    for (small, large) in live_with(500).into_iter().zip(live_with(2000)) {
        assert!((3 * small..=5 * small).contains(&large), "{small} bytes for 500 objects, {large} for 2,000");
    }
}

#[test]
fn an_update_does_not_repeat_the_discovery_of_its_preview() {
    let (cluster, space) = shared("cost");
    let relay = Relay::new(&cluster);
    App::small(&relay, &space).start("up --yes").wait().success();
    let requests = relay.requests();
    let discovery: Vec<_> = requests.iter().map(|it| it.path()).filter(|path| !path.contains("/namespaces/")).collect();
    assert!(discovery.contains(&"/api/v1"), "{requests:#?}");
    assert_eq!(discovery.len(), BTreeSet::from_iter(&discovery).len(), "{requests:#?}");
}
