//! Metrics and traces. Until they are started, every function here returns at once.
//!
//! Invariants: neither holds a user's text. Metrics are labelled only with names that this program defines. The only
//! settings are the standard `OTEL_*` variables, which the exporter reads for itself.

pub mod metrics;
mod otlp;
mod outcome;
mod request;
mod spans;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use workflow_engine::{Record, Run};

pub use otlp::{flush_traces, start_traces};
pub use outcome::Outcome;
pub use request::{Fault, Request, RequestSpan};

/// A tool call under way.
pub struct CallTimer {
    tool: &'static str,
    started: Instant,
    span: Option<RequestSpan>,
    pub place: Place,
}

/// Where in a trace a call belongs, which is known only once its run has been read.
#[derive(Debug, Clone, Default)]
pub struct Place(Option<Arc<OnceLock<spans::Parent>>>);

impl CallTimer {
    pub fn start(tool: &'static str, span: Option<RequestSpan>) -> Self {
        Self { tool, started: Instant::now(), place: Place(span.as_ref().map(|_| Arc::default())), span }
    }

    pub fn end(self, outcome: Outcome, fault: Option<Fault>) -> Duration {
        let elapsed = self.started.elapsed();
        metrics::call(self.tool, outcome, elapsed);
        if let (Some(span), Some(parent)) = (self.span, &self.place.0) {
            span.of_tool(self.tool, outcome.name()).send(parent.get(), fault);
        }
        elapsed
    }
}

impl Place {
    pub fn note(&self, run: &Run, session: &str, agent: Option<&str>) {
        if let (Some(parent), Some(session)) = (&self.0, run.session(session)) {
            parent.get_or_init(|| spans::Parent::of(run, session, agent));
        }
    }
}

/// The store's observer.
pub fn committed(before: &Run, after: &Run, records: &[Record]) {
    metrics::committed(records);
    if otlp::is_on() {
        for span in spans::ended(before, after) {
            otlp::export(span, None);
        }
    }
}
