//! Watches the launcher for the user: as JSON, as plain lines, or on a terminal, where it also asks the questions.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use console::style;
use serde_json::json;
use workflow_launcher::{Answering, Event, Live, Watcher};

use super::asking::{self, Asking, Typed};
use super::ending::Ending;
use super::lines;
use super::opening::Worktree;
use super::screen::Screen;
use crate::terminal::{printable, printable_json};

pub(super) struct View {
    screen: Screen,
    is_json: bool,
    can_ask: bool,
    planning_folder: PathBuf,
    is_interrupted: Arc<AtomicBool>,
    asking: Option<Asking>,
    /// What has happened while the user may be typing.
    held_back: Vec<String>,
    is_at_prompt: bool,
}

impl View {
    pub(super) fn new(flags: &super::Run, planning_folder: PathBuf, is_interrupted: Arc<AtomicBool>) -> Self {
        let (screen, held_back) = (Screen::new(), Vec::new());
        let is_at_terminal = io::stdin().is_terminal() && io::stdout().is_terminal() && !asking::is_in_background();
        let (is_json, can_ask) = (flags.json, is_at_terminal && !flags.json && !flags.unattended);
        Self { screen, is_json, can_ask, planning_folder, is_interrupted, asking: None, held_back, is_at_prompt: false }
    }

    pub(super) fn can_ask(&self) -> bool {
        self.can_ask
    }

    pub(super) fn begin(
        &mut self,
        run: &str,
        workflow: &str,
        agent: &str,
        worktree: Option<&Worktree>,
        remarks: &[String],
    ) {
        if self.is_json {
            let documents = self.planning_folder.to_string_lossy().into_owned();
            self.print_json(&json!({ "event": "started", "run": run, "workflow": workflow, "documents": documents }));
        } else {
            let place = worktree.map(|worktree| format!(", in {}", worktree.path.display())).unwrap_or_default();
            let title = printable(&format!("Run {run} of {workflow}, with {agent}{place}"));
            self.screen.print(&[style(title).bold().to_string()]);
        }
        for text in remarks {
            self.event(&Event::Message { text: text.clone() });
        }
    }

    pub(super) fn end(&mut self, ending: &Ending) {
        self.close_question();
        self.screen.print(&[]);
        if let Some(error) = &ending.error {
            let _ = writeln!(io::stderr(), "error: {}", printable(error));
        }
        if self.is_json {
            return self.print_json(ending);
        }
        let headline = style(printable(&ending.headline())).bold();
        let headline = match ending.status {
            "completed" => headline.green(),
            "waiting" | "stopped" => headline.yellow(),
            _ => headline.red(),
        };
        self.screen.print_prose(&[String::new(), headline.to_string()]);
        self.screen
            .print_prose(&printable(&ending.findings().join("\n")).lines().map(str::to_owned).collect::<Vec<_>>());
        self.screen.print(&[String::new(), printable(&ending.facts().join("\n"))]);
    }

    fn print_json(&mut self, value: &impl serde::Serialize) {
        self.screen.print(&[printable_json(&serde_json::to_string(value).unwrap_or_default())]);
    }

    fn prompt(&mut self) {
        if let Some(asking) = &self.asking {
            self.screen.prompt(&asking.prompt());
            self.is_at_prompt = true;
        }
    }

    fn leave_prompt(&mut self) {
        if std::mem::take(&mut self.is_at_prompt) {
            self.screen.print(&[String::new()]);
        }
    }

    fn close_question(&mut self) {
        self.leave_prompt();
        self.asking = None;
        self.screen.print(&std::mem::take(&mut self.held_back));
    }
}

impl Watcher for View {
    fn event(&mut self, event: &Event) {
        match event {
            _ if self.is_json => self.print_json(event),
            Event::Asked { question, default_in_ms } => {
                self.close_question();
                let asking = Asking::new((**question).clone(), &self.planning_folder);
                if self.can_ask() {
                    asking::discard_typing();
                    self.screen.print_prose(&asking.lines(true, *default_in_ms));
                    self.asking = Some(asking);
                    self.prompt();
                } else {
                    self.screen.print(&asking.lines(false, *default_in_ms));
                    self.screen.print(&[format!("  Answer in the dashboard, or with: {}", question.answer_command())]);
                }
            }
            Event::Answered { checkpoint, .. } if self.asking.as_ref().is_some_and(|it| it.is_about(checkpoint)) => {
                self.close_question();
                self.screen.print(&lines::of(event));
            }
            Event::AnswerRefused { .. } => {
                self.leave_prompt();
                self.screen.print(&lines::of(event));
                self.prompt();
            }
            _ if self.screen.is_live && lines::is_a_beginning(event) => {}
            _ if self.asking.is_some() => self.held_back.extend(lines::of(event)),
            Event::Message { .. } => self.screen.print_prose(&lines::of(event)),
            _ => self.screen.print(&lines::of(event)),
        }
    }

    fn live(&mut self, live: &Live) {
        let is_stopping = self.is_interrupted.load(Ordering::Relaxed);
        if is_stopping && self.asking.is_some() {
            self.close_question();
        }
        if self.screen.is_live && !self.is_json && self.asking.is_none() {
            self.screen.show_under_way(&lines::under_way(live, is_stopping));
        }
    }

    fn answer(&mut self) -> Answering {
        let Some(asking) = &mut self.asking else { return Answering::NotYet };
        let Some(typed) = asking::entered() else {
            return if asking.has_begun { Answering::Begun } else { Answering::NotYet };
        };
        if typed.is_empty() {
            // Ctrl-D, or the terminal has gone.
            self.is_interrupted.store(true, Ordering::Relaxed);
            return Answering::Begun;
        }
        self.is_at_prompt = false;
        match asking.read(&typed) {
            Typed::Answer(decision) => Answering::Given(decision),
            Typed::Again(lines) => {
                self.screen.print(&lines);
                self.prompt();
                Answering::Begun
            }
        }
    }
}
