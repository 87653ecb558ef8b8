use std::io;
use std::process::Command;

use serde_json::{Map, Value, json};
use workflow_launcher::{Heard, Launch, Listener, Spend};

use super::{FULL_ACCESS, Headless, Start, count, literal_command_parts, text, tool_use};
use crate::connect::entry::servers_key;
use crate::connect::{Client, NAME, json};
use crate::environment::variable;

pub(in crate::connect) const CLIENT: Headless = Headless {
    program: "opencode",
    package: "opencode-ai",
    sign_in: "opencode auth login",
    models: None,
    prepare,
    listener,
};

/// Settings that it lays over those in its files.
const SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";

fn prepare(command: &mut Command, start: &Start<'_>) -> io::Result<()> {
    let launch = start.launch;
    let server = json!({ "type": "local", "command": [start.server, "serve"], "environment": start.environment(), "enabled": true });
    // An agent's rules are added to the user's, where rules at the top would replace them.
    let agent = json!({ "mode": "primary", "permission": permission(launch) });
    let settings = json::edit(&variable(SETTINGS).unwrap_or_default(), |root| {
        json::set(&json::object(root, servers_key(Client::Opencode))?, NAME, &server)?;
        json::set(&json::object(root, "agent")?, NAME, &agent)?;
        json::set(&json::object(root, "experimental")?, "continue_loop_on_deny", &json!(true))
    });
    command.env(SETTINGS, settings.map_err(|error| io::Error::other(format!("cannot read {SETTINGS}: {error}")))?);
    command.args(["run", "--format", "json", "--agent", NAME]);
    match launch.resumes {
        Some((id, _)) => command.args(["--session", id]),
        // Otherwise a model is paid to think of one.
        None => command.args(["--title", &format!("Run {}, worker {}", launch.run, launch.agent)]),
    };
    command.args(start.arguments);
    Ok(())
}

/// The last rule that matches counts.
fn permission(launch: &Launch<'_>) -> Value {
    let Some(rights) = launch.rights else { return json!({ "*": "allow" }) };
    let documents = format!("*/{}/*", launch.planning_folder.file_name().unwrap_or_default().to_string_lossy());
    let commands: Map<_, _> = literal_command_parts(rights).map(|part| (part.to_owned(), json!("allow"))).collect();
    let edit =
        if rights.may_edit { json!({ &documents: "allow" }) } else { json!({ "*": "deny", &documents: "allow" }) };
    json!({ format!("{NAME}_*"): "allow", "edit": edit, "external_directory": { documents: "allow" }, "bash": commands })
}

#[derive(Default)]
struct Output {
    spent: Spend,
}

fn listener(_: &Launch<'_>) -> Box<dyn Listener> {
    Box::<Output>::default()
}

impl Listener for Output {
    fn hear(&mut self, line: &Value) -> Vec<Heard> {
        let (part, error) = (&line["part"], &line["error"]);
        vec![match line["type"].as_str().unwrap_or_default() {
            "step_start" => Heard::Conversation(text(&line["sessionID"])),
            "step_finish" => {
                self.spent = self.spent + spend(part);
                Heard::Spent(self.spent)
            }
            "text" => Heard::Said(text(&part["text"])),
            "tool_use" if was_denied(&text(&part["state"]["error"])) => Heard::Denied {
                tool: tool_use(&text(&part["tool"]), &part["state"]["input"]),
                flag: FULL_ACCESS.to_owned(),
            },
            "error" => {
                Heard::Failed(error["data"]["message"].as_str().map_or_else(|| error.to_string(), str::to_owned))
            }
            _ => return Vec::new(),
        }]
    }
}

fn was_denied(error: &str) -> bool {
    ["The user rejected permission", "The user has specified a rule"].iter().any(|words| error.starts_with(words))
}

fn spend(step: &Value) -> Spend {
    let tokens = &step["tokens"];
    Spend {
        input_tokens: count(&tokens["input"]),
        cache_creation_input_tokens: count(&tokens["cache"]["write"]),
        cache_read_input_tokens: count(&tokens["cache"]["read"]),
        output_tokens: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
        cost_usd: step["cost"].as_f64(),
    }
}
