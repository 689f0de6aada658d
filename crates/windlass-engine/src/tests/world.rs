//! A cluster and a state store in one, so that both can die at the same instant.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use windlass_model::{Map, ObjectKey, PropertyPath, Reason, Record, Resource, Snapshot, Urn, Value, diff};

use crate::*;

/// The input that cannot change in place.
pub const SEALED: &str = "sealed";

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub uid: String,
    pub fields: Map,
    pub terminating: bool,
}

#[derive(Clone)]
pub struct Inner {
    pub objects: BTreeMap<String, Object>,
    /// The stored snapshot with the journal replayed.
    pub stored: Snapshot,
    /// Each write to the cluster, as `verb name`.
    pub writes: Vec<String>,
    /// How many records and writes there have been, and after how many of them everything dies.
    pub ticks: usize,
    pub dies_at: Option<usize>,
    /// One call in this many fails. Zero for none.
    pub flakiness: u64,
    pub seed: u64,
    serial: u64,
}

#[derive(Clone)]
pub struct World(Arc<Mutex<Inner>>);

impl Inner {
    /// SplitMix64.
    fn random(&mut self) -> u64 {
        self.seed = self.seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.seed ^ (self.seed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb) >> 16
    }

    fn fresh(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn is_dead(&self) -> bool {
        self.dies_at.is_some_and(|limit| self.ticks >= limit)
    }

    fn fails(&mut self) -> bool {
        self.is_dead() || (self.flakiness > 0 && self.random().is_multiple_of(self.flakiness))
    }
}

fn failure(kind: FailureKind) -> ProviderError {
    ProviderError { kind, message: "a fault".into() }
}

fn name_of(resource: &Resource) -> String {
    resource.inputs["name"].as_str().unwrap().to_owned()
}

fn written(name: &str, object: &Object) -> Written {
    Written { id: name.to_owned(), uid: Some(object.uid.clone()), outputs: object.fields.clone(), ready: false }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let stored = Snapshot::new("lineage".into());
        let (objects, writes) = Default::default();
        Self::from(Inner { objects, stored, writes, ticks: 0, dies_at: None, flakiness: 0, seed, serial: 0 })
    }

    pub fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap()
    }

    /// The state as the next process would open it.
    pub fn reopen(&self) -> Snapshot {
        let mut inner = self.lock();
        (inner.ticks, inner.dies_at) = (0, None);
        inner.writes.clear();
        inner.stored.drop_dangling_links();
        inner.stored.clone()
    }

    /// Lets other tasks overtake this one, differently for each seed.
    pub async fn dawdle(&self) {
        let turns = self.lock().random() % 4;
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
    }

    async fn look<T>(&self, read: impl FnOnce(&mut Inner) -> T) -> Result<T, ProviderError> {
        self.dawdle().await;
        let mut inner = self.lock();
        if inner.fails() { Err(failure(FailureKind::Rejected)) } else { Ok(read(&mut inner)) }
    }

    /// A write can be rejected, be lost on its way there, or lose its reply.
    async fn write<T>(
        &self,
        verb: &str,
        name: &str,
        write: impl FnOnce(&mut Inner) -> Option<T>,
    ) -> Result<T, ProviderError> {
        self.dawdle().await;
        let result = {
            let mut inner = self.lock();
            if inner.fails() {
                let rejected = !inner.is_dead() && inner.random().is_multiple_of(2);
                return Err(failure(if rejected { FailureKind::Rejected } else { FailureKind::Uncertain }));
            }
            inner.ticks += 1;
            inner.writes.push(format!("{verb} {name}"));
            write(&mut inner).ok_or_else(|| ProviderError::rejected(format!("cannot {verb} {name}")))?
        };
        self.dawdle().await;
        if self.lock().fails() { Err(failure(FailureKind::Uncertain)) } else { Ok(result) }
    }
}

impl From<Inner> for World {
    fn from(inner: Inner) -> Self {
        Self(Arc::new(Mutex::new(inner)))
    }
}

#[async_trait]
impl Store for World {
    async fn append(&mut self, records: Vec<Record>) -> Result<(), StoreError> {
        self.dawdle().await;
        let mut inner = self.lock();
        for record in records {
            if inner.is_dead() {
                return Err("dead".into());
            }
            inner.ticks += 1;
            inner.stored.apply(record);
        }
        Ok(())
    }

    async fn checkpoint(&mut self, snapshot: Snapshot) -> Result<(), StoreError> {
        let mut inner = self.lock();
        if inner.is_dead() {
            return Err("dead".into());
        }
        inner.stored = snapshot;
        Ok(())
    }
}

