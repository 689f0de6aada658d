use std::thread::sleep;
use std::time::{Duration, Instant};

/// Generous, because it is only ever reached by a failing test, and CI machines are slow.
const DEADLINE: Duration = Duration::from_secs(90);
const INTERVAL: Duration = Duration::from_millis(50);

/// What a check may return: `true`, `Some(value)` or `Ok(value)` end the wait, and the last `Err` explains a failure.
pub trait Attempt {
    type Value;
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Attempt for bool {
    type Value = ();
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Attempt for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: ToString> Attempt for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| error.to_string())
    }
}

/// Repeats `check` until it passes, and returns what it found.
#[track_caller]
pub fn eventually<A: Attempt>(what: &str, check: impl FnMut() -> A) -> A::Value {
    eventually_within(DEADLINE, what, check)
}

#[track_caller]
fn eventually_within<A: Attempt>(deadline: Duration, what: &str, mut check: impl FnMut() -> A) -> A::Value {
    let started = Instant::now();
    loop {
        match check().into_result() {
            Ok(value) => return value,
            Err(last) if started.elapsed() > deadline => panic!("waited {deadline:?} in vain for {what}\n{last}"),
            Err(_) => sleep(INTERVAL),
        }
    }
}

/// Asserts that `check` keeps passing for a while: the way to show that something does not happen.
#[track_caller]
pub fn consistently<A: Attempt>(period: Duration, what: &str, mut check: impl FnMut() -> A) {
    let started = Instant::now();
    while started.elapsed() < period {
        if let Err(detail) = check().into_result() {
            panic!("no longer true after {:?}: {what}\n{detail}", started.elapsed());
        }
        sleep(INTERVAL);
    }
}
