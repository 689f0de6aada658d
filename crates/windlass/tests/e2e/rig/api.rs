use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::net::{BoxError, RUNTIME};
use super::{Kubeconfig, eventually};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);
const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
/// The field manager of every write that does not name one.
const MANAGER: &str = "rig";

/// A JSON client for setting up and checking a cluster, for one namespace or for none.
///
/// A `kind` is a built-in kind at its preferred version (`Deployment`) or any kind after its API version
/// (`demo.test/v1/Gadget`). A `name` may go on to a subresource (`web/status`, `web/scale`).
#[derive(Clone)]
pub struct Api {
    transport: kube::Client,
    kubeconfig: Kubeconfig,
    namespace: Option<String>,
    built_in: Arc<Mutex<HashMap<String, Resource>>>,
}

#[derive(Clone)]
struct Resource {
    prefix: String,
    plural: String,
    namespaced: bool,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// The JSON body, or the text of any other as a string.
    pub body: Value,
}

impl Reply {
    pub fn into_result(self) -> Result<Value, Self> {
        if self.status < 300 { Ok(self.body) } else { Err(self) }
    }

    #[track_caller]
    pub fn success(self) -> Value {
        match self.into_result() {
            Ok(body) => body,
            Err(reply) => panic!("the server answered {reply}"),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.status, self.body.get("message").unwrap_or(&self.body))
    }
}

impl Api {
    pub fn new(kubeconfig: &Kubeconfig) -> Self {
        Self {
            transport: kubeconfig.transport(),
            kubeconfig: kubeconfig.clone(),
            namespace: None,
            built_in: Arc::default(),
        }
    }

