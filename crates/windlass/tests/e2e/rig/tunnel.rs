use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::Kubeconfig;
use super::net::Port;

const SOCKS: u8 = 5;

/// An HTTP CONNECT and SOCKS5 proxy, for `proxy-url` or `HTTPS_PROXY`, that leads to one API server whatever is asked for.
pub struct Tunnel {
    port: Port,
    greetings: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    pub fn new(cluster: &impl AsRef<Kubeconfig>) -> Self {
        let (mut port, server) = (Port::reserve(), cluster.as_ref().address());
        let greetings = Arc::new(Mutex::new(Vec::new()));
        let heard = greetings.clone();
        port.serve(move |client| {
            let heard = heard.clone();
            async move {
                let mut client = BufReader::new(client);
                let (greeting, consent): (_, &[u8]) = match client.fill_buf().await?.first() {
                    Some(&SOCKS) => (socks_greeting(&mut client).await, &[SOCKS, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
                    _ => (http_greeting(&mut client).await, b"HTTP/1.1 200 OK\r\n\r\n"),
                };
                heard.lock().unwrap().push(greeting.unwrap_or_else(|error| error.to_string()));
                let mut server = TcpStream::connect(server).await?;
                server.set_nodelay(true)?;
                client.write_all(consent).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await?;
                Ok(())
            }
        });
        Self { port, greetings }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port.address)
    }

    /// What each client asked for, with its login.
    pub fn greetings(&self) -> Vec<String> {
        self.greetings.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.greetings().len()
    }
}

async fn http_greeting(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    Ok(head)
}

/// Only for a client that has a login and asks for a host by name.
async fn socks_greeting(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let _methods = socks_field(client, 1).await?;
    client.write_all(&[SOCKS, 2]).await?;
    let (user, password) = (socks_field(client, 1).await?, socks_field(client, 0).await?);
    client.write_all(&[1, 0]).await?;
    let (host, port) = (socks_field(client, 4).await?, client.read_u16().await?);
    Ok(format!("SOCKS {host}:{port} as {user}:{password}"))
}

/// The text that follows `skipped` bytes and its own length.
async fn socks_field(client: &mut BufReader<TcpStream>, skipped: usize) -> io::Result<String> {
    client.read_exact(&mut vec![0; skipped]).await?;
    let mut field = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut field).await?;
    Ok(String::from_utf8_lossy(&field).into_owned())
}
