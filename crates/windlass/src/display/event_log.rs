//! The renderer for `--event-log`, which wraps the one that the user chose.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use windlass_engine::{Event, Outcome, Stream};

use super::json::EventLines;
use super::{Output, Renderer};

pub struct Logged {
    pub shown: Box<dyn Renderer>,
    pub events: EventLines,
    pub log: UnboundedSender<String>,
}

impl Logged {
    fn log(&mut self, render: impl FnOnce(&mut EventLines, &mut Output)) {
        let mut out = Output::default();
        render(&mut self.events, &mut out);
        for line in out.0.iter().filter(|(stream, _)| *stream == Stream::Stdout).flat_map(|(_, text)| text.lines()) {
            // A log that has failed says so when it is closed.
            let _ = self.log.send(line.to_owned());
        }
    }
}

impl Renderer for Logged {
    fn begin(&mut self, out: &mut Output) {
        self.log(EventLines::begin);
        self.shown.begin(out);
    }

    fn event(&mut self, event: Event, now: Duration, out: &mut Output) {
        self.log(|events, lines| events.event(event.clone(), now, lines));
        self.shown.event(event, now, out);
    }

    fn tick(&mut self, now: Duration, out: &mut Output) -> Vec<String> {
        self.shown.tick(now, out)
    }

    fn end(&mut self, outcome: Option<&Outcome>, now: Duration, out: &mut Output) {
        self.log(|events, lines| events.end(outcome, now, lines));
        self.shown.end(outcome, now, out);
    }
}
