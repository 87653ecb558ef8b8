from pathlib import Path
from typing import ClassVar

from clients.apis.common import ToolUse
from clients.moves import Call
from clients.programs.base import KEY, Program
from clients.sandbox import MODEL_URL


class ClaudeCode(Program):
    executable = "claude"
    has_sub_agents = True
    variables: ClassVar = {
        "ANTHROPIC_BASE_URL": MODEL_URL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }

    def set_up(self) -> None:
        trusted = {str(self.project): {"hasTrustDialogAccepted": True}}
        self.save(".claude.json", {"hasCompletedOnboarding": True, "projects": trusted})

    def arguments(self, prompt: str, resume: str | None) -> list[str]:
        permissions = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
        return ["-p", prompt, "--output-format", "json", *permissions, *(["--resume", resume] if resume else [])]

    def call(self, call: Call) -> ToolUse:
        return ToolUse(f"mcp__workflow-server__{call.tool}", call.arguments)

    def write(self, path: Path, text: str) -> ToolUse:
        return ToolUse("Write", {"file_path": str(path), "content": text})

    def shell(self, command: str) -> ToolUse:
        return ToolUse("Bash", {"command": command})

    def sub_agent(self, prompt: str) -> ToolUse:
        return ToolUse("Agent", {"description": "Work on the run", "prompt": prompt, "run_in_background": False})
