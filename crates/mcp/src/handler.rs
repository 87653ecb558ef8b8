//! Answers each request of the protocol.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, ErrorCode, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, InitializeRequestParams, InitializeResult, ListPromptsResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tracing::{Instrument, Span};
use workflow_service::{Caller, Failure, Service, tools};
use workflow_store::deadline;
use workflow_store::runs::Blame;
use workflow_syntax::clip;
use workflow_telemetry::{CallTimer, Fault, Outcome, Place};

use crate::blocking::blocking;
use crate::catalog::{self, Schemas};
use crate::clients::{self, Client, Overrides};
use crate::prompt_watch::{PromptWatch, current_prompts};
use crate::seat::{self, Seat};
use crate::waiting::{self, Progress};
use crate::wire::{tool_result, wire};
use crate::{answers, forms, spans};

/// 2025-03-26 is left out, since it alone requires batches.
const REVISIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2024_11_05,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2026_07_28,
];

/// How checkpoints are answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ask {
    /// In a form where the client has them, else through the agent.
    Direct,
    /// Through the agent.
    Relay,
    /// Only in the dashboard or on the command line.
    Approver,
}

/// Holds no run state, so one handler can serve every connection.
#[derive(Clone)]
pub struct Handler {
    service: Arc<Service>,
    ask: Ask,
    limits: Overrides,
    schemas: Schemas,
    /// Only where there is one connection, which stays open.
    prompt_watch: Option<Arc<PromptWatch>>,
    seat: Option<Arc<dyn Seat>>,
}

impl Handler {
    pub fn new(service: Arc<Service>, ask: Ask, limits: Overrides, schemas: Schemas) -> Self {
        Self { service, ask, limits, schemas, prompt_watch: None, seat: None }
    }

    /// For the connections of one worker that a launcher has started.
    pub fn seated(self, seat: Arc<dyn Seat>) -> Self {
        Self { seat: Some(seat), ..self }
    }

    pub(crate) fn watching_prompts(self, watch: Arc<PromptWatch>) -> Self {
        Self { prompt_watch: Some(watch), ..self }
    }

    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        place: Place,
    ) -> Result<CallToolResponse, Failure> {
        let mut arguments = request.arguments.unwrap_or_default();
        if let Some(seat) = &self.seat {
            seat.complete(&request.name, &mut arguments);
        }
        let call = self.service.check_call(&request.name, arguments)?;
        Span::current().record("run", call.session());
        let mut caller = call.caller(Caller {
            page_bytes: self.limits.page_bytes(context, call.tool),
            form_millis: self.limits.form_millis(context).filter(|_| self.ask == Ask::Direct),
            waits_for_jobs: true,
            memory: clients::memory(context),
            approver: clients::sender(context).and_then(|sender| sender.approver.clone()),
            ..Caller::default()
        });
        let agent_id = caller.agent_id.clone();
        caller.on_run = Some(Arc::new(move |run, index| place.note(run, index, agent_id.as_deref())));
        let (progress, patience) = (Progress::new(context), self.limits.patience(context));
        if let Some(seat) = &self.seat {
            return seat::call(seat, &self.service, call, caller, patience, &progress).await;
        }
        answers::wait_if_asked(&self.service, &call, patience, &progress).await?;
        let reply = match request.request_state {
            Some(state) => {
                let responses = request.input_responses.filter(|_| self.ask == Ask::Direct);
                forms::resume(&self.service, state, responses, &call, &caller).await?
            }
            None => {
                let (call, caller, token) = (call.clone(), caller.clone(), context.ct.clone());
                let is_cancelled = move || token.is_cancelled();
                let run = move |service: &Service| deadline::unless(is_cancelled, || call.run(service, &caller));
                blocking(&self.service, run).await?
            }
        };
        waiting::settle(&self.service, reply, &call, caller, patience, &progress).await
    }
}

fn protocol_error(failure: Failure) -> ErrorData {
    if failure.blame() == Blame::Caller {
        return ErrorData::invalid_params(failure.to_string(), None);
    }
    tracing::warn!(error = %failure, "request failed");
    ErrorData::internal_error(failure.to_string(), None)
}

