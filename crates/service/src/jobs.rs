//! Runs a session's command outside any lock, under a lease, and stores the consent that the user has given.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use workflow_engine::decide::{Command, execute};
use workflow_engine::jobs::{self, LEASE_MILLIS, Order, Outcome};
use workflow_engine::machine::{AgentId, Request};
use workflow_engine::{Reply, guided};

use crate::caller::Caller;
use crate::failure::Failure;
use crate::host::Host;
use crate::planning_folder::{LOGS, log_stem};
use crate::service::Service;

/// How often a running command looks whether its run still wants it.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const RENEW_EVERY: Duration = Duration::from_millis(LEASE_MILLIS / 3);
/// For how long an outcome is offered to a journal that is away.
const HAND_IN_WITHIN: Duration = Duration::from_secs(600);
const HAND_IN_EVERY: Duration = Duration::from_secs(1);

/// What came of offering to run one of a session's jobs.
pub enum Claim {
    Taken(Box<ClaimedJob>),
    /// Each is being run by some process.
    Held,
    /// There is no job any more.
    Over,
}

/// A job that this process alone may run. Dropped unfinished, it is left as a crash would leave it.
pub struct ClaimedJob {
    pub order: Order,
    pub index: String,
    pub log: PathBuf,
    holder: String,
    host: Arc<dyn Host>,
    _alive: Box<dyn Send + Sync>,
}

impl Service {
    pub fn claim_job(&self, index: &str) -> Result<Claim, Failure> {
        loop {
            let run = self.runs()?.view(index)?;
            let machine = run.session(index).and_then(|session| session.guided.as_deref());
            let jobs: Vec<_> = machine.iter().flat_map(|machine| machine.jobs()).map(|(_, job)| job).collect();
            let Some(job) = jobs.iter().find(|job| !job.is_held(&*self.host.site(), self.now())) else {
                return Ok(if jobs.is_empty() { Claim::Over } else { Claim::Held });
            };
            let holder = self.world.ids.new_id();
            let alive = self.host.hold(&holder);
            let order = self.on_session(index, &Caller::default(), |change| jobs::claim(change, &holder))?;
            if let Some(lapsed) = &job.lease {
                self.host.forget(&lapsed.holder);
            }
            // Another process was first, or that job needed no running. There may be more.
            let Some(order) = order else { continue };
            let log = self.real_folder(&run).join(LOGS).join(log_name(index, &order));
            let host = self.host_of(&run, index);
            return Ok(Claim::Taken(Box::new(ClaimedJob {
                order,
                index: index.to_owned(),
                holder,
                host,
                log,
                _alive: alive,
            })));
        }
    }

    /// Whether the caller's turn is still to wait for a command.
    pub fn is_waiting_for_job(&self, index: &str, caller: &Caller) -> Result<bool, Failure> {
        let run = self.runs()?.view(index)?;
        let agent = caller.agent_id.as_deref().and_then(AgentId::parse).unwrap_or(AgentId::Coordinator);
        Ok(run.session(index).and_then(|session| session.guided.as_ref()).is_some_and(|run| run.is_waiting(agent)))
    }

    /// Blocks until the command has ended and its outcome is in, or until the run has left it behind.
    pub fn run_job(&self, job: &ClaimedJob) {
        self.run_job_unless(job, &|| false);
    }

    /// The same, but once `is_called_off` the command is ended, and left as a crash would leave it.
    pub fn run_job_unless(&self, job: &ClaimedJob, is_called_off: &dyn Fn() -> bool) {
        let (mut looked, mut renewed) = (Instant::now(), Instant::now());
        let mut should_stop = || {
            if is_called_off() {
                return true;
            }
            if looked.elapsed() < LOOK_EVERY {
                return false;
            }
            looked = Instant::now();
            if renewed.elapsed() >= RENEW_EVERY && self.renew_lease(job).is_ok() {
                renewed = Instant::now();
            }
            // While the journal is away, the command goes on.
            matches!(self.is_wanted(job), Ok(false))
        };
        let Some(mut outcome) = job.host.run(&job.order, &job.log, &mut should_stop) else { return };
        outcome.log = outcome.log.map(|log| self.world.folders.present(Path::new(&log)));
        let ended = Instant::now();
        while let Err(error) = self.finish_job(job, &outcome) {
            tracing::warn!(run = job.index, step = job.order.step, %error, "could not record a command's result");
            if ended.elapsed() > HAND_IN_WITHIN || !matches!(error, Failure::Store(_)) {
                return;
            }
            std::thread::sleep(HAND_IN_EVERY);
        }
    }

    pub fn renew_lease(&self, job: &ClaimedJob) -> Result<(), Failure> {
        self.on_session(&job.index, &Caller::default(), |change| execute(change, Command::RenewLease(&job.holder)))
    }

    /// Whether the run is still waiting for this process to run it.
    pub fn is_wanted(&self, job: &ClaimedJob) -> Result<bool, Failure> {
        let run = self.runs()?.view(&job.index)?;
        Ok(run.session(&job.index).and_then(|session| session.guided.as_ref()?.job_held_by(&job.holder)).is_some())
    }

    pub fn finish_job(&self, job: &ClaimedJob, outcome: &Outcome) -> Result<(), Failure> {
        self.on_session(&job.index, &Caller::default(), |change| {
            execute(change, Command::FinishJob(&job.holder, outcome))
        })
    }

    /// The reply that a call which has waited for a job was to give.
    pub fn after_job(&self, index: &str, caller: &Caller) -> Result<Reply, Failure> {
        self.on_session(index, caller, |change| guided::carry_on(change, caller.agent_id.as_deref(), None))
    }

    /// The answer is on record already, so a failure here loses nothing: the session's next call tries again.
    pub(crate) fn save_consent(&self, index: &str, requests: &[Request]) {
        let Ok(run) = self.runs().and_then(|runs| runs.view(index)) else { return };
        let host = self.host_of(&run, index);
        let faults: Vec<_> = requests.iter().filter_map(|request| host.save(request).err()).collect();
        let fault = faults.first().map(|fault| format!("What they allowed could not all be saved. {fault}"));
        let noted = self.commit_call(index, &Caller::default(), false, |change, _| {
            Ok(execute(change, Command::ConsentSaved(fault.as_deref()))?)
        });
        if let Err(error) = noted {
            tracing::warn!(run = index, %error, "could not record that consent was saved");
        }
    }
}

/// Passes that run at once must not share a log.
fn log_name(index: &str, order: &Order) -> String {
    let passes: String = order.passes.iter().map(|pass| format!(".{pass}")).collect();
    format!("{}{passes}.log", log_stem(index, &order.step))
}
