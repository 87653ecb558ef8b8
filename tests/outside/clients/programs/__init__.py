"""What differs between clients: their settings, their command lines and the names of their tools."""

from clients.programs.base import Program
from clients.programs.claude_code import ClaudeCode
from clients.programs.codex import Codex
from clients.programs.gemini import Gemini
from clients.programs.opencode import Opencode

# By the name that `workflow-server connect` takes.
PROGRAMS: dict[str, type[Program]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "gemini": Gemini,
    "opencode": Opencode,
}
