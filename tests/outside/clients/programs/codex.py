import json
from pathlib import Path
from typing import ClassVar

from clients.apis.common import Json, ToolUse
from clients.moves import Call
from clients.programs.base import KEY, Program
from clients.sandbox import MODEL_URL

SETTINGS = """\
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.daemon_auto_start = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"

[projects.{project}]
trust_level = "trusted"
"""


class Codex(Program):
    executable = "codex"
    id_member = "thread_id"
    variables: ClassVar = {"MOCK_API_KEY": KEY}

    def set_up(self) -> None:
        self.save(".codex/config.toml", SETTINGS.format(url=MODEL_URL, project=json.dumps(str(self.project))))

    def arguments(self, prompt: str, resume: str | None) -> list[str]:
        # A user trusts the project's hooks on a screen that a headless run does not have.
        permissions = ["--sandbox", "workspace-write", "--dangerously-bypass-hook-trust"]
        return ["exec", "--json", *permissions, *(["resume", resume] if resume else []), prompt]

    def call(self, call: Call) -> ToolUse:
        return script(f"mcp__workflow_server__{call.tool}", call.arguments, "result.content.forEach(b => text(b.text))")

    def write(self, path: Path, text: str) -> ToolUse:
        added = [f"+{line}" for line in text.splitlines()]
        patch = ["*** Begin Patch", f"*** Add File: {path.relative_to(self.project)}", *added, "*** End Patch"]
        return script("apply_patch", "\n".join(patch), "text(result)")

    def shell(self, command: str) -> ToolUse:
        return script("exec_command", {"cmd": command, "login": False}, "text(result.output)")


def script(tool: str, argument: Json | str, show: str) -> ToolUse:
    """Codex's model reaches every tool from JavaScript, and sees only what that prints."""
    return ToolUse("exec", f"const result = await tools.{tool}({json.dumps(argument)}); {show};")
