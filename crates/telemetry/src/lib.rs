//! Metrics and traces. Until they are started, every function here returns at once.
//!
//! Invariants: neither holds a user's text. Metrics are labelled only with names that this program defines. The only
//! settings are the standard `OTEL_*` variables, which the exporter reads for itself.

pub mod metrics;
mod otlp;
mod outcome;
mod spans;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use workflow_engine::{Record, Run};

pub use otlp::{flush_traces, start_traces};
pub use outcome::Outcome;

/// A tool call under way.
pub struct CallTimer {
    tool: &'static str,
    started: (Instant, SystemTime),
    pub place: Place,
}

/// Where in a trace a call belongs, which is known only once its run has been read.
#[derive(Debug, Clone, Default)]
pub struct Place(Option<Arc<OnceLock<spans::Parent>>>);

impl CallTimer {
    pub fn start(tool: &'static str) -> Self {
        Self { tool, started: (Instant::now(), SystemTime::now()), place: Place(otlp::is_on().then(Arc::default)) }
    }

    pub fn end(self, outcome: Outcome) -> Duration {
        let elapsed = self.started.0.elapsed();
        metrics::call(self.tool, outcome, elapsed);
        if let Some(parent) = &self.place.0 {
            otlp::export(spans::call(self.tool, parent.get(), outcome, self.started.1));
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
            otlp::export(span);
        }
    }
}
