//! The commands that the server runs: what a process needs to run one, and what it reports back.
//!
//! A process claims a job, runs it outside any lock while renewing its lease, and finishes it. If the process dies, the
//! next claim starts a `check` again, and asks the user about a `run`.

use serde_json::Value;

use crate::change::Change;
use crate::decide::{Command, execute};
use crate::machine::{AgentId, BranchId, Job, Lease, Machine, Reason, Request, TurnKind, TurnNumber, Wait};
use crate::refusal::Refusal;
use crate::site::Site;
use crate::stepping::commands::CommandStep;
pub use crate::stepping::consent::{command_steps, quoted_with_env};
use crate::time::Timestamp;

/// How long a lease lasts without being renewed.
pub const LEASE_MILLIS: u64 = 30_000;
/// A lease that ends later than this was taken before the clock was set back.
const MAX_LEASE_AHEAD_MILLIS: u64 = 600_000;

/// A command to run now.
#[derive(Debug, Clone)]
pub struct Order {
    pub step: String,
    pub branch: BranchId,
    /// In a loop whose passes run at once, the number of the pass. With several such loops, the outermost is first.
    pub passes: Vec<usize>,
    pub text: String,
    pub env: Vec<(String, String)>,
    pub timeout_millis: u64,
    pub expects_failure: bool,
}

/// What came of running it.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub ending: Ending,
    /// The end of what it printed.
    pub output: String,
    /// Where the rest is, as the agent should see the path.
    pub log: Option<String>,
    pub json: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// With the reason.
    NotStarted(String),
}

impl Outcome {
    /// Of a command that printed nothing.
    pub fn silent(ending: Ending) -> Self {
        Self { ending, output: String::new(), log: None, json: None }
    }
}

impl Job {
    /// Whether a living process is running it.
    pub fn is_held(&self, site: &dyn Site, now: Timestamp) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.is_held(site, now))
    }
}

impl Lease {
    pub(crate) fn is_held(&self, site: &dyn Site, now: Timestamp) -> bool {
        let is_current = || (1..MAX_LEASE_AHEAD_MILLIS).contains(&self.until.millis_since(now));
        site.is_alive(&self.holder).unwrap_or_else(is_current)
    }
}

impl Machine {
    pub fn jobs(&self) -> impl Iterator<Item = (BranchId, &Job)> {
        self.branches.iter().filter_map(|branch| match &branch.wait {
            Wait::Job(job) => Some((branch.id, job)),
            _ => None,
        })
    }

    /// The turn of the open `allow-commands` question, and what that lists.
    pub fn open_consent(&self) -> Option<(TurnNumber, &[Request])> {
        match &self.asking()?.wait {
            Wait::Answer { turn, reason: Reason::Consent { requests, .. } } => Some((*turn, requests)),
            _ => None,
        }
    }

    /// The job whose lease is still this holder's.
    pub fn job_held_by(&self, holder: &str) -> Option<(BranchId, &Job)> {
        self.jobs().find(|(_, job)| job.lease.as_ref().is_some_and(|lease| lease.holder == holder))
    }

    /// Whether the agent's turn says to wait for a command, and still holds.
    pub fn is_waiting(&self, agent: AgentId) -> bool {
        self.turn(agent).is_some_and(|turn| turn.kind == TurnKind::Waiting && !turn.has_branch_moved)
    }
}

/// Takes one of the session's jobs for `holder`. `None` if all are held, or the first that is not needs no running.
pub fn claim(change: &mut Change<'_>, holder: &str) -> Result<Option<Order>, Refusal> {
    execute(change, Command::ClaimJob(holder))?;
    let machine = change.machine()?;
    let Some((branch, job)) = machine.job_held_by(holder) else { return Ok(None) };
    let change = &change.in_branch(branch);
    Ok(Some(CommandStep::at(change, job.attempt)?.order(change)?))
}

/// Text as a person can check it: whatever would move the cursor, or would not show at all, is written as an escape.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\'' | '"' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}
