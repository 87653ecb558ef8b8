//! What a launcher does to a run that it coordinates.

use workflow_engine::classic::{self, RecordUsage};
use workflow_engine::decide::{Command, execute};
use workflow_engine::guided::Start;
use workflow_engine::launch::{self, Assignment, Orders, Return, Rights, Round};
use workflow_engine::machine::AgentId;

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;
use crate::trace::Traceable;

/// This process's sole right to coordinate a run. Dropped without letting go, it is left as a crash would leave it.
pub struct Wheel {
    pub run: String,
    /// Whether the run began with it.
    pub is_first: bool,
    holder: String,
    _alive: Box<dyn Send + Sync>,
}

impl Traceable for Orders {}
impl Traceable for Assignment {}
impl Traceable for Rights {}

impl Service {
    /// Starts a run that no agent coordinates.
    pub fn launch(&self, workflow: &str, start: Start) -> Result<Wheel, Failure> {
        let holder = self.world.ids.new_id();
        let alive = self.host.hold(&holder);
        let reply = self.start_top_run(workflow, &Start { launcher: Some(holder.clone()), ..start }, &launcher())?;
        let run = reply.meta["run"].as_str().unwrap_or_default().to_owned();
        Ok(Wheel { run, is_first: true, holder, _alive: alive })
    }

    /// Takes up a guided run from wherever it stands, and retires any workers that it has.
    pub fn take_over(&self, index: &str, is_unattended: bool) -> Result<Wheel, Failure> {
        let holder = self.world.ids.new_id();
        let alive = self.host.hold(&holder);
        let forerunner = self.on_session(index, &launcher(), |change| {
            let forerunner = change.session().guided.as_ref().and_then(|machine| machine.launcher.clone());
            execute(change, Command::TakeOver { holder: &holder, is_unattended })?;
            Ok(forerunner)
        })?;
        if let Some(lease) = forerunner {
            self.host.forget(&lease.holder);
        }
        Ok(Wheel { run: index.to_owned(), is_first: false, holder, _alive: alive })
    }

    /// Steps the run on, and gives work to as many new workers as there is `room` for.
    pub fn coordinate(
        &self,
        wheel: &Wheel,
        returned: &[(AgentId, Return)],
        alive: &[AgentId],
        room: usize,
    ) -> Result<Orders, Failure> {
        let round = Round { holder: &wheel.holder, returned, alive, room };
        self.on_session(&wheel.run, &Caller::default(), |change| launch::coordinate(change, &round))
    }

    pub fn reassign(&self, index: &str, agent: AgentId, resumes: bool) -> Result<Assignment, Failure> {
        self.on_session(index, &Caller::default(), |change| launch::reassign(change, agent, resumes))
    }

    pub fn rights(&self, index: &str, agent: AgentId) -> Result<Rights, Failure> {
        let project_commands = self.host.allowed_project_commands();
        self.on_session(index, &Caller::reading(), |change| launch::rights(change, agent, &project_commands))
    }

    pub fn record_usage(&self, index: &str, usage: &RecordUsage) -> Result<(), Failure> {
        self.on_session(index, &Caller::default(), |change| classic::record_usage(change, usage).map(drop))
    }

    pub fn let_go(&self, wheel: &Wheel) -> Result<(), Failure> {
        self.on_session(&wheel.run, &Caller::default(), |change| execute(change, Command::LetGo(&wheel.holder)))
    }
}

/// Like an agent, it works in this process's own checkout.
fn launcher() -> Caller {
    Caller { tool: Some("run"), ..Caller::default() }
}