#[async_trait]
impl ProviderHost for World {
    async fn start(&self, request: StartRequest<'_>) -> Result<Started, ProviderError> {
        Ok(Started { provider: Arc::new(self.clone()), config: request.config.clone(), switched: false })
    }
}

#[async_trait]
impl Provider for World {
    async fn check(
        &self,
        urn: &Urn,
        old: Option<&Resource>,
        mut inputs: Map,
        _: &Reporter,
    ) -> Result<Checked, ProviderError> {
        self.dawdle().await;
        let generated = !inputs.contains_key("name");
        let kept = old.map(name_of).filter(|name| name.contains('-'));
        let fresh = || format!("{}-{}", urn.name(), self.lock().fresh());
        let name = inputs.get_or_insert_with("name", || kept.unwrap_or_else(fresh).into()).as_str().unwrap().to_owned();
        let key = ObjectKey { cluster: "c".into(), group: String::new(), kind: "Thing".into(), namespace: None, name };
        Ok(Checked { inputs, identity: if generated { Identity::Generated(key) } else { Identity::Named(key) } })
    }

    async fn observe(&self, resource: &Resource) -> Result<Option<Observation>, ProviderError> {
        let found = self.look(|inner| inner.objects.get(&name_of(resource)).cloned()).await?;
        let ours = found.filter(|object| Some(&object.uid) == resource.uid.as_ref());
        Ok(ours.map(|object| Observation { terminating: object.terminating, ..Observation::default() }))
    }

    async fn diff(&self, Transition { old, new, .. }: Transition<'_>, _: &Reporter) -> Result<Diff, ProviderError> {
        let (changes, sealed) = (diff(&old.inputs, &new.inputs), PropertyPath::of_keys([SEALED]));
        let replace =
            changes.iter().filter(|change| change.path == sealed).map(|_| Reason::Field(sealed.clone())).collect();
        Ok(Diff { changes, replace, predicted: new.inputs.clone(), ..Diff::default() })
    }

    async fn preview_create(&self, new: &Resource, _: bool, _: &Reporter) -> Result<Map, ProviderError> {
        Ok(new.inputs.clone())
    }

    async fn create(&self, new: &Resource, _: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        let name = name_of(new);
        let create = |inner: &mut Inner| {
            let object =
                Object { uid: format!("uid{}", inner.fresh()), fields: new.inputs.clone(), terminating: false };
            (!inner.objects.contains_key(&name))
                .then(|| written(&name, inner.objects.entry(name.clone()).or_insert(object)))
        };
        self.write("create", &name, create).await
    }

    async fn update(&self, Transition { old, new, .. }: Transition<'_>) -> Result<Written, ProviderError> {
        let name = name_of(new);
        let update = |inner: &mut Inner| {
            let object = inner.objects.get_mut(&name).filter(|object| Some(&object.uid) == old.uid.as_ref())?;
            assert_eq!(object.fields.get(SEALED), new.inputs.get(SEALED), "{name} was updated where it cannot be");
            object.fields = new.inputs.clone();
            Some(written(&name, object))
        };
        self.write("update", &name, update).await
    }

    async fn await_ready(&self, resource: &Resource, _: bool, _: &Reporter) -> Result<Map, NotReady> {
        self.look(|_| resource.outputs.clone())
            .await
            .map_err(|error| NotReady { message: error.message, outputs: None })
    }

    async fn delete(&self, resource: &Resource) -> Result<Deletion, ProviderError> {
        let name = name_of(resource);
        let delete = |inner: &mut Inner| match inner
            .objects
            .get_mut(&name)
            .filter(|it| Some(&it.uid) == resource.uid.as_ref())
        {
            Some(object) => {
                object.terminating = true;
                Some(Deletion::Pending)
            }
            None => Some(Deletion::Gone),
        };
        self.write("delete", &name, delete).await
    }

    async fn await_gone(&self, resource: &Resource, _: &Reporter) -> Result<(), ProviderError> {
        self.look(|inner| drop(inner.objects.remove(&name_of(resource)))).await
    }

    async fn recover(&self, intent: &Resource) -> Result<Option<Written>, ProviderError> {
        let name = name_of(intent);
        self.look(|inner| inner.objects.get(&name).map(|object| written(&name, object))).await
    }

    async fn read(&self, _: &Urn, _: &str, _: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        Ok(None)
    }

    async fn invoke(&self, _: &str, arguments: &Map) -> Result<Map, ProviderError> {
        Ok(arguments.clone())
    }
}

pub fn number(value: u8) -> Value {
    Value::Number(value.into())
}
