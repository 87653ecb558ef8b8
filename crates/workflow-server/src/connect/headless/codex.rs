use std::io;
use std::process::Command;

use serde_json::Value;
use workflow_launcher::{Heard, Launch, Listener, SOCKET_VARIABLE, Spend};

use super::{FULL_ACCESS, Headless, Start, count, text};
use crate::connect::entry::servers_key;
use crate::connect::permission::CODEX_MODE;
use crate::connect::{Client, NAME};

pub(in crate::connect) const CLIENT: Headless =
    Headless { program: "codex", package: "@openai/codex", sign_in: "codex login", models: None, prepare, listener };

/// Its sandbox lets any command run, and limits what that can write.
fn prepare(command: &mut Command, start: &Start<'_>) -> io::Result<()> {
    let launch = start.launch;
    // TOML reads a JSON string.
    let quoted = |text: &str| Value::from(text).to_string();
    let (server, folder) = (format!("{}.{NAME}", servers_key(Client::Codex)), launch.planning_folder.to_string_lossy());
    let mut settings = vec![
        format!("{server}.command={}", quoted(start.server)),
        format!("{server}.args=[\"serve\"]"),
        format!("{server}.env.{SOCKET_VARIABLE}={}", quoted(&launch.socket.to_string_lossy())),
        format!("{server}.{CODEX_MODE}=\"approve\""),
        format!("{server}.enabled=true"),
        format!("{server}.required=true"),
    ];
    command.args(["exec", "--json", "--skip-git-repo-check"]);
    let has_own_sandbox = start.arguments.iter().any(|word| word == "-s" || word.starts_with("--sandbox"));
    match launch.rights {
        None => drop(command.arg("--dangerously-bypass-approvals-and-sandbox")),
        Some(_) if has_own_sandbox => {}
        Some(rights) if rights.may_edit => drop(command.args(["--sandbox", "workspace-write", "--add-dir", &folder])),
        Some(_) => {
            let paths = format!("{{\":root\"=\"read\",\":tmpdir\"=\"write\",{}=\"write\"}}", quoted(&folder));
            settings
                .extend([format!("default_permissions=\"{NAME}\""), format!("permissions.{NAME}.filesystem={paths}")]);
        }
    }
    command.args(settings.iter().flat_map(|setting| ["-c", setting])).args(start.arguments);
    command.args(launch.resumes.iter().flat_map(|(id, _)| ["resume", id])).arg("-");
    Ok(())
}

struct Output {
    /// Its counts cover the whole conversation.
    spent_before: Spend,
    is_sandboxed: bool,
}

fn listener(launch: &Launch<'_>) -> Box<dyn Listener> {
    let spent_before = launch.resumes.map(|(_, spent)| spent).unwrap_or_default();
    Box::new(Output { spent_before, is_sandboxed: launch.rights.is_some() })
}

impl Listener for Output {
    fn hear(&mut self, line: &Value) -> Vec<Heard> {
        let item = &line["item"];
        let denied = |tool: String| Heard::Denied { tool, flag: FULL_ACCESS.to_owned() };
        vec![match (line["type"].as_str().unwrap_or_default(), item["type"].as_str().unwrap_or_default()) {
            ("thread.started", _) => Heard::Conversation(text(&line["thread_id"])),
            ("turn.completed", _) => Heard::Spent(spend(&line["usage"]).since(self.spent_before)),
            ("turn.failed", _) => Heard::Failed(text(&line["error"]["message"])),
            ("error", _) => Heard::Retrying(text(&line["message"])),
            ("item.completed", "agent_message") => Heard::Said(text(&item["text"])),
            ("item.completed", "file_change") if self.is_sandboxed && item["status"] != "completed" => {
                denied(format!("apply_patch({})", text(&item["changes"][0]["path"])))
            }
            ("item.completed", "command_execution") if self.is_sandboxed && met_the_sandbox(item) => {
                denied(text(&item["command"]))
            }
            _ => return Vec::new(),
        }]
    }
}

fn met_the_sandbox(command: &Value) -> bool {
    let output = text(&command["aggregated_output"]);
    let was_refused = ["Read-only file system", "Operation not permitted"].iter().any(|words| output.contains(words));
    command["status"] == "declined" || (command["status"] == "failed" && was_refused)
}

/// Its input includes what was cached.
fn spend(usage: &Value) -> Spend {
    let (read, written) = (count(&usage["cached_input_tokens"]), count(&usage["cache_write_input_tokens"]));
    Spend {
        input_tokens: count(&usage["input_tokens"]).saturating_sub(read).saturating_sub(written),
        cache_creation_input_tokens: written,
        cache_read_input_tokens: read,
        output_tokens: count(&usage["output_tokens"]),
        cost_usd: None,
    }
}
