//! One preview, update, refresh or destroy, from its start to its outcome.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use windlass_model::{Map, Op, Snapshot, Urn, Value};

use crate::*;

#[derive(Clone)]
pub enum Operation {
    /// Runs the program, then deletes what it did not register.
    Update(Arc<dyn Program>),
    /// Runs a program that lists only some resources, and leaves the rest alone.
    Amend(Arc<dyn Program>),
    /// Brings the state in line with the cluster.
    Refresh,
    Destroy,
}

#[derive(Clone)]
pub struct Settings {
    pub project: String,
    pub stack: String,
    pub config: Config,
    /// How many writes may be under way at once.
    pub parallel: usize,
    /// Adopt drift before planning, so that an update repairs it.
    pub refresh: bool,
    /// Allow a provider to reach another cluster than the one that holds its resources.
    pub switch_cluster: bool,
    pub providers: Arc<dyn ProviderHost>,
    /// Cancel it to stop cleanly, within a few seconds.
    pub interrupt: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeded,
    /// A resource could not be planned, written, awaited or deleted.
    ResourceFailed,
    ProgramFailed,
    /// The state could not be stored.
    StoreFailed,
    Interrupted,
}

pub struct Outcome {
    /// Unless it is success or an interrupt, an error diagnostic has said why.
    pub verdict: Verdict,
    /// The finished steps that summaries count.
    pub counts: BTreeMap<Op, usize>,
    pub old_outputs: Map,
    /// An object, or in a preview possibly [`Value::Unknown`].
    pub outputs: Value,
    /// The state after the run. After a preview it is the state that an update would leave, with its unknowns.
    pub snapshot: Snapshot,
}

/// Carries out `operation` on `snapshot`. Without a store it is a preview. No event is sent after it returns, but
/// the channel may stay open.
pub async fn run(
    _operation: Operation,
    _settings: Settings,
    _snapshot: Snapshot,
    _store: Option<&mut dyn Store>,
    _reporter: Reporter,
) -> Outcome {
    unimplemented!()
}

pub(crate) struct Run {
    pub settings: Settings,
    pub preview: bool,
    pub reporter: Reporter,
    pub stop: CancellationToken,
}
#[allow(unused)]
impl Run {
    pub async fn submit(&self, r: Registration) -> Result<Submitted, Refused> {
        unimplemented!()
    }
    pub async fn read(&self, r: Reading) -> Result<Registered, Refused> {
        unimplemented!()
    }
    pub async fn invoke(&self, r: Invocation) -> Result<Option<Map>, InvokeError> {
        unimplemented!()
    }
    pub fn register_outputs(&self, urn: Urn, o: Value) {}
    pub fn log(&self, s: Severity, urn: Option<Urn>, m: &str) {
        self.reporter.diagnostic(s, m)
    }
}
