//! What a container does, which its image's name decides.

use serde_json::{Value, json};

/// Past the default `backoffLimit` of a Job, so that one that restarts in place fails too.
pub const MAX_RESTARTS: i64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    exit_code: i32,
    message: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// An init container before it has not finished.
    Queued,
    ImageMissing,
    /// Running, but not ready until released.
    Held,
    Ready,
    Completed,
    Failed(Failure),
    CrashLooping(Failure),
}

/// How the pod treats a container.
#[derive(Clone, Copy)]
pub struct Duty {
    pub runs_to_completion: bool,
    pub restarts_on_failure: bool,
}

impl State {
    pub fn of(image: &str, duty: Duty, released: bool) -> Self {
        let failing = |exit_code, message| {
            let failure = Failure { exit_code, message };
            if duty.restarts_on_failure { Self::CrashLooping(failure) } else { Self::Failed(failure) }
        };
        match image.split([':', '@']).next() {
            Some("sim/missing") => Self::ImageMissing,
            Some("sim/crash") => failing(7, Some("bad setting")),
            Some("sim/fail") => failing(1, None),
            Some("sim/held") if !released => Self::Held,
            _ if duty.runs_to_completion => Self::Completed,
            _ => Self::Ready,
        }
    }

    pub fn is_healthy(self) -> bool {
        matches!(self, Self::Ready | Self::Completed)
    }

    /// The reason and message of the warning that a kubelet gives for this state.
    pub fn warning(self, name: &str, image: &str) -> Option<(&'static str, String)> {
        match self {
            Self::ImageMissing => Some(("Failed", format!("Failed to pull image {image:?}: not found"))),
            Self::CrashLooping(_) => Some(("BackOff", format!("Back-off restarting failed container {name}"))),
            _ => None,
        }
    }

    /// An entry of `containerStatuses`, as the API server returns it.
    pub fn status(self, name: &str, image: &str, started_at: &str, restarts: i64) -> Value {
        let waiting = |reason: &str, message: String| json!({ "waiting": { "reason": reason, "message": message } });
        let terminated = |reason: &str, exit_code: i32| {
            json!({ "terminated": {
                "reason": reason, "exitCode": exit_code, "startedAt": started_at, "finishedAt": started_at,
            } })
        };
        let failed = |failure: Failure| {
            let mut state = terminated("Error", failure.exit_code);
            if let Some(message) = failure.message {
                state["terminated"]["message"] = message.into();
            }
            state
        };
        let state = match self {
            Self::Queued => json!({ "waiting": { "reason": "PodInitializing" } }),
            Self::ImageMissing => waiting("ImagePullBackOff", format!("Back-off pulling image {image:?}")),
            Self::Held | Self::Ready => json!({ "running": { "startedAt": started_at } }),
            Self::Completed => terminated("Completed", 0),
            Self::Failed(failure) => failed(failure),
            Self::CrashLooping(_) => {
                waiting("CrashLoopBackOff", format!("back-off restarting failed container={name}"))
            }
        };
        let (last_state, restarts) = match self {
            Self::CrashLooping(failure) => (failed(failure), restarts),
            _ => (json!({}), 0),
        };
        json!({
            "name": name,
            "image": image,
            "imageID": "",
            "ready": self == Self::Ready,
            "started": matches!(self, Self::Held | Self::Ready),
            "restartCount": restarts,
            "state": state,
            "lastState": last_state,
        })
    }
}
