use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Kubeconfig;
use super::net::Port;

/// An HTTP CONNECT proxy, for `proxy-url` or `HTTPS_PROXY`, that leads to one API server whatever is asked for.
pub struct Tunnel {
    port: Port,
    connections: Arc<AtomicUsize>,
}

impl Tunnel {
    pub fn new(cluster: &impl AsRef<Kubeconfig>) -> Self {
        let (mut port, server) = (Port::reserve(), cluster.as_ref().address());
        let connections = Arc::new(AtomicUsize::new(0));
        let count = connections.clone();
        port.serve(move |client| {
            count.fetch_add(1, Ordering::Relaxed);
            async move {
                let mut client = BufReader::new(client);
                let mut head = (&mut client).lines();
                while head.next_line().await?.is_some_and(|line| !line.is_empty()) {}
                let mut server = TcpStream::connect(server).await?;
                server.set_nodelay(true)?;
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await?;
                Ok(())
            }
        });
        Self { port, connections }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port.address)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}
