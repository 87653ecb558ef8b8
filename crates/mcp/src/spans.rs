//! What traces are told of a request.

use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use workflow_syntax::clip;
use workflow_telemetry::{Fault, Request, RequestSpan};

use crate::clients;

/// `None` while traces are off.
pub(super) fn start(method: &'static str, context: &RequestContext<RoleServer>) -> Option<RequestSpan> {
    RequestSpan::start(|| Request {
        method,
        id: clip(&context.id.to_string()).into_owned(),
        revision: context.protocol_version().map(|revision| clip(revision.as_str()).into_owned()),
        is_over_http: clients::sender(context).is_some(),
        traceparent: context.meta.get_traceparent().map(str::to_owned),
        tracestate: context.meta.get_tracestate().map(str::to_owned),
    })
}

/// Ends the span of a request that calls no tool, and passes its result on.
pub(super) fn end<T>(span: Option<RequestSpan>, result: Result<T, ErrorData>) -> Result<T, ErrorData> {
    if let Some(span) = span {
        span.end(result.as_ref().err().map(fault));
    }
    result
}

pub(super) fn fault(error: &ErrorData) -> Fault {
    Fault::Protocol(error.code.0)
}
