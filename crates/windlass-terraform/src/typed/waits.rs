//! What a typed resource waits for: the readiness of its kind, and annotations.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::Instant;
use windlass_kube::{Criteria, Readiness, WaitFor};

use super::kind::{Kind, WAIT_FOR_ANNOTATIONS, Wait, awaits};
use super::neg;
use crate::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::lifecycle::{self, Live};
use crate::private::Private;
use crate::resource::Address;
use crate::value::Value;

/// The note that keeps the request for groups that a write replaced, for as long as its answer may still stand.
const FORMER_REQUEST: &str = "former_neg";

/// Waits for all that `planned` asks for after a write. Returns the object as it was last seen, and any failure.
pub async fn settle(
    cx: &Context,
    kind: &Kind,
    mut live: Live,
    (prior, planned): (&Value, &Value),
    limit: Duration,
    private: &mut Private,
) -> (Json, Option<Diagnostic>) {
    let started = Instant::now();
    let remaining = || {
        Duration::from_secs(limit.as_secs().saturating_sub(started.elapsed().as_secs()))
            .max(limit.min(Duration::from_secs(1)))
    };
    let former = match (private.notes.remove(FORMER_REQUEST), cx.session()) {
        (None, Ok(session)) if awaits(planned, neg::STATUS) => neg::former(&session.cluster, prior, &live.object).await,
        (noted, _) => noted.unwrap_or_default(),
    };
    let is_first = prior.is_null() || std::mem::take(&mut private.unready);
    for criteria in criteria(kind, planned, is_first, &former) {
        let target = live.target.clone();
        match lifecycle::wait(cx, live, &criteria, remaining(), private).await {
            (object, None) => live = Live { target, object },
            failed => {
                private.notes.extend((!former.is_null()).then(|| (FORMER_REQUEST.to_owned(), former)));
                return failed;
            }
        }
    }
    let mut failure = None;
    if matches!(kind.wait, Wait::DefaultAccount(switch) if prior.is_null() && is_on(planned, switch)) {
        failure = default_account(cx, live.target.name(), remaining()).await.err();
    }
    (live.object, failure)
}

/// Forgets a failed wait once the object has got there by itself.
pub async fn review(
    cx: &Context,
    kind: &Kind,
    address: &Address,
    live: &Json,
    state: &Value,
    private: &mut Private,
) -> Result<()> {
    if !private.unready {
        return Ok(());
    }
    for criteria in criteria(kind, state, true, private.notes.get(FORMER_REQUEST).unwrap_or(&Json::Null)) {
        if !lifecycle::is_ready(cx, address, live, &criteria).await? {
            return Ok(());
        }
    }
    private.unready = false;
    private.notes.remove(FORMER_REQUEST);
    Ok(())
}

/// `is_first` unless the object has been ready before.
fn criteria(kind: &Kind, state: &Value, is_first: bool, former: &Json) -> Vec<Criteria> {
    let awaits_readiness = match kind.wait {
        Wait::Never | Wait::DefaultAccount(_) => false,
        Wait::Always => is_first,
        Wait::OnCreate(switch) => is_first && is_on(state, switch),
        Wait::OnWrite(switch) => is_on(state, switch),
    };
    awaits_readiness.then(Criteria::default).into_iter().chain(annotations(state, former, Vec::new())).collect()
}

fn is_on(state: &Value, switch: &str) -> bool {
    state[switch].as_bool() == Some(true)
}

/// The wait for the keys in `wait_for_annotations`, if there are any.
pub fn annotations(state: &Value, former_request: &Json, ingress_ports: Vec<Json>) -> Option<Criteria> {
    let keys: Vec<_> =
        state[WAIT_FOR_ANNOTATIONS].items().iter().filter_map(Value::as_text).map(str::to_owned).collect();
    if keys.is_empty() {
        return None;
    }
    let former_request = former_request.clone();
    Some(when(move |object| {
        if let Some(cause) = neg::malformed(object).filter(|_| keys.iter().any(|key| key == neg::STATUS)) {
            return Readiness::Failed(cause);
        }
        let unmet = keys.iter().find_map(|key| match object["metadata"]["annotations"].get(key) {
            None => Some(format!("it has no annotation {key} yet")),
            Some(_) if key == neg::STATUS && object["kind"] == "Service" => {
                neg::unanswered(object, &former_request).or_else(|| neg::uncovered(object, &ingress_ports))
            }
            Some(_) => None,
        });
        unmet.map_or(Readiness::Ready, Readiness::Waiting)
    }))
}

async fn default_account(cx: &Context, namespace: &str, limit: Duration) -> Result<()> {
    let account = Address {
        api_version: "v1".to_owned(),
        kind: "ServiceAccount".to_owned(),
        namespace: Some(namespace.to_owned()),
        name: "default".to_owned(),
    };
    lifecycle::find(cx, &account, Some((&when(|_| Readiness::Ready), limit))).await.map(drop)
}

fn when(test: impl Fn(&Json) -> Readiness + Send + Sync + 'static) -> Criteria {
    Criteria { wait_for: Some(WaitFor::custom(test)), ..Criteria::default() }
}
