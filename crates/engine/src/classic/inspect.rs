//! `get_workflow_status` and `inspect_session`, which change nothing.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::replies::json_reply;
use super::usage;
use crate::change::Change;
use crate::json::pruned;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{Milestone, Record, Session, Status, document};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Inspect {
    pub view: View,
    pub child_index: Option<usize>,
    pub variable: Option<String>,
    pub agent_id: Option<String>,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    #[default]
    Summary,
    Identity,
    Variables,
    Checkpoints,
    Activities,
    History,
    Children,
    Usage,
}

/// What an inspection may need beyond the session's own state.
pub struct Surroundings<'a> {
    /// The whole run's, if [`Inspect::needs_records`].
    pub records: &'a [Record],
    /// Children that lie in other runs.
    pub elsewhere: &'a [Arc<Session>],
    /// A folder's path as the agent should see it.
    pub present: &'a dyn Fn(&str) -> String,
}

impl Inspect {
    pub fn needs_records(&self) -> bool {
        self.view == View::Usage || (self.view == View::History && self.agent_id.is_some())
    }
}

pub fn get_workflow_status(change: &Change<'_>, cursor: Option<&str>) -> Result<Reply, Refusal> {
    let session = change.session();
    let header = &session.header;
    let status = match header.status {
        _ if session.open_checkpoint().is_some() => "blocked",
        Status::Running => "active",
        ended => ended.name(),
    };
    let workflow = match change.workflow() {
        Ok(workflow) => {
            json!({ "id": workflow.summary.id, "version": workflow.summary.version, "title": workflow.summary.title })
        }
        Err(_) => json!({ "id": header.workflow_id }),
    };
    let nested = change.run().ancestors(&session).next().map(|parent| (json!(parent.index), json!(parent.header)));
    let stored = header.unknown.get("parentSession").map(|parent| (parent["sessionIndex"].clone(), parent.clone()));
    let parent = nested.or(stored).map(|(index, parent)| {
        json!({ "session_index": index, "workflow_id": parent["workflowId"], "activity": parent["currentActivity"], "version": parent["workflowVersion"] })
    });
    let last = session
        .tally
        .last_answer
        .as_ref()
        .map(|(activity, at)| json!({ "activity_id": activity, "timestamp": at.seconds() }));
    let body = json!({
        "status": status,
        "current_activity": session.current_activity().unwrap_or("none"),
        "completed_activities": header.completed_activities,
        "variables": session.variables,
        "workflow": workflow,
        "parent": parent,
        "last_checkpoint": last,
        "session_index": change.index,
    });
    json_reply(change, pruned(body, &["parent", "last_checkpoint"]), &[], cursor)
}

/// The index of the session to inspect: this one, or its child at a position.
pub fn inspected(change: &Change<'_>, request: &Inspect) -> Result<String, Refusal> {
    let (session, Some(position)) = (change.session(), request.child_index) else { return Ok(change.index.to_owned()) };
    let missing = || {
        format!(
            "Session {} has {} children, so there is none at child_index {position}.",
            change.index,
            session.children.len()
        )
    };
    Ok(session.children.get(position).ok_or_else(missing)?.session_index.clone())
}

/// Views this session. The caller has followed `child_index` already.
pub fn inspect_session(
    change: &Change<'_>,
    request: &Inspect,
    surroundings: &Surroundings<'_>,
) -> Result<Reply, Refusal> {
    let session = change.session();
    let timeline = document::timeline(surroundings.records);
    let own: Vec<&Record> =
        timeline.into_iter().filter(|record| record.session == change.index && record.history().is_some()).collect();
    let children = || children(change, &session, surroundings);
    let body = match (request.view, &request.variable, &request.agent_id) {
        (View::Summary, ..) => json!({
            "identity": identity(&session, surroundings),
            "activities": activities(&session),
            "variables": session.variables,
            "checkpoints": checkpoints(&session),
            "history": history(&session.tally.by_type, &session.tally.milestones),
            "children": children(),
        }),
        (View::Identity, ..) => identity(&session, surroundings),
        (View::Variables, Some(name), _) => session.variables.get(name).cloned().unwrap_or_default(),
        (View::Variables, ..) => json!(session.variables),
        (View::Checkpoints, ..) => checkpoints(&session),
        (View::Activities, ..) => activities(&session),
        (View::History, _, Some(agent_id)) => agent_history(&own, agent_id),
        (View::History, ..) => history(&session.tally.by_type, &session.tally.milestones),
        (View::Children, ..) => children().into(),
        (View::Usage, _, agent_id) => {
            let mut view = usage::view(&session, &own, agent_id.as_deref());
            let without_position = |mut child: Map<String, Value>| {
                child.retain(|key, _| !["currentActivity", "completed"].contains(&key.as_str()));
                child
            };
            view["children_outside_totals"] = children().into_iter().map(without_position).collect();
            view
        }
    };
    json_reply(change, body, &[], request.cursor.as_deref())
}

