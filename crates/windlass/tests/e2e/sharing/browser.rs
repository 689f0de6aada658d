//! A headless Firefox from conda-forge, installed on first use and driven over its Marionette protocol.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_tools::Environment;

use crate::rig::Process;

const FIREFOX: &str = "firefox=157.0";
/// Firefox's package expects them from the system, which a server does not have.
const LINUX_LIBRARIES: [&str; 2] = ["gtk3=3.24.52", "alsa-lib=1.2.16.1"];
/// Only a hang takes this long.
const HANG: Duration = Duration::from_secs(300);

/// It ends when this is dropped.
pub struct Browser {
    connection: BufReader<TcpStream>,
    _process: Process,
    _home: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let (programs, home) = (install(), TempDir::new().unwrap());
        let preferences = preferences();
        let lines =
            preferences.as_object().unwrap().iter().map(|(key, value)| format!("user_pref({key:?}, {value});\n"));
        fs::write(home.path().join("user.js"), lines.collect::<String>()).unwrap();

        let mut command = Command::new(programs.join("firefox"));
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]).arg(home.path());
        command.env_clear().env("HOME", home.path()).env("TMPDIR", home.path());
        command.env("LD_LIBRARY_PATH", programs.with_file_name("lib"));
        // With this, Firefox would abort before it connected to anything but loopback.
        command.env("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1").env("MOZ_CRASHREPORTER_DISABLE", "1");
        let mut process = Process::spawn(command, b"");
        let port = || fs::read_to_string(home.path().join("MarionetteActivePort")).ok()?.trim().parse::<u16>().ok();
        process.wait_until("Firefox to listen", |_| port().is_some());

        let stream = TcpStream::connect(("127.0.0.1", port().unwrap())).unwrap();
        stream.set_read_timeout(Some(HANG)).unwrap();
        let mut browser = Self { connection: BufReader::new(stream), _process: process, _home: home };
        assert_eq!(browser.receive()["marionetteProtocol"], 3);
        browser.send("NewSession", json!({"timeouts": {"script": HANG.as_secs() * 1000}}));
        browser
    }

    pub fn open(&mut self, file: &Path) {
        self.send("Navigate", json!({"url": format!("file://{}", file.display())}));
    }

    /// The value of a JavaScript expression, which may be a promise.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.send("ExecuteScript", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text of each element that matches and can be seen.
    #[track_caller]
    pub fn visible(&mut self, selector: &str) -> Vec<String> {
        let elements = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = format!("{elements}.filter(it => it.checkVisibility()).map(it => it.textContent)");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    /// Clicks, as a mouse does, the first element that matches, can be seen, and holds `text`.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let id = self.element(selector, text);
        self.send("ElementClick", json!({"id": id}));
    }

    /// Replaces what a field holds, key by key.
    #[track_caller]
    pub fn type_into(&mut self, selector: &str, text: &str) {
        let id = self.element(selector, "");
        self.send("ElementClear", json!({"id": id}));
        self.send("ElementSendKeys", json!({"id": id, "text": text}));
    }

    #[track_caller]
    fn element(&mut self, selector: &str, text: &str) -> Value {
        let elements = format!("[...document.querySelectorAll({})]", json!(selector));
        let found = self.evaluate(&format!(
            "{elements}.find(it => it.checkVisibility() && it.textContent.includes({}))",
            json!(text)
        ));
        let id = found.as_object().and_then(|reference| reference.values().next());
        id.unwrap_or_else(|| panic!("the page shows no {selector} with {text:?}")).clone()
    }

    #[track_caller]
    fn send(&mut self, command: &str, parameters: Value) -> Value {
        let message = json!([0, 1, format!("WebDriver:{command}"), parameters]).to_string();
        self.connection.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes()).unwrap();
        let mut reply = self.receive();
        assert!(reply[2].is_null(), "{message} failed: {:#}", reply[2]);
        reply[3].get_mut("value").map(Value::take).unwrap_or_default()
    }

    /// A message is its length, a colon and JSON.
    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.connection.read_until(b':', &mut length).unwrap();
        assert_eq!(length.pop(), Some(b':'), "Firefox has ended");
        let length = String::from_utf8(length).unwrap().parse().unwrap();
        serde_json::from_reader(self.connection.by_ref().take(length)).unwrap()
    }
}

/// No name is looked up, and no process is started that the page does not need.
fn preferences() -> Value {
    json!({
        "marionette.port": 0,
        "network.dns.disabled": true,
        "network.trr.mode": 5,
        "network.captive-portal-service.enabled": false,
        "network.connectivity-service.enabled": false,
        "network.process.enabled": false,
        "dom.ipc.processPrelaunch.enabled": false,
        "browser.newtabpage.enabled": false,
        "browser.newtab.preload": false,
        "browser.startup.page": 0,
        "extensions.webextensions.remote": false,
        "fission.autostart": false,
    })
}

fn install() -> PathBuf {
    let libraries = LINUX_LIBRARIES.into_iter().filter(|_| cfg!(target_os = "linux"));
    let packages = libraries.chain([FIREFOX]).map(str::to_owned).collect();
    let environment = Environment::new(FIREFOX.replace('=', "-"), packages);
    environment.install(&windlass_tools::default_cache().unwrap(), &|_| {}).unwrap()
}
