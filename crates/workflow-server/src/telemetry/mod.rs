//! Metrics and traces. Until they are started, every function here returns at once.
//!
//! Invariant: neither holds a user's text. Metrics are labelled only with names that this program defines.

pub(crate) mod metrics;
mod otlp;
mod spans;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use workflow_engine::{Record, Run};

pub(crate) use otlp::{flush_traces, start_traces};

/// How a tool call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Ok,
    /// The call was wrong.
    Refused,
    /// The server could not carry it out.
    Failed,
}

/// A tool call under way.
pub(crate) struct CallTimer {
    tool: &'static str,
    started: (Instant, SystemTime),
    pub(crate) place: Place,
}

/// Where in a trace a call belongs, which is known only once its run has been read.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place(Option<Arc<OnceLock<spans::Parent>>>);

impl Outcome {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Refused => "refused",
            Self::Failed => "failed",
        }
    }
}

impl CallTimer {
    pub(crate) fn start(tool: &'static str) -> Self {
        Self { tool, started: (Instant::now(), SystemTime::now()), place: Place(otlp::is_on().then(Arc::default)) }
    }

    pub(crate) fn end(self, outcome: Outcome) -> Duration {
        let elapsed = self.started.0.elapsed();
        metrics::call(self.tool, outcome, elapsed);
        if let Some(parent) = &self.place.0 {
            otlp::export(spans::call(self.tool, parent.get(), outcome, self.started.1));
        }
        elapsed
    }
}

impl Place {
    pub(crate) fn note(&self, run: &Run, session: &str, agent: Option<&str>) {
        if let (Some(parent), Some(session)) = (&self.0, run.session(session)) {
            parent.get_or_init(|| spans::Parent::of(run, session, agent));
        }
    }
}

/// The store's observer.
pub(crate) fn committed(before: &Run, after: &Run, records: &[Record]) {
    metrics::committed(records);
    if otlp::is_on() {
        spans::ended(before, after).into_iter().for_each(otlp::export);
    }
}
