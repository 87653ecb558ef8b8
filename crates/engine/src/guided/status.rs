//! `run_status`: position, variables, decisions and cost, for a session of either kind.

use serde_json::{Value, json};

use crate::change::Change;
use crate::evidence;
use crate::json::pruned;
use crate::questions::Question;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{Run, Session, Status, UsageTotals};

pub fn run_status(change: &Change<'_>, cursor: Option<&str>) -> Result<Reply, Refusal> {
    let status = status(change);
    Ok(Reply::json(&status, change.env.page_bytes, cursor)?.with("run", change.index).with("status", &status["status"]))
}

pub fn status(change: &Change<'_>) -> Value {
    let (session, run) = (change.session(), change.run());
    let guided = session.guided.as_deref();
    let question = change.workflow().ok().and_then(|workflow| Question::of(&session, workflow).ok()?);
    let decisions = session.answers.iter().map(|(checkpoint, answer)| {
        let decision = json!({
            "checkpoint": checkpoint,
            "option": answer.option_id,
            "decided_by": answer.decided_by,
            "approver": answer.approver,
            "note": answer.note,
            "at": answer.responded_at,
        });
        pruned(decision, &["approver", "note"])
    });
    let children = session.children.iter().map(|child| {
        let state = run.session(&child.session_index);
        let status = state.map_or(child.status, |state| state.header.status);
        json!({ "run": child.session_index, "workflow": child.workflow_id, "status": status, "cost": state.map(|state| cost(run, state)) })
    });
    let status = json!({
        "run": session.index,
        "workflow": session.header.workflow_id,
        "version": session.header.workflow_version,
        "status": session.header.status,
        "parent": session.parent,
        "activity": session.current_activity(),
        "steps": guided.map(|guided| guided.current_steps()),
        "turn": guided.map(|guided| guided.last_turn),
        "worker": guided.filter(|_| session.header.status == Status::Running).and_then(|guided| Some(guided.worker()?.id)),
        "waiting": question.map(|question| json!({ "checkpoint": question.checkpoint, "message": question.message, "options": question.options, "turn": question.turn })),
        "failure": guided.and_then(|guided| guided.failure()),
        "evidence": guided.map(|_| evidence::current(change)),
        "completed": session.header.completed_activities,
        "variables": session.variables,
        "decisions": decisions.collect::<Value>(),
        "notes": guided.map(|guided| guided.notes()),
        "cost": cost(run, &session),
        "children": children.collect::<Value>(),
    });
    pruned(status, &["parent", "steps", "turn", "worker", "waiting", "failure", "notes", "children"])
}

/// Of the session and everything under it. Usage is null where none was recorded, since unknown is not zero.
fn cost(run: &Run, session: &Session) -> Value {
    let family: Vec<_> = run.family(&session.index).map(|member| &member.tally).collect();
    let mut usage = UsageTotals::default();
    for tally in &family {
        usage.add(&tally.spending.usage.0);
    }
    json!({
        "sent_chars": family.iter().map(|tally| tally.sent_chars).sum::<u64>(),
        "saved_chars": family.iter().map(|tally| tally.saved_chars).sum::<u64>(),
        "dispatches": family.iter().map(|tally| tally.count("activity_dispatched")).sum::<u64>(),
        "usage": (!usage.0.is_empty()).then_some(usage),
    })
}
