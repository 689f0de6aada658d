//! The status that a kubelet would give a pod.

use std::net::Ipv4Addr;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::container::{Duty, MAX_RESTARTS, State};
use super::reaction::{Reaction, Write, items};
use super::{ADDRESS, NAME};

/// On a pod or its namespace, lets `sim/held` containers go on.
pub const RELEASED: &str = "sim/released";

/// A namespace's release is no event of the pod, so held pods are looked at this often.
const HELD_INTERVAL: Duration = Duration::from_millis(200);
const RESTART_INTERVAL: Duration = Duration::from_secs(1);

pub fn react(pod: &DynamicObject, released: bool, now: Timestamp, new_address: impl FnOnce() -> Ipv4Addr) -> Reaction {
    if pod.metadata.deletion_timestamp.is_some() {
        let awaits_node = pod.metadata.deletion_grace_period_seconds.is_some_and(|seconds| seconds > 0);
        return if awaits_node { Write::Delete.into() } else { Reaction::default() };
    }
    let old = &pod.data["status"];
    if old["phase"] == "Succeeded" || old["phase"] == "Failed" {
        return Reaction::default();
    }
    let run = Run::new(pod, released, now);
    let mut status = run.status(new_address);
    let mut writes = Vec::new();
    if status.as_object().is_some_and(|fields| fields.iter().any(|(key, value)| old[key] != *value)) {
        // Older servers drop this field, so it cannot be a reason to write.
        status["observedGeneration"] = pod.metadata.generation.into();
        writes.push(Write::Status(status));
        writes.extend(run.new_warnings());
    } else if old["observedGeneration"].as_i64().is_some_and(|seen| Some(seen) != pod.metadata.generation) {
        writes.push(Write::Status(json!({ "observedGeneration": pod.metadata.generation })));
    }
    Reaction { delay: None, writes, look_again: run.look_again() }
}

struct Container<'a> {
    name: &'a str,
    image: &'a str,
    state: State,
    /// Its entry in the pod's current status, or null.
    reported: &'a Value,
}

impl<'a> Container<'a> {
    fn new(spec: &'a Value, statuses: &'a Value, duty: Duty, released: bool) -> Self {
        let (name, image) = (spec["name"].as_str().unwrap_or_default(), spec["image"].as_str().unwrap_or_default());
        let same = |status: &&Value| status["name"] == name && status["image"] == image;
        let reported = items(statuses).iter().find(same).unwrap_or(&Value::Null);
        // Taking a release back holds new pods only.
        let was_released = reported["ready"] == true || reported["state"]["terminated"].is_object();
        Self { name, image, state: State::of(image, duty, released || was_released), reported }
    }
}

/// A pod's containers at one moment.
struct Run<'a> {
    pod: &'a DynamicObject,
    init: Vec<Container<'a>>,
    main: Vec<Container<'a>>,
    initialized: bool,
    started: Timestamp,
    now: Timestamp,
}

impl<'a> Run<'a> {
    fn new(pod: &'a DynamicObject, released: bool, now: Timestamp) -> Self {
        let (spec, status) = (&pod.data["spec"], &pod.data["status"]);
        let restarts_on_failure = spec["restartPolicy"] != "Never";
        let mut initialized = true;
        let mut init = Vec::new();
        for entry in items(&spec["initContainers"]) {
            let sidecar = entry["restartPolicy"] == "Always";
            let duty = Duty { runs_to_completion: !sidecar, restarts_on_failure: restarts_on_failure || sidecar };
            let mut container = Container::new(entry, &status["initContainerStatuses"], duty, released);
            if !initialized {
                container.state = State::Queued;
            }
            initialized = container.state.is_healthy();
            init.push(container);
        }
        let duty = Duty { runs_to_completion: spec["restartPolicy"] != "Always", restarts_on_failure };
        let mut main: Vec<_> = items(&spec["containers"])
            .iter()
            .map(|entry| Container::new(entry, &status["containerStatuses"], duty, released))
            .collect();
        if !initialized {
            main.iter_mut().for_each(|container| container.state = State::Queued);
        }
        if main.iter().all(|container| matches!(container.state, State::Completed | State::Failed(_))) {
            // Sidecars end with the last of the others.
            init.iter_mut().for_each(|container| container.state = State::Completed);
        }
        let started = status["startTime"].as_str().and_then(|time| time.parse().ok()).unwrap_or(now);
        Self { pod, init, main, initialized, started, now }
    }

