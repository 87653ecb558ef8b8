//! How often each command step ran, and for how long.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;
use workflow_engine::machine::{BranchId, CommandFinding, Finding, MachineEvent, Wait};
use workflow_engine::{Event, History, Record, Timestamp};

/// A command step, over all its visits and tries.
#[derive(Debug, Default, Serialize)]
pub struct CommandRow {
    pub run: String,
    pub activity: String,
    pub step: String,
    /// Cut to a line.
    pub text: String,
    /// A check that was not repeated, since it had passed on the same files, does not count.
    pub runs: u64,
    pub failures: u64,
    /// Of the runs that the server made. One that has not ended counts up to the last that was heard of it.
    pub elapsed_ms: u64,
    /// Such as "failed with exit code 1".
    pub last_result: String,
    /// False if the last result is only the agent's word.
    pub observed: bool,
}

type Key<'r> = (&'r str, &'r str, &'r str);

/// In order of appearance. `records` are in order of time.
pub(super) fn rows(records: &[&Record]) -> Vec<CommandRow> {
    let mut rows = IndexMap::<Key<'_>, CommandRow>::new();
    // By session and branch: the command that the server is running, and when it was last heard of.
    let mut running = HashMap::<(&str, BranchId), (Key<'_>, Timestamp)>::new();
    for (place, record) in records.iter().enumerate() {
        let (session, branch) = (record.session.as_str(), record.branch);
        match &record.event {
            Event::Machine(MachineEvent::LeaseRenewed(_)) => {
                if let Some((key, heard_at)) = running.get_mut(&(session, branch)) {
                    rows[&*key].elapsed_ms += record.at.millis_since(*heard_at);
                    *heard_at = record.at;
                }
            }
            Event::Machine(MachineEvent::Found(Finding::Command(finding))) => {
                let key = (session, finding.activity.as_str(), finding.step.as_str());
                let row = rows.entry(key).or_default();
                row.describe(session, finding);
                if is_lease(records.get(place + 1)) {
                    row.runs += 1;
                    running.insert((session, branch), (key, record.at));
                    continue;
                }
                row.failures += u64::from(!finding.is_ok);
                match running.remove(&(session, branch)).filter(|(started, _)| *started == key && finding.is_observed) {
                    Some((_, heard_at)) => row.elapsed_ms += record.at.millis_since(heard_at),
                    // The agent ran it, or it could not start.
                    None if !finding.is_observed || !finding.is_ok => row.runs += 1,
                    None => {}
                }
            }
            // A try that was cut short has no result, and a later one must not be taken for it.
            Event::Machine(MachineEvent::Waiting(Wait::Job(_))) | Event::History(History::CheckpointReached) => {
                running.remove(&(session, branch));
            }
            _ => {}
        }
    }
    rows.into_values().collect()
}

/// The finding just before a lease says that the command has begun. Any other is a result.
fn is_lease(record: Option<&&Record>) -> bool {
    record.is_some_and(|record| matches!(record.event, Event::Machine(MachineEvent::Leased(_))))
}

impl CommandRow {
    fn describe(&mut self, run: &str, finding: &CommandFinding) {
        self.run = run.to_owned();
        self.activity.clone_from(&finding.activity);
        self.step.clone_from(&finding.step);
        self.text.clone_from(&finding.text);
        self.last_result.clone_from(&finding.verdict);
        self.observed = finding.is_observed;
    }
}
