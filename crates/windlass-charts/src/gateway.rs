//! An API server on loopback, for one run of Helm, that passes requests on over our own connection.
//!
//! So Helm needs no credentials, reaches no other cluster, cannot write where we say so, and is cut off when we end.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use windlass_kube::{Access, Cluster, ReplyBody};

use crate::Result;
use crate::error::IoContext;

pub(crate) struct Gateway {
    url: String,
    route: Arc<Route>,
    task: JoinHandle<()>,
}

struct Route {
    cluster: Cluster,
    access: Access,
    /// A random start of every path, which keeps out the machine's other users. Clients send no token over plain HTTP.
    prefix: String,
}

impl Gateway {
    pub async fn open(cluster: Cluster, access: Access) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.doing("listen on loopback")?;
        let route = Arc::new(Route { cluster, access, prefix: format!("/{}", uuid::Uuid::new_v4().simple()) });
        let url = format!("http://{}{}", listener.local_addr().doing("listen on loopback")?, route.prefix);
        Ok(Self { url, route: route.clone(), task: tokio::spawn(serve(listener, route)) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn with_real_address(&self, message: &str) -> String {
        message.replace(&self.url, self.route.cluster.server())
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(listener: TcpListener, route: Arc<Route>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let route = route.clone();
        connections.spawn(async move {
            let service = service_fn(async |request| Ok::<_, Infallible>(route.answer(request).await));
            http1::Builder::new().serve_connection(TokioIo::new(stream), service).await
        });
    }
}

impl Route {
    async fn answer(&self, request: Request<Incoming>) -> Response<ReplyBody> {
        let (mut head, body) = request.into_parts();
        let target = head.uri.path_and_query().and_then(|target| target.as_str().strip_prefix(&self.prefix));
        let Some(Ok(target)) = target.filter(|target| target.starts_with('/')).map(str::parse) else {
            return refusal(StatusCode::UNAUTHORIZED, "this port is private to one run of Helm");
        };
        head.uri = target;
        if self.access == Access::Preview && head.method != Method::GET {
            return refusal(StatusCode::FORBIDDEN, "Windlass lets Helm only read here");
        }
        let body = match body.collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) => return refusal(StatusCode::BAD_REQUEST, &error.to_string()),
        };
        let reply = self.cluster.relay(Request::from_parts(head, body)).await;
        reply.unwrap_or_else(|error| refusal(StatusCode::BAD_GATEWAY, &error.to_string()))
    }
}

fn refusal(code: StatusCode, message: &str) -> Response<ReplyBody> {
    let status =
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "message": message});
    let mut reply = Response::new(Full::new(Bytes::from(status.to_string())).map_err(Into::into).boxed_unsync());
    *reply.status_mut() = code;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpSocket, TcpStream};
    use windlass_kube::ConnectionSettings;

    use super::*;

    #[tokio::test]
    async fn only_reads_with_the_secret_prefix_are_passed_on() {
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let kubeconfig = json!({
            "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", closed.local_addr().unwrap())}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        });
        let settings = ConnectionSettings { kubeconfig: Some(kubeconfig.to_string()), ..ConnectionSettings::default() };
        let gateway = Gateway::open(Cluster::connect(settings).await.unwrap(), Access::Preview).await.unwrap();
        let prefix = &gateway.route.prefix;
        let address = gateway.url.trim_start_matches("http://").trim_end_matches(prefix);
        let status = async |line: String| {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(format!("{line} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).await.unwrap();
            reply.split(' ').nth(1).unwrap().to_owned()
        };
        assert_eq!(status("GET /api".into()).await, "401");
        assert_eq!(status(format!("DELETE {prefix}/api/v1/namespaces/a")).await, "403");
        assert_eq!(status(format!("GET {prefix}/api")).await, "502");
    }
}
