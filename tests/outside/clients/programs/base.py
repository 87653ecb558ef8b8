import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from clients.apis.common import Json, ToolUse
from clients.moves import Call, Delegate, Shell, Write

KEY = "made-up-key"


class Program(ABC):
    executable: ClassVar[str]
    variables: ClassVar[dict[str, str]]
    # The member of the program's JSON output that names the conversation.
    id_member: ClassVar[str] = "session_id"
    has_sub_agents: ClassVar[bool] = False

    def __init__(self, home: Path, project: Path) -> None:
        self.home = home
        self.project = project

    @abstractmethod
    def set_up(self) -> None:
        """Points the client at the mock model, and trusts the project as its user would. Says nothing of the server."""

    @abstractmethod
    def arguments(self, prompt: str, resume: str | None) -> list[str]:
        """One headless turn. It may edit files and use the shell, but no flag allows the server's tools."""

    @abstractmethod
    def call(self, call: Call) -> ToolUse: ...

    @abstractmethod
    def write(self, path: Path, text: str) -> ToolUse: ...

    @abstractmethod
    def shell(self, command: str) -> ToolUse: ...

    def sub_agent(self, prompt: str) -> ToolUse:
        raise NotImplementedError(f"The agent starts no sub-agents in {self.executable}")

    def tool_uses(self, action: Call | Write | Shell | Delegate) -> list[ToolUse]:
        match action:
            case Call():
                return [self.call(action)]
            case Write(path, text):
                return [self.write(self.project / path, text)]
            case Shell(command):
                return [self.shell(command)]
            case Delegate(prompts):
                return [self.sub_agent(prompt) for prompt in prompts]

    def save(self, name: str, content: Json | str) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
