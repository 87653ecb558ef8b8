from pathlib import Path
from typing import ClassVar

from clients.apis.common import ToolUse
from clients.moves import Call
from clients.programs.base import KEY, Program
from clients.sandbox import MODEL_URL

MODEL = "claude-sonnet-4-5"
SETTINGS = {
    "model": f"anthropic/{MODEL}",
    "provider": {"anthropic": {"options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": KEY}, "models": {MODEL: {}}}},
    "autoupdate": False,
    "share": "disabled",
    # Snapshots run git several times for each tool call.
    "snapshot": False,
}


class Opencode(Program):
    executable = "opencode"
    id_member = "sessionID"
    variables: ClassVar = {
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
    }

    def set_up(self) -> None:
        self.save(".config/opencode/opencode.json", SETTINGS)

    def arguments(self, prompt: str, resume: str | None) -> list[str]:
        return ["run", "--format", "json", *(["--session", resume] if resume else []), prompt]

    def call(self, call: Call) -> ToolUse:
        return ToolUse(f"workflow-server_{call.tool}", call.arguments)

    def write(self, path: Path, text: str) -> ToolUse:
        return ToolUse("write", {"filePath": str(path), "content": text})

    def shell(self, command: str) -> ToolUse:
        return ToolUse("bash", {"command": command, "description": "Run a command"})
