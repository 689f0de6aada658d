//! Runs manifests through the engine, with a provider that only keeps a log.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;
use tokio::sync::watch;
use windlass_engine::*;
use windlass_model::{Map, Record, Resource, Snapshot, Urn};

use super::*;

/// It rejects the object named `bad`. The one named `needy` is ready only once `supply` has been written.
#[derive(Clone, Default)]
struct Recorder {
    log: Arc<Mutex<Vec<String>>>,
    supplied: watch::Sender<bool>,
}

impl Recorder {
    fn note(&self, verb: &str, resource: &Resource) {
        self.log.lock().unwrap().push(format!("{verb} {}", resource.urn.name()));
    }

    fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    async fn run(&self, text: &str, snapshot: Snapshot, store: Option<&mut dyn Store>) -> Outcome {
        let settings = Settings {
            config: Config::from([("kubernetes:namespace".into(), "needy".into())]),
            parallel: 8,
            ..Settings::new("shop", "dev", Arc::new(self.clone()))
        };
        let program = Operation::Update(Arc::new(Manifests::load(&["-"], text.as_bytes()).unwrap()));
        let running = run(program, settings, snapshot, store, Reporter::new(unbounded_channel().0));
        tokio::time::timeout(Duration::from_secs(60), running).await.expect("the run is stuck")
    }
}

#[async_trait]
impl ProviderHost for Recorder {
    async fn start(&self, request: StartRequest<'_>) -> Result<Started, ProviderError> {
        Ok(Started { provider: Arc::new(self.clone()), config: request.config.clone(), switched: false })
    }
}

#[async_trait]
impl Provider for Recorder {
    async fn check(
        &self,
        urn: &Urn,
        _: Option<&Resource>,
        inputs: Map,
        _: &Reporter,
    ) -> Result<Checked, ProviderError> {
        match urn.name() {
            "bad" => Err(ProviderError::rejected("bad")),
            _ => Ok(Checked { inputs, identity: Identity::None }),
        }
    }

    async fn preview_create(&self, new: &Resource, _: bool, _: &Reporter) -> Result<Map, ProviderError> {
        self.note("preview", new);
        Ok(Map::new())
    }

    async fn create(&self, new: &Resource, _: &[Arc<Resource>]) -> Result<Written, ProviderError> {
        self.note("write", new);
        self.supplied.send_modify(|supplied| *supplied |= new.urn.name() == "supply");
        Ok(Written { id: new.urn.name().to_owned(), uid: None, outputs: Map::new(), ready: false })
    }

    async fn await_ready(&self, resource: &Resource, _: bool, _: &Reporter) -> Result<Map, NotReady> {
        if resource.urn.name() == "needy" {
            self.supplied.subscribe().wait_for(|supplied| *supplied).await.unwrap();
        }
        self.note("ready", resource);
        Ok(Map::new())
    }

    async fn delete(&self, resource: &Resource) -> Result<Deletion, ProviderError> {
        self.note("delete", resource);
        Ok(Deletion::Gone)
    }

    async fn observe(&self, _: &Resource) -> Result<Option<Observation>, ProviderError> {
        Ok(Some(Observation::default()))
    }

    async fn diff(&self, _: Transition<'_>, _: &Reporter) -> Result<Diff, ProviderError> {
        Ok(Diff::default())
    }

    async fn update(&self, _: Transition<'_>) -> Result<Written, ProviderError> {
        unreachable!()
    }

    async fn await_gone(&self, _: &Resource, _: &Reporter) -> Result<(), ProviderError> {
        unreachable!()
    }

    async fn recover(&self, _: &Resource) -> Result<Option<Written>, ProviderError> {
        unreachable!()
    }

    async fn read(&self, _: &Urn, _: &str, _: Option<&Map>) -> Result<Option<Found>, ProviderError> {
        unreachable!()
    }

    async fn invoke(&self, _: &str, _: &Map) -> Result<Map, ProviderError> {
        unreachable!()
    }
}

struct Discard;

#[async_trait]
impl Store for Discard {
    async fn append(&mut self, _: Vec<Record>) -> Result<(), StoreError> {
        Ok(())
    }

    async fn checkpoint(&mut self, _: Snapshot) -> Result<(), StoreError> {
        Ok(())
    }
}

fn empty() -> Snapshot {
    Snapshot::new("lineage".into())
}

const OTHER: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: other}}";

/// `after` asks for `needy` to be ready, which takes `supply`, which goes to the default namespace: `needy`.
const CHAIN: &str = "
{apiVersion: v1, kind: Secret, metadata: {name: after, annotations: {config.kubernetes.io/depends-on: /Namespace/needy}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: supply}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: needy}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: spare}}
---
";

fn assert_in_order(log: &[String], expected: &[&str]) {
    let found: Vec<_> = log.iter().map(String::as_str).filter(|line| expected.contains(line)).collect();
    assert_eq!(found, expected, "{log:?}");
}

#[tokio::test]
async fn objects_wait_for_a_write_unless_they_ask_for_readiness() {
    let recorder = Recorder::default();
    assert_eq!(recorder.run(CHAIN, empty(), Some(&mut Discard)).await.verdict, Verdict::Succeeded);
    assert_in_order(&recorder.take_log(), &["write needy", "write supply", "ready needy", "write after"]);
}

#[tokio::test]
async fn objects_are_named_as_written_and_pruned_in_reverse() {
    let recorder = Recorder::default();
    let deployed = recorder.run(&format!("{CHAIN}{OTHER}"), empty(), Some(&mut Discard)).await.snapshot;
    let urns: Vec<_> = deployed.entries().map(|(_, resource)| resource.urn.to_string()).collect();
    for name in [
        "pulumi:pulumi:Stack::shop-dev",
        "kubernetes:core/v1:Secret::after",
        "kubernetes:apps/v1:Deployment::other/web",
    ] {
        assert!(urns.contains(&format!("urn:pulumi:dev::shop::{name}")), "{urns:?}");
    }
    assert_eq!(recorder.run(OTHER, deployed, Some(&mut Discard)).await.verdict, Verdict::Succeeded);
    let log = recorder.take_log();
    assert_in_order(&log, &["delete supply", "delete needy"]);
    assert_in_order(&log, &["delete after", "delete needy"]);
}

const DOOMED: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: bad}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: inside, namespace: bad}}
---
";

#[tokio::test]
async fn a_preview_skips_the_dependents_of_a_failure_and_goes_on() {
    let recorder = Recorder::default();
    assert_eq!(recorder.run(&format!("{DOOMED}{OTHER}"), empty(), None).await.verdict, Verdict::ResourceFailed);
    assert_eq!(recorder.take_log(), ["preview other/web"]);
}

#[tokio::test]
async fn a_failure_prunes_nothing() {
    let recorder = Recorder::default();
    let deployed = recorder.run(OTHER, empty(), Some(&mut Discard)).await.snapshot;
    assert_eq!(recorder.run(DOOMED, deployed, Some(&mut Discard)).await.verdict, Verdict::ResourceFailed);
    assert_eq!(recorder.take_log(), ["write other/web", "ready other/web"]);
}
