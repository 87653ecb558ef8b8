//! What the server offers: its instructions, its tools, a prompt for each workflow, and the schemas.

use serde_json::{Value, json};
use workflow_corpus::{Corpus, Listed, Workflow};
use workflow_engine::ToolSet;
use workflow_service::tools::Tool;

use crate::clients::{CLAUDE_CODE_PAGE_BYTES, Client};

const SCHEMAS_URI: &str = "workflow-server://schemas";

/// JSON Schemas of the definition and session formats: each one's id and text.
#[derive(Debug, Clone, Copy)]
pub struct Schemas(pub &'static [(&'static str, &'static str)]);

impl Schemas {
    /// One schema, or with no id an object of them all.
    pub fn get(self, id: Option<&str>) -> Option<Value> {
        let parse = |text| serde_json::from_str::<Value>(text).ok();
        match id {
            Some(id) => parse(self.0.iter().find(|(name, _)| *name == id)?.1),
            None => self.0.iter().map(|(name, text)| Some((*name, parse(text)?))).collect(),
        }
    }
}

/// The tool's entry in `tools/list`.
pub(super) fn tool(tool: &Tool) -> Value {
    let mut entry = json!({ "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema() });
    // Left out, a hint says the worst. That is the truth about a project's own commands.
    if tool.is_read_only() {
        entry["annotations"] = json!({ "readOnlyHint": true, "openWorldHint": false });
    } else if !tool.may_run_commands() {
        entry["annotations"] = json!({ "destructiveHint": false, "openWorldHint": false });
    } else {
        entry["annotations"] = json!({ "readOnlyHint": false });
    }
    if tool.delivers() {
        entry["_meta"]["anthropic/maxResultSizeChars"] = CLAUDE_CODE_PAGE_BYTES.into();
    }
    if tool.is_guided() {
        entry["_meta"]["anthropic/alwaysLoad"] = true.into();
    }
    entry
}

/// Some clients show only the first 512 characters.
pub(super) fn instructions(tools: ToolSet) -> &'static str {
    match tools {
        ToolSet::Classic => {
            "Takes you through declared workflows. When the user asks for one, call discover and follow what it returns."
        }
        ToolSet::Guided | ToolSet::All => {
            "Takes you through declared workflows, one turn at a time. When the user asks for one, call start_run with \
             `workflow` and their `request`; with no arguments it lists workflows and unfinished runs. Do what each reply \
             says, then make the call that it ends with, until the run is done. Only the user answers its questions. If \
             you lose your place, call advance with only `run`."
        }
    }
}

/// Gemini CLI drops the words after a command unless an argument is required, and then takes none at all too.
pub(super) fn prompts(corpus: &Corpus, client: Client) -> Value {
    let prompt = |Listed { name, summary, description }| {
        let description = match &summary.superseded_by {
            Some(successor) => format!("Superseded by {successor}."),
            None => description.unwrap_or(&summary.title).to_owned(),
        };
        json!({
            "name": name,
            "title": summary.title,
            "description": description,
            "arguments": [{ "name": "request", "description": "What you want done", "required": client == Client::Gemini }],
        })
    };
    corpus.listing().flatten().map(prompt).collect()
}

pub(super) fn prompt(workflow: &Workflow, request: Option<&str>, tools: ToolSet, client: Client) -> Value {
    let (name, request) = (&workflow.name, request.filter(|request| !request.trim().is_empty()));
    let text = match (tools, request) {
        // It passes on only the first word, but shows the model all that was typed.
        (_, Some(opening)) if client == Client::ClaudeCode => {
            let call = if tools.has_guided() {
                format!("start_run with workflow \"{name}\"")
            } else {
                format!("discover tool to run `{name}`")
            };
            format!(
                "Call workflow-server's {call}, and follow each reply until the run is done. My `request` is all of the \
                 arguments that I typed after this command, word for word. They begin {}.",
                json!(opening)
            )
        }
        (ToolSet::Classic, _) => {
            let request = request.map(|request| format!(" My request: {}", json!(request))).unwrap_or_default();
            format!(
                "Run the `{name}` workflow: call workflow-server's discover tool and follow what it returns.{request}"
            )
        }
        (_, Some(request)) => format!(
            "Call workflow-server's start_run {} and follow each turn until the run is done.",
            json!({ "workflow": name, "request": request })
        ),
        (_, None) => format!(
            "Call workflow-server's start_run with workflow \"{name}\" and what I have asked for as `request` (ask me if I have not), \
             and follow each turn until the run is done."
        ),
    };
    json!({ "description": workflow.summary.title, "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] })
}

pub(super) fn resources(schemas: Schemas) -> Value {
    let listed = |uri: String, name: String, description: String| json!({ "uri": uri, "name": name, "description": description, "mimeType": "application/json" });
    let each = schemas
        .0
        .iter()
        .map(|(id, _)| listed(format!("{SCHEMAS_URI}/{id}"), format!("schema-{id}"), format!("JSON Schema: {id}")));
    each.chain([listed(SCHEMAS_URI.to_owned(), "schemas".to_owned(), "All the JSON Schemas".to_owned())]).collect()
}

pub(super) fn resource(schemas: Schemas, uri: &str) -> Option<Value> {
    let id = match uri.strip_prefix(SCHEMAS_URI)? {
        "" => None,
        rest => Some(rest.strip_prefix('/')?),
    };
    Some(json!({ "contents": [{ "uri": uri, "mimeType": "application/json", "text": schemas.get(id)?.to_string() }] }))
}
