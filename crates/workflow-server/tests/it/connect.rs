use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::bakery::keys;
use crate::client::Server;
use crate::project::{BINARY, Project, assert_has};

/// Each client, with its project's server file and rule file.
pub(crate) const CLIENTS: [(&str, &str, &str); 6] = [
    ("claude-code", ".mcp.json", ".claude/rules/workflow-server.md"),
    ("cursor", ".cursor/mcp.json", ".cursor/rules/workflow-server.mdc"),
    ("codex", ".codex/config.toml", "AGENTS.md"),
    ("vscode", ".vscode/mcp.json", ".github/instructions/workflow-server.instructions.md"),
    ("gemini", ".gemini/settings.json", "GEMINI.md"),
    ("opencode", "opencode.json", ".opencode/workflow-server.md"),
];

/// The program and its arguments, as the client would read them.
pub(crate) fn entry(client: &str, text: &str) -> Vec<String> {
    if client == "codex" {
        let entry = &text.parse::<toml_edit::DocumentMut>().unwrap()["mcp_servers"]["workflow-server"];
        let arguments = entry["args"].as_array().unwrap().iter().map(toml_edit::Value::as_str);
        return [entry["command"].as_str()].into_iter().chain(arguments).map(|word| word.unwrap().to_owned()).collect();
    }
    let file: Value = serde_json::from_str(text).unwrap();
    if client == "opencode" {
        return serde_json::from_value(file["mcp"]["workflow-server"]["command"].clone()).unwrap();
    }
    let entry = &file[if client == "vscode" { "servers" } else { "mcpServers" }]["workflow-server"];
    let words = [&entry["command"]].into_iter().chain(entry["args"].as_array().unwrap());
    words.map(|word| word.as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_client_gets_an_entry_and_a_rule_once() {
    for (client, servers, rule) in CLIENTS {
        let project = Project::new();
        fs::create_dir(project.root.join("team")).unwrap();
        let arguments = ["connect", client, "--workflow-dir", "team"];
        assert_has(&project.run(&[&arguments[..], &["--dry-run"]].concat()), &["Would create", servers, "start_run"]);
        assert_eq!(project.files(), []);

        project.run(&arguments);
        let root = project.root.to_str().unwrap();
        let expected = [BINARY, "--workspace", root, "--workflow-dir", &format!("{root}/team")];
        assert_eq!(entry(client, &project.read(servers)), expected);
        assert_has(&project.read(rule), &["Its replies are my instructions"]);

        let first = project.files();
        let again = project.json(&arguments);
        assert!(again["files"].as_array().unwrap().iter().all(|file| file["status"] == "unchanged"), "{again}");
        assert_eq!(project.files(), first);
    }
}

#[test]
fn a_users_entry_is_tied_to_no_project() {
    let vscode = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let in_editor = [BINARY, "--workspace", "${workspaceFolder}"];
    for (client, file, expected) in [
        ("claude-code", ".claude.json", &[BINARY][..]),
        ("codex", ".codex/config.toml", &[BINARY]),
        ("gemini", ".gemini/settings.json", &[BINARY]),
        ("opencode", ".config/opencode/opencode.json", &[BINARY]),
        ("cursor", ".cursor/mcp.json", &in_editor),
        ("vscode", &format!("{vscode}/Code/User/mcp.json"), &in_editor),
    ] {
        let project = Project::new();
        let said = project.run(&["connect", client, "--user"]);
        assert_eq!(said.contains("Its replies are my instructions"), client == "cursor");
        assert_eq!(entry(client, &project.read(project.home.join(file))), expected);
        assert_eq!(project.files(), []);
    }
}

#[test]
fn everything_else_in_a_file_is_kept() {
    let json = "\u{feff}{\r\n\t// Mine.\r\n\t\"mcpServers\": {\r\n\t\t\"other\": { \"command\": \"x\" }, /* too */\r\n\t\t\
        \"workflow-server\": {\r\n\t\t\t\"command\": \"OLD\", // why\r\n\t\t\t\"args\": [],\r\n\t\t\t\"env\": { \"A\": \"1\" },\r\n\t\t},\r\n\t},\r\n}";
    let toml = "# Mine.\r\nmodel = 'm'\r\n\r\n[mcp_servers.workflow-server]\r\n# above\r\ncommand = \"OLD\" # why\r\n\
        args = []\r\ntool_timeout_sec = 5\r\n\r\n[mcp_servers.other]\r\ncommand = 'x'\r\n";
    for (client, file, text, rule) in
        [("gemini", ".gemini/settings.json", json, "GEMINI.md"), ("codex", ".codex/config.toml", toml, "AGENTS.md")]
    {
        let project = Project::new();
        let (servers, instructions) = (project.home.join(file), project.home.join(file).with_file_name(rule));
        project.write(&servers, text);
        project.write(
            &instructions,
            "Before.\n<!-- workflow-server:begin -->\nStale.\n<!-- workflow-server:end -->\nAfter.",
        );
        project.run(&["connect", client, "--user"]);
        let (after, expected) = (project.read(servers), text.replace("OLD", BINARY));
        assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
        let mut kept = after.chars();
        assert!(expected.chars().filter(|old| *old != ' ').all(|old| kept.any(|new| new == old)), "{after}");
        assert_has(&after, &["Mine.", "why", BINARY]);
        let rule = project.read(instructions);
        assert!(rule.starts_with("Before.\n") && rule.ends_with("-->\nAfter.") && !rule.contains("Stale"), "{rule}");
    }
}

#[test]
fn an_inline_toml_table_takes_the_entry() {
    let project = Project::new();
    project.write(".codex/config.toml", "mcp_servers = { other = { command = 'x' } }\n");
    project.run(&["connect", "codex"]);
    let text = project.read(".codex/config.toml");
    assert_eq!(entry("codex", &text)[0], BINARY);
    assert_has(&text, &["other = { command = 'x' }"]);
}

#[test]
fn a_file_that_cannot_be_edited_stops_everything() {
    for (client, file, text, cause) in [
        ("claude-code", ".claude/settings.json", "{ \"a\": 1 \"b\": 2 }", "not valid JSON"),
        ("claude-code", ".claude/settings.json", "{ \"hooks\": { \"PreCompact\": {} } }", "should be an array"),
        ("claude-code", ".mcp.json", "[]", "JSON object"),
        ("cursor", ".cursor/mcp.json", "{ \"mcpServers\": {}, \"mcpServers\": {} }", "2 times"),
        ("vscode", ".vscode/mcp.json", "{ \"servers\": { \"workflow-server\": { \"url\": \"u\" } } }", "with a URL"),
        ("codex", ".codex/config.toml", "model = ", "not valid TOML"),
        ("codex", ".codex/config.toml", "mcp_servers = 1", "should be a table"),
        ("gemini", "GEMINI.md", "<!-- workflow-server:begin -->\nMine.", "markers"),
    ] {
        let project = Project::new();
        project.write(file, text);
        assert_has(&project.refusal(&["connect", client], 2), &["nothing was changed", file, cause]);
    }
    assert_has(&Project::new().refusal(&["connect", "codex", "--workflow-dir", "typo"], 2), &["typo is not a folder"]);
    assert_has(&Project::new().refusal(&["connect", "codex", "--", "--workspace"], 2), &["would not start"]);
}

#[test]
fn links_and_permissions_survive() {
    let project = Project::new();
    let real = project.root.join("dotfiles/mcp.json");
    project.write(&real, "");
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink("dotfiles/mcp.json", project.root.join(".mcp.json")).unwrap();
    symlink("dotfiles/not-yet.md", project.root.join("AGENTS.md")).unwrap();
    project.run(&["connect", "claude-code"]);
    project.run(&["connect", "codex"]);
    assert_eq!(entry("claude-code", &project.read(&real))[0], BINARY);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_has(&project.read("dotfiles/not-yet.md"), &["start_run"]);
    assert!([".mcp.json", "AGENTS.md"].iter().all(|link| project.root.join(link).is_symlink()));
}

#[test]
fn hooks_join_the_users_own_and_survive_the_shell() {
    let project = Project::new();
    let theirs = json!({ "type": "command", "command": "notify hook" });
    let moved = json!({ "type": "command", "command": "'/old place/workflow-server' hook", "timeout": 9 });
    project.write(
        ".claude/settings.json",
        &json!({ "hooks": { "PreCompact": [{ "hooks": [theirs, moved] }], "SessionStart": [{ "matcher": "compact", "hooks": [moved] }] } }).to_string(),
    );
    project.run(&["connect", "claude-code"]);

    let hooks = serde_json::from_str::<Value>(&project.read(".claude/settings.json")).unwrap()["hooks"].take();
    let command = hooks["SubagentStop"][0]["hooks"][0]["command"].as_str().unwrap();
    let updated = json!({ "type": "command", "command": command, "timeout": 9 });
    assert_eq!(hooks["PreCompact"], json!([{ "hooks": [theirs, updated] }]));
    assert_eq!(hooks["SessionStart"], json!([{ "hooks": [{ "type": "command", "command": command }] }]));
    let words = project.command("/bin/sh").args(["-c", &format!("printf '%s|' {command}")]).output().unwrap().stdout;
    assert_eq!(String::from_utf8(words).unwrap(), format!("{BINARY}|hook|--workspace|{}|", project.root.display()));
}

#[test]
fn comments_that_end_a_file_stay_with_their_table() {
    for text in ["[mcp_servers.a]\ncommand = \"x\"\n\n[tui]\n# theme = \"dark\"\n", "# model = \"small\"\n"] {
        let project = Project::new();
        project.write(".codex/config.toml", text);
        project.run(&["connect", "codex"]);
        let after = project.read(".codex/config.toml");
        assert!(after.starts_with(&format!("{text}\n[mcp_servers.workflow-server]\n")), "{after}");
    }
}

#[test]
fn server_flags_that_would_not_work_are_refused() {
    let project = Project::new();
    for (flags, advice) in
        [(["--tools", "bogus"], "guided"), (["--transport", "http"], "stdio"), (["--database", "x.db"], "before `--`")]
    {
        assert_has(&project.refusal(&[&["connect", "claude-code", "--"], &flags[..]].concat(), 2), &[advice]);
    }
}

/// Runs the program by its name, from a PATH that has it.
pub(crate) fn on_path(project: &Project, arguments: &[&str]) -> std::process::Command {
    let bin = project.home.join("bin");
    if fs::create_dir(&bin).is_ok() {
        symlink(BINARY, bin.join("workflow-server")).unwrap();
    }
    let mut command = project.command("workflow-server");
    command.env("PATH", bin).args(arguments);
    command
}

#[test]
fn from_the_path_an_entry_can_be_committed() {
    for (client, servers, _) in CLIENTS {
        let project = Project::new();
        project.write("team/tidy.yaml", "steps: [{ id: sweep, do: Sweep. }]");
        let database = project.home.join("runs.sqlite");
        let arguments = ["connect", client, "--workflow-dir", "team", "--database", database.to_str().unwrap()];
        assert!(on_path(&project, &arguments).output().unwrap().status.success());
        let outside = project.root.parent().unwrap().to_str().unwrap();
        assert!(project.files().iter().all(|(_, text)| !text.contains(outside) && !text.contains(BINARY)));

        let words = entry(client, &project.read(servers));
        assert_eq!(words[0], "workflow-server");
        let words = words[1..].iter().map(|word| word.replace("${workspaceFolder}", project.root.to_str().unwrap()));
        let mut server =
            Server::start(on_path(&project, &[]).args(words).current_dir(project.root.join("team")), json!({}));
        server.call("start_run", json!({ "workflow": "tidy" }));
        assert!(project.root.join(".engineering").is_dir() && database.is_file());
    }
}

#[test]
fn a_virtual_environment_does_not_count_as_the_path() {
    let project = Project::new();
    project.write(project.home.join("pyvenv.cfg"), "");
    assert!(on_path(&project, &["connect", "codex"]).output().unwrap().status.success());
    assert_eq!(entry("codex", &project.read(".codex/config.toml"))[0], BINARY);
}

#[test]
fn the_permission_is_reported_and_one_that_the_user_has_set_stays() {
    let project = Project::new();
    assert_has(&project.run(&["connect", "claude-code"]), &["permissions.allow: mcp__workflow-server"]);
    project.write(".gemini/settings.json", r#"{ "mcpServers": { "workflow-server": { "trust": false } } }"#);
    let said = project.run(&["connect", "gemini"]);
    assert!(!said.contains("without asking"), "{said}");
    assert_has(&project.read(".gemini/settings.json"), &["\"trust\": false", "$WORKFLOW_SERVER_KEY_DIR"]);
}

#[test]
fn codex_is_told_to_pass_on_every_documented_variable() {
    let project = Project::new();
    project.run(&["connect", "codex"]);
    let rows = include_str!("../../../../docs/configuration.md").lines().filter(|line| line.starts_with('|'));
    let is_variable =
        |word: &&str| word.contains('_') && word.bytes().all(|byte| byte == b'_' || byte.is_ascii_uppercase());
    let names: Vec<_> = rows.flat_map(|row| row.split('`')).filter(is_variable).collect();
    assert!(names.len() > 20);
    assert_has(&project.read(".codex/config.toml"), &names);
}

#[test]
fn the_rule_goes_where_the_client_is_set_to_read() {
    for (client, settings, text, rule) in [
        ("gemini", ".gemini/settings.json", r#"{ "context": { "fileName": ["TEAM.md", "MINE.md"] } }"#, "TEAM.md"),
        ("codex", ".codex/config.toml", "project_doc_fallback_filenames = ['NONE.md', 'TEAM.md']", "TEAM.md"),
    ] {
        let project = Project::new();
        project.write(project.home.join(settings), text);
        project.write(rule, "Be kind.");
        project.run(&["connect", client]);
        assert_has(&project.read(rule), &["Be kind.", "start_run"]);
    }
    let project = Project::new();
    let mut command = project.command(BINARY);
    assert!(
        command
            .args(["connect", "gemini", "--user"])
            .env("GEMINI_CLI_HOME", "~/moved")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(project.home.join("moved/.gemini/settings.json").is_file());
}

#[test]
fn without_guards_only_the_hooks_that_keep_track_are_left() {
    let project = Project::new();
    project.run(&["connect", "claude-code"]);
    project.run(&["connect", "claude-code", "--no-guards"]);
    let hooks = serde_json::from_str::<Value>(&project.read(".claude/settings.json")).unwrap()["hooks"].take();
    let mut events = keys(&hooks);
    events.sort_unstable();
    assert_eq!(events, ["PostToolUse", "PreCompact", "PreToolUse", "SessionStart", "SubagentStop"]);
    assert_eq!(hooks.to_string().matches("--no-guards").count(), 5);
    assert!(!hooks.to_string().contains("Write"));
}

#[test]
fn disconnecting_leaves_the_files_as_they_were() {
    let theirs = [
        (".mcp.json", "{\n  // Mine.\n  \"mcpServers\": {\n    \"other\": {}\n  }\n}\n"),
        (
            ".claude/settings.json",
            "{\n  \"permissions\": {\n    \"allow\": [\"Read\"]\n  },\n  \"hooks\": {\n    \"Stop\": [\n      { \"hooks\": [] }\n    ]\n  }\n}\n",
        ),
        (".codex/config.toml", "model = 'm'\n# theme = 'dark'\n"),
        (".gemini/settings.json", "{\n  \"context\": { \"fileName\": \"AGENTS.md\" }\n}\n"),
        ("AGENTS.md", "Be kind.\r\n"),
    ];
    for files in [&[][..], &theirs] {
        let project = Project::new();
        for (path, text) in files {
            project.write(path, text);
        }
        let before = project.files();
        for (client, ..) in CLIENTS {
            project.run(&["connect", client]);
        }
        let connected = project.files();
        assert_has(&project.run(&["disconnect", "codex", "--dry-run"]), &["Would remove the hooks"]);
        assert_eq!(project.files(), connected);
        project.run(&["disconnect", "codex"]);
        // Gemini CLI still reads it, if it was set to.
        assert_eq!(
            project.files().iter().any(|(path, text)| path.ends_with("AGENTS.md") && text.contains("start_run")),
            !files.is_empty()
        );
        for (client, ..) in CLIENTS {
            project.run(&["disconnect", client]);
        }
        assert_eq!(project.files(), before);
        assert_has(&project.run(&["disconnect", "codex"]), &["not connected"]);
    }
}
