use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::net::{Port, Tls, whole};
use super::unique;

pub enum Verdict {
    Allow,
    Deny(String),
    /// Allow after these JSON Patch operations.
    Patch(Value),
}

/// An admission webhook on loopback. It refuses connections until [`Self::listen`] is called.
pub struct Webhook {
    port: Port,
    tls: Tls,
    calls: Arc<AtomicUsize>,
}

impl Webhook {
    pub fn reserve() -> Self {
        Self { port: Port::reserve(), tls: Tls::generate(), calls: Arc::default() }
    }

    /// `judge` gets the `request` of each AdmissionReview, and must not block.
    pub fn listen(&mut self, judge: impl Fn(&Value) -> Verdict + Send + Sync + 'static) {
        let (judge, calls) = (Arc::new(judge), self.calls.clone());
        self.port.serve_https(&self.tls, move |request| {
            let judge = judge.clone();
            calls.fetch_add(1, Ordering::Relaxed);
            async move {
                let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
                let answer = answer(&review, judge(&review["request"])).to_string();
                Ok(http::Response::builder().header("content-type", "application/json").body(whole(answer))?)
            }
        });
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    pub fn port(&self) -> u16 {
        self.port.address.port()
    }

    /// A fail-closed configuration for creates and updates of `resource` (a plural) in one namespace.
    ///
    /// `kind` is `Validating` or `Mutating`. The server takes a moment to heed a new one, so wait for its effect.
    pub fn configuration(&self, kind: &str, namespace: &str, resource: &str) -> Value {
        let rule = json!({
            "apiGroups": ["*"], "apiVersions": ["*"], "resources": [resource], "operations": ["CREATE", "UPDATE"],
            "scope": "Namespaced",
        });
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{kind}WebhookConfiguration"),
            "metadata": { "name": unique("webhook") },
            "webhooks": [{
                "name": "judge.demo.test",
                "clientConfig": {
                    "url": format!("https://{}/", self.port.address),
                    "caBundle": BASE64_STANDARD.encode(&self.tls.authority_pem),
                },
                "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": namespace } },
                "rules": [rule],
                "failurePolicy": "Fail",
                "sideEffects": "None",
                "admissionReviewVersions": ["v1"],
            }],
        })
    }
}

fn answer(review: &Value, verdict: Verdict) -> Value {
    let mut response = match verdict {
        Verdict::Allow => json!({ "allowed": true }),
        Verdict::Deny(message) => json!({ "allowed": false, "status": { "message": message } }),
        Verdict::Patch(operations) => {
            json!({ "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(operations.to_string()) })
        }
    };
    response["uid"] = review["request"]["uid"].clone();
    json!({ "apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response })
}
