//! How a run stands, in one word and in a sentence. Its status alone would call a run that nobody drives `running`.

use maud::{Markup, html};
use workflow_engine::{Decider, Event, Private, Record, Run, Session, Status, Timestamp};
use workflow_store::runs::Row;

pub(super) fn of_row(Row { listing, waiting_in }: &Row, now: Timestamp) -> Markup {
    let is_paused = listing.awaits_agent || is_undriven(listing.driven_until.map(Timestamp), now);
    badge(&listing.status, listing.waiting.is_some() || waiting_in.is_some(), listing.cancelled, is_paused)
}

pub(super) fn of_session(run: &Run, session: &Session, now: Timestamp) -> Markup {
    let is_asking = run.family(&session.index).any(|member| member.open_checkpoint().is_some());
    let status = session.header.status;
    let is_paused = run.awaits_agent(session) || is_undriven(session.driven_until(), now);
    badge(status.name(), is_asking && status == Status::Running, session.is_cancelled(), is_paused)
}

/// Whether `workflow-server run` had the run, and has stopped or died.
pub(super) fn is_undriven(driven_until: Option<Timestamp>, now: Timestamp) -> bool {
    driven_until.is_some_and(|until| until <= now)
}

fn badge(status: &str, is_waiting: bool, is_cancelled: bool, is_paused: bool) -> Markup {
    let word = match (is_waiting, is_cancelled, is_paused) {
        (true, ..) => "waiting",
        (_, true, _) => "cancelled",
        (.., true) => "paused",
        _ => status,
    };
    html! { span .badge .(word) { (word) } }
}

/// What came of the last thing that a person did, while there is something to say about it.
pub(super) fn notice(run: &Run, session: &Session, records: &[Record], now: Timestamp) -> Markup {
    if is_undriven(session.driven_until(), now) {
        return boxed(html! {
            strong { "Nothing is driving this run." } " To go on: " code { "workflow-server run --resume " (session.index) }
        });
    }
    let is_idle = run.family(&session.index).any(|member| run.awaits_agent(member) || is_classic_idle(member, records));
    let has_unsent_note = session.guided.as_ref().is_some_and(|machine| machine.notes_sent() < machine.notes().len());
    let (lead, rest) = match session.header.status {
        Status::Aborted => ("Cancelled.", "The run was stopped before it finished. Its files stay."),
        Status::Completed if session.is_cancelled() => ("Cancelled.", "The run ended early. Its files stay."),
        Status::Running if is_idle && session.is_cancelled() => {
            ("Recorded. Tell your agent to go on.", "It will learn that the run is cancelled, and stop.")
        }
        Status::Running if is_idle => {
            ("Recorded. Tell your agent to go on.", "One that is waiting for the server goes on by itself.")
        }
        Status::Running if has_unsent_note => ("Recorded.", "The agent gets your note with its next turn."),
        _ => return Markup::default(),
    };
    boxed(html! { strong { (lead) } " " (rest) })
}

fn boxed(words: Markup) -> Markup {
    html! { p #notice .panel.notice role="status" { (words) } }
}

/// A classic session has no turns, so this goes by whether any call has come since a person's answer.
fn is_classic_idle(session: &Session, records: &[Record]) -> bool {
    let mut latest_first = records.iter().rev().filter(|record| record.session == session.index);
    let is_answer_last = latest_first.find_map(|record| match &record.event {
        Event::Private(Private::Traced(_)) => Some(false),
        Event::History(workflow_engine::History::CheckpointResponse(answer)) => {
            Some(answer.decided_by == Some(Decider::User))
        }
        _ => None,
    });
    session.guided.is_none() && session.header.status == Status::Running && is_answer_last == Some(true)
}
