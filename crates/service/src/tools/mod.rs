//! Tool calls by name, with JSON arguments.

mod parameters;
mod table;
mod tool;

use std::sync::Arc;

use serde_json::{Map, Value};
use workflow_engine::sessions::Memory;
use workflow_engine::{Reply, ToolSet};
use workflow_store::runs::{Access, StoreError};
use workflow_syntax::{clip, did_you_mean};

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;

pub use tool::Tool;

const STRAYS_NAMED: usize = 5;

/// A call to a tool that the server offers, with arguments that fit it.
#[derive(Clone)]
pub struct ToolCall {
    pub tool: &'static Tool,
    arguments: Arc<Value>,
    /// Names the keys that were passed over, since one may be why the call is refused.
    strays: String,
}

impl Service {
    /// Checks a call and makes it. `client` is completed as [`ToolCall::caller`] says.
    pub fn call_tool(&self, name: &str, arguments: Map<String, Value>, client: Caller) -> Result<Reply, Failure> {
        let call = self.check_call(name, arguments)?;
        let caller = call.caller(client);
        call.run(self, &caller)
    }

    /// Reads nothing, and so does not block.
    pub fn check_call(&self, name: &str, arguments: Map<String, Value>) -> Result<ToolCall, Failure> {
        let tool = self.tool(name)?;
        let strays: Vec<_> = tool.strays(&arguments).take(STRAYS_NAMED).map(|key| format!("`{}`", clip(key))).collect();
        let strays =
            if strays.is_empty() { String::new() } else { format!("{name} takes no {}. ", strays.join(" or ")) };
        tool.refuse_strays(&arguments)?;
        let arguments = tool.check(arguments).map_err(|fault| format!("{strays}{fault}"))?;
        Ok(ToolCall { tool, arguments: Arc::new(arguments), strays })
    }

    pub fn tool(&self, name: &str) -> Result<&'static Tool, Failure> {
        let Some(tool) = offered(self.settings.tools).find(|tool| tool.name == name) else {
            let is_switched_off = offered(ToolSet::All).any(|tool| tool.name == name);
            let hint = if is_switched_off {
                let first = if self.settings.tools.has_guided() { "start_run" } else { "discover" };
                format!(" It is not in this server's tool set; see --tools. Here, begin with {first}.")
            } else {
                did_you_mean(name, offered(self.settings.tools).map(|tool| tool.name))
            };
            return Err(format!("Unknown tool `{}`.{hint}", clip(name)).into());
        };
        Ok(tool)
    }
}

impl ToolCall {
    /// The index of the session that the arguments name.
    pub fn session(&self) -> Option<&str> {
        ["run", "session_index"].iter().find_map(|name| self.arguments[name].as_str())
    }

    /// The argument of this name as it was taken, or null.
    pub fn argument(&self, name: &str) -> &Value {
        &self.arguments[name]
    }

    /// Its tool, and the arguments that say which run and whose turn it is about.
    pub(crate) fn subject(&self) -> Value {
        let names = ["run", "session_index", "parent", "workflow", "agent", "agent_id"];
        [self.tool.name.into()].into_iter().chain(names.map(|name| self.arguments[name].clone())).collect()
    }

    /// `client`, with the tool and the agent id that this call gives.
    pub fn caller(&self, client: Caller) -> Caller {
        let agent_id = ["agent_id", "agent"].iter().find_map(|name| self.arguments[name].as_str());
        // A later page must be cut from the same text as the first.
        let is_paging = client.memory == Memory::Unreliable && !self.arguments["cursor"].is_null();
        Caller {
            tool: (!self.tool.is_read_only()).then_some(self.tool.name),
            access: self.access(),
            // In the other tools, an agent id may name someone other than the caller.
            memory: if self.tool.delivers() && !is_paging { client.memory } else { Memory::Kept },
            agent_id: agent_id.map(str::to_owned),
            ..client
        }
    }

    fn access(&self) -> Access {
        let has_only = |names: &[&str]| {
            self.arguments.as_object().is_some_and(|given| given.keys().all(|key| names.contains(&&**key)))
        };
        match self.tool.name {
            _ if self.tool.is_read_only() => Access::Read,
            "fetch_material" => Access::IfMoved,
            "advance" | "start_run" if has_only(&["run", "agent", "cursor"]) => Access::IfMoved,
            _ => Access::Write,
        }
    }

    pub fn run(&self, service: &Service, caller: &Caller) -> Result<Reply, Failure> {
        service.check_checkout(caller)?;
        match Failure::catch(|| (self.tool.run)(service, &self.arguments, caller)) {
            Err(Failure::Store(unknown @ StoreError::Unknown { .. })) => {
                let advice = match self.tool.is_guided() {
                    true => "Call start_run with no arguments to list the unfinished runs.",
                    false => "Get an index from start_session.",
                };
                Err(format!("{unknown} {advice}").into())
            }
            Err(Failure::Refused(message)) => Err(format!("{}{message}", self.strays).into()),
            outcome => outcome,
        }
    }
}

pub fn offered(set: ToolSet) -> impl Iterator<Item = &'static Tool> {
    let classic = if set.has_classic() { table::CLASSIC } else { &[] };
    let guided = if set.has_guided() { table::GUIDED } else { &[] };
    classic.iter().chain(guided)
}
