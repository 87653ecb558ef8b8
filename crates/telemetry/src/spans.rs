//! A run is one trace. Its ids are hashes of what the journal says, so replicas agree on them without talking.
//!
//! No span is held open: whichever process commits the end of something sends its whole span.

use std::time::{Duration, SystemTime};

use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceFlags};
use opentelemetry::{InstrumentationScope, KeyValue, SpanId, TraceId};
use opentelemetry_sdk::trace::SpanData;
use sha2::{Digest, Sha256};
use workflow_engine::guided::COORDINATOR;
use workflow_engine::{self as engine, Run, Session, Timestamp};

pub(crate) const PROGRAM: &str = "workflow-server";

/// The span that a call goes under, and what it says of its run.
#[derive(Debug)]
pub(super) struct Parent {
    pub(super) trace: TraceId,
    pub(super) span: SpanId,
    pub(super) attributes: Vec<KeyValue>,
}

impl Parent {
    pub(super) fn of(run: &Run, session: &Session, agent: Option<&str>) -> Self {
        let trace = Trace::of(run);
        let worker = agent.filter(|agent| session.guided.is_none() || *agent != COORDINATOR);
        let dispatch = worker.map(|agent| (agent, session.context(agent).dispatches)).filter(|(_, count)| *count > 0);
        let span = dispatch.map_or_else(|| trace.run(&session.index), |(id, count)| trace.dispatch(session, id, count));
        let mut attributes = identity(session);
        attributes.extend(agent.map(|agent| KeyValue::new("workflow.agent", agent.to_owned())));
        Self { trace: trace.0, span, attributes }
    }
}

/// The runs, activities and dispatches that were under way before a commit and are not after it.
pub(super) fn ended(before: &Run, after: &Run) -> Vec<SpanData> {
    let (trace, mut spans) = (Trace::of(before), Vec::new());
    for (earlier, later) in before.sessions.values().filter_map(|one| Some((one, after.session(&one.index)?))) {
        let remaining: Vec<_> = trace.under_way(later).iter().map(|span| span.span_context.span_id()).collect();
        for mut span in trace.under_way(earlier) {
            if span.span_context.span_id() == trace.run(&later.index) {
                span.attributes.push(KeyValue::new("workflow.status", later.header.status.name()));
                if later.header.status == engine::Status::Failed {
                    span.status = Status::error(later.header.status.name());
                }
            }
            if !remaining.contains(&span.span_context.span_id()) {
                spans.push(span);
            }
        }
    }
    spans
}

pub(super) struct Trace(pub(super) TraceId);

impl Trace {
    fn of(run: &Run) -> Self {
        // An index is short enough to come up again in another workspace.
        let started = run.session(run.root()).map(|root| root.header.started_at).unwrap_or_default();
        Self(TraceId::from_bytes(hash(&format!("{} {started}", run.root()))))
    }

    fn id(&self, name: &str) -> SpanId {
        SpanId::from_bytes(hash(&format!("{} {name}", self.0)))
    }

    fn run(&self, index: &str) -> SpanId {
        self.id(index)
    }

    fn dispatch(&self, session: &Session, agent: &str, count: u64) -> SpanId {
        self.id(&format!("{} dispatch {count} {agent}", session.index))
    }

    /// Each as it would be if it ended now.
    fn under_way(&self, session: &Session) -> Vec<SpanData> {
        let (header, visit, run) = (&session.header, &session.visit, self.run(&session.index));
        if header.status != engine::Status::Running {
            return Vec::new();
        }
        let span = |id, parent_span_id, name, since: Timestamp, detail: Option<KeyValue>| {
            let started = SystemTime::UNIX_EPOCH + Duration::from_millis(since.millis_since(Timestamp(0)));
            let attributes = identity(session).into_iter().chain(detail).collect();
            SpanData { parent_span_id, ..self.span(id, name, started, attributes) }
        };
        let above = session.parent.as_ref().map_or(SpanId::INVALID, |parent| self.run(parent));
        let mut spans = vec![span(run, above, format!("run {}", header.workflow_id), header.started_at, None)];
        spans.extend(session.current_activity().map(|activity| {
            let id = self.id(&format!("{} visit {}", session.index, visit.number));
            let detail = KeyValue::new("workflow.activity", activity.to_owned());
            span(id, run, format!("activity {activity}"), visit.entered_at, Some(detail))
        }));
        spans.extend(session.workers().map(|(agent, context)| {
            let id = self.dispatch(session, agent, context.dispatches);
            let detail = KeyValue::new("workflow.agent", agent.clone());
            span(id, run, "dispatch".to_owned(), context.dispatched_at, Some(detail))
        }));
        spans
    }

    pub(super) fn span(&self, id: SpanId, name: String, started: SystemTime, attributes: Vec<KeyValue>) -> SpanData {
        SpanData {
            span_context: SpanContext::new(self.0, id, TraceFlags::SAMPLED, false, Default::default()),
            parent_span_id: SpanId::INVALID,
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: name.into(),
            start_time: started,
            end_time: SystemTime::now().max(started),
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: Status::Unset,
            instrumentation_scope: InstrumentationScope::builder(PROGRAM).build(),
        }
    }
}

fn identity(session: &Session) -> Vec<KeyValue> {
    vec![
        KeyValue::new("workflow.run", session.index.clone()),
        KeyValue::new("workflow.id", session.header.workflow_id.clone()),
    ]
}

fn hash<const BYTES: usize>(text: &str) -> [u8; BYTES] {
    *Sha256::digest(text).first_chunk().expect("an id is shorter than a digest")
}
