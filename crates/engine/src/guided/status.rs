//! `run_status`: position, variables, decisions and cost, for a session of either kind.

use serde_json::{Value, json};

use super::Phase;
use crate::reply::pruned;
use crate::{Call, Refusal, Reply, Run, Session, UsageTotals};

impl Call<'_> {
    pub fn run_status(&self, cursor: Option<&str>) -> Result<Reply, Refusal> {
        let status = self.status();
        Ok(Reply::json(&status, self.env.page_bytes, cursor)?.with("run", self.index).with("status", &status["status"]))
    }

    pub fn status(&self) -> Value {
        let (session, run) = (self.session(), self.draft.run());
        let guided = session.guided.as_deref();
        let question = self.workflow().ok().and_then(|workflow| session.question(workflow).ok()?);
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
            "turn": guided.map(|guided| guided.turns),
            "worker": guided.filter(|guided| guided.phase != Phase::Ended).and_then(|guided| guided.worker_id()),
            "waiting": question.map(|question| json!({ "checkpoint": question.checkpoint, "message": question.message, "options": question.options })),
            "completed": session.header.completed_activities,
            "variables": session.variables,
            "decisions": decisions.collect::<Value>(),
            "cost": cost(run, &session),
            "children": children.collect::<Value>(),
        });
        pruned(status, &["parent", "steps", "turn", "worker", "waiting", "children"])
    }
}

/// Of the session and everything under it. Usage is null where none was recorded, since unknown is not zero.
fn cost(run: &Run, session: &Session) -> Value {
    let family: Vec<_> = run.family(&session.index).map(|member| &member.tally).collect();
    let mut usage = UsageTotals::default();
    family.iter().for_each(|tally| usage.add(&tally.spending.usage.0));
    json!({
        "sent_chars": family.iter().map(|tally| tally.sent_chars).sum::<u64>(),
        "saved_chars": family.iter().map(|tally| tally.saved_chars).sum::<u64>(),
        "dispatches": family.iter().map(|tally| tally.count("activity_dispatched")).sum::<u64>(),
        "usage": (!usage.0.is_empty()).then_some(usage),
    })
}
