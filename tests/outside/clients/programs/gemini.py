from pathlib import Path
from typing import ClassVar

from clients.apis.common import ToolUse
from clients.moves import Call
from clients.programs.base import KEY, Program
from clients.sandbox import MODEL_URL

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    # With no model named, Gemini CLI first asks one to choose.
    "model": {"name": "gemini-3.1-pro-preview"},
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
}


class Gemini(Program):
    executable = "gemini"
    variables: ClassVar = {
        "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
        "GEMINI_API_KEY": KEY,
        # Otherwise it starts twice, the second time with a larger heap.
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }

    def set_up(self) -> None:
        self.save(".gemini/settings.json", SETTINGS)
        self.save(".gemini/trustedFolders.json", {str(self.project): "TRUST_FOLDER"})

    def arguments(self, prompt: str, resume: str | None) -> list[str]:
        permissions = ["--approval-mode", "auto_edit", "--allowed-tools", "run_shell_command"]
        return ["-p", prompt, "--output-format", "json", *permissions, *(["--resume", resume] if resume else [])]

    def call(self, call: Call) -> ToolUse:
        return ToolUse(f"mcp_workflow-server_{call.tool}", call.arguments)

    def write(self, path: Path, text: str) -> ToolUse:
        return ToolUse("write_file", {"file_path": str(path), "content": text})

    def shell(self, command: str) -> ToolUse:
        return ToolUse("run_shell_command", {"command": command})
