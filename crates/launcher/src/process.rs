//! One process of the agent program, watched by a thread of its own.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde_json::Value;
use workflow_checkout::process::program::{self, Stream};
use workflow_engine::machine::AgentId;

use crate::office::{Mail, Office};
use crate::program::{Heard, Listener};

const LAST_LINES: usize = 8;
const LINE_BYTES: usize = 500;

/// Its end arrives as mail.
pub(crate) struct Process(Arc<Controls>);

struct Controls {
    should_stop: AtomicBool,
    last_heard: Mutex<Instant>,
}

/// What a process printed, as far as that explains its end.
#[derive(Debug, Default)]
pub(crate) struct Account {
    /// What was not an event, and what it said.
    lines: VecDeque<String>,
    pub(crate) failure: Option<String>,
    /// It was to print events, and printed none that we know.
    pub(crate) is_unintelligible: bool,
}

impl Process {
    pub(crate) fn start(
        office: Arc<Office>,
        agent: AgentId,
        command: Command,
        mut listener: Option<Box<dyn Listener>>,
        prompt: String,
        log: PathBuf,
    ) -> Self {
        let controls = Arc::new(Controls { should_stop: false.into(), last_heard: Instant::now().into() });
        let shared = controls.clone();
        std::thread::spawn(move || {
            let mut account = Account { is_unintelligible: listener.is_some(), ..Account::default() };
            let mut on_line = |stream, line: &str| {
                let event = listener.as_mut().filter(|_| stream == Stream::Output).zip(as_event(line));
                let heard = event.map(|(listener, event)| listener.hear(&event));
                // Neither noise nor a retry is a sign of life in a program that prints events.
                let is_stuck = |heard: &[Heard]| heard.iter().any(|heard| matches!(heard, Heard::Retrying(_)));
                if heard.as_deref().map_or(listener.is_none(), |heard| !is_stuck(heard)) {
                    *shared.last_heard.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
                }
                account.note(line, heard.as_deref());
                for heard in heard.into_iter().flatten() {
                    // At once, since the worker's next call must find its ledger empty.
                    if heard == Heard::Compacted {
                        office.service.forget(&office.run, Some(&agent.to_string()));
                    }
                    office.send(Mail::Heard(agent, heard));
                }
            };
            let ending =
                program::run(command, &prompt, &log, &mut on_line, &|| shared.should_stop.load(Ordering::Relaxed));
            office.send(Mail::Exited(agent, ending, account));
        });
        Self(controls)
    }

    pub(crate) fn stop(&self) {
        self.0.should_stop.store(true, Ordering::Relaxed);
    }

    pub(crate) fn last_heard(&self) -> Instant {
        *self.0.last_heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn as_event(line: &str) -> Option<Value> {
    serde_json::from_str(line).ok().filter(|event: &Value| event["type"].is_string())
}

impl Account {
    /// `heard` is `None` for a line that is no event.
    fn note(&mut self, line: &str, heard: Option<&[Heard]>) {
        self.is_unintelligible &= heard.is_none_or(<[Heard]>::is_empty);
        if heard.is_none() || self.is_unintelligible {
            self.add(line);
        }
        for heard in heard.into_iter().flatten() {
            match heard {
                Heard::Said(text) | Heard::Retrying(text) => self.add(text),
                Heard::Failed(text) => self.failure = Some(text.clone()),
                _ => {}
            }
        }
    }

    fn add(&mut self, text: &str) {
        for line in text.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
            let line = &line[..line.floor_char_boundary(LINE_BYTES)];
            self.lines.retain(|earlier| earlier != line);
            self.lines.push_back(line.to_owned());
            self.lines.drain(..self.lines.len().saturating_sub(LAST_LINES));
        }
    }

    /// Its own word on its failure says more than whatever else it printed.
    pub(crate) fn last_words(mut self) -> Vec<String> {
        if let Some(failure) = self.failure.take().filter(|failure| !failure.trim().is_empty()) {
            self.lines.clear();
            self.add(&failure);
        }
        self.lines.into()
    }
}
