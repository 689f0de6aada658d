//! The simulated node, which also stands in for a cloud's load balancers and disks.
//!
//! Each kind has a pure function from an object to a [`Reaction`]. This module watches the objects and carries the
//! reactions out.

mod container;
mod network;
mod pod;
mod reaction;
mod storage;

use std::fs::File;
use std::io::Write as _;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use kube::api::{Api, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::{ObjectRef, Store, store::Writer};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::Version;
use crate::error::{Error, IoContext};
use reaction::{Kind, Reaction, Write, is_set};

const NAME: &str = "sim-node";
/// Endpoints refuse loopback, so the node and its pods have addresses from ranges that are never routed.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 1);
const FIRST_POD_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const POD_ADDRESSES: u32 = (1 << 17) - 2;

const LOG: &str = "node.log";
const CONCURRENCY: u16 = 32;
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Registers the node and leaves tasks running that play it.
pub async fn start(client: Client, version: Version) -> Result<(), Error> {
    let node = Arc::new(Node {
        namespaces: mirror(&client, Kind::NAMESPACE),
        log: File::create(LOG).doing_to("create", LOG.as_ref())?,
        pods_addressed: AtomicU32::new(0),
        client,
    });
    node.create(Kind::NODE, None, &registration(version)).await?;
    for role in [Role::Pods, Role::Services, Role::Ingresses, Role::Claims, Role::Volumes] {
        tokio::spawn(play(role, node.clone()));
    }
    Ok(())
}

fn registration(version: Version) -> Value {
    let size = json!({ "cpu": "1000", "memory": "4Ti", "ephemeral-storage": "4Ti", "pods": "5000" });
    json!({
        "metadata": {
            "name": NAME,
            "labels": {
                "kubernetes.io/hostname": NAME,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
                "topology.kubernetes.io/region": "sandbox",
                "topology.kubernetes.io/zone": network::ZONE,
            },
        },
        "status": {
            "capacity": size,
            "allocatable": size,
            "addresses": [{ "type": "InternalIP", "address": ADDRESS }],
            "conditions": [{ "type": "Ready", "status": "True", "reason": "KubeletReady" }],
            "nodeInfo": { "kubeletVersion": format!("v{version}"), "operatingSystem": "linux", "architecture": "amd64" },
        },
    })
}

#[derive(Clone, Copy)]
enum Role {
    Pods,
    Services,
    Ingresses,
    Claims,
    Volumes,
}

impl Role {
    fn kind(self) -> Kind {
        match self {
            Self::Pods => Kind::POD,
            Self::Services => Kind::SERVICE,
            Self::Ingresses => Kind::INGRESS,
            Self::Claims => Kind::CLAIM,
            Self::Volumes => Kind::VOLUME,
        }
    }

    fn selection(self) -> watcher::Config {
        match self {
            Self::Pods => watcher::Config::default().fields(&format!("spec.nodeName={NAME}")),
            _ => watcher::Config::default(),
        }
    }
}

fn mirror(client: &Client, kind: Kind) -> Store<DynamicObject> {
    let writer = Writer::new(kind.resource());
    let store = writer.as_reader();
    let events = watcher(Api::all_with(client.clone(), &kind.resource()), watcher::Config::default());
    tokio::spawn(events.default_backoff().reflect(writer).for_each(async |_| {}));
    store
}

async fn play(role: Role, node: Arc<Node>) {
    let api = node.api(role.kind(), None);
    Controller::new_with(api, role.selection(), role.kind().resource())
        .with_config(controller::Config::default().concurrency(CONCURRENCY))
        .run(
            move |object, node| async move { node.reconcile(role, &object).await },
            move |object, error, node| {
                let _ = writeln!(&node.log, "{} {}: {error}", role.kind().name, object.name_any());
                Action::requeue(RETRY_DELAY)
            },
            node,
        )
        .for_each(async |_| {})
        .await;
}

struct Node {
    client: Client,
    namespaces: Store<DynamicObject>,
    pods_addressed: AtomicU32,
    log: File,
}

impl Node {
    async fn reconcile(&self, role: Role, object: &DynamicObject) -> Result<Action, kube::Error> {
        let reaction = self.decide(role, object).await?;
        if let Some(delay) = reaction.delay {
            tokio::time::sleep(delay).await;
        }
        for write in &reaction.writes {
            match self.perform(role.kind(), object, write).await {
                // The object changed or went, and that is an event of its own.
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => break,
                result => result?,
            }
        }
        Ok(reaction.look_again.map_or_else(Action::await_change, Action::requeue))
    }

    async fn decide(&self, role: Role, object: &DynamicObject) -> Result<Reaction, kube::Error> {
        Ok(match role {
            Role::Pods => {
                let released = is_set(object, pod::RELEASED) || self.namespace_is_released(object).await?;
                pod::react(object, released, Timestamp::now(), || self.next_pod_address())
            }
            Role::Services => network::react_to_service(object),
            Role::Ingresses => network::react_to_ingress(object),
            Role::Volumes => storage::react_to_volume(object),
            Role::Claims if storage::wants_volume(object) => {
                // Read afresh: a class or volume is often created just before its claim.
                let classes = self.api(Kind::STORAGE_CLASS, None).list(&Default::default()).await?;
                let volumes = self.api(Kind::VOLUME, None).list(&Default::default()).await?;
                storage::provision(object, &classes.items, &volumes.items)
            }
            Role::Claims => Reaction::default(),
        })
    }

    async fn namespace_is_released(&self, object: &DynamicObject) -> Result<bool, kube::Error> {
        let key = ObjectRef::new_with(&object.namespace().unwrap_or_default(), Kind::NAMESPACE.resource());
        let is_released = |namespace: &DynamicObject| is_set(namespace, pod::RELEASED);
        // A release lasts for the pod's life, so it must not rest on a cache that has yet to hear of a new hold.
        Ok(self.namespaces.get(&key).as_deref().is_some_and(is_released)
            && self.api(Kind::NAMESPACE, None).get_opt(&key.name).await?.as_ref().is_some_and(is_released))
    }

    fn next_pod_address(&self) -> Ipv4Addr {
        let offset = self.pods_addressed.fetch_add(1, Ordering::Relaxed) % POD_ADDRESSES;
        Ipv4Addr::from_bits(FIRST_POD_ADDRESS.to_bits() + offset)
    }

    async fn perform(&self, kind: Kind, object: &DynamicObject, write: &Write) -> Result<(), kube::Error> {
        let (name, namespace) = (object.name_any(), object.namespace());
        let api = self.api(kind, namespace.as_deref());
        let params = PatchParams { field_manager: Some(NAME.to_owned()), ..PatchParams::default() };
        match write {
            Write::Status(status) => {
                let patch = json!({ "metadata": { "resourceVersion": object.resource_version() }, "status": status });
                api.patch_status(&name, &params, &Patch::Merge(patch)).await.map(drop)
            }
            Write::Annotation { key, value } => {
                let patch = json!({ "metadata": { "uid": object.uid(), "annotations": { *key: value } } });
                api.patch(&name, &params, &Patch::Merge(patch)).await.map(drop)
            }
            Write::Delete => {
                let same_object = Preconditions { uid: object.uid(), resource_version: None };
                api.delete(&name, &DeleteParams::default().grace_period(0).preconditions(same_object)).await.map(drop)
            }
            Write::Event(event) => self.create(Kind::EVENT, namespace.as_deref(), event).await,
            Write::Volume(volume) => self.create(Kind::VOLUME, None, volume).await,
        }
    }

    async fn create(&self, kind: Kind, namespace: Option<&str>, body: &Value) -> Result<(), kube::Error> {
        let object = serde_json::from_value(body.clone()).map_err(kube::Error::SerdeError)?;
        let params = PostParams { field_manager: Some(NAME.to_owned()), ..PostParams::default() };
        self.api(kind, namespace).create(&params, &object).await.map(drop)
    }

    fn api(&self, kind: Kind, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.resource()),
            None => Api::all_with(self.client.clone(), &kind.resource()),
        }
    }
}
