use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::Value;

use super::{Api, eventually, unique};

/// A moment in a cluster's audit log.
#[derive(Clone, Copy, Debug)]
pub struct Mark(u64);

/// A request as the API server logged it. Parts that it does not have are empty.
#[derive(Clone)]
pub struct Audited {
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`. An apply is a `patch`.
    pub verb: String,
    /// Path and query.
    pub uri: String,
    /// The plural, such as `configmaps`.
    pub resource: String,
    pub name: String,
    pub status: u64,
    /// The options of a delete, such as `preconditions.uid`. Null for any other request.
    pub body: Value,
}

impl Audited {
    fn new(event: &Value) -> Self {
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        Self {
            verb: text("/verb"),
            uri: text("/requestURI"),
            resource: text("/objectRef/resource"),
            name: text("/objectRef/name"),
            status: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            body: event["requestObject"].clone(),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=All") || self.body.get("dryRun").is_some()
    }

    /// Whether it set out to change something, even if the server refused. Access reviews store nothing.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && !self.is_dry_run()
            && !self.resource.starts_with("selfsubject")
    }
}

impl fmt::Debug for Audited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} -> {}", self.verb, self.uri, self.status)
    }
}

pub(super) struct AuditLog(pub PathBuf);

impl AuditLog {
    /// The server logs a request just after answering it, so this makes one more request and waits for that to show.
    pub fn mark(&self, api: &Api) -> Mark {
        // The server makes the file with its first event.
        let start = fs::metadata(&self.0).map_or(0, |file| file.len());
        let needle = format!("?{}=1", unique("mark"));
        api.request("GET", &format!("/api/v1/namespaces/default{needle}"), None).success();
        eventually("the audit log to catch up", || {
            let bytes = self.read(start, u64::MAX);
            let found = bytes.windows(needle.len()).position(|window| window == needle.as_bytes())?;
            let line_end = found + bytes[found..].iter().position(|byte| *byte == b'\n')?;
            Some(Mark(start + line_end as u64 + 1))
        })
    }

    pub fn between(&self, from: Mark, to: Mark, user: &str) -> Vec<Audited> {
        let text = String::from_utf8(self.read(from.0, to.0 - from.0)).unwrap();
        text.lines()
            .filter(|line| line.contains(user))
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event.get("impersonatedUser").unwrap_or(&event["user"])["username"] == user)
            // A watch is logged both when it starts and when it ends.
            .filter(|event| (event["verb"] == "watch") == (event["stage"] == "ResponseStarted"))
            .map(|event| Audited::new(&event))
            .collect()
    }

    fn read(&self, offset: u64, limit: u64) -> Vec<u8> {
        let Ok(mut file) = File::open(&self.0) else { return Vec::new() };
        file.seek(SeekFrom::Start(offset)).unwrap();
        let mut bytes = Vec::new();
        file.take(limit).read_to_end(&mut bytes).unwrap();
        bytes
    }
}
