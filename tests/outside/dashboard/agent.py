"""An agent that does as the test says."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Takes a JSON-RPC request, and returns its response.
Transport = Callable[[dict[str, Any]], Any]


class Agent:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    def call(self, tool: str, **arguments: object) -> Any:
        call = {"name": tool, "arguments": arguments}
        result = self.transport({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})["result"]
        assert not result.get("isError"), result
        return result

    def start(self, workflow: str, request: str = "Round the total", **more: object) -> "Run":
        return Run(self, self.call("start_run", workflow=workflow, request=request, **more))

    def plan(self, request: str = "Round the total", summary: str = "One line.", plan: str = "# The plan") -> "Run":
        """A run of `change` that waits for its plan to be approved."""
        run = self.start("change", request)
        run.write("plan.md", plan)
        assert run.advance(summary=summary)["checkpoint"] == "approval"
        return run

    def build(self) -> "Run":
        """A run of `change` whose plan is approved."""
        run = self.plan()
        assert run.answer("approve")["activity"] == "build"
        return run


class Run:
    """A run, at the latest turn that its agent has."""

    def __init__(self, agent: Agent, reply: Any) -> None:
        self.agent = agent
        self.id: str = self.take(reply)["run"]
        self.path = f"/runs/{self.id}"

    def take(self, reply: Any) -> Any:
        self.turn, self.text = reply["_meta"]["turn"], "\n".join(block["text"] for block in reply["content"])
        return self.turn

    def cite(self, tool: str, **arguments: object) -> Any:
        return self.take(self.agent.call(tool, run=self.id, turn=self.turn["number"], **arguments))

    def advance(self, **outputs: object) -> Any:
        return self.cite("advance", outputs=outputs) if outputs else self.cite("advance")

    def answer(self, option: str, **more: object) -> Any:
        return self.cite("answer_checkpoint", option=option, **more)

    def status(self) -> Any:
        return json.loads(self.agent.call("run_status", run=self.id)["content"][0]["text"])

    def write(self, name: str, content: str) -> None:
        (Path(self.status()["variables"]["planning_folder_path"]) / name).write_text(content)
