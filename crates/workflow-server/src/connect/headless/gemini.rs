use std::collections::HashMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use serde_json::{Value, json};
use workflow_launcher::{Heard, Launch, Listener, Rights, Spend};

use super::{FULL_ACCESS, Headless, Start, command_parts, count, passed_on, text, tool_use};
use crate::connect::entry::servers_key;
use crate::connect::{Client, NAME, Scope, json, text_of};
use crate::environment::home;

pub(in crate::connect) const CLIENT: Headless = Headless {
    program: "gemini",
    package: "@google/gemini-cli",
    sign_in: "gemini",
    models: Some(["flash-lite", "flash", "pro"]),
    prepare,
    listener,
};

const SHELL: &str = "run_shell_command";
const EDIT_TOOLS: [&str; 2] = ["write_file", "replace"];
/// The other clients let these run unasked, and nothing can be reviewed without them.
const LOOKING_AT_GIT: [&str; 6] = ["git diff", "git log", "git show", "git status", "git merge-base", "git rev-parse"];

fn prepare(command: &mut Command, start: &Start<'_>) -> io::Result<()> {
    let (launch, own_folder) = (start.launch, Client::Gemini.folder(Scope::User { home: &home() }));
    command.env("GEMINI_CLI_HOME", borrowed_home(start, &own_folder)?);
    // In a folder that is not trusted, it starts no server.
    command
        .args(["--output-format", "stream-json", "--skip-trust", "--include-directories"])
        .arg(launch.planning_folder);
    if let Some(rights) = launch.rights {
        // Naming a policy would otherwise switch the user's own off.
        command.arg("--policy").arg(start.write("policy.toml", &policy(launch, rights))?);
        command.arg("--policy").arg(own_folder.join("policies"));
    }
    if !start.arguments.iter().any(|word| word.starts_with("--approval-mode") || word == "--yolo" || word == "-y") {
        let mode = launch.rights.map_or("yolo", |rights| if rights.may_edit { "auto_edit" } else { "default" });
        command.args(["--approval-mode", mode]);
    }
    command.args(launch.resumes.iter().flat_map(|(id, _)| ["--resume", id])).args(start.arguments);
    Ok(())
}

/// It takes servers only from its settings. So it is given a home of links to the user's files, with a copy of those.
fn borrowed_home(start: &Start<'_>, own_folder: &Path) -> io::Result<PathBuf> {
    let borrowed = start.launch.scratch.join("home");
    let (folder, settings_file) = (borrowed.join(".gemini"), own_folder.join("settings.json"));
    if folder.exists() {
        return Ok(borrowed);
    }
    fs::create_dir_all(&folder)?;
    for (from, to) in [(own_folder, &folder), (own_folder.parent().unwrap_or(own_folder), &borrowed)] {
        let entries = fs::read_dir(from).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.path() != own_folder && entry.path() != settings_file) {
            symlink(std::path::absolute(entry.path())?, to.join(entry.file_name()))?;
        }
    }
    let unreadable = |error| io::Error::other(format!("cannot read {}: {error}", settings_file.display()));
    let settings = json::edit(&text_of(&settings_file), |root| {
        json::set(&json::object(root, servers_key(Client::Gemini))?, NAME, &start.entry())
    });
    fs::write(folder.join("settings.json"), settings.map_err(unreadable)?)?;
    Ok(borrowed)
}

/// The lowest priority, so that any rule of the user's wins. Patterns are matched against the arguments as JSON.
fn policy(launch: &Launch<'_>, rights: &Rights) -> String {
    let pattern = |text: &str| {
        let quoted = Value::from(text).to_string();
        regex::escape(&quoted[1..quoted.len() - 1])
    };
    let folder = pattern(&launch.planning_folder.file_name().unwrap_or_default().to_string_lossy());
    let mut rules = vec![
        json!({ "mcpName": NAME, "toolName": "*" }),
        json!({ "toolName": EDIT_TOOLS, "argsPattern": format!("\"file_path\":\"[^\"]*/{folder}/") }),
        json!({ "toolName": SHELL, "commandPrefix": LOOKING_AT_GIT }),
    ];
    let exactly = |part| json!({ "toolName": SHELL, "commandRegex": pattern(part) + "\"", "allowRedirection": true });
    rules.extend(command_parts(rights).into_iter().map(exactly));
    // TOML reads JSON's strings and lists.
    let table = |rule: &Value| {
        let lines = rule.as_object().into_iter().flatten().map(|(key, value)| format!("{key} = {value}\n"));
        format!("[[rule]]\ndecision = \"allow\"\npriority = 0\n{}", lines.collect::<String>())
    };
    rules.iter().map(table).collect()
}

#[derive(Default)]
struct Output {
    /// Those that have no result yet, by id.
    tool_uses: HashMap<String, (String, Value)>,
    /// It comes in pieces.
    saying: String,
}

fn listener(_: &Launch<'_>) -> Box<dyn Listener> {
    Box::<Output>::default()
}

impl Listener for Output {
    fn hear(&mut self, line: &Value) -> Vec<Heard> {
        if line["type"] == "message" && line["role"] == "assistant" {
            self.saying += &text(&line["content"]);
            return Vec::new();
        }
        let said = std::mem::take(&mut self.saying);
        let mut heard = Vec::from_iter((!said.is_empty()).then_some(Heard::Said(said)));
        match line["type"].as_str().unwrap_or_default() {
            "init" => heard.push(Heard::Conversation(text(&line["session_id"]))),
            "error" => heard.push(Heard::Said(text(&line["message"]))),
            "tool_use" => {
                self.tool_uses.insert(text(&line["tool_id"]), (text(&line["tool_name"]), line["parameters"].clone()));
            }
            "tool_result" => {
                let used = self.tool_uses.remove(&text(&line["tool_id"]));
                heard.extend(used.filter(|_| line["error"]["type"] == "policy_violation").map(denial));
            }
            "result" => {
                heard.push(Heard::Spent(spend(&line["stats"])));
                heard.extend((line["status"] == "error").then(|| Heard::Failed(text(&line["error"]["message"]))));
            }
            _ => {}
        }
        heard
    }
}

/// Its input includes what was cached, and only its total includes thinking.
fn spend(stats: &Value) -> Spend {
    let (input, cached) = (count(&stats["input_tokens"]), count(&stats["cached"]));
    Spend {
        input_tokens: input.saturating_sub(cached),
        cache_read_input_tokens: cached,
        output_tokens: count(&stats["total_tokens"]).saturating_sub(input).max(count(&stats["output_tokens"])),
        ..Spend::default()
    }
}

fn denial((name, input): (String, Value)) -> Heard {
    let flag = match input["command"].as_str() {
        _ if EDIT_TOOLS.contains(&&*name) => FULL_ACCESS.to_owned(),
        Some(command) if !command.contains(['&', '|', ';', '\n', '(', ')', '>', ',']) => {
            passed_on(&["--allowed-tools", &format!("{name}({command})")])
        }
        _ => passed_on(&["--allowed-tools", &name]),
    };
    Heard::Denied { tool: tool_use(&name, &input), flag }
}
