"""Temporary: adds the entries that `workflow-server connect` does not write yet."""

import json

from clients.client import Client


def connect(client: Client, name: str, *flags: str) -> None:
    if name == "opencode":
        entry = {"type": "local", "command": ["workflow-server"]}
        client.add_file("opencode.json", json.dumps({"mcp": {"workflow-server": entry}}))
        return
    client.server("connect", name, *flags)
    if name == "codex":
        with (client.project / ".codex/config.toml").open("a") as file:
            file.write('default_tools_approval_mode = "approve"\n')
        return
    path = client.project / (".gemini/settings.json" if name == "gemini" else ".claude/settings.json")
    settings = json.loads(path.read_text())
    if name == "gemini":
        settings["mcpServers"]["workflow-server"]["trust"] = True
    else:
        settings |= {"permissions": {"allow": ["mcp__workflow-server"]}, "enabledMcpjsonServers": ["workflow-server"]}
    path.write_text(json.dumps(settings))
