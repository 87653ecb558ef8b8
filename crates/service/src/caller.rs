use std::sync::Arc;

use workflow_engine::Run;
use workflow_engine::sessions::Memory;
use workflow_store::runs::Access;

/// Who is calling, as far as it changes the reply.
#[derive(Clone, Default)]
pub struct Caller {
    /// The tool, for the trace. Calls that have none are not traced.
    pub tool: Option<&'static str>,
    pub agent_id: Option<String>,
    pub access: Access,
    pub memory: Memory,
    /// 0 is unlimited.
    pub page_bytes: usize,
    /// For how long it can show the user a form.
    pub form_millis: Option<u64>,
    /// Whether it runs a command that the call reaches and waits for it, in place of taking a turn that says to wait.
    pub waits_for_jobs: bool,
    /// The name on its access token, if that is an approver's.
    pub approver: Option<String>,
    /// Is shown the run and the index of the session that the call turns out to be about.
    pub on_run: Option<Arc<RunObserver>>,
}

type RunObserver = dyn Fn(&Run, &str) + Send + Sync;

impl Caller {
    pub(crate) fn reading() -> Self {
        Self { access: Access::Read, ..Self::default() }
    }

    /// Whether it is an agent at work on the run, and so in this server's own checkout.
    pub(crate) fn is_driving(&self) -> bool {
        self.tool.is_some()
    }
}
