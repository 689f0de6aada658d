use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, future};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::stream;
use http::{HeaderMap, Method, Uri};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::sync::broadcast;

use super::net::{BoxError, ClientAuthority, Port, Response, Tls, whole};
use super::{Kubeconfig, eventually};

/// What the relay does with a request.
#[derive(Clone, Debug)]
pub enum Action {
    Pass,
    /// Pass it on after a pause.
    Delay(Duration),
    /// Answer without asking the server.
    Fake {
        status: u16,
        headers: Vec<(String, String)>,
        body: String,
    },
    /// Close the connection without asking the server.
    DropRequest,
    /// Let the server act, then close the connection.
    DropReply,
    /// Let the server act, then never answer.
    WithholdReply,
    /// Send the server's status and headers, then nothing: a watch that is open but silent.
    Silence,
}

impl Action {
    /// A JSON reply.
    pub fn reply(status: u16, body: Value) -> Self {
        let headers = vec![("content-type".to_owned(), "application/json".to_owned())];
        Self::Fake { status, headers, body: format!("{body}\n") }
    }

    /// A failure as the API server words it, such as `error(429, "TooManyRequests", "slow down")`.
    pub fn error(status: u16, reason: &str, message: &str) -> Self {
        Self::reply(status, failure(status, reason, message))
    }

    /// How the API server tells a watch that its resource version is too old: a 200 with a 410 event.
    pub fn expired_watch() -> Self {
        Self::reply(200, json!({ "type": "ERROR", "object": failure(410, "Expired", "too old resource version") }))
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        let Self::Fake { headers, .. } = &mut self else { panic!("only a faked reply takes headers") };
        headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

fn failure(code: u16, reason: &str, message: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message })
}

/// A request that reached the relay.
#[derive(Clone)]
pub struct Relayed {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub arrived: Instant,
    /// Set once the server has answered, even if the reply is dropped or withheld, or once a reply was faked.
    pub status: Option<u16>,
}

impl Relayed {
    pub fn path(&self) -> &str {
        self.uri.path()
    }

    /// A query parameter, as it was sent.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn token(&self) -> Option<&str> {
        self.headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.parameter("watch"), Some("true" | "1"))
    }

    pub fn is_dry_run(&self) -> bool {
        self.parameter("dryRun").is_some() || (self.method == Method::DELETE && !self.json()["dryRun"].is_null())
    }

    pub fn is_write(&self) -> bool {
        self.method != Method::GET && !self.is_dry_run() && !self.path().contains("/selfsubject")
    }

    /// Swaps the credentials, for a test that checks made-up tokens itself.
    pub fn authorize_as(&mut self, user: &impl AsRef<Kubeconfig>) {
        user.as_ref().authorize(&mut self.headers);
    }
}

impl fmt::Debug for Relayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} -> {:?}", self.method, self.uri, self.status)
    }
}

type Rule = Box<dyn FnMut(&mut Relayed) -> Action + Send>;

#[derive(Clone, Copy)]
enum Disturbance {
    Cut,
    Silence,
}

struct Shared {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<Relayed>>,
    watches: broadcast::Sender<Disturbance>,
}

/// An HTTPS server in front of an API server, which records requests and can tamper with them.
///
/// Its kubeconfig has the same user as the cluster's, so audit queries on the cluster still work.
pub struct Relay {
    kubeconfig: Kubeconfig,
    shared: Arc<Shared>,
    _port: Port,
}

impl Relay {
    /// Passes everything until [`Self::intercept`] is called.
    pub fn new(cluster: &impl AsRef<Kubeconfig>) -> Self {
        Self::serving(cluster, &Tls::generate())
    }

    /// The same for clients with a certificate from this authority, and no others.
    pub fn demanding_certificate(cluster: &impl AsRef<Kubeconfig>, clients: &ClientAuthority) -> Self {
        Self::serving(cluster, &Tls::demanding_certificate(clients))
    }

    fn serving(cluster: &impl AsRef<Kubeconfig>, tls: &Tls) -> Self {
        let shared = Arc::new(Shared {
            upstream: cluster.as_ref().transport(),
            rule: Mutex::new(Box::new(|_| Action::Pass)),
            requests: Mutex::default(),
            watches: broadcast::channel(16).0,
        });
        let (mut port, state) = (Port::reserve(), shared.clone());
        port.serve_https(tls, move |request| state.clone().handle(request));
        let kubeconfig = cluster
            .as_ref()
            .with_cluster_field("server", format!("https://{}", port.address))
            .with_cluster_field("certificate-authority-data", BASE64_STANDARD.encode(&tls.authority_pem));
        Self { kubeconfig, shared, _port: port }
    }