impl ServerHandler for Handler {
    fn get_info(&self) -> InitializeResult {
        let identity = &self.service.identity;
        let prompts = if self.prompt_watch.is_some() { json!({ "listChanged": true }) } else { json!({}) };
        wire(json!({
            "protocolVersion": ProtocolVersion::V_2025_11_25,
            "capabilities": { "tools": {}, "resources": {}, "prompts": prompts },
            "serverInfo": { "name": identity.name, "version": identity.version },
            "instructions": catalog::instructions(self.service.settings.tools),
        }))
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Borrowed(REVISIONS)
    }

    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        // Such a client knows the revision before its own, and may not know any later one.
        if request.protocol_version == ProtocolVersion::V_2025_03_26 {
            request.protocol_version = ProtocolVersion::V_2024_11_05;
        }
        context.peer.set_peer_info(request.clone());
        spans::end(spans::start("initialize", &context), self.negotiate_initialize(&request))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (Some(watch), service) = (self.prompt_watch.clone(), self.service.clone()) else { return };
        tokio::spawn(async move {
            watch.changed(&service).await;
            while context.peer.notify_prompt_list_changed().await.is_ok() {
                watch.changed(&service).await;
            }
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // The SDK narrows it to what the capabilities offer.
        self.prompt_watch.as_ref().map(|_| requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        while let Some(watch) = &self.prompt_watch {
            tokio::select! {
                () = context.cancelled() => break,
                () = watch.closed() => break,
                // It fails if the client listens for something else.
                () = watch.changed(&self.service) => drop(context.sink().notify_prompt_list_changed().await),
            }
        }
        Ok(())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let span = spans::start("tools/list", &context);
        let tools: Value = tools::offered(self.service.settings.tools).map(catalog::tool).collect();
        spans::end(span, Ok(wire(json!({ "tools": tools }))))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let known = self.service.tool(&request.name).map_err(protocol_error);
        let tool = known.as_ref().map_or("unknown", |tool| tool.name);
        let span = clients::sender(&context).map_or_else(Span::none, |sender| sender.span.clone());
        span.record("tool", tool);
        let timer = CallTimer::start(tool, spans::start("tools/call", &context));
        let answer = self.answer(request, &context, timer.place.clone()).instrument(span.clone()).await;
        let outcome = match &answer {
            Ok(_) => Outcome::Ok,
            Err(failure) if failure.blame() == Blame::Caller || context.ct.is_cancelled() => Outcome::Refused,
            Err(_) => Outcome::Failed,
        };
        let fault = known.as_ref().err().map(spans::fault).or(answer.is_err().then_some(Fault::Tool));
        let ms = timer.end(outcome, fault).as_millis() as u64;
        span.in_scope(|| match &answer {
            Err(error) if outcome == Outcome::Failed => tracing::warn!(tool, ms, %error, "call failed"),
            _ => tracing::debug!(tool, ms, outcome = outcome.name(), "call"),
        });
        known?;
        Ok(answer.unwrap_or_else(|failure| tool_result(self.limits.refusal(failure.to_string()), true)))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let (client, span) = (Client::of(&context), spans::start("prompts/list", &context));
        let prompts = spans::end(span, current_prompts(&self.service, client).await.map_err(protocol_error))?;
        if let Some(watch) = &self.prompt_watch {
            watch.note_listed(client, &prompts);
        }
        Ok(wire(json!({ "prompts": prompts })))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let (tools, client) = (self.service.settings.tools, Client::of(&context));
        let (span, name) = (spans::start("prompts/get", &context), request.name.clone());
        let prompt = blocking(&self.service, move |service| {
            let user_request = request.arguments.as_ref().and_then(|arguments| arguments.get("request")?.as_str());
            Ok(catalog::prompt(service.current_corpus().workflow(&request.name)?, user_request, tools, client))
        });
        let prompt = prompt.await.map_err(protocol_error);
        // An unknown name is whatever the client wrote.
        let span = span.map(|span| if prompt.is_ok() { span.of_prompt(&name) } else { span });
        Ok(wire::<GetPromptResult>(spans::end(span, prompt)?).into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let span = spans::start("resources/list", &context);
        spans::end(span, Ok(wire(json!({ "resources": catalog::resources(self.schemas) }))))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let span = spans::start("resources/read", &context).map(|span| span.of_resource(&clip(&request.uri)));
        let unknown = || {
            // For 2026-07-28 the SDK changes the code to that of invalid params.
            ErrorData::resource_not_found(
                "No such resource. resources/list has them all.",
                Some(json!({ "uri": clip(&request.uri) })),
            )
        };
        let resource = spans::end(span, catalog::resource(self.schemas, &request.uri).ok_or_else(unknown))?;
        Ok(wire::<ReadResourceResult>(resource).into())
    }

    /// Logs go to standard error and never to the client, so any level is kept to.
    #[expect(deprecated, reason = "clients of earlier revisions still send it")]
    async fn set_level(
        &self,
        _: rmcp::model::SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    /// The SDK takes a request whose `params` do not fit its method for one of an unknown method.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        const SERVED: [&str; 9] = [
            "initialize",
            "ping",
            "server/discover",
            "tools/list",
            "tools/call",
            "prompts/list",
            "prompts/get",
            "resources/list",
            "resources/read",
        ];
        let method = clip(&request.method);
        let is_retired = clients::retries_for_input(&context) && ["initialize", "ping"].contains(&&*method);
        Err(match SERVED.contains(&&*method) && !is_retired {
            true => ErrorData::invalid_params(format!("`params` does not have the form that {method} takes"), None),
            false => ErrorData::new(ErrorCode::METHOD_NOT_FOUND, format!("Method not found: {method}"), None),
        })
    }
}
