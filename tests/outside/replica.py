"""The real binary serving HTTP on a free loopback port."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

WORKFLOWS = Path(__file__).parent / "workflows"
# Only a failing test waits this long.
PATIENCE_SECONDS = 60


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def environment(workspace: Path, **more: str) -> dict[str, str]:
    """Servers with the same workspace share their runs and their key."""
    return {
        "WORKFLOW_WORKSPACE": str(workspace),
        "WORKFLOW_DIR": str(WORKFLOWS),
        "WORKFLOW_SERVER_STATE_DIR": str(workspace / "state"),
        "MIN_CHECKPOINT_RESPONSE_SECONDS": "0",
        **more,
    }


class CallError(Exception):
    """A tool's result with `isError`."""


class Replica:
    def __init__(self, workspace: Path, *flags: str, **variables: str) -> None:
        command = [os.environ["WORKFLOW_SERVER_BINARY"], "--transport", "http", "--port", "auto", *flags]
        with NamedTemporaryFile(dir=workspace, suffix=".log", delete=False) as log:
            self.log = Path(log.name)
            self.process = subprocess.Popen(command, env=environment(workspace, **variables), stderr=log)

    @property
    def address(self) -> str:
        until(lambda: self.logged("listening"))
        return str(self.logged("listening")[0]["address"])

    def logged(self, message: str) -> list[Any]:
        whole_lines = self.log.read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if f'"message":"{message}"' in line]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def request(address: str, path: str, body: object = None) -> tuple[int, Any]:
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    connection = HTTPConnection(address, timeout=PATIENCE_SECONDS)
    try:
        connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


def call(address: str, tool: str, **arguments: object) -> Any:
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    result = request(address, "/mcp", message)[1]["result"]
    if result.get("isError"):
        raise CallError(result["content"][0]["text"])
    return result
