//! Server processes that share one journal, one set of folders and one project.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use serde_json::Value;
use workflow_engine::Reply;
use workflow_service::definitions::Version;
use workflow_service::{Caller, Corpora, Failure, Service};
use workflow_store::runs::Blame;

use crate::outside::{MemoryHost, Outside, Visit};
use crate::process::{self, Files};
use crate::weather::Dice;

pub(crate) type ToolCall = (&'static str, Value);

pub(crate) struct Fleet {
    pub(crate) outside: Arc<Outside>,
    pub(crate) host: Arc<MemoryHost>,
    files: Arc<Files>,
    corpora: Arc<Corpora>,
}

impl Fleet {
    pub(crate) fn new(dice: Dice, definitions: Arc<Version>) -> Self {
        Self {
            outside: Arc::new(Outside::new(dice)),
            host: Arc::default(),
            files: Arc::new(Files { versions: [definitions.clone(), definitions], current: AtomicUsize::new(0) }),
            corpora: Arc::default(),
        }
    }

    pub(crate) fn start_process(&self) -> Service {
        process::service(&self.outside, &self.files, self.corpora.clone(), self.host.clone())
    }

    /// Only while nothing goes wrong.
    pub(crate) fn call_in_new_process(&self, call: ToolCall) -> Reply {
        self.outside.state().visits.push(Visit::default());
        let reply = call_tool(&self.start_process(), call).unwrap();
        self.outside.state().visits.pop();
        reply
    }

    /// Has a process do one thing, and returns whether it survived. The error is a failure that was not injected.
    pub(crate) fn attempt(&self, act: impl FnOnce() -> Result<(), Failure>) -> Result<bool, String> {
        self.outside.state().visits.push(Visit::default());
        let result = Failure::catch(act);
        let visit = self.outside.state().visits.pop().unwrap();
        let is_explained = |failure: &Failure| {
            failure.blame() == Blame::Caller
                || visit.has_crashed
                || (visit.met_error && !matches!(failure, Failure::Panicked))
        };
        match result {
            Err(failure) if !is_explained(&failure) => {
                Err(format!("a call failed for a cause that was not injected: {failure}"))
            }
            _ => Ok(!visit.has_crashed),
        }
    }
}

pub(crate) fn call_tool(service: &Service, (tool, arguments): ToolCall) -> Result<Reply, Failure> {
    service.call_tool(tool, serde_json::from_value(arguments).unwrap(), Caller::default())
}
