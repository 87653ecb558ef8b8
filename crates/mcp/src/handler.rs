//! Answers each request of the protocol.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, ErrorCode, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, InitializeResult, ListPromptsResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tracing::{Instrument, Span};
use workflow_service::{Caller, Failure, Service, tools};
use workflow_store::runs::Blame;
use workflow_syntax::clip;
use workflow_telemetry::{CallTimer, Outcome, Place};

use crate::blocking::blocking;
use crate::catalog::{self, Schemas};
use crate::clients::{self, Overrides};
use crate::wire::{tool_result, wire};
use crate::{forms, waiting};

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
}

impl Handler {
    pub fn new(service: Arc<Service>, ask: Ask, limits: Overrides, schemas: Schemas) -> Self {
        Self { service, ask, limits, schemas }
    }

    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        place: Place,
    ) -> Result<CallToolResponse, Failure> {
        let call = self.service.check_call(&request.name, request.arguments.unwrap_or_default())?;
        Span::current().record("run", call.session());
        let mut caller = call.caller(Caller {
            page_bytes: self.limits.page_bytes(context, call.tool),
            form_millis: self.limits.form_millis(context).filter(|_| self.ask == Ask::Direct),
            waits_for_jobs: true,
            approver: clients::sender(context).and_then(|sender| sender.approver.clone()),
            ..Caller::default()
        });
        let agent_id = caller.agent_id.clone();
        caller.on_run = Some(Arc::new(move |run, index| place.note(run, index, agent_id.as_deref())));
        let reply = match request.request_state {
            Some(state) => {
                let responses = request.input_responses.filter(|_| self.ask == Ask::Direct);
                forms::resume(&self.service, state, responses, &call, &caller).await?
            }
            None => {
                let (call, caller) = (call.clone(), caller.clone());
                blocking(&self.service, move |service| call.run(service, &caller)).await?
            }
        };
        waiting::settle(&self.service, reply, &call, caller, self.limits.patience(context), context).await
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
        wire(json!({
            "protocolVersion": rmcp::model::ProtocolVersion::V_2025_11_25,
            "capabilities": { "tools": {}, "resources": {}, "prompts": {} },
            "serverInfo": { "name": identity.name, "version": identity.version },
            "instructions": catalog::instructions(self.service.settings.tools),
        }))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(wire(json!({ "tools": tools::offered(self.service.settings.tools).map(catalog::tool).collect::<Value>() })))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = tools::offered(self.service.settings.tools)
            .find(|tool| tool.name == request.name)
            .map_or("unknown", |tool| tool.name);
        let span = clients::sender(&context).map_or_else(Span::none, |sender| sender.span.clone());
        span.record("tool", tool);
        let timer = CallTimer::start(tool);
        let answer = self.answer(request, &context, timer.place.clone()).instrument(span.clone()).await;
        let outcome = match &answer {
            Ok(_) => Outcome::Ok,
            Err(failure) if failure.blame() == Blame::Caller => Outcome::Refused,
            Err(_) => Outcome::Failed,
        };
        let ms = timer.end(outcome).as_millis() as u64;
        span.in_scope(|| match &answer {
            Err(error) if outcome == Outcome::Failed => tracing::warn!(tool, ms, %error, "call failed"),
            _ => tracing::debug!(tool, ms, outcome = outcome.name(), "call"),
        });
        Ok(answer.unwrap_or_else(|failure| tool_result(self.limits.refusal(failure.to_string()), true)))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let prompts = blocking(&self.service, |service| Ok(catalog::prompts(&service.current_corpus()))).await;
        Ok(wire(json!({ "prompts": prompts.map_err(protocol_error)? })))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let tools = self.service.settings.tools;
        let prompt = blocking(&self.service, move |service| {
            let user_request = request.arguments.as_ref().and_then(|arguments| arguments.get("request")?.as_str());
            Ok(catalog::prompt(service.current_corpus().workflow(&request.name)?, user_request, tools))
        });
        Ok(wire::<GetPromptResult>(prompt.await.map_err(protocol_error)?).into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(wire(json!({ "resources": catalog::resources(self.schemas) })))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let unknown = || {
            ErrorData::invalid_params(
                "No such resource. resources/list has them all.",
                Some(json!({ "uri": clip(&request.uri) })),
            )
        };
        Ok(wire::<ReadResourceResult>(catalog::resource(self.schemas, &request.uri).ok_or_else(unknown)?).into())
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