    fn containers(&self) -> impl Iterator<Item = &Container<'a>> {
        self.init.iter().chain(&self.main)
    }

    fn phase(&self) -> &'static str {
        let main = || self.main.iter().map(|container| container.state);
        if main().all(|state| state == State::Completed) {
            "Succeeded"
        } else if main().all(|state| matches!(state, State::Completed | State::Failed(_)))
            || self.init.iter().any(|container| matches!(container.state, State::Failed(_)))
        {
            "Failed"
        } else if main().any(|state| matches!(state, State::Queued | State::ImageMissing))
            && self.pod.data["status"]["phase"] != "Running"
        {
            "Pending"
        } else {
            "Running"
        }
    }

    /// A crashing container restarts once a second, up to a limit.
    fn restarts(&self) -> i64 {
        (1 + self.now.as_second() - self.started.as_second()).clamp(1, MAX_RESTARTS)
    }

    fn status(&self, new_address: impl FnOnce() -> Ipv4Addr) -> Value {
        let address = match self.pod.data["status"]["podIP"].as_str() {
            Some(address) => address.to_owned(),
            None if self.pod.data["spec"]["hostNetwork"] == true => ADDRESS.to_string(),
            None => new_address().to_string(),
        };
        let started = whole_seconds(self.started);
        let describe =
            |container: &Container| container.state.status(container.name, container.image, &started, self.restarts());
        let mut status = json!({
            "phase": self.phase(),
            "startTime": started,
            "hostIP": ADDRESS,
            "podIP": address,
            "podIPs": [{ "ip": address }],
            "conditions": self.conditions(),
            "containerStatuses": self.main.iter().map(describe).collect::<Value>(),
        });
        if !self.init.is_empty() {
            status["initContainerStatuses"] = self.init.iter().map(describe).collect();
        }
        status
    }

    /// Keeps the conditions of others, and the transition time of those that hold as they did.
    fn conditions(&self) -> Vec<Value> {
        let unready = match self.phase() {
            "Succeeded" => Some("PodCompleted"),
            "Failed" => Some("PodFailed"),
            _ if self.main.iter().all(|container| container.state == State::Ready) => None,
            _ => Some("ContainersNotReady"),
        };
        let uninitialized = (!self.initialized).then_some("ContainersNotInitialized");
        let mut conditions = items(&self.pod.data["status"]["conditions"]).to_vec();
        for (kind, problem) in
            [("PodScheduled", None), ("Initialized", uninitialized), ("ContainersReady", unready), ("Ready", unready)]
        {
            let status = if problem.is_some() { "False" } else { "True" };
            let time = whole_seconds(self.now);
            let condition = json!({ "type": kind, "status": status, "reason": problem, "lastTransitionTime": time });
            match conditions.iter_mut().find(|old| old["type"] == kind) {
                Some(old) if old["status"] == status && old["reason"].as_str() == problem => {}
                Some(old) => *old = condition,
                None => conditions.push(condition),
            }
        }
        conditions
    }

    fn new_warnings(&self) -> impl Iterator<Item = Write> {
        let was_reported = |container: &Container| container.reported["state"]["waiting"]["message"].is_string();
        self.containers().filter(move |container| !was_reported(container)).filter_map(|container| {
            let (reason, message) = container.state.warning(container.name, container.image)?;
            let (pod, time) = (self.pod, whole_seconds(self.now));
            Some(Write::Event(json!({
                "metadata": { "generateName": format!("{NAME}-") },
                "involvedObject": {
                    "apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace(), "name": pod.name_any(),
                    "uid": pod.uid(),
                },
                "type": "Warning",
                "reason": reason,
                "message": message,
                "count": 1,
                "firstTimestamp": time,
                "lastTimestamp": time,
                "source": { "component": "kubelet", "host": NAME },
            })))
        })
    }

    fn look_again(&self) -> Option<Duration> {
        let interval = |container: &Container| match container.state {
            State::Held => Some(HELD_INTERVAL),
            State::CrashLooping(_) if self.restarts() < MAX_RESTARTS => Some(RESTART_INTERVAL),
            _ => None,
        };
        self.containers().filter_map(interval).min()
    }
}

fn whole_seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}

#[cfg(test)]
mod tests;
