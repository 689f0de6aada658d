//! A chart repository on loopback.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;

use super::{helm_4, run_helm};
use crate::rig::{Port, Tls, Workspace, whole};

/// Serves `/index.yaml` and `/shop-VERSION.tgz`.
pub struct ChartRepository {
    pub url: String,
    shelf: Shelf,
    _port: Port,
}

#[derive(Clone, Default)]
struct Shelf {
    archives: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    authorization: Option<String>,
}

impl ChartRepository {
    /// Plain HTTP, which asks for `login` if there is one.
    pub fn start(login: Option<(&str, &str)>) -> Self {
        let (mut port, shelf) = (Port::reserve(), Shelf::new(login));
        let served = shelf.clone();
        port.serve(move |stream| {
            let shelf = served.clone();
            let service =
                service_fn(move |request| std::future::ready(Ok::<_, Infallible>(shelf.answer(&request).map(whole))));
            async move { Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?) }
        });
        Self { url: format!("http://{}", port.address), shelf, _port: port }
    }

    pub fn start_with_tls(tls: &Tls, login: Option<(&str, &str)>) -> Self {
        let (mut port, shelf) = (Port::reserve(), Shelf::new(login));
        let served = shelf.clone();
        port.serve_https(tls, move |request| std::future::ready(Ok(served.answer(&request).map(whole))));
        Self { url: format!("https://{}", port.address), shelf, _port: port }
    }

    /// Adds the chart that [`write_chart`](super::write_chart) put in `folder`, under this version.
    pub fn publish(&self, workspace: &Workspace, folder: &str, version: &str) {
        let home = workspace.home();
        let arguments = ["package", folder, "--version", version, "--destination", home.to_str().unwrap()];
        run_helm(workspace, &helm_4(), arguments).success();
        let archive = fs::read(home.join(format!("shop-{version}.tgz"))).unwrap();
        self.shelf.archives.lock().unwrap().insert(version.to_owned(), archive);
    }
}

impl Shelf {
    fn new(login: Option<(&str, &str)>) -> Self {
        let header =
            |(username, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")));
        Self { authorization: login.map(header), ..Self::default() }
    }

    fn answer(&self, request: &http::Request<Incoming>) -> http::Response<Vec<u8>> {
        let reply = |status, body| http::Response::builder().status(status).body(body).unwrap();
        let given = request.headers().get("authorization").map(|value| value.to_str().unwrap());
        if self.authorization.is_some() && given != self.authorization.as_deref() {
            return reply(401, Vec::new());
        }
        let (archives, path) = (self.archives.lock().unwrap(), request.uri().path());
        if path == "/index.yaml" {
            let entry = |version| json!({"apiVersion": "v2", "name": "shop", "version": version, "urls": [format!("shop-{version}.tgz")]});
            let index =
                json!({"apiVersion": "v1", "entries": {"shop": archives.keys().map(entry).collect::<Vec<_>>()}});
            return reply(200, index.to_string().into());
        }
        let archive = path.strip_prefix("/shop-").and_then(|rest| archives.get(rest.strip_suffix(".tgz")?));
        archive.map_or_else(|| reply(404, Vec::new()), |archive| reply(200, archive.clone()))
    }
}
