//! The strip at the top of a run's page: where the run is, and what it has cost.

use maud::{Markup, html};
use workflow_engine::{Event, History, Private, Record, Session, Status, Timestamp};
use workflow_insight::report::{Report, figure};

use super::times::length;

/// `usual_millis` is how long the current activity took last time.
pub(super) fn strip(
    session: &Session,
    records: &[Record],
    report: &Report,
    usual_millis: Option<u64>,
    now: Timestamp,
) -> Markup {
    html! { dl #figures .figures { (position(session, records, usual_millis, now)) (totals(report)) } }
}

fn position(session: &Session, records: &[Record], usual_millis: Option<u64>, now: Timestamp) -> Markup {
    let Some(activity) = session.current_activity() else { return Markup::default() };
    if session.header.status.is_stopped() || session.is_cancelled() {
        return html! { div #position .position.stopped { dt { "Stopped at" } dd { (activity) } } };
    }
    if session.header.status != Status::Running {
        return Markup::default();
    }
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
    let step = step.filter(|(names, _)| !names.is_empty() && names != activity && session.open_checkpoint().is_none());
    html! {
        div #position .position {
            dt { "Now" }
            dd { (activity) }
            dd .aside {
                "for " (length(now.millis_since(entered_at)))
                @if let Some(millis) = usual_millis { ", last time " (length(millis)) }
            }
            @if let Some((names, since)) = step { dd .aside { code { (names) } " for " (length(now.millis_since(since))) } }
        }
    }
}

fn totals(report: &Report) -> Markup {
    let (total, unrecorded) = (&report.total, report.unrecorded);
    let waiting =
        if unrecorded.times && report.waiting_ms == 0 { "unknown".to_owned() } else { length(report.waiting_ms) };
    let saved =
        if unrecorded.saved { "some not recorded".to_owned() } else { format!("{}% saved", total.saved_percent()) };
    let resumed = figure(total.resumed_dispatches, unrecorded.dispatches);
    let coverage = match (total.dispatches_without_usage, total.dispatches()) {
        (_, 0) => "nothing dispatched yet".to_owned(),
        (missing, all) => format!("from {} of {all} dispatches", all - missing),
    };
    let figures = [
        ("Time", length(report.elapsed_ms), format!("{waiting} waiting on people")),
        ("Characters sent", figure(total.sent_chars, unrecorded.sent), saved),
        ("Dispatches", figure(total.dispatches(), unrecorded.dispatches), format!("{resumed} resumed")),
        ("Tokens", total.tokens_text(), coverage),
    ];
    html! { @for (name, figure, remark) in figures { div { dt { (name) } dd { (figure) } dd .aside { (remark) } } } }
}
