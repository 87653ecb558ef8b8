"""A git checkout with workflows, and the state that its servers keep outside it."""

import os
import shutil
import subprocess
from pathlib import Path

WORKFLOWS = Path(__file__).parent / "workflows"


class Project:
    def __init__(self, home: Path) -> None:
        self.home, self.root = home, home / "shop"
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "TZ": "UTC",
            "WORKFLOW_WORKSPACE": str(self.root),
            "WORKFLOW_DIR": "",
            "WORKFLOW_SERVER_STATE_DIR": str(home / "state"),
            "WORKFLOW_SERVER_KEY_DIR": str(home / "key"),
            "MIN_CHECKPOINT_RESPONSE_SECONDS": "0",
        }
        shutil.copytree(WORKFLOWS, self.root / "workflows")
        self.write("till.py", "def total(prices):\n    return sum(prices)\n")
        self.write("tests.sh", "echo All passed\n")
        self.write(".gitignore", "*.env\n")
        self.git("init")
        self.commit()

    def write(self, name: str, content: str | bytes) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self) -> None:
        self.git("add", "--all")
        self.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", "Begin")

    def git(self, *arguments: str) -> None:
        subprocess.run(["git", *arguments], cwd=self.root, env=self.variables, check=True, capture_output=True)

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        command = [os.environ["WORKFLOW_SERVER_BINARY"], *arguments]
        return subprocess.Popen(command, env=self.variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, *arguments: str) -> str:
        command = [os.environ["WORKFLOW_SERVER_BINARY"], *arguments]
        return subprocess.run(command, env=self.variables, check=True, stdout=subprocess.PIPE, text=True).stdout
