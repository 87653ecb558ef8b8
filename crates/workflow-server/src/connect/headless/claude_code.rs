use std::collections::HashMap;
use std::io;
use std::process::Command;

use serde_json::Value;
use workflow_launcher::{Heard, Launch, Listener, Spend};

use super::{FULL_ACCESS, Headless, Start, count, literal_command_parts, passed_on, text, tool_use};
use crate::connect::permission::CLAUDE_CODE_RULE;

pub(in crate::connect) const CLIENT: Headless = Headless {
    program: "claude",
    package: "@anthropic-ai/claude-code",
    sign_in: "claude auth login",
    models: Some(["haiku", "sonnet", "opus"]),
    prepare,
    listener,
};

fn prepare(command: &mut Command, start: &Start<'_>) -> io::Result<()> {
    let launch = start.launch;
    command
        .args(["-p", "--output-format", "stream-json", "--verbose", "--mcp-config"])
        .arg(start.write_servers_file()?);
    command.arg("--add-dir").arg(launch.planning_folder);
    if let Some(rights) = launch.rights {
        // A path in a rule is a pattern, which two slashes start at the root.
        let folder = escaped(&launch.planning_folder.to_string_lossy(), "\\()[]*?");
        command.args(["--allowedTools", CLAUDE_CODE_RULE, &format!("Edit(/{folder}/**)")]);
        // Its list ends a rule at the first closing bracket.
        let parts = literal_command_parts(rights).filter(|part| !part.contains(['(', ')']));
        command.args(parts.map(|part| format!("Bash({})", escaped(part, "\\"))));
        command.args(["--permission-mode", if rights.may_edit { "acceptEdits" } else { "dontAsk" }]);
    } else {
        command.arg("--dangerously-skip-permissions");
    }
    command.args(launch.resumes.iter().flat_map(|(id, _)| ["--resume", id])).args(start.arguments);
    Ok(())
}

fn escaped(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[derive(Default)]
struct Output {
    /// Its price, unlike its tokens, covers the whole conversation.
    cost_before: f64,
    /// By message, since one comes on several lines.
    responses: HashMap<String, Spend>,
    /// Those that have no result yet, by id.
    tool_uses: HashMap<String, Value>,
}

fn listener(launch: &Launch<'_>) -> Box<dyn Listener> {
    let cost_before = launch.resumes.and_then(|(_, spent)| spent.cost_usd).unwrap_or_default();
    Box::new(Output { cost_before, ..Output::default() })
}

impl Listener for Output {
    fn hear(&mut self, line: &Value) -> Vec<Heard> {
        let blocks = || line["message"]["content"].as_array().into_iter().flatten();
        match (line["type"].as_str(), line["subtype"].as_str()) {
            (Some("system"), Some("init")) => vec![Heard::Conversation(text(&line["session_id"]))],
            (Some("system"), Some("compact_boundary" | "microcompact_boundary")) => vec![Heard::Compacted],
            (Some("system"), Some("api_retry")) => {
                let status = line["error_status"].as_u64().map(|status| format!(" ({status})")).unwrap_or_default();
                vec![Heard::Retrying(text(&line["error"]) + &status)]
            }
            (Some("system"), Some("permission_denied")) => {
                let input = self.tool_uses.get(&text(&line["tool_use_id"])).unwrap_or(&Value::Null);
                vec![denial(&text(&line["tool_name"]), input)]
            }
            (Some("assistant"), _) => {
                let uses = blocks().filter(|block| block["type"] == "tool_use");
                self.tool_uses.extend(uses.map(|block| (text(&block["id"]), block["input"].clone())));
                self.responses.insert(text(&line["message"]["id"]), spend(&line["message"]["usage"]));
                let said =
                    blocks().filter(|block| block["type"] == "text").map(|block| Heard::Said(text(&block["text"])));
                said.chain([Heard::Spent(self.streamed())]).collect()
            }
            (Some("user"), _) => {
                for result in blocks() {
                    self.tool_uses.remove(&text(&result["tool_use_id"]));
                }
                Vec::new()
            }
            (Some("result"), _) => self.conclude(line),
            _ => Vec::new(),
        }
    }
}

impl Output {
    fn streamed(&self) -> Spend {
        self.responses.values().fold(Spend::default(), |sum, spent| sum + *spent)
    }

    fn conclude(&self, result: &Value) -> Vec<Heard> {
        let cost_usd = result["total_cost_usd"].as_f64().map(|total| (total - self.cost_before).max(0.0));
        // The result leaves out sub-agents, and the lines before it undercount output.
        let mut heard = vec![Heard::Spent(Spend { cost_usd, ..spend(&result["usage"]).at_least(self.streamed()) })];
        heard.extend(result["session_id"].as_str().map(|id| Heard::Conversation(id.to_owned())));
        let denials = result["permission_denials"].as_array().into_iter().flatten();
        heard.extend(denials.map(|denied| denial(&text(&denied["tool_name"]), &denied["tool_input"])));
        if result["is_error"] == true {
            let errors = result["errors"].as_array().into_iter().flatten().chain([&result["result"]]);
            heard.push(Heard::Failed(errors.map(text).collect::<Vec<_>>().join("\n")));
        }
        heard
    }
}

fn spend(usage: &Value) -> Spend {
    Spend {
        input_tokens: count(&usage["input_tokens"]),
        cache_creation_input_tokens: count(&usage["cache_creation_input_tokens"]),
        cache_read_input_tokens: count(&usage["cache_read_input_tokens"]),
        output_tokens: count(&usage["output_tokens"]),
        cost_usd: None,
    }
}

fn denial(name: &str, input: &Value) -> Heard {
    let flag = match (name, input["command"].as_str()) {
        ("Edit" | "Write" | "NotebookEdit", _) => FULL_ACCESS.to_owned(),
        ("Bash", Some(command)) if !command.contains(['&', '|', ';', '\n', '(', ')', '>']) => {
            passed_on(&["--allowedTools", &format!("Bash({command})")])
        }
        _ => passed_on(&["--allowedTools", name]),
    };
    Heard::Denied { tool: tool_use(name, input), flag }
}