    /// The same client for a namespace, which need not exist.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self.clone() }
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.request("GET", &self.path(kind, name), None).success()
    }

    /// `None` if the object, or its whole kind, does not exist.
    #[track_caller]
    pub fn try_get(&self, kind: &str, name: &str) -> Option<Value> {
        let reply = self.request("GET", &self.try_path(kind, name)?, None);
        if reply.status == 404 { None } else { Some(reply.success()) }
    }

    #[track_caller]
    pub fn exists(&self, kind: &str, name: &str) -> bool {
        self.try_get(kind, name).is_some()
    }

    #[track_caller]
    pub fn uid(&self, kind: &str, name: &str) -> String {
        self.get(kind, name)["metadata"]["uid"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.list_labelled(kind, "")
    }

    /// `selector` is like `app=web,tier=front`.
    #[track_caller]
    pub fn list_labelled(&self, kind: &str, selector: &str) -> Vec<Value> {
        let list = self.request("GET", &format!("{}?labelSelector={selector}", self.path(kind, "")), None).success();
        list["items"].as_array().cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind).iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Waits until the object exists and satisfies `condition`, and returns it.
    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {name}"), || match self.try_get(kind, name) {
            Some(object) if condition(&object) => Ok(object),
            Some(object) => Err(format!("it is {object:#}")),
            None => Err("it does not exist".to_owned()),
        })
    }

    #[track_caller]
    pub fn wait_until_gone(&self, kind: &str, name: &str) {
        let check = || self.try_get(kind, name).map_or(Ok(()), |object| Err(format!("it is {object:#}")));
        eventually(&format!("the end of {kind} {name}"), check);
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        self.try_create(object).success()
    }

    #[track_caller]
    pub fn try_create(&self, object: Value) -> Reply {
        self.request("POST", &format!("{}?fieldManager={MANAGER}", self.path_of(&object, "")), Some(&object))
    }

    /// A forced server-side apply.
    #[track_caller]
    pub fn apply(&self, manager: &str, object: Value) -> Value {
        let path = self.path_of(&object, object["metadata"]["name"].as_str().unwrap());
        self.write(
            "PATCH",
            &format!("{path}?force=true&fieldManager={manager}"),
            "application/apply-patch+yaml",
            &object,
        )
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.patch_as(MANAGER, kind, name, patch)
    }

    #[track_caller]
    pub fn patch_as(&self, manager: &str, kind: &str, name: &str, patch: Value) -> Value {
        self.write("PATCH", &format!("{}?fieldManager={manager}", self.path(kind, name)), MERGE_PATCH, &patch)
    }

    /// Sets an annotation, or removes it given `Value::Null`.
    #[track_caller]
    pub fn annotate(&self, kind: &str, name: &str, key: &str, value: impl Into<Value>) -> Value {
        self.patch(kind, name, json!({ "metadata": { "annotations": { key: value.into() } } }))
    }

    /// Asks for deletion, of dependents too, without waiting for it.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.write("DELETE", &self.path(kind, name), JSON, &json!({ "propagationPolicy": "Background" }));
    }

    /// Applies a CRD and waits until discovery lists each served version.
    #[track_caller]
    pub fn install_crd(&self, crd: Value) {
        let spec = self.apply(MANAGER, crd)["spec"].take();
        for version in spec["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true) {
            let kind = [&spec["group"], &version["name"], &spec["names"]["kind"]].map(|part| part.as_str().unwrap());
            eventually("the CRD to be served", || self.try_path(&kind.join("/"), ""));
        }
    }

    /// Any request, whatever the server answers.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Reply {
        self.send(method, path, if method == "PATCH" { MERGE_PATCH } else { JSON }, body).unwrap()
    }

    /// Any request with any content type; an error means that no whole reply came.
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> Result<Reply, BoxError> {
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        let mut request = request.body(body.into())?;
        self.kubeconfig.authorize(request.headers_mut());
        let exchange = async {
            let response = self.transport.send(request).await?;
            let status = response.status().as_u16();
            let bytes = response.into_body().collect().await?.to_bytes();
            let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
            Ok(Reply { status, body })
        };
        RUNTIME.block_on(async { tokio::time::timeout(REQUEST_TIMEOUT, exchange).await })?
    }

    /// The URL path of an object, or of its collection if `name` is empty.
    #[track_caller]
    pub fn path(&self, kind: &str, name: &str) -> String {
        let Some(path) = self.try_path(kind, name) else { panic!("the server does not serve {kind}") };
        path
    }

    #[track_caller]
    fn write(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Value {
        self.send(method, path, content_type, Some(body)).unwrap().success()
    }

    #[track_caller]
    fn path_of(&self, object: &Value, name: &str) -> String {
        let kind = format!("{}/{}", object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        match object["metadata"]["namespace"].as_str() {
            Some(namespace) => self.within(namespace).path(&kind, name),
            None => self.path(&kind, name),
        }
    }

    fn try_path(&self, kind: &str, name: &str) -> Option<String> {
        let Resource { prefix, plural, namespaced } = match kind.rsplit_once('/') {
            Some((api_version, kind)) => self.discover(api_version, kind)?,
            None => self.built_in(kind),
        };
        let scope = match &self.namespace {
            Some(namespace) if namespaced => format!("/namespaces/{namespace}"),
            _ => {
                assert!(!namespaced || name.is_empty(), "{kind} {name} needs a namespace: see `Api::within`");
                String::new()
            }
        };
        Some(format!("{prefix}{scope}/{plural}/{name}").trim_end_matches('/').to_owned())
    }

    fn built_in(&self, kind: &str) -> Resource {
        if let Some(resource) = self.built_in.lock().unwrap().get(kind) {
            return resource.clone();
        }
        let resource = self.discover("v1", kind).or_else(|| {
            let groups = self.request("GET", "/apis", None).success();
            let is_built_in = |name: &str| !name.contains('.') || name.ends_with(".k8s.io");
            let groups =
                groups["groups"].as_array()?.iter().filter(|group| group["name"].as_str().is_some_and(is_built_in));
            groups
                .filter_map(|group| group["preferredVersion"]["groupVersion"].as_str())
                .find_map(|version| self.discover(version, kind))
        });
        let resource = resource.unwrap_or_else(|| panic!("{kind} is not built in: write it as group/version/{kind}"));
        self.built_in.lock().unwrap().insert(kind.to_owned(), resource.clone());
        resource
    }

    fn discover(&self, api_version: &str, kind: &str) -> Option<Resource> {
        let prefix = format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" });
        let reply = self.request("GET", &prefix, None);
        if reply.status == 404 {
            return None;
        }
        reply.success()["resources"].as_array()?.iter().find_map(|entry| {
            let plural = entry["name"].as_str().filter(|name| entry["kind"] == kind && !name.contains('/'))?;
            Some(Resource {
                prefix: prefix.clone(),
                plural: plural.to_owned(),
                namespaced: entry["namespaced"] == true,
            })
        })
    }
}
