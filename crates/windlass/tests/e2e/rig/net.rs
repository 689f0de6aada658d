//! The async plumbing that the rest of the rig hides.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

pub type BoxError = Box<dyn Error + Send + Sync>;
pub type Response = http::Response<UnsyncBoxBody<Bytes, BoxError>>;

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

pub fn whole(body: impl Into<Bytes>) -> UnsyncBoxBody<Bytes, BoxError> {
    Full::new(body.into()).map_err(BoxError::from).boxed_unsync()
}

/// A loopback port that refuses connections until it is served, and again once this is dropped.
pub struct Port {
    pub address: SocketAddr,
    socket: Option<TcpSocket>,
    task: Option<JoinHandle<()>>,
}

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self { address: socket.local_addr().unwrap(), socket: Some(socket), task: None }
    }

    pub fn serve<F>(&mut self, connection: impl Fn(TcpStream) -> F + Send + 'static)
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let _runtime = RUNTIME.enter();
        let listener = self.socket.take().expect("the port is served already").listen(1024).unwrap();
        self.task = Some(RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                connections.spawn(connection(stream));
            }
        }));
    }

    /// Serves HTTPS. An error from `handler` closes the connection with no reply.
    pub fn serve_https<F>(&mut self, tls: &Tls, handler: impl Fn(http::Request<Incoming>) -> F + Clone + Send + 'static)
    where
        F: Future<Output = Result<Response, BoxError>> + Send + 'static,
    {
        let acceptor = tls.acceptor.clone();
        self.serve(move |stream| {
            let (handshake, service) = (acceptor.accept(stream), hyper::service::service_fn(handler.clone()));
            async move {
                let stream = TokioIo::new(handshake.await?);
                Ok(http1::Builder::new().serve_connection(stream, service).await?)
            }
        });
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}

/// A certificate for loopback, from an authority of its own.
pub struct Tls {
    pub authority_pem: String,
    acceptor: TlsAcceptor,
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// Signs client certificates.
pub struct ClientAuthority(CertifiedIssuer<'static, KeyPair>);

impl ClientAuthority {
    pub fn generate() -> Self {
        Self(authority("rig-client-ca"))
    }

    /// A certificate and its key, in PEM.
    pub fn issue(&self) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::default().signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem())
    }
}

impl Tls {
    pub fn generate() -> Self {
        Self::verifying(WebPkiClientVerifier::no_client_auth())
    }

    pub fn demanding_certificate(clients: &ClientAuthority) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(clients.0.der().clone()).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), aws_lc_rs::default_provider().into());
        Self::verifying(verifier.build().unwrap())
    }

    fn verifying(clients: Arc<dyn ClientCertVerifier>) -> Self {
        let authority = authority("rig-ca");
        let key = KeyPair::generate().unwrap();
        let names = ["127.0.0.1".to_owned(), "localhost".to_owned()];
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            .unwrap();
        Self { authority_pem: authority.pem(), acceptor: Arc::new(config).into() }
    }
}
