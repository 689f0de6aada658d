//! `windlass` on a pseudo-terminal, and the screen that a terminal would make of its output.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Stdio};

use tempfile::NamedTempFile;

use crate::rig::{Workspace, eventually};

pub const ROWS: u16 = 24;
pub const COLUMNS: u16 = 80;

/// Giving a child a controlling terminal takes unsafe code in Rust, and one call in Python.
const RELAY: &str = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

/// Dropping it hangs up on the command.
pub struct Terminal {
    relay: Child,
    received: NamedTempFile,
}

impl Terminal {
    pub fn start(workspace: &Workspace, arguments: Vec<String>) -> Self {
        // Without `noflsh`, Ctrl-C discards output that the relay has not read yet.
        let sized = format!("stty noflsh rows {ROWS} cols {COLUMNS} && exec \"$0\" \"$@\"");
        let mut command =
            workspace.command("python3", ["-c", RELAY, "sh", "-c", &sized, env!("CARGO_BIN_EXE_windlass")]);
        let received = NamedTempFile::new().unwrap();
        command.args(arguments).env("TERM", "xterm-256color");
        let relay = command.stdin(Stdio::piped()).stdout(File::create(&received).unwrap()).spawn().unwrap();
        Self { relay, received }
    }

    pub fn press(&mut self, keys: &str) {
        self.relay.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// All that the command has sent.
    pub fn received(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.received).unwrap()).into_owned()
    }

    /// The lines on a screen of this height. A tall one stands for a screen with its scrollback.
    pub fn screen(&self, rows: u16) -> String {
        let mut terminal = vt100::Parser::new(rows.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0);
        terminal.process(self.received().as_bytes());
        let lines: Vec<_> = terminal.screen().rows(0, COLUMNS).map(|row| row.trim_end().to_owned()).collect();
        lines.join("\n").trim_end().to_owned()
    }

    /// The first screen that holds all of `texts`.
    #[track_caller]
    pub fn wait_for(&self, texts: &[&str]) -> String {
        eventually(&format!("{texts:?} on the screen"), || match self.screen(ROWS) {
            screen if texts.iter().all(|text| screen.contains(text)) => Ok(screen),
            screen => Err(screen),
        })
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the command to end", || self.relay.try_wait().unwrap()).code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.relay.kill();
        let _ = self.relay.wait();
    }
}
