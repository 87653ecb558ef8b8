//! `run_status`: position, variables, decisions and cost, for a session of either kind.

use serde::Serialize;
use serde_json::{Value, json};

use crate::change::Change;
use crate::evidence;
use crate::json::pruned;
use crate::machine::{AgentId, Wait};
use crate::questions::Question;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{Run, Session, Status, UsageTotals};
use crate::stepping::script::Script;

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
        "git": guided.and_then(|guided| guided.footing.as_ref()),
        "activity": session.current_activity(),
        "steps": guided.map(|guided| guided.current_steps()),
        "turn": guided.map(|guided| guided.last_turn),
        "worker": guided.filter(|_| session.header.status == Status::Running).and_then(|guided| guided.branches.iter().find_map(|branch| Some(branch.worker.as_ref()?.id))),
        "branches": guided.map(|_| branches(change)),
        "messages": guided.map(|guided| guided.sayings()),
        "waiting": question.map(|question| json!({ "checkpoint": question.checkpoint, "message": question.message, "options": question.options, "turn": question.turn })),
        "failure": guided.and_then(|guided| guided.failure()),
        "evidence": guided.map(|_| evidence::current(change)),
        "completed": session.finished_activities(),
        "variables": session.variables,
        "decisions": decisions.collect::<Value>(),
        "notes": guided.map(|guided| guided.notes()),
        "cost": cost(run, &session),
        "children": children.collect::<Value>(),
    });
    pruned(
        status,
        &[
            "parent", "git", "steps", "turn", "worker", "branches", "messages", "waiting", "failure", "notes",
            "children",
        ],
    )
}

/// A branch that is under way, other than the trunk.
#[derive(Debug, Serialize)]
pub struct BranchStatus {
    pub name: String,
    /// `working`, `asking`, `running a command`, `waiting` or `ended`.
    pub state: &'static str,
    pub worker: Option<AgentId>,
}

pub fn branches(change: &Change<'_>) -> Vec<BranchStatus> {
    let (Ok(machine), Ok(script)) = (change.machine(), Script::current(change)) else { return Vec::new() };
    let forked = machine.branches.iter().filter(|branch| branch.origin.is_some() && branch.wait != Wait::Join);
    let statuses = forked.map(|branch| BranchStatus {
        name: script.of_branch(&machine, branch.id).place_name(),
        state: match branch.wait {
            Wait::Report(_) => "working",
            Wait::Answer { .. } | Wait::Queued { .. } => "asking",
            Wait::Job(_) => "running a command",
            Wait::Ready(_) | Wait::Join => "waiting",
            Wait::Ended => "ended",
        },
        worker: branch.worker.as_ref().map(|worker| worker.id),
    });
    statuses.collect()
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
