//! One session's page. The questions and costs of the sessions under it show there too.

use axum::response::Html;
use maud::{Markup, PreEscaped, html};
use serde::Deserialize;
use serde_json::Value;
use workflow_corpus::{TERMINAL, Workflow};
use workflow_engine::{Decider, Event, History, Private, Record, Response, Run, Session, Status, duration_text};
use workflow_insight::graph::{Graph, Progress};
use workflow_insight::report::{Report, grouped};
use workflow_service::Service;
use workflow_store::clock::{Clock, SystemClock};
use workflow_syntax::clip;

use super::artifacts::Artifacts;
use super::page::{self, Problem, ago, badge, run_url};
use super::visitor::Visitor;
use super::{charts, evidence, question};

const MAX_VALUE_CHARS: usize = 2000;

#[derive(Debug, Deserialize)]
pub(super) struct Query {
    file: Option<String>,
}

pub(super) fn page(service: &Service, index: &str, query: &Query, visitor: &Visitor) -> Result<Html<String>, Problem> {
    let runs = service.runs()?;
    let (run, records) = runs.view_with_records(index)?;
    let session = run.session(index).cloned().unwrap_or_default();
    let corpus = service.corpus_of(&session)?;
    let workflow = corpus.workflow(&session.header.workflow_id);
    let report = Report::of(&run, &records, index, SystemClock.now());
    let artifacts = Artifacts::of(&run, index, &*service.world.folders);
    let questions: Vec<_> = run.family(index).filter_map(|member| service.question(&run, member).transpose()).collect();
    let asked = questions.iter().flatten().next();
    let document = query.file.as_deref().or_else(|| asked?.document.as_deref());
    let document = document.or(artifacts.most_relevant(asked.map_or("", |question| &question.message)));
    let usual = runs.last_duration(&session.header.workflow_id, &session.header.current_activity);

    let content = html! {
        (heading(&run, &session, !questions.is_empty()))
        dl #figures .figures { (position(&session, &records, usual)) (totals(&report)) }
        (evidence::ending(&session))
        div #desk .desk {
            @for question in &questions {
                @match question {
                    Ok(question) => (question::form(question, &run, &artifacts, visitor, runs.key())),
                    Err(failure) => p .panel.empty { "The open question cannot be shown. " (failure) },
                }
            }
            @if let Some(name) = document { (artifacts.panel(name)) }
        }
        div #record .columns {
            div {
                (children(&run, &session))
                (charts::timeline(&report))
                (charts::text_cost(&report))
                (decisions(&report))
                (variables(&session, &artifacts))
            }
            section #graph .panel.graph {
                header { h2 { (workflow.as_ref().map_or("Workflow", |workflow| &workflow.summary.title)) } }
                @match workflow {
                    Ok(workflow) => (graph(workflow, &session)),
                    Err(fault) => p .empty { (fault) },
                }
            }
        }
    };
    let sign = if questions.is_empty() { "" } else { "◆ " };
    Ok(page::page(&format!("{sign}{index} {}", session.header.workflow_id), true, content))
}

fn heading(run: &Run, session: &Session, is_waiting: bool) -> Markup {
    let header = &session.header;
    let request = session.variables.get("user_request").and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    html! {
        header #heading .heading {
            div {
                h1 { (clip(request.unwrap_or(&run.slug))) }
                p .facts {
                    code { (session.index) }
                    span { (header.workflow_id) " " (header.workflow_version) }
                    span { @if session.guided.is_some() { "guided" } @else { "classic" } }
                    span { "started " (ago(header.started_at)) }
                    @for above in run.ancestors(session) {
                        span { "under " a href=(run_url(&above.index)) { (above.header.workflow_id) " " (above.index) } }
                    }
                }
            }
            div #status role="status" { (badge(header.status.name(), is_waiting)) }
        }
    }
}

fn position(session: &Session, records: &[Record], usual_millis: Option<u64>) -> Markup {
    let Some(activity) = session.current_activity().filter(|_| session.header.status == Status::Running) else {
        return Markup::default();
    };
    let entered_at = session.visit.entered_at;
    // What was last handed out to work on. In a classic session only a fetch says which step that is.
    let mut in_visit = records.iter().filter(|record| record.session == session.index && record.at >= entered_at).rev();
    let step = in_visit.find_map(|record| match (&record.event, &session.guided) {
        (Event::Private(Private::TurnSent(turn)), Some(guided)) if turn.is_work => {
            Some((guided.current_steps().join(", "), record.at))
        }
        (Event::History(History::TechniqueFetched(fetch)), None) => Some((fetch.step_id.clone()?, record.at)),
        _ => None,
    });
    let step = step.filter(|(names, _)| !names.is_empty() && session.open_checkpoint().is_none());
    html! {
        div #position .position {
            dt { "Now" }
            dd { (activity) }
            dd .aside {
                "for " (duration_text(SystemClock.now().millis_since(entered_at)))
                @if let Some(millis) = usual_millis { ", last time " (duration_text(millis)) }
            }
            @if let Some((names, since)) = step {
                dd .aside { code { (names) } " for " (duration_text(SystemClock.now().millis_since(since))) }
            }
        }
    }
}