    pub fn kubeconfig(&self) -> &Kubeconfig {
        &self.kubeconfig
    }

    /// Lets `rule` decide on each request from now on, one at a time. It may alter the request, block, and use the rig.
    pub fn intercept(&self, rule: impl FnMut(&mut Relayed) -> Action + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Box::new(rule);
    }

    /// Does `action` to the next request that matches, and passes all others.
    pub fn intercept_once(&self, matches: impl Fn(&Relayed) -> bool + Send + 'static, action: Action) {
        let mut action = Some(action);
        self.intercept(move |request| action.take_if(|_| matches(request)).unwrap_or(Action::Pass));
    }

    pub fn pass_all(&self) {
        self.intercept(|_| Action::Pass);
    }

    /// Breaks the connection of each watch that is open now.
    pub fn cut_watches(&self) {
        let _ = self.shared.watches.send(Disturbance::Cut);
    }

    /// Keeps each watch that is open now open, but passes no more of its events.
    pub fn silence_watches(&self) {
        let _ = self.shared.watches.send(Disturbance::Silence);
    }

    /// Every request so far as the client sent it, in order of arrival.
    pub fn requests(&self) -> Vec<Relayed> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Waits until a request that matches has its status.
    #[track_caller]
    pub fn wait_for_request(&self, matches: impl Fn(&Relayed) -> bool) -> Relayed {
        eventually("a request at the relay", || {
            let requests = self.requests();
            let found = requests.iter().find(|request| request.status.is_some() && matches(request));
            found.cloned().ok_or_else(|| format!("it saw {requests:#?}"))
        })
    }
}

impl AsRef<Kubeconfig> for Relay {
    fn as_ref(&self) -> &Kubeconfig {
        &self.kubeconfig
    }
}

impl Shared {
    async fn handle(self: Arc<Self>, request: http::Request<Incoming>) -> Result<Response, BoxError> {
        let (arrived, disturbances) = (Instant::now(), self.watches.subscribe());
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let mut request =
            Relayed { method: head.method, uri: head.uri, headers: head.headers, body, arrived, status: None };
        let index = self.record(&request);
        let shared = self.clone();
        let decide = move || ((shared.rule.lock().unwrap())(&mut request), request);
        let (action, request) = tokio::task::spawn_blocking(decide).await?;

        match action {
            Action::DropRequest => return Err("request dropped".into()),
            Action::Fake { status, headers, body } => {
                self.record_status(index, status);
                let head = http::Response::builder().status(status);
                return Ok(headers
                    .into_iter()
                    .fold(head, |head, (name, value)| head.header(name, value))
                    .body(whole(body))?);
            }
            Action::Delay(pause) => tokio::time::sleep(pause).await,
            _ => {}
        }
        let is_watch = request.is_watch();
        let response = self.forward(request).await?;
        self.record_status(index, response.status().as_u16());
        match action {
            Action::DropReply => Err("reply dropped".into()),
            Action::WithholdReply => future::pending().await,
            Action::Silence => Ok(response.map(|_| StreamBody::new(stream::pending()).boxed_unsync())),
            _ if is_watch => Ok(disturbable(response, disturbances)),
            _ => Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync())),
        }
    }

    fn record(&self, request: &Relayed) -> usize {
        let mut requests = self.requests.lock().unwrap();
        requests.push(request.clone());
        requests.len() - 1
    }

    fn record_status(&self, index: usize, status: u16) {
        self.requests.lock().unwrap()[index].status = Some(status);
    }

    async fn forward(&self, mut request: Relayed) -> Result<http::Response<Body>, BoxError> {
        for name in ["host", "content-length", "transfer-encoding", "accept-encoding"] {
            request.headers.remove(name);
        }
        let mut upstream =
            http::Request::builder().method(request.method).uri(request.uri).body(request.body.into())?;
        *upstream.headers_mut() = request.headers;
        Ok(self.upstream.send(upstream).await?)
    }
}

fn disturbable(response: http::Response<Body>, disturbances: broadcast::Receiver<Disturbance>) -> Response {
    response.map(|body| {
        let frames = stream::unfold((body, disturbances), async |(mut body, mut disturbances)| {
            let frame = tokio::select! {
                biased;
                disturbance = disturbances.recv() => {
                    let mut disturbance = disturbance;
                    while matches!(disturbance, Ok(Disturbance::Silence)) {
                        disturbance = disturbances.recv().await;
                    }
                    Err("watch cut".into())
                }
                frame = body.frame() => frame?.map_err(BoxError::from),
            };
            Some((frame, (body, disturbances)))
        });
        StreamBody::new(frames).boxed_unsync()
    })
}
