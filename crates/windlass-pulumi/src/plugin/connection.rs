//! A plugin's process, and the channel to it.

use std::collections::VecDeque;
use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::{RwLock, mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::transport::{Channel, Endpoint};
use tonic::{Response, Status};
use windlass_engine::{Event, ProviderError, Reporter, Stream};
use windlass_model::Urn;

use super::Lifetime;
use super::failure::Failure;
use super::launch::Launch;
use super::log::LogServer;
use crate::process::supervise;
use crate::wire::proto::Empty;
use crate::wire::proto::resource_provider_client::ResourceProviderClient;
use crate::wire::{Codec, MAX_MESSAGE_BYTES};

/// A stack trace travels in a trailer, and so does all the state of a resource that failed to initialise.
const MAX_TRAILER_BYTES: u32 = 16 << 20;
/// How long after a broken connection we wait for the process to end, to say how it did.
const EXIT_WAIT: Duration = Duration::from_secs(5);
const CANCEL_WAIT: Duration = Duration::from_secs(2);
/// How many lines of standard error are quoted when a plugin dies.
const TAIL_LINES: usize = 15;

pub(super) type Client = ResourceProviderClient<Channel>;

/// Dropping it ends the process.
pub(super) struct Connection {
    pub name: String,
    pub codec: Codec,
    pub log: LogServer,
    /// The plugin's own folder.
    pub home: Option<PathBuf>,
    /// Someone else started it, and may want it for another run.
    pub attached: bool,
    /// Each create under way holds it for reading.
    pub creating: Arc<RwLock<()>>,
    client: Client,
    /// How the process ended, once it has.
    ending: watch::Receiver<Option<String>>,
    _stop: DropGuard,
}

impl Connection {
    pub async fn open(
        name: &str,
        launch: Launch,
        provider: &Urn,
        reporter: &Reporter,
        lifetime: &Lifetime,
    ) -> Result<Self, ProviderError> {
        let failed = |problem: String| ProviderError::rejected(format!("the plugin `{name}` {problem}"));
        let log = LogServer::start(provider, reporter)
            .map_err(|error| failed(format!("needs a port on loopback: {error}")))?;
        let stop = lifetime.end.child_token();
        let guard = stop.clone().drop_guard();
        let (ended, mut ending) = watch::channel(None);
        let (port, home, attached) = match launch {
            Launch::Attach(port) => (port, None, true),
            Launch::Start { mut command, home } => {
                command.arg(log.address.to_string());
                let (announce, port) = oneshot::channel();
                let process = run(*command, announce, reporter.clone(), stop.clone());
                lifetime.processes.spawn(async move { ended.send_replace(Some(process.await)) });
                match port.await {
                    Ok(port) => (port, home, false),
                    Err(_) => return Err(failed(format!("did not start: it {}", ending_of(&mut ending).await))),
                }
            }
        };
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let endpoint = Endpoint::from_shared(format!("http://{address}")).map_err(|error| failed(error.to_string()))?;
        let channel = endpoint.http2_max_header_list_size(MAX_TRAILER_BYTES).connect_lazy();
        let client = Client::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);

        let (interrupt, mut canceller) = (lifetime.interrupt.clone(), client.clone());
        let creating = Arc::new(RwLock::new(()));
        let creates = creating.clone();
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            interrupt.cancelled().await;
            // A plugin cancels all of its work or none, and a cancelled create may leave an object with no id on record.
            drop(creates.write().await);
            canceller.cancel(Empty {}).await.is_ok()
        }));
        Ok(Self {
            name: name.to_owned(),
            codec: Codec::default(),
            log,
            home,
            attached,
            creating,
            client,
            ending,
            _stop: guard,
        })
    }

    /// Sends one request, and tells the plugin's own answer from the loss of the plugin.
    pub async fn send<T, F>(&self, request: impl FnOnce(Client) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let name = &self.name;
        // Its port may be another process's by now.
        if let Some(ending) = self.ending.borrow().as_ref() {
            return Err(Failure::NotSent(format!("the plugin `{name}` is no longer running: it {ending}")));
        }
        let status = match request(self.client.clone()).await {
            Ok(response) => return Ok(response.into_inner()),
            Err(status) if !is_from_transport(&status) => return Err(Failure::Answered(status)),
            Err(status) => status,
        };
        let ending = timeout(EXIT_WAIT, ending_of(&mut self.ending.clone())).await.ok().filter(|_| !self.attached);
        let cause = std::iter::successors(status.source(), |cause| (*cause).source()).last();
        let cause = cause.map_or_else(|| status.message().to_owned(), ToString::to_string);
        Err(Failure::Lost(match ending {
            Some(ending) => format!("the plugin `{name}` died before it answered: it {ending}"),
            None => format!("the connection to the plugin `{name}` failed: {cause}"),
        }))
    }

    /// Lets the plugin tidy up before its process is ended.
    pub async fn cancel(&self) {
        if !self.attached {
            let _ = timeout(CANCEL_WAIT, self.send(async |mut client| client.cancel(Empty {}).await)).await;
        }
    }
}

/// A status that the plugin sent has no cause. Of those that tonic makes up, only one for a cut reply has none.
fn is_from_transport(status: &Status) -> bool {
    status.source().is_some() || status.message().starts_with("protocol error: missing grpc-status")
}

async fn ending_of(ending: &mut watch::Receiver<Option<String>>) -> String {
    let ending = ending.wait_for(Option::is_some).await.ok().and_then(|ending| ending.clone());
    ending.unwrap_or_else(|| "was stopped".to_owned())
}

/// Runs a plugin, and says how it ended. The first line of its output that is a number is the port that it serves.
async fn run(command: Command, announce: oneshot::Sender<u16>, reporter: Reporter, stop: CancellationToken) -> String {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let (lines, mut received) = mpsc::unbounded_channel();
    let stopped = stop.cancelled();
    let process = async move { supervise(command, &Reporter::new(lines), stopped).await };
    let (mut announce, mut tail) = (Some(announce), VecDeque::new());
    let relay = async {
        while let Some(Event::ProgramOutput { stream, line }) = received.recv().await {
            let port = line.trim().parse().ok().filter(|_| stream == Stream::Stdout);
            if let Some((port, announce)) = port.and_then(|port| Some((port, announce.take()?))) {
                let _ = announce.send(port);
            } else if !stop.is_cancelled() {
                reporter.output(stream, &line);
                tail.extend((stream == Stream::Stderr).then_some(line));
                tail.drain(..tail.len().saturating_sub(TAIL_LINES));
            }
        }
    };
    let ending = match tokio::join!(process, relay).0 {
        Ok(Some(status)) => format!("ended ({status})"),
        Ok(None) => "was stopped".to_owned(),
        Err(error) => format!("could not be run ({program}: {error})"),
    };
    let heading = if tail.is_empty() { "" } else { ", and its last words were:" };
    tail.iter().fold(ending + heading, |text, line| format!("{text}\n  {line}"))
}
