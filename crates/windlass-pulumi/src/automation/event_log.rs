//! Where `--event-log` goes: a file of JSON lines, or a stream to the Automation API.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tonic::transport::Channel;

use super::{Address, AddressError};
use crate::wire::proto::EventRequest;
use crate::wire::proto::events_client::EventsClient;

/// The listener runs the user's callback for each event, and one that hangs must not keep the stack locked for ever.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub enum EventTarget {
    File(PathBuf),
    Stream(Address),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write the event log {target}: {cause}")]
pub struct EventLogError {
    target: EventTarget,
    cause: String,
}

/// The log of one run. Events are queued, so that a slow reader never holds the run up.
pub struct EventLog {
    target: EventTarget,
    sender: UnboundedSender<String>,
    delivery: JoinHandle<Result<(), String>>,
}

impl FromStr for EventTarget {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        text.strip_prefix("tcp://").map_or(Ok(Self::File(text.into())), |address| address.parse().map(Self::Stream))
    }
}

impl fmt::Display for EventTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Stream(address) => write!(f, "tcp://{address}"),
        }
    }
}

impl EventLog {
    /// A file is emptied.
    pub async fn open(target: &EventTarget) -> Result<Self, EventLogError> {
        let error = |cause: String| EventLogError { target: target.clone(), cause };
        let (sender, events) = unbounded_channel();
        let delivery = match target {
            EventTarget::File(path) => {
                let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
                let file = file.map_err(|cause| error(cause.to_string()))?;
                tokio::task::spawn_blocking(move || write_lines(file, events))
            }
            EventTarget::Stream(address) => tokio::spawn(stream(address.connect().await.map_err(error)?, events)),
        };
        Ok(Self { target: target.clone(), sender, delivery })
    }

    /// Takes each event's JSON, with no line end.
    pub fn sender(&self) -> UnboundedSender<String> {
        self.sender.clone()
    }

    /// Returns when every sender is gone and all that they sent has arrived.
    pub async fn close(self) -> Result<(), EventLogError> {
        drop(self.sender);
        let result = match tokio::time::timeout(PATIENCE, self.delivery).await {
            Ok(delivered) => delivered.unwrap_or_else(|cause| Err(cause.to_string())),
            Err(_) => Err("its reader has stopped taking events".to_owned()),
        };
        result.map_err(|cause| EventLogError { target: self.target, cause })
    }
}

fn write_lines(mut file: File, mut events: UnboundedReceiver<String>) -> Result<(), String> {
    while let Some(event) = events.blocking_recv() {
        file.write_all((event + "\n").as_bytes()).map_err(|cause| cause.to_string())?;
    }
    Ok(())
}

async fn stream(channel: Channel, mut events: UnboundedReceiver<String>) -> Result<(), String> {
    let requests = futures::stream::poll_fn(move |context| {
        events.poll_recv(context).map(|event| event.map(|event| EventRequest { event }))
    });
    EventsClient::new(channel).stream_events(requests).await.map(drop).map_err(|status| status.message().to_owned())
}
