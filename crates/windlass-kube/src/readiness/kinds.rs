//! The rules for kinds that run no pods.

use serde_json::Value;

use super::fields::{condition, conditions, items, lags, text, with_reason};
use super::{Readiness, UNOBSERVED, ready_if};

/// Endpoints are never awaited: the pods behind a Service may depend on it.
pub(super) fn service(service: &Value) -> Readiness {
    if service["spec"]["type"] == "LoadBalancer" { load_balancer(service) } else { Readiness::Ready }
}

pub(super) fn load_balancer(object: &Value) -> Readiness {
    let assigned = !items(&object["status"]["loadBalancer"]["ingress"]).is_empty();
    ready_if(assigned, "no controller has given it a load balancer address yet")
}

pub(super) fn definition(definition: &Value) -> Readiness {
    match condition(definition, "NamesAccepted", "False") {
        Some(refused) if is_about_former_names(definition, refused) => Readiness::Waiting(UNOBSERVED.to_owned()),
        Some(refused) => Readiness::Failed(with_reason("its names were not accepted", refused)),
        None => ready_if(condition(definition, "Established", "True").is_some(), "it is not established yet"),
    }
}

/// A CRD's status names no generation, but a refusal quotes the names that conflict.
fn is_about_former_names(definition: &Value, refused: &Value) -> bool {
    let names = &definition["spec"]["names"];
    let mut wanted = ["plural", "singular", "kind", "listKind"]
        .map(|key| &names[key])
        .into_iter()
        .chain(items(&names["shortNames"]));
    let message = text(&refused["message"]);
    message.contains('"') && !wanted.any(|name| message.contains(&format!("\"{}\"", text(name))))
}

pub(super) fn volume(volume: &Value) -> Readiness {
    match text(&volume["status"]["phase"]) {
        // A released volume has served its claim, and stays so until someone reclaims it.
        "Available" | "Bound" | "Released" => Readiness::Ready,
        "Failed" => Readiness::Failed(with_reason("the volume could not be reclaimed", &volume["status"])),
        _ => Readiness::Waiting("the volume is not available yet".to_owned()),
    }
}

pub(super) fn claim(claim: &Value) -> Readiness {
    match text(&claim["status"]["phase"]) {
        "Lost" => Readiness::Failed("the claim has lost its volume".to_owned()),
        phase => ready_if(phase == "Bound", "the claim is not bound to a volume yet"),
    }
}

/// The server has put the quantities on both sides in canonical form.
pub(super) fn quota(quota: &Value) -> Readiness {
    ready_if(quota["status"]["hard"] == quota["spec"]["hard"], "its limits are not enforced yet")
}

pub(super) fn secret(secret: &Value) -> Readiness {
    let holds_token = secret["type"] == "kubernetes.io/service-account-token";
    ready_if(!holds_token || !text(&secret["data"]["token"]).is_empty(), "its token has not been issued yet")
}

pub(super) fn service_account(account: &Value) -> Readiness {
    ready_if(!items(&account["secrets"]).is_empty(), "its token Secret has not been made yet")
}

/// The conventions that most controllers of custom kinds follow.
pub(super) fn conventional(object: &Value) -> Readiness {
    let ready = conditions(object).iter().find(|condition| condition["type"] == "Ready");
    let stalled = condition(object, "Stalled", "True");
    if [Some(&object["status"]), ready, stalled].into_iter().flatten().any(|it| lags(object, &it["observedGeneration"]))
    {
        Readiness::Waiting(UNOBSERVED.to_owned())
    } else if let Some(stalled) = stalled {
        Readiness::Failed(with_reason("its controller has stalled", stalled))
    } else if let Some(reconciling) = condition(object, "Reconciling", "True") {
        Readiness::Waiting(with_reason("it is being reconciled", reconciling))
    } else if let Some(unready) = ready.filter(|ready| ready["status"] != "True") {
        Readiness::Waiting(with_reason("its Ready condition is not True", unready))
    } else {
        Readiness::Ready
    }
}
