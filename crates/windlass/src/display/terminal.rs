//! Writes to stdout and stderr, and draws the live view below what was written.
//!
//! The cursor rests on a blank line above the view. From there one sequence erases it, even after the window was
//! resized or the terminal echoed a key. Every write passes through here, so none lands in the view.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{process, thread};

use anstream::{AutoStream, ColorChoice};
use windlass_engine::Stream;

use super::Output;
use super::style::unstyled;

const ERASE_LINE: &str = "\x1b[K";
const ERASE_BELOW: &str = "\x1b[J";
/// A terminal may think a character wider than we do, and must not wrap the line then.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";
/// A terminal or a pipe that has stalled must not keep the process from ending.
const LONGEST_FAREWELL: Duration = Duration::from_millis(150);

/// What was written to draw the live view, or nothing if there is none on the screen.
static VIEW: Mutex<String> = Mutex::new(String::new());

fn view() -> MutexGuard<'static, String> {
    VIEW.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy)]
pub struct Window {
    pub rows: usize,
    pub columns: usize,
}

impl Window {
    pub fn standard() -> Self {
        Self { rows: 24, columns: 80 }
    }

    pub fn of_stderr() -> Self {
        let size = console::Term::stderr().size_checked();
        size.map_or_else(Self::standard, |(rows, columns)| Self { rows: rows.into(), columns: columns.into() })
    }

    /// A view that scrolls cannot be erased again. This leaves room for the cursor's line and the one above it.
    pub fn view_rows(self) -> usize {
        self.rows.saturating_sub(2)
    }

    pub fn view_columns(self) -> usize {
        self.columns.saturating_sub(1)
    }
}

pub struct Terminal {
    color: ColorChoice,
    live: bool,
}

impl Terminal {
    pub fn new(color: ColorChoice, interactive: bool) -> Self {
        Self { color, live: interactive && stderr().is_terminal() }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    pub(super) fn show(&self, out: &Output, live: &[String]) {
        for (stream, text) in out.0.iter().filter(|(_, text)| !text.is_empty()) {
            write(*stream, self.color, text);
        }
        if live.is_empty() {
            return self.clear();
        }
        let drawing = drawing(live, Window::of_stderr(), has_color(Stream::Stderr, self.color));
        let mut view = view();
        if *view != drawing {
            let _ = stderr().write_all(drawing.as_bytes());
            *view = drawing;
        }
    }

    pub fn clear(&self) {
        erase(&mut view());
    }
}

fn erase(view: &mut String) {
    if !std::mem::take(view).is_empty() {
        let _ = stderr().write_all(format!("\r{ERASE_BELOW}").as_bytes());
    }
}

/// Overwrites the last view line by line, which does not flicker as erasing it would.
fn drawing(lines: &[String], window: Window, has_color: bool) -> String {
    let lines = fit(lines, window);
    if lines.is_empty() {
        return format!("\r{ERASE_BELOW}");
    }
    let row = |line: &String| format!("\r\n{}{ERASE_LINE}", if has_color { line.clone() } else { unstyled(line) });
    let rows: String = lines.iter().map(row).collect();
    format!("\r{ERASE_LINE}{NO_WRAP}{rows}{ERASE_BELOW}{WRAP}\x1b[{}A\r", lines.len())
}

fn fit(lines: &[String], window: Window) -> Vec<String> {
    // A tab has no width that a line could be cut by.
    let cut = |line: &String| console::truncate_str(&line.replace('\t', " "), window.view_columns(), "…").into_owned();
    lines.iter().take(window.view_rows()).map(cut).collect()
}

fn has_color(stream: Stream, color: ColorChoice) -> bool {
    let choice = match (color, stream) {
        (ColorChoice::Auto, Stream::Stdout) => AutoStream::choice(&stdout()),
        (ColorChoice::Auto, Stream::Stderr) => AutoStream::choice(&stderr()),
        (chosen, _) => chosen,
    };
    choice != ColorChoice::Never
}

/// One write for all of `text`. A reader that has gone away is no reason to stop halfway through an update.
pub fn write(stream: Stream, color: ColorChoice, text: &str) {
    let plain = (text.contains('\x1b') && !has_color(stream, color)).then(|| unstyled(text));
    let bytes = plain.as_deref().unwrap_or(text).as_bytes();
    let mut view = view();
    erase(&mut view);
    let _ = match stream {
        Stream::Stderr => stderr().write_all(bytes),
        Stream::Stdout => {
            // A pager that reads no more must not hold up what is said on stderr.
            drop(view);
            stdout().write_all(bytes)
        }
    };
}

/// Ends the process at once, with `farewell` in place of the live view.
pub fn exit(code: u8, farewell: &'static str) -> ! {
    let (written, is_written) = mpsc::channel();
    thread::spawn(move || {
        let mut view = view();
        erase(&mut view);
        let _ = stderr().write_all(farewell.as_bytes());
        // The lock is never released, so that nothing is drawn again.
        std::mem::forget(view);
        written.send(())
    });
    let _ = is_written.recv_timeout(LONGEST_FAREWELL);
    process::exit(code.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_live_view_is_cut_to_the_window_by_display_width() {
        let lines = ["a\tb", "a line that is too long", "日本語の名前です", "below the window"].map(String::from);
        assert_eq!(fit(&lines, Window { rows: 5, columns: 10 }), ["a b", "a line t…", "日本語の…"]);
    }

    #[test]
    fn a_window_without_room_gets_no_view() {
        assert_eq!(drawing(&["a".to_owned()], Window { rows: 2, columns: 0 }, false), "\r\x1b[J");
    }
}
