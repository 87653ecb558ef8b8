//! What a person at a terminal sees and types.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::{Value, json};

use super::questions::APPROVAL;
use super::support::*;
use crate::commands::support::{HOLD, eventually, release};
use crate::project::Project;

const PROMPT: &str = "Your choice";

/// Killed when dropped.
struct Terminal {
    process: Child,
    keyboard: File,
    printed: Arc<Mutex<Vec<u8>>>,
    seen: usize,
}

impl Terminal {
    fn run(project: &Project, flags: &[&str]) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let name = ptsname(&keyboard, Vec::new()).unwrap();
        let open = || rustix::fs::open(&*name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let mut command = run_command(project, &[&["job", "--agent-command", "exec puppet"], flags].concat());
        let process = command.env("TERM", "xterm").stdin(open()).stdout(open()).stderr(open()).spawn().unwrap();
        let (printed, mut screen) = (Arc::<Mutex<Vec<u8>>>::default(), keyboard.try_clone().unwrap());
        let (shared, mut bytes) = (printed.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = screen.read(&mut bytes) {
                shared.lock().unwrap().extend(&bytes[..length]);
            }
        });
        Self { process, keyboard, printed, seen: 0 }
    }

    fn text(&self) -> String {
        console::strip_ansi_codes(&String::from_utf8_lossy(&self.printed.lock().unwrap())).into_owned()
    }

    /// Waits for each of these, in order, after what has been seen.
    #[track_caller]
    fn shows(&mut self, parts: &[&str]) {
        for part in parts {
            eventually(part, || self.text()[self.seen..].contains(part));
            self.seen += self.text()[self.seen..].find(part).unwrap() + part.len();
        }
    }

    fn type_in(&mut self, text: &str) {
        self.keyboard.write_all(text.as_bytes()).unwrap();
    }

    fn exit_code(&mut self) -> Option<i32> {
        self.process.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        eprintln!("{}", self.text());
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn the_run(project: &Project) -> Value {
    project.json(&["runs", "show", project.json(&["runs", "list"])["runs"][0]["run"].as_str().unwrap()])
}

#[test]
fn a_question_comes_with_its_document_and_only_what_is_typed_after_it_counts() {
    let project = with_workflow(
        &APPROVAL
            .replace("revise: plan", "revise: plan, show: plan.md")
            .replace("it. }\n  - { id: a", "it., writes: plan.md }\n  - { id: a"),
    );
    let mut terminal = Terminal::run(&project, &[]);
    let mut planner = worker(&project, 1);
    let plan: String = (1..=40).map(|line| format!("Board {line}\u{1b}[2J\n")).collect();
    project
        .write(format!("{}/plan.md", the_run(&project)["variables"]["planning_folder_path"].as_str().unwrap()), &plan);
    terminal.type_in("1\n");
    terminal.shows(&["plan  w1 · 0:0"]);
    planner.send(json!({}));
    terminal.shows(&["✓ plan", "│ Board 30\r\n", "10 more lines", "Go ahead?", "1. approve", "2. revise", PROMPT]);

    terminal.type_in("?\n");
    terminal.shows(&["│ Board 40", PROMPT]);
    for no_choice in ["yes\n", "Cancel button should stay\n", "1 more thing\n"] {
        terminal.type_in(no_choice);
        terminal.shows(&["one of: approve, revise, cancel", PROMPT]);
    }
    terminal.type_in("2\n");
    terminal.shows(&["Your note for `revise`"]);
    terminal.type_in("Fewer boards\n");
    crate::project::assert_has(&planner.receive().text, &["Fewer boards", "Plan it."]);
    planner.send(json!({}));
    terminal.shows(&[PROMPT]);
    terminal.type_in("Approve, in oak\n");
    crate::project::assert_has(&planner.receive().text, &["in oak", "Build it."]);
    planner.finish(json!({}));

    terminal.shows(&["✓ build", " completed.", "Documents"]);
    assert_eq!(terminal.exit_code(), Some(0));
    assert!(!String::from_utf8_lossy(&terminal.printed.lock().unwrap()).contains("[2J"));
}

#[test]
fn consent_is_given_there_and_a_command_shows_its_last_lines() {
    let project = with_workflow(&format!("steps: [{{ id: tests, check: 'echo $((6 * 7)) tests; {HOLD}' }}]"));
    let mut terminal = Terminal::run(&project, &[]);
    terminal.shows(&["May the server run", PROMPT]);
    terminal.type_in("allow\n");
    terminal.shows(&["│ 42 tests"]);
    release(&project);
    terminal.shows(&["✓ tests", " completed."]);
    assert_eq!(terminal.exit_code(), Some(0));
}

#[test]
fn an_answer_from_elsewhere_closes_the_prompt_and_the_end_of_input_stops() {
    let project = with_workflow("steps: [{ id: first, ask: One? }, { id: second, ask: Two? }]");
    let mut terminal = Terminal::run(&project, &[]);
    terminal.shows(&["One?", PROMPT]);
    terminal.type_in("approve");
    terminal.shows(&["approve"]);
    project.run(&["runs", "answer", the_run(&project)["run"].as_str().unwrap(), "approve"]);
    terminal.shows(&["✓ first", "Two?", PROMPT]);

    // What was typed for the first question must not answer the second.
    terminal.type_in("\n");
    terminal.shows(&[PROMPT]);
    terminal.type_in("\u{4}");
    terminal.shows(&["interrupted", "To go on"]);
    assert_eq!((terminal.exit_code(), &the_run(&project)["waiting"]["checkpoint"]), (Some(4), &json!("second")));
}

#[test]
fn an_unattended_run_asks_nothing_even_there() {
    let project = with_workflow("steps: [{ id: first, ask: One? }]");
    let mut terminal = Terminal::run(&project, &["--unattended"]);
    terminal.shows(&["One?", "is waiting", "To answer"]);
    assert_eq!(terminal.exit_code(), Some(4));
}
