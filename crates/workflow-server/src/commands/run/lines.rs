//! Events, and what is under way, as lines for a person. Colour is left out where the output is not a terminal.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use console::{strip_ansi_codes, style};
use workflow_engine::machine::AgentId;
use workflow_engine::{Decider, duration_text};
use workflow_insight::report::{dollars, grouped};
use workflow_launcher::{Event, Live, Spend, StepOutcome};

use crate::terminal::{one_line, printable};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const LOG_LINES: usize = 5;
const LOG_BYTES: u64 = 8192;

/// Whether a screen shows it among what is under way, and so needs no line for it.
pub(super) fn is_a_beginning(event: &Event) -> bool {
    matches!(event, Event::WorkerStarted { .. } | Event::StepStarted { .. } | Event::CommandStarted { .. })
}

/// Questions are written elsewhere.
pub(super) fn of(event: &Event) -> Vec<String> {
    let mut more = Vec::new();
    let line = match event {
        Event::WorkerStarted { agent, model, resumed, .. } => {
            let model = model.as_ref().map(|model| format!(", on {}", one_line(model))).unwrap_or_default();
            dim(format!("  {agent} {}{model}", if *resumed { "resumed" } else { "started" }))
        }
        Event::WorkerEnded { agent, ms, usage, goes_on, .. } => {
            let what = format!("{agent} {}", if *goes_on { "paused" } else { "ended" });
            dim(format!("  {}", details([Some(what), Some(duration_text(*ms)), usage.map(spend)])))
        }
        Event::WorkerLost { agent, called, last_words } => {
            more.extend(last_words.iter().map(|line| quoted(line)));
            let how = if *called { "with its work unfinished" } else { "without calling the server" };
            format!("{} {agent} exited {how}.", style('!').yellow())
        }
        Event::StepStarted { agent, branch, steps } => format!("> {}  {}", title(branch, steps), dim(agent)),
        Event::StepEnded { agent, branch, steps, outcome, ms, tokens } => {
            let (mark, word) = match outcome {
                StepOutcome::Done => (style('✓').green(), None),
                StepOutcome::Blocked => (style('✗').red(), Some("blocked".to_owned())),
                StepOutcome::Unfinished => (style('-').yellow(), Some("unfinished".to_owned())),
            };
            let facts = [word, Some(agent.to_string()), Some(duration_text(*ms)), tokens.map(tokens_text)];
            format!("{mark} {}  {}", title(branch, steps), dim(details(facts)))
        }
        Event::CommandStarted { step, command } => format!("> {}  {}", one_line(step), dim(shell(command))),
        Event::CommandEnded { step, command, ok, result, ms, log } => {
            if !ok {
                more.extend(last_lines(log).iter().map(|line| quoted(line)));
            }
            let mark = if *ok { style('✓').green() } else { style('✗').red() };
            let facts = [shell(command), one_line(result), duration_text(*ms)].map(Some);
            format!("{mark} {}  {}", one_line(step), dim(details(facts)))
        }
        Event::Denied { agent, tool, flag } => {
            more.push(format!("  To allow it, stop and resume with: {}", one_line(flag)));
            format!("{} {agent} was denied {}", style('!').yellow(), one_line(workflow_syntax::clip(tool).as_ref()))
        }
        Event::Answered { checkpoint, option: Some(option), decided_by } => {
            let how = if let Some(Decider::Timer | Decider::Preset) = decided_by { ", its default" } else { "" };
            format!("{} {}  {}", style('✓').green(), one_line(checkpoint), dim(format!("{}{how}", one_line(option))))
        }
        Event::Answered { checkpoint, .. } => {
            format!("{} {}  {}", style('-').yellow(), one_line(checkpoint), dim("withdrawn"))
        }
        Event::Message { text } | Event::AnswerRefused { reason: text } => printable(text),
        Event::Asked { .. } => return more,
    };
    [line].into_iter().chain(more).collect()
}

pub(super) fn under_way(live: &Live, is_stopping: bool) -> Vec<String> {
    let spinner = style(SPINNER[(live.elapsed.as_millis() / 100) as usize % SPINNER.len()]).cyan();
    let mut lines = Vec::new();
    for worker in &live.workers {
        let tokens = (worker.tokens > 0).then(|| tokens_text(worker.tokens));
        if worker.steps.is_empty() {
            lines.push(dim(format!("  {}", details([Some(resting(worker.agent, live)), tokens]))));
            continue;
        }
        let facts = [
            Some(worker.agent.to_string()),
            worker.model.as_deref().map(one_line),
            Some(clock(worker.elapsed)),
            tokens,
        ];
        lines.push(format!("{spinner} {}  {}", title(&worker.branch, &worker.steps), dim(details(facts))));
        lines.extend(worker.said.iter().filter_map(|said| said.lines().next()).map(quoted));
    }
    for command in &live.commands {
        let facts = [shell(&command.command), clock(command.elapsed)].map(Some);
        lines.push(format!("{spinner} {}  {}", one_line(&command.step), dim(details(facts))));
        lines.extend(last_lines(&command.log).iter().map(|line| quoted(line)));
    }
    let hint = if is_stopping { "Stopping. Ctrl-C again exits at once" } else { "Ctrl-C stops, ready to resume" };
    let totals =
        [Some(clock(live.elapsed)), (live.spend.tokens() > 0).then(|| spend(live.spend)), Some(hint.to_owned())];
    lines.extend([String::new(), dim(details(totals))]);
    lines
}

fn resting(agent: AgentId, live: &Live) -> String {
    format!("{agent} {}", if live.commands.is_empty() { "is finishing" } else { "is waiting" })
}

fn title(branch: &Option<String>, steps: &[String]) -> String {
    let steps = steps.join(", ");
    one_line(&match branch {
        Some(branch) if *branch != steps => format!("{steps} ({branch})"),
        _ => steps,
    })
}

fn details(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn tokens_text(tokens: u64) -> String {
    format!("{} tokens", grouped(tokens))
}

fn spend(spend: Spend) -> String {
    details([Some(tokens_text(spend.tokens())), spend.cost_usd.map(dollars)])
}

fn clock(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}

fn shell(command: &str) -> String {
    format!("$ {}", one_line(&workflow_syntax::clip(command.trim())))
}

pub(super) fn dim(text: impl std::fmt::Display) -> String {
    style(text).dim().to_string()
}

/// Marked, so that nothing which a program printed can pass for our own words, or for a command to CI.
pub(super) fn quoted(line: &str) -> String {
    format!("  {} {}", dim('│'), one_line(&strip_ansi_codes(line).replace('\t', "    ")))
}

fn last_lines(log: &Path) -> Vec<String> {
    let mut bytes = Vec::new();
    let _ = File::open(log).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_BYTES)))?;
        file.take(LOG_BYTES).read_to_end(&mut bytes)
    });
    let text = String::from_utf8_lossy(&bytes);
    // A progress bar draws over its own line.
    let lines = text.lines().filter_map(|line| line.rsplit('\r').next()).filter(|line| !line.trim().is_empty());
    let mut last: Vec<_> = lines.rev().take(LOG_LINES).map(str::to_owned).collect();
    last.reverse();
    last
}
