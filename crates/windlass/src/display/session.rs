//! The life of a display: a thread that moves events through a renderer to the terminal.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use windlass_engine::{Event, Outcome, Reporter};

use super::event_log::Logged;
use super::json::{Digest, EventLines};
use super::share::Document;
use super::terminal::Terminal;
use super::text::Text;
use super::{Options, Output, Renderer};

/// Events are taken in batches, so that a burst of them costs one write and one redraw.
const FRAME: Duration = Duration::from_millis(80);

/// Shows one run. Dropping it is the same as [`Display::close`], so an early return loses no message.
pub struct Display(Shared);

/// Lends the terminal to a prompt.
#[derive(Clone)]
pub struct Suspender(Shared);

/// Empty once the display has ended.
#[derive(Clone)]
struct Shared(Arc<Mutex<Option<Session>>>);

struct Session {
    events: UnboundedReceiver<Event>,
    renderer: Box<dyn Renderer>,
    terminal: Terminal,
    started: Instant,
    open_prompts: usize,
    all_on_stdout: bool,
}

impl Display {
    pub fn start(options: Options) -> (Reporter, Self) {
        Self::start_logged(options, None)
    }

    /// `log` gets the JSON of each event, whatever is shown.
    pub fn start_logged(options: Options, log: Option<UnboundedSender<String>>) -> (Reporter, Self) {
        let (sender, events) = unbounded_channel();
        let shared = Shared(Arc::new(Mutex::new(Some(Session::begin(options, events, log)))));
        let drawn = shared.clone();
        // A thread and not a task, because a slow reader of our output blocks it.
        std::thread::spawn(move || {
            while drawn.with(Session::draw).is_some() {
                std::thread::sleep(FRAME);
            }
        });
        (Reporter::new(sender), Self(shared))
    }

    pub fn suspender(&self) -> Suspender {
        Suspender(self.0.clone())
    }

    /// Shows what is queued, then the outcome. Later events are dropped.
    pub async fn finish(self, outcome: &Outcome) {
        let shared = self.0.clone();
        if let Ok(Some(session)) = tokio::task::spawn_blocking(move || shared.lock().take()).await {
            session.end(Some(outcome));
        }
    }

    /// Shows what is queued, for work that has no outcome.
    pub fn close(self) {
        drop(self);
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        if let Some(session) = self.0.lock().take() {
            session.end(None);
        }
    }
}

impl Suspender {
    /// Shows what is queued, clears the live view, and holds back further events until `prompt` returns.
    pub fn suspend<T>(&self, prompt: impl FnOnce() -> T) -> T {
        // The lock is not held meanwhile: an interrupt must be able to end the display under an unanswered prompt.
        self.0.with(|session| {
            session.draw();
            session.terminal.clear();
            session.open_prompts += 1;
        });
        let answer = prompt();
        self.0.with(|session| session.open_prompts -= 1);
        answer
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Option<Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with(&self, action: impl FnOnce(&mut Session)) -> Option<()> {
        self.lock().as_mut().map(action)
    }
}

impl Session {
    fn begin(options: Options, events: UnboundedReceiver<Event>, log: Option<UnboundedSender<String>>) -> Self {
        let terminal = Terminal::new(options.color, options.interactive && !options.json);
        let event_lines = || EventLines::new(options.clone(), jiff::Timestamp::now().as_second());
        let mut renderer: Box<dyn Renderer> = match (options.json, options.kind.is_preview()) {
            (true, true) => Box::new(Digest::new(options.clone())),
            (true, false) => Box::new(event_lines()),
            (false, _) => match Document::new(&options, terminal.is_live()) {
                Some(document) => Box::new(document),
                None => Box::new(Text::new(options.clone(), terminal.is_live())),
            },
        };
        if let Some(log) = log {
            renderer = Box::new(Logged { shown: renderer, events: event_lines(), log });
        }
        let mut out = Output::default();
        renderer.begin(&mut out);
        let all_on_stdout = options.all_on_stdout;
        let mut session = Self { events, renderer, terminal, started: Instant::now(), open_prompts: 0, all_on_stdout };
        session.show(out, &[]);
        session
    }

    fn show(&mut self, mut out: Output, live: &[String]) {
        if self.all_on_stdout {
            out.move_to_stdout();
        }
        self.terminal.show(&out, live);
    }

    fn draw(&mut self) {
        if self.open_prompts == 0 {
            let now = self.started.elapsed();
            let mut out = self.render_queued(now);
            let live = self.renderer.tick(now, &mut out);
            self.show(out, &live);
        }
    }

    fn end(mut self, outcome: Option<&Outcome>) {
        let now = self.started.elapsed();
        let mut out = self.render_queued(now);
        self.renderer.end(outcome, now, &mut out);
        self.show(out, &[]);
    }

    /// Takes only what is there already, so that a program that never stops printing cannot keep us here.
    fn render_queued(&mut self, now: Duration) -> Output {
        let mut out = Output::default();
        for _ in 0..self.events.len() {
            let Ok(event) = self.events.try_recv() else { break };
            self.renderer.event(event, now, &mut out);
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::super::{ColorChoice, fixtures};
    use super::*;

    struct Recorder(mpsc::Sender<String>);

    impl Renderer for Recorder {
        fn begin(&mut self, _: &mut Output) {}

        fn event(&mut self, event: Event, _: Duration, _: &mut Output) {
            if let Event::Diagnostic { message, .. } = event {
                self.0.send(message).unwrap();
            }
        }

        fn end(&mut self, outcome: Option<&Outcome>, _: Duration, _: &mut Output) {
            self.0.send(if outcome.is_some() { "finished" } else { "closed" }.into()).unwrap();
        }
    }

    /// A display without its thread, and what it renders.
    fn recorded() -> (Reporter, Display, mpsc::Receiver<String>) {
        let ((sender, events), (record, seen)) = (unbounded_channel(), mpsc::channel());
        let (renderer, terminal) = (Box::new(Recorder(record)), Terminal::new(ColorChoice::Never, false));
        let session =
            Session { events, renderer, terminal, started: Instant::now(), open_prompts: 0, all_on_stdout: false };
        (Reporter::new(sender), Display(Shared(Arc::new(Mutex::new(Some(session))))), seen)
    }

    #[tokio::test]
    async fn finishing_drains_the_queue_though_the_channel_stays_open() {
        let (reporter, display, seen) = recorded();
        reporter.info("queued");
        display.finish(&fixtures::outcome(&[])).await;
        reporter.info("late");
        assert!(seen.try_iter().eq(["queued", "finished"]));
    }

    #[test]
    fn a_prompt_holds_events_back_but_not_the_end() {
        let (reporter, display, seen) = recorded();
        reporter.info("before");
        display.suspender().suspend(|| {
            reporter.info("during");
            display.0.with(Session::draw);
            assert!(seen.try_iter().eq(["before"]));
            display.close();
            assert!(seen.try_iter().eq(["during", "closed"]));
        });
    }
}