fn children(change: &Change<'_>, session: &Session, surroundings: &Surroundings<'_>) -> Vec<Map<String, Value>> {
    let rows = session.children.iter().enumerate().map(|(position, child)| {
        let mut known = change.run().sessions.values().chain(surroundings.elsewhere);
        let state = known.find(|state| state.index == child.session_index);
        let reports = state.map_or(0, |state| state.tally.count("activity_usage"));
        json!({
            "index": position,
            "sessionIndex": child.session_index,
            "workflowId": child.workflow_id,
            "status": state.map_or(child.status, |state| state.header.status),
            "currentActivity": state.map_or("", |state| &state.header.current_activity),
            "completed": state.map_or(&[][..], |state| &state.header.completed_activities[..]),
            "cost_known": reports > 0,
            "rows": reports,
            "totals": state.map(|state| state.tally.spending.usage.clone()).unwrap_or_default(),
        })
    });
    rows.filter_map(|row| row.as_object().cloned()).collect()
}

fn identity(session: &Session, surroundings: &Surroundings<'_>) -> Value {
    let header = &session.header;
    let identity = json!({
        "workflowId": header.workflow_id,
        "workflowVersion": header.workflow_version,
        "sessionIndex": session.index,
        "agentId": header.agent_id,
        "status": header.status,
        "currentActivity": header.current_activity,
        "currentTechnique": header.current_technique,
        "startedAt": header.started_at,
        "seq": header.seq,
        "repo": header.repo,
        "planningFolderPath": header.planning_folder_path.as_deref().map(surroundings.present),
    });
    pruned(identity, &["repo", "planningFolderPath"])
}

fn checkpoints(session: &Session) -> Value {
    let answers = session.answers.iter().map(|(key, answer)| {
        let row = json!({
            "optionId": answer.option_id,
            "respondedAt": answer.responded_at,
            "variablesSet": answer.effects.as_ref().map(|effects| effects.variables_set.clone()).unwrap_or_default(),
            "decidedBy": answer.decided_by,
            "approver": answer.approver,
            "note": answer.note,
        });
        (key.clone(), pruned(row, &["decidedBy", "approver", "note"]))
    });
    answers.collect::<Map<_, _>>().into()
}

fn activities(session: &Session) -> Value {
    let outcomes = session.tally.outcomes.iter().map(|(activity, outcome)| {
        let row = json!({ "activity": activity, "outcome": outcome.outcome, "transitionCondition": outcome.transition_condition });
        pruned(row, &["transitionCondition"])
    });
    let marked = |wanted: Option<bool>| {
        let entered =
            session.tally.progress.iter().filter(|(id, mark)| **mark == wanted && *id != workflow_corpus::TERMINAL);
        entered.map(|(id, _)| id).collect::<Vec<_>>()
    };
    json!({
        "completed": session.header.completed_activities,
        "skipped": session.header.skipped_activities,
        "current": session.header.current_activity,
        "outcomes": outcomes.collect::<Value>(),
        "progress_mark_unpublished": marked(Some(false)),
        "progress_mark_unreported": marked(None),
    })
}

fn history(by_type: &IndexMap<String, u64>, milestones: &[Milestone]) -> Value {
    json!({ "count": by_type.values().sum::<u64>(), "byType": by_type, "milestones": milestones })
}

fn agent_history(records: &[&Record], agent_id: &str) -> Value {
    let mut by_type = IndexMap::new();
    for event in records.iter().filter_map(|record| record.history()).filter(|event| event.agent_id() == Some(agent_id))
    {
        *by_type.entry(event.name().to_owned()).or_default() += 1;
    }
    // No milestone names an agent.
    history(&by_type, &[])
}