fn totals(report: &Report) -> Markup {
    let total = &report.total;
    let coverage = match (total.dispatches_without_usage, total.dispatches()) {
        (_, 0) => "nothing dispatched yet".to_owned(),
        (missing, all) => format!("from {} of {all} dispatches", all - missing),
    };
    let figures = [
        ("Time", duration_text(report.elapsed_ms), format!("{} waiting on people", duration_text(report.waiting_ms))),
        ("Characters sent", grouped(total.sent_chars), format!("{}% saved", total.saved_percent())),
        ("Dispatches", grouped(total.dispatches()), format!("{} resumed", total.resumed_dispatches)),
        ("Tokens", total.tokens_text(), coverage),
    ];
    html! { @for (name, figure, remark) in figures { div { dt { (name) } dd { (figure) } dd .aside { (remark) } } } }
}

fn graph(workflow: &Workflow, session: &Session) -> Markup {
    let has_ended = session.header.status == Status::Completed;
    let current = if has_ended { Some(TERMINAL) } else { session.current_activity() };
    let steps = session.guided.as_ref().map(|machine| machine.current_steps()).unwrap_or_default();
    let svg = Graph::of(workflow).svg(Progress {
        current,
        finished: &session.finished_activities(),
        steps: &steps,
        ..Progress::default()
    });
    html! { div .canvas tabindex="0" role="group" aria-label="The workflow's graph" { (PreEscaped(svg)) } }
}

fn children(run: &Run, session: &Session) -> Markup {
    html! {
        @if !session.children.is_empty() {
            section #children .panel {
                header { h2 { "Started from here" } }
                ul .entries {
                    @for child in &session.children {
                        @let state = run.session(&child.session_index);
                        @let status = state.map_or(child.status, |state| state.header.status);
                        li .facts {
                            (badge(status.name(), state.is_some_and(|state| state.open_checkpoint().is_some())))
                            a href=(run_url(&child.session_index)) { (child.workflow_id) " " (child.session_index) }
                            span { (state.and_then(|state| state.current_activity()).unwrap_or_default()) }
                        }
                    }
                }
            }
        }
    }
}

fn decisions(report: &Report) -> Markup {
    let answered: Vec<_> = report.spans.waits.iter().filter_map(|wait| Some((wait, wait.answer.as_ref()?))).collect();
    html! {
        section #decisions .panel {
            header { h2 { "Decisions" } }
            @if answered.is_empty() { p .empty { "None yet." } }
            ul .entries {
                @for (wait, answer) in answered.into_iter().rev() {
                    li {
                        p { (report.label(&wait.run, &wait.checkpoint)) " → " strong { (answer.option_id) } }
                        p .facts { span { (decider(answer)) } span { (wait.activity) } (ago(wait.span.ended_at)) }
                        @if let Some(note) = &answer.note { blockquote { (note) } }
                    }
                }
            }
        }
    }
}

fn decider(answer: &Response) -> String {
    match (&answer.approver, answer.decided_by) {
        (Some(name), Some(Decider::Relayed)) => return format!("relayed by {name}'s agent"),
        (Some(name), _) => return format!("by {name}"),
        (None, Some(Decider::User)) => "by the user",
        (None, Some(Decider::Relayed)) => "relayed by the agent",
        (None, Some(Decider::Timer)) => "by the timer",
        (None, Some(Decider::Preset)) => "by default, unattended",
        (None, None) => "decider not on record",
    }
    .to_owned()
}

fn variables(session: &Session, artifacts: &Artifacts) -> Markup {
    let text = |value: &Value| {
        let text = artifacts.shorten(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        text.char_indices().nth(MAX_VALUE_CHARS).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
    };
    html! {
        details #variables .panel {
            summary { h2 { "Variables" } " " span .aside { (session.variables.len()) } }
            table .variables {
                @for (name, value) in session.variables.iter() { tr { th scope="row" { (name) } td { (text(value)) } } }
            }
        }
    }
}
