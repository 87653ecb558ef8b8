//! What a client's hooks tell us: that a context has lost its text, and what a worker spent.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use workflow_corpus::{Corpus, Sources};
use workflow_engine::classic::RecordUsage;
use workflow_engine::guided::COORDINATOR;
use workflow_engine::{Basis, Call, Draft, Event, History, Private, Record, Status, Timestamp, Usage, document};
use workflow_store::journal::{Filter, Listing};
use workflow_store::key::Key;
use workflow_store::runs::StoreError;

use super::{Caller, Failure, Service};
use crate::report::{Tokens, agent_of};
use crate::transcript::{self, Transcript};

/// The tools whose agent id names the caller. In others, a coordinator may be naming its worker.
const OWN_TOOLS: [&str; 5] = ["advance", "fetch_material", "get_activity", "get_technique", "get_resource"];

impl Service {
    /// Whether opening the store would create neither a key nor a file.
    pub(crate) fn has_store(&self) -> bool {
        Key::exists(&self.key_dir) && (self.database.contains("://") || Path::new(&self.database).is_file())
    }

    /// Empties every ledger of every running session, and returns those sessions.
    pub(crate) fn forget_all(&self) -> Result<Vec<Listing>, Failure> {
        let runs = self.runs()?;
        let running = runs.list(&Filter { status: Some(Status::Running.name().to_owned()), ..Filter::default() })?;
        for listing in &running {
            let forgotten = runs.update(&listing.index, |transaction| {
                self.without_definitions(&mut transaction.draft, &listing.index, |call| call.forget(None));
                Ok::<_, StoreError>(())
            });
            // One damaged run must not leave the others with false markers.
            forgotten
                .unwrap_or_else(|error| tracing::warn!(%error, run = listing.index, "its ledgers were not emptied"));
        }
        Ok(running)
    }

    /// Records, by activity, what a worker's transcript shows beyond what was recorded from it before.
    pub(crate) fn record_transcript(&self, transcript: &Transcript, worker_id: &str) -> Result<(), Failure> {
        let mut identities: Vec<_> = transcript.calls.iter().filter_map(identity).collect();
        identities.dedup();
        // A worker that starts a child run is that run's coordinator too, but its tokens count only once.
        identities.sort_by_key(|(_, agent)| *agent == COORDINATOR);
        for (index, agent) in identities {
            let recorded = self.runs()?.update(index, |transaction| {
                let (draft, records) = transaction.with_records()?;
                let timeline = document::timeline(records);
                let own: Vec<_> = timeline.iter().map(Cow::as_ref).filter(|record| record.session == index).collect();
                let spent = by_activity(transcript, &own, agent);
                for (activity, tokens) in &spent {
                    let new = tokens.clone().less(&recorded_from(worker_id, activity, &own));
                    if new.total() > 0 {
                        let report = report(worker_id, agent, activity, &new);
                        self.without_definitions(draft, index, |call| call.record_usage(&report))?;
                    }
                }
                Ok(!spent.is_empty())
            });
            match recorded {
                // The worker may have mistyped an id before it got one right.
                Ok(false) | Err(Failure::Store(StoreError::Unknown { .. })) => {}
                recorded => return recorded.map(drop),
            }
        }
        Ok(())
    }

    /// Compiling the corpus would take far longer than all else that a hook does.
    fn without_definitions<T>(&self, draft: &mut Draft, index: &str, act: impl FnOnce(&mut Call<'_>) -> T) -> T {
        self.engine_call(draft, index, &Caller::default(), (&Corpus::compile(Sources::default()), None), act)
    }
}

/// The session and the agent id that a call was made as.
fn identity(call: &transcript::Call) -> Option<(&str, &str)> {
    let argument = |names: [&str; 2]| names.into_iter().find_map(|name| call.input[name].as_str());
    let agent = argument(["agent", "agent_id"]).or((call.tool == "advance").then_some(COORDINATOR));
    argument(["run", "session_index"]).zip(agent).filter(|_| OWN_TOOLS.contains(&call.tool.as_str()))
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
