//! The Model Context Protocol: tools, prompts and resources, for any transport and either revision.

mod catalog;
mod clients;
mod forms;
mod parameters;
mod stdio;
mod tools;

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, ErrorCode, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, InitializeResult, ListPromptsResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::{Instrument, Span};
use workflow_engine::Reply;
use workflow_store::runs::StoreError;
use workflow_syntax::{clip, did_you_mean};

pub(crate) use clients::Sender;
pub(crate) use stdio::serve_stdio;

use crate::definitions::Location;
use crate::options::variable;
use crate::service::{Caller, Failure, Service};
use crate::telemetry::{CallTimer, Outcome, Place};
use tools::Tool;

/// The resource that tells agents to use the classic tools.
pub(crate) const BOOTSTRAP_PATH: &str = "meta/resources/bootstrap-protocol.md";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ToolSet {
    Classic,
    Guided,
    All,
}

/// How checkpoints are answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Ask {
    /// In a form where the client has them, else through the agent.
    Direct,
    /// Through the agent.
    Relay,
    /// Only in the dashboard or on the command line.
    Approver,
}

impl ToolSet {
    pub(crate) fn for_corpus(location: &Location) -> Self {
        if location.folder.join(BOOTSTRAP_PATH).is_file() { Self::Classic } else { Self::Guided }
    }

    fn tools(self) -> impl Iterator<Item = &'static Tool> + Clone {
        let classic = if self == Self::Guided { &[] } else { tools::CLASSIC };
        classic.iter().chain(if self == Self::Classic { &[] } else { tools::GUIDED })
    }
}

pub(crate) fn server_identity() -> (String, String) {
    let name = variable("SERVER_NAME").unwrap_or_else(|| env!("CARGO_PKG_NAME").to_owned());
    (name, variable("SERVER_VERSION").unwrap_or_else(|| env!("CARGO_PKG_VERSION").to_owned()))
}

/// Holds no run state, so one handler can serve every connection.
#[derive(Clone)]
pub(crate) struct Handler {
    service: Arc<Service>,
    tools: ToolSet,
    ask: Ask,
    limits: clients::Overrides,
}

impl Handler {
    pub(crate) fn new(service: Arc<Service>, tools: ToolSet, ask: Ask) -> Self {
        Self { service, tools, ask, limits: clients::Overrides::from_environment() }
    }

    /// Runs blocking work off the protocol's thread.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Service) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let (service, span) = (self.service.clone(), Span::current());
        let finished = tokio::task::spawn_blocking(move || span.in_scope(|| work(&service))).await;
        finished.unwrap_or_else(|_| {
            Err("The server hit a fault of its own, and recorded nothing. Please report it.".to_owned().into())
        })
    }

    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        place: Place,
    ) -> Result<CallToolResponse, Failure> {
        let tools = self.tools.tools();
        let Some(tool) = tools.clone().find(|tool| tool.name == request.name) else {
            let is_switched_off = ToolSet::All.tools().any(|tool| tool.name == request.name);
            let hint = if is_switched_off {
                " It is not in this server's tool set; see --tools.".to_owned()
            } else {
                did_you_mean(&request.name, tools.map(|tool| tool.name))
            };
            return Err(format!("Unknown tool `{}`.{hint}", clip(&request.name)).into());
        };
        let arguments = parameters::check(tool, request.arguments.unwrap_or_default())?;
        Span::current().record("run", ["run", "session_index"].iter().find_map(|name| arguments[name].as_str()));
        let agent_id = ["agent_id", "agent"].iter().find_map(|name| arguments[name].as_str()).map(str::to_owned);
        let caller = Caller {
            tool: tool.is_traced().then_some(tool.name),
            agent_id,
            page_bytes: self.limits.page_bytes(context, tool),
            form_millis: self.limits.form_millis(context).filter(|_| self.ask == Ask::Direct),
            approver: clients::sender(context).and_then(|sender| sender.approver.clone()),
            place,
        };
        let reply = match request.request_state {
            Some(state) => self.resume_form(state, request.input_responses, &caller).await?,
            None => {
                let caller = caller.clone();
                self.blocking(move |service| (tool.run)(service, arguments, &caller)).await?
            }
        };
        self.settle_forms(reply, &caller, context).await
    }
}

fn tool_result(reply: Reply, is_error: bool) -> CallToolResponse {
    let content: Vec<_> = reply.blocks.into_iter().map(rmcp::model::ContentBlock::text).collect();
    let mut result = if is_error {
        rmcp::model::CallToolResult::error(content)
    } else {
        rmcp::model::CallToolResult::success(content)
    };
    result.meta = (!reply.meta.is_empty()).then(|| reply.meta.into());
    result.into()
}

/// A protocol type from its wire form, which is shorter to write than its builders and is what the specification shows.
fn wire<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the server's own messages follow the protocol")
}

impl ServerHandler for Handler {
    fn get_info(&self) -> InitializeResult {
        let (name, version) = server_identity();
        wire(json!({
            "protocolVersion": rmcp::model::ProtocolVersion::V_2025_11_25,
            "capabilities": { "tools": {}, "resources": {}, "prompts": {} },
            "serverInfo": { "name": name, "version": version },
            "instructions": catalog::instructions(self.tools),
        }))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(wire(json!({ "tools": self.tools.tools().map(parameters::describe).collect::<Value>() })))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.tools.tools().find(|tool| tool.name == request.name).map_or("unknown", |tool| tool.name);
        let span = clients::sender(&context).map_or_else(Span::none, |sender| sender.span.clone());
        span.record("tool", tool);
        let timer = CallTimer::start(tool);
        let answer = self.answer(request, &context, timer.place.clone()).instrument(span.clone()).await;
        let outcome = match &answer {
            Ok(_) => Outcome::Ok,
            Err(Failure::Refused(_) | Failure::Store(StoreError::Unknown { .. })) => Outcome::Refused,
            Err(Failure::Store(_)) => Outcome::Failed,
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
        let prompts = self.blocking(|service| Ok(catalog::prompts(&service.definitions.current()))).await;
        Ok(wire(json!({ "prompts": prompts.map_err(|failure| ErrorData::internal_error(failure.to_string(), None))? })))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let tools = self.tools;
        let prompt = self.blocking(move |service| {
            let user_request = request.arguments.as_ref().and_then(|arguments| arguments.get("request")?.as_str());
            Ok(catalog::prompt(service.definitions.current().workflow(&request.name)?, user_request, tools))
        });
        Ok(wire::<GetPromptResult>(
            prompt.await.map_err(|failure| ErrorData::invalid_params(failure.to_string(), None))?,
        )
        .into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(wire(json!({ "resources": catalog::resources() })))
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
        Ok(wire::<ReadResourceResult>(catalog::resource(&request.uri).ok_or_else(unknown)?).into())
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
