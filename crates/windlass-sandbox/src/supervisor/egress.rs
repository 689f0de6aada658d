//! Keeps the API server from dialling what the objects in it name.
//!
//! The server is told to make every outgoing connection through an HTTP CONNECT proxy on a Unix socket. For Services,
//! pods and nodes that socket never exists. For webhook URLs it exists only if webhooks were asked for, and the proxy
//! behind it connects to nothing but the loopback address.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixListener, UnixStream};

use crate::error::{Error, IoContext};

// The names show in the server's error messages, so they explain themselves.
const WEBHOOK_SOCKET: &str = "sandbox-webhooks-on-loopback-only.sock";
const ABSENT_SOCKET: &str = "sandbox-has-no-cluster-network.sock";

const MAX_REQUEST_BYTES: u64 = 8192;

pub fn configuration() -> Value {
    let through = |name: &str, socket: &str| {
        let transport = json!({ "uds": { "udsName": socket } });
        json!({ "name": name, "connection": { "proxyProtocol": "HTTPConnect", "transport": transport } })
    };
    json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [through("cluster", ABSENT_SOCKET), through("controlplane", WEBHOOK_SOCKET)],
    })
}

pub fn start_webhook_proxy() -> Result<(), Error> {
    let listener = UnixListener::bind(WEBHOOK_SOCKET).doing_to("listen on", WEBHOOK_SOCKET.as_ref())?;
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(tunnel(client));
        }
    });
    Ok(())
}

async fn tunnel(client: UnixStream) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = (&mut client).take(MAX_REQUEST_BYTES).lines();
    let request = head.next_line().await?.unwrap_or_default();
    while head.next_line().await?.is_some_and(|header| !header.is_empty()) {}

    let Some(addresses) = loopback_target(&request) else {
        return client.write_all(b"HTTP/1.1 403 The sandbox only calls webhooks on loopback\r\n\r\n").await;
    };
    let Ok(mut server) = TcpStream::connect(addresses.as_slice()).await else {
        // Clients look for these words to tell a webhook that is not up yet from one that said no.
        return client.write_all(b"HTTP/1.1 502 connection refused\r\n\r\n").await;
    };
    server.set_nodelay(true)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// The addresses that a CONNECT request may be served from. No name is ever looked up.
fn loopback_target(request: &str) -> Option<Vec<SocketAddr>> {
    let target = request.strip_prefix("CONNECT ")?.split(' ').next()?;
    if let Some(port) = target.strip_prefix("localhost:") {
        let port = port.parse().ok()?;
        return Some(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]);
    }
    let address: SocketAddr = target.parse().ok()?;
    address.ip().is_loopback().then(|| vec![address])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(target: &str) -> bool {
        loopback_target(&format!("CONNECT {target} HTTP/1.1")).is_some()
    }

    #[test]
    fn loopback_addresses_are_let_through() {
        for target in ["127.0.0.1:8443", "[::1]:8443", "localhost:8443"] {
            assert!(allowed(target), "{target}");
        }
    }

    #[test]
    fn other_addresses_and_all_other_names_are_refused() {
        for target in ["192.0.2.1:443", "0.0.0.0:443", "[2001:db8::1]:443", "hook.test:443", "localhost.test:443", ""] {
            assert!(!allowed(target), "{target}");
        }
        assert_eq!(loopback_target("GET http://127.0.0.1:80/ HTTP/1.1"), None);
    }
}
