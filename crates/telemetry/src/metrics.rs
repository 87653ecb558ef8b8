//! What this process has done since it started, for Prometheus.

use std::sync::OnceLock;
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use workflow_engine::{Event, History, Private, Record};

use crate::outcome::Outcome;

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

static METRICS: OnceLock<Metrics> = OnceLock::new();

type Labels<const N: usize> = [(&'static str, String); N];

struct Metrics {
    requests: Family<Labels<2>, Counter>,
    request_seconds: Family<Labels<1>, Histogram>,
    connections: Gauge,
    calls: Family<Labels<2>, Counter>,
    call_seconds: Family<Labels<1>, Histogram>,
    commits: Counter,
    events: Family<Labels<1>, Counter>,
    answers: Family<Labels<1>, Counter>,
    sent_chars: Counter,
    saved_chars: Counter,
    registry: Registry,
}

pub fn start() {
    fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
        registry.register(name, help, metric.clone());
        metric
    }
    fn timings() -> Family<Labels<1>, Histogram> {
        Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0005, 2.0, 14)))
    }
    METRICS.get_or_init(|| {
        let mut registry = Registry::with_prefix("workflow");
        let to = &mut registry;
        Metrics {
            requests: add(to, "http_requests", "HTTP requests", Family::default()),
            request_seconds: add(to, "http_request_duration_seconds", "Time to a response's head", timings()),
            connections: add(to, "http_connections", "Open connections", Gauge::default()),
            calls: add(to, "tool_calls", "Tool calls", Family::default()),
            call_seconds: add(to, "tool_call_duration_seconds", "Time in a tool call", timings()),
            commits: add(to, "commits", "Durable appends to the journal", Counter::default()),
            events: add(to, "events", "Events in runs' histories", Family::default()),
            answers: add(to, "answers", "Checkpoints answered", Family::default()),
            sent_chars: add(to, "sent_characters", "Instructions sent to agents", Counter::default()),
            saved_chars: add(to, "saved_characters", "Instructions left out as already held", Counter::default()),
            registry,
        }
    });
}

pub fn render() -> String {
    let mut text = String::new();
    if let Some(metrics) = METRICS.get() {
        encode(&mut text, &metrics.registry).expect("a string takes any text");
    }
    text
}

pub fn request(route: &str, status: u16, elapsed: Duration) {
    let Some(metrics) = METRICS.get() else { return };
    metrics.requests.get_or_create(&[("route", route.into()), ("status", status.to_string())]).inc();
    metrics.request_seconds.get_or_create(&[("route", route.into())]).observe(elapsed.as_secs_f64());
}

pub fn connections(open: usize) {
    let Some(metrics) = METRICS.get() else { return };
    metrics.connections.set(open as i64);
}

pub(super) fn call(tool: &'static str, outcome: Outcome, elapsed: Duration) {
    let Some(metrics) = METRICS.get() else { return };
    metrics.calls.get_or_create(&[("tool", tool.into()), ("outcome", outcome.name().into())]).inc();
    metrics.call_seconds.get_or_create(&[("tool", tool.into())]).observe(elapsed.as_secs_f64());
}

pub(super) fn committed(records: &[Record]) {
    let Some(metrics) = METRICS.get() else { return };
    metrics.commits.inc();
    for cost in records.iter().filter_map(Record::text_cost) {
        metrics.sent_chars.inc_by(cost.sent);
        metrics.saved_chars.inc_by(cost.saved);
    }
    // The history has only the abort, since `session.json` knows no such status.
    for _ in records.iter().filter(|record| matches!(record.event, Event::Private(Private::Failed))) {
        metrics.events.get_or_create(&[("type", "workflow_failed".into())]).inc();
    }
    for event in records.iter().filter_map(Record::history).filter(|event| !matches!(event, History::Unknown { .. })) {
        metrics.events.get_or_create(&[("type", event.name().into())]).inc();
        if let History::CheckpointResponse(response) = event
            && let Some(decider) = response.decided_by
        {
            metrics.answers.get_or_create(&[("decided_by", decider.name().into())]).inc();
        }
    }
}
