//! Tests through the crate's public interface, on real files.

mod damage;
mod export;
mod fencing;
mod fixture;
mod history;
mod import;
mod locking;
mod properties;
mod renaming;
mod secrets;
mod stacks;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::TempDir;
use windlass_engine::Store;
use windlass_model::{EntryId, Map, Record, Resource, Role, Snapshot, Urn, Value};

use crate::format::Head;
use crate::{Backend, Ending, Error, Keyring, StackName, StackStore};

const PASSPHRASE: &str = "correct horse";
const SALT: &str = "v1:pRDDIM5Alk4=:v1:dHiyDSYwMQNNAYog:tMZg1Abs12qlRjSX2tZNbhikOJXxGg==";

/// Shared, because deriving a key is slow on purpose.
static KEYRING: LazyLock<Keyring> = LazyLock::new(|| Keyring::new(|_| Ok(PASSPHRASE.into())));

fn no_passphrase() -> Keyring {
    Keyring::new(|_| Err("no passphrase is set".into()))
}

/// A backend with one stack.
struct Home {
    root: TempDir,
    backend: Backend,
    name: StackName,
}

impl Home {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let (backend, name) = (Backend::new(root.path().join("home")), StackName::new("shop", "dev").unwrap());
        backend.create(&name).unwrap();
        Self { root, backend, name }
    }

    async fn open_with(&self, keyring: &Keyring) -> Result<(Snapshot, StackStore), Error> {
        self.backend.open(&self.name, keyring, Some(SALT), Duration::ZERO).await
    }

    async fn open(&self) -> (Snapshot, StackStore) {
        self.open_with(&KEYRING).await.unwrap()
    }

    /// Journals the records and stops as a crash would. Returns the state that they make.
    async fn crash_after(&self, records: Vec<Record>) -> Snapshot {
        let (snapshot, mut store) = self.open().await;
        store.append(records.clone()).await.unwrap();
        applied(snapshot, records)
    }

    /// Journals the records, then stores the snapshot that they make.
    async fn update(&self, records: Vec<Record>) -> Snapshot {
        let (snapshot, mut store) = self.open().await;
        store.append(records.clone()).await.unwrap();
        let snapshot = applied(snapshot, records);
        store.checkpoint(snapshot.clone()).await.unwrap();
        snapshot
    }

    /// As [`Self::update`], with an entry in the history, and with no snapshot if there are no records.
    async fn run(&self, records: Vec<Record>, config: &Map) {
        let (snapshot, mut store) = self.open().await;
        store.begin("update", "", config).await.unwrap();
        if !records.is_empty() {
            store.append(records.clone()).await.unwrap();
            store.checkpoint(applied(snapshot, records)).await.unwrap();
        }
        store.finish(Ending::Succeeded, BTreeMap::new()).await.unwrap();
    }

    fn read(&self) -> Result<Snapshot, Error> {
        self.backend.read(&self.name, &KEYRING)
    }

    /// `snapshot` and `journal` stand for the current ones.
    fn path(&self, file: &str) -> PathBuf {
        let folder = self.root.path().join("home/stacks/shop/dev");
        let head = || Head::decode(&fs::read(folder.join("head")).unwrap()).unwrap();
        match file {
            "snapshot" => folder.join(head().snapshots.pop_last().unwrap().1),
            "journal" => folder.join(head().journal.unwrap()),
            _ => folder.join(file),
        }
    }

    fn text(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(file), content).unwrap();
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = descendants(self.root.path()).into_iter().filter(|path| path.is_file());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }
}

fn descendants(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    children.flat_map(|path| descendants(&path).into_iter().chain([path])).collect()
}

fn applied(mut snapshot: Snapshot, records: impl IntoIterator<Item = Record>) -> Snapshot {
    records.into_iter().for_each(|record| snapshot.apply(record));
    snapshot.drop_dangling_links();
    snapshot
}

fn urn(type_token: &str, name: &str) -> Urn {
    Urn::new("dev", "shop", None, type_token, name).unwrap()
}

/// A component named after its id, with one output called `value`.
fn put(id: u64, value: impl Into<Value>) -> Record {
    let mut resource = Resource::new(urn("acme:index:Thing", &format!("thing-{id}")), Role::Component);
    resource.outputs.insert("value".into(), value.into());
    Record::Put(EntryId(id), resource.into())
}

fn secret(text: &str) -> Value {
    Value::from(text).into_secret()
}

fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    Value::Object(members.map(|(key, value)| (key.to_owned(), value)).into())
}
