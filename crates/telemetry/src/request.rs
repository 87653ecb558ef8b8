//! The span of one MCP request, as OpenTelemetry's conventions for MCP describe it.

use std::collections::HashMap;
use std::time::SystemTime;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Link, SpanContext, SpanKind, Status, TraceContextExt, TraceFlags};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator, SpanData};

use crate::otlp;
use crate::spans::{Parent, Trace};

/// What a request says of itself.
#[derive(Debug)]
pub struct Request {
    pub method: &'static str,
    pub id: String,
    pub revision: Option<String>,
    pub is_over_http: bool,
    /// From its `_meta`, in the form of the W3C's headers.
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
}

/// How a request went wrong. Its message is left out, since that may quote the user.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// A tool's result has `isError`.
    Tool,
    /// The response is an error with this code.
    Protocol(i32),
}

/// A request under way.
pub struct RequestSpan {
    request: Request,
    started: SystemTime,
    /// Holds the client's span, if it named a valid one.
    client: Context,
    target: Option<String>,
    attributes: Vec<KeyValue>,
}

impl RequestSpan {
    /// `None` while traces are off.
    pub fn start(describe: impl FnOnce() -> Request) -> Option<Self> {
        let mut request = otlp::is_on().then(describe)?;
        let headers = [("traceparent", request.traceparent.take()), ("tracestate", request.tracestate.take())];
        let headers: HashMap<_, _> =
            headers.into_iter().filter_map(|(name, it)| Some((name.to_owned(), it?))).collect();
        let client = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
        Some(Self { request, started: SystemTime::now(), client, target: None, attributes: Vec::new() })
    }

    pub fn of_prompt(self, name: &str) -> Self {
        self.about("gen_ai.prompt.name", name)
    }

    pub fn of_resource(mut self, uri: &str) -> Self {
        self.attributes.push(KeyValue::new("mcp.resource.uri", uri.to_owned()));
        self
    }

    pub(super) fn of_tool(mut self, name: &str, outcome: &'static str) -> Self {
        self.attributes.push(KeyValue::new("gen_ai.operation.name", "execute_tool"));
        self.attributes.push(KeyValue::new("workflow.outcome", outcome));
        self.about("gen_ai.tool.name", name)
    }

    fn about(mut self, attribute: &'static str, name: &str) -> Self {
        self.attributes.push(KeyValue::new(attribute, name.to_owned()));
        Self { target: Some(name.to_owned()), ..self }
    }

    /// For a request that calls no tool. It would be a trace of one span, so it is sent only to join a client's.
    pub fn end(self, fault: Option<Fault>) {
        if self.client.has_active_span() {
            self.send(None, fault);
        }
    }

    /// It goes under the client's span, with a link to its place in the run. Failing the first, it goes in that place.
    pub(super) fn send(self, in_run: Option<&Parent>, fault: Option<Fault>) {
        let random = RandomIdGenerator::default();
        let of_client = self.client.has_active_span().then(|| self.client.span().span_context().clone());
        let of_run =
            in_run.map(|it| SpanContext::new(it.trace, it.span, TraceFlags::SAMPLED, false, Default::default()));
        let parent = of_client.as_ref().or(of_run.as_ref()).cloned().unwrap_or_else(SpanContext::empty_context);
        let trace = Trace(if parent.is_valid() { parent.trace_id() } else { random.new_trace_id() });

        let mut attributes = in_run.map(|parent| parent.attributes.clone()).unwrap_or_default();
        attributes.extend(
            self.request.attributes().chain(self.attributes).chain(fault.into_iter().flat_map(Fault::attributes)),
        );
        let name = self.target.map_or(self.request.method.to_owned(), |it| format!("{} {it}", self.request.method));
        let id = random.new_span_id();
        let mut span = SpanData {
            span_context: SpanContext::new(trace.0, id, TraceFlags::SAMPLED, false, parent.trace_state().clone()),
            parent_span_id: parent.span_id(),
            parent_span_is_remote: parent.is_remote(),
            span_kind: SpanKind::Server,
            status: fault.map_or(Status::Unset, |fault| Status::error(fault.name())),
            ..trace.span(id, name, self.started, attributes)
        };
        span.links.links.extend(of_run.filter(|_| of_client.is_some()).map(Link::with_context));
        otlp::export(span, of_client.map(|_| &self.client));
    }
}

impl Request {
    fn attributes(&self) -> impl Iterator<Item = KeyValue> + use<> {
        let always = [
            KeyValue::new("mcp.method.name", self.method),
            KeyValue::new("jsonrpc.request.id", self.id.clone()),
            KeyValue::new("network.transport", if self.is_over_http { "tcp" } else { "pipe" }),
        ];
        let protocol = self.is_over_http.then(|| KeyValue::new("network.protocol.name", "http"));
        let revision = self.revision.clone().map(|revision| KeyValue::new("mcp.protocol.version", revision));
        always.into_iter().chain(protocol).chain(revision)
    }
}

impl Fault {
    fn name(self) -> String {
        match self {
            Self::Tool => "tool_error".to_owned(),
            Self::Protocol(code) => code.to_string(),
        }
    }

    fn attributes(self) -> impl Iterator<Item = KeyValue> {
        let code = matches!(self, Self::Protocol(_)).then(|| KeyValue::new("rpc.response.status_code", self.name()));
        [KeyValue::new("error.type", self.name())].into_iter().chain(code)
    }
}
