//! The commands that a run has run, each with its latest result and log.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use maud::{Markup, html};
use regex::Regex;
use serde::Deserialize;
use workflow_engine::Run;
use workflow_insight::report::{CommandRow, Report};
use workflow_service::Service;
use workflow_service::planning_folder::PlanningFolder;

use super::address::{encoded, run_url};
use super::page::Reply;
use super::problem::Problem;

const TAIL_BYTES: u64 = 16 * 1024;
/// More than a command can write.
const WHOLE_BYTES: u64 = 4 << 20;
const LOGS_OF_A_STEP: usize = 10;

/// Colours and cursor moves, which mean something only to a terminal.
static TERMINAL_CODES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("it is valid"));

#[derive(Debug, Deserialize)]
pub(super) struct Query {
    name: String,
}

pub(super) fn panel(run: &Run, report: &Report) -> Option<Markup> {
    let folder = PlanningFolder::of(run);
    (!report.commands.is_empty()).then(|| {
        html! {
            section #commands .panel.changes {
                header { h2 { "Commands" } }
                @for command in &report.commands { (entry(command, report, folder.as_ref())) }
            }
        }
    })
}

fn entry(command: &CommandRow, report: &Report, folder: Option<&PlanningFolder>) -> Markup {
    let CommandRow { run, activity, step, .. } = command;
    let mut tries =
        report.spans.command_runs.iter().filter(|it| (&it.run, &it.activity, &it.step) == (run, activity, step));
    let last = tries.next_back().filter(|_| command.observed);
    let (is_running, has_failed) =
        (last.is_some_and(|last| last.is_open), last.is_some_and(|last| last.is_ok == Some(false)));
    let logs = folder.filter(|_| last.is_some()).map(|folder| folder.logs(run, step)).unwrap_or_default();
    html! {
        // With its result in its id, one that fails is unfolded.
        details id={ "command-" (run) "-" (encoded(activity)) "-" (encoded(step)) "-" (has_failed) } open[has_failed] {
            summary .change {
                strong { (report.label(run, step)) }
                code { (command.text) }
                span .aside .failure[has_failed] {
                    @if is_running { "running" } @else { (command.last_result) }
                    @if !command.observed { ", as reported by the agent" }
                    @if command.runs > 1 { " (run " (command.runs) " times)" }
                }
            }
            @if logs.is_empty() { p .empty { "The server has no log of it." } }
            @for (name, folder) in logs.iter().take(LOGS_OF_A_STEP).zip(folder.into_iter().cycle()) { (tail(folder, run, name)) }
            @if logs.len() > LOGS_OF_A_STEP { p .empty { "And " (logs.len() - LOGS_OF_A_STEP) " more, in the planning folder." } }
        }
    }
}

fn tail(folder: &PlanningFolder, index: &str, name: &str) -> Markup {
    html! {
        @match folder.read_log(name, TAIL_BYTES) {
            Ok((text, _)) if text.is_empty() => p .empty { "It printed nothing." },
            Ok((text, is_whole)) => {
                div .log { pre { (TERMINAL_CODES.replace_all(&text, "")) } }
                p .empty {
                    @if !is_whole { "This is the end of " }
                    a href={ (run_url(index)) "/log?name=" (encoded(name)) } { (name) }
                }
            },
            Err(reason) => p .empty { (name) " " (reason) },
        }
    }
}

/// As plain text.
pub(super) fn whole(service: &Service, index: &str, Query { name }: &Query) -> Result<Reply, Problem> {
    let folder = PlanningFolder::of(&service.runs()?.view(index)?);
    let read = folder.ok_or("is not among this run's logs.".to_owned()).and_then(|it| it.read_log(name, WHOLE_BYTES));
    let (text, _) = read.map_err(|reason| Problem::new(StatusCode::NOT_FOUND, format!("{name} {reason}")))?;
    Ok(Reply::Other(TERMINAL_CODES.replace_all(&text, "").into_owned().into_response()))
}
