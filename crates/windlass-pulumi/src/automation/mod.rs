//! Our side of the Automation API: the process that started us may hold the program, and may listen for events.

mod event_log;
mod inline;

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;

pub use event_log::{EventLog, EventLogError, EventTarget};
pub use inline::InlineProgram;
use tonic::transport::{Channel, Endpoint};

/// Where that process listens. Secrets go there in clear, so it can only be on loopback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(SocketAddr);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a loopback address with a port, such as 127.0.0.1:5000")]
pub struct AddressError(String);

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let address = match text.strip_prefix("localhost:") {
            Some(port) => port.parse().ok().map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))),
            None => text.parse().ok(),
        };
        address.filter(|address| address.ip().is_loopback()).map(Self).ok_or_else(|| AddressError(text.to_owned()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Address {
    /// The error is the first cause, since a transport error's own text says nothing.
    async fn connect(self) -> Result<Channel, String> {
        let connect = async { Endpoint::from_shared(format!("http://{self}"))?.connect().await };
        connect.await.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_an_address() {
        let parsed = |text: &str| text.parse::<Address>().ok().map(|address| address.to_string());
        assert_eq!(parsed("localhost:80").as_deref(), Some("127.0.0.1:80"));
        assert_eq!(parsed("[::1]:80").as_deref(), Some("[::1]:80"));
        assert_eq!(["192.0.2.1:80", "example.invalid:80", "127.0.0.1", "localhost:x"].map(parsed), [const { None }; 4]);
    }
}
