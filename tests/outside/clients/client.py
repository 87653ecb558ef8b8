"""One client, set up for one small git project."""

import json
from pathlib import Path
from typing import Any

from clients.agent import EDIT
from clients.conversation import Conversation
from clients.programs import PROGRAMS
from clients.sandbox import Sandbox
from clients.script import Script

# The checks pass only once the agent's edit has really been made.
FILES = {
    "src/main.py": 'print("Hello")\n',
    "workflow-server.toml": f'[commands]\nchecks = "test -s {EDIT.path}"\n',
}


class Client:
    def __init__(self, root: Path, name: str) -> None:
        self.sandbox = Sandbox(root, PROGRAMS[name].executable)
        self.project = self.sandbox.project
        self.program = PROGRAMS[name](self.sandbox.home, self.project)
        self.program.set_up()
        for path, text in FILES.items():
            self.add_file(path, text)
        self.sandbox.type("git", "init", "--quiet")
        self.sandbox.type("git", "add", ".")
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        self.sandbox.type("git", *author, "commit", "--quiet", "--message", "Begin")

    def add_file(self, path: str, text: str) -> None:
        (self.project / path).parent.mkdir(parents=True, exist_ok=True)
        (self.project / path).write_text(text)

    def server(self, *arguments: str) -> str:
        """Runs `workflow-server` in the user's own terminal."""
        return self.sandbox.type("workflow-server", *arguments)

    def runs(self) -> Any:
        return json.loads(self.server("runs", "list", "--json"))["runs"]

    def conversation(self, script: Script | None = None) -> Conversation:
        return Conversation(self.sandbox, self.program, script or Script())
