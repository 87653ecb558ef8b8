//! What a worker's transcript shows that it spent, by activity, beyond what its run has on record.

use std::collections::BTreeMap;

use serde_json::json;
use workflow_engine::classic::RecordUsage;
use workflow_engine::guided::COORDINATOR;
use workflow_engine::{Basis, Event, History, Private, Record, Timestamp, Usage, document};

use crate::report::{Tokens, agent_of};
use crate::transcript::{self, Transcript};

/// The tools whose agent id names the caller. In others, a coordinator may be naming its worker.
const OWN_TOOLS: [&str; 5] = ["advance", "fetch_material", "get_activity", "get_technique", "get_resource"];

/// A session that a worker called, and the agent id that it called as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity<'a> {
    pub session: &'a str,
    pub agent: &'a str,
}

/// Who the worker may have been, the likeliest first.
pub fn identities(transcript: &Transcript) -> Vec<Identity<'_>> {
    let mut identities: Vec<_> = transcript.calls.iter().filter_map(identity).collect();
    identities.dedup();
    // A worker that starts a child run is that run's coordinator too, but its tokens count only once.
    identities.sort_by_key(|identity| identity.agent == COORDINATOR);
    identities
}

/// The reports that would bring the records up to the transcript. `None` if they never saw that identity.
pub fn unrecorded(
    transcript: &Transcript,
    worker_id: &str,
    identity: Identity<'_>,
    records: &[Record],
) -> Option<Vec<RecordUsage>> {
    let timeline = document::timeline(records);
    let own: Vec<_> = timeline.into_iter().filter(|record| record.session == identity.session).collect();
    let spent = by_activity(transcript, &own, identity.agent);
    if spent.is_empty() {
        return None;
    }
    let mut reports = Vec::new();
    for (activity, tokens) in spent {
        let new = tokens.less(&recorded_from(worker_id, activity, &own));
        if new.total() > 0 {
            reports.push(report(worker_id, identity.agent, activity, &new));
        }
    }
    Some(reports)
}

fn identity(call: &transcript::Call) -> Option<Identity<'_>> {
    if !OWN_TOOLS.contains(&call.tool.as_str()) {
        return None;
    }
    let argument = |names: [&str; 2]| names.into_iter().find_map(|name| call.input[name].as_str());
    let agent = argument(["agent", "agent_id"]).or((call.tool == "advance").then_some(COORDINATOR));
    Some(Identity { session: argument(["run", "session_index"])?, agent: agent? })
}

/// A response belongs to the activity that the agent was last seen in, or to its first. Empty if it was seen in none.
fn by_activity<'a>(transcript: &Transcript, records: &[&'a Record], agent: &str) -> BTreeMap<&'a str, Tokens> {
    let seen = records.iter().filter(|record| agent_of(record) == Some(agent) && !is_dismissal(record));
    let seen: Vec<_> = seen.filter_map(|record| Some((record.at, record.activity.as_deref()?))).collect();
    let mut spent = BTreeMap::<_, Tokens>::new();
    for response in &transcript.responses {
        let at = response.at.map(|at| Timestamp(at.as_millisecond()));
        let activity = seen.iter().rfind(|(since, _)| Some(*since) <= at).or(seen.first());
        if let Some(((_, activity), tokens)) = activity.zip(json!(response.usage).as_object().and_then(Tokens::of)) {
            spent.entry(*activity).or_default().add(&tokens);
        }
    }
    spent
}

/// A turn with no work in it may be sent from an activity that the agent takes no part in.
fn is_dismissal(record: &Record) -> bool {
    matches!(&record.event, Event::Private(Private::TurnSent(turn)) if !turn.is_work)
}

fn recorded_from(worker_id: &str, activity: &str, records: &[&Record]) -> Tokens {
    let mut recorded = Tokens::default();
    for record in records.iter().filter(|record| record.activity.as_deref() == Some(activity)) {
        if let Some(History::ActivityUsage(report)) = record.history()
            && report.usage.get(Usage::MEASURED_IN).is_some_and(|id| id == worker_id)
        {
            recorded.add(&Tokens::of(&report.usage).unwrap_or_default());
        }
    }
    recorded
}

fn report(worker_id: &str, agent: &str, activity: &str, tokens: &Tokens) -> RecordUsage {
    let counts = tokens.0.iter().map(|(name, count)| (name.to_string(), json!(count)));
    RecordUsage {
        activity: activity.to_owned(),
        usage: counts.chain([(Usage::MEASURED_IN.to_owned(), json!(worker_id))]).collect(),
        basis: Some(Basis::Delta),
        agent_id: Some(agent.to_owned()),
    }
}
