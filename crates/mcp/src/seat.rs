//! The calls of a worker that a launcher has started. The launcher makes them, and does any waiting.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::model::CallToolResponse;
use serde_json::{Map, Value};
use tokio::time::interval_at;
use workflow_engine::Reply;
use workflow_service::tools::ToolCall;
use workflow_service::{Caller, Failure, Service};

use crate::blocking::blocking;
use crate::waiting::{PROGRESS_EVERY, Progress};
use crate::wire::tool_result;

pub trait Seat: Send + Sync {
    /// Fills in the arguments that the connection makes plain.
    fn complete(&self, tool: &str, arguments: &mut Map<String, Value>);

    /// Blocks until there is a reply for the worker.
    fn call(&self, call: &ToolCall, caller: Caller, patience: &Patience) -> Result<Reply, Failure>;
}

/// For how long a call may be kept waiting.
pub struct Patience {
    deadline: Instant,
    is_cancelled: Box<dyn Fn() -> bool + Send>,
}

impl Patience {
    pub fn is_over(&self) -> bool {
        Instant::now() >= self.deadline || (self.is_cancelled)()
    }
}

pub(super) async fn call(
    seat: &Arc<dyn Seat>,
    service: &Arc<Service>,
    call: ToolCall,
    caller: Caller,
    patience: Duration,
    progress: &Progress<'_>,
) -> Result<CallToolResponse, Failure> {
    let (seat, token) = (seat.clone(), progress.context.ct.clone());
    let patience =
        Patience { deadline: Instant::now() + patience, is_cancelled: Box::new(move || token.is_cancelled()) };
    let mut reply = std::pin::pin!(blocking(service, move |_| seat.call(&call, caller, &patience)));
    let mut reports = interval_at(progress.began + Duration::from_secs(1), PROGRESS_EVERY);
    loop {
        tokio::select! {
            reply = &mut reply => return Ok(tool_result(reply?, false)),
            _ = reports.tick() => progress.report("Waiting for a command or an answer").await,
        }
    }
}
