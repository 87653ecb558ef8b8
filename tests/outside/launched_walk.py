"""Plays a recorded walk of the reference corpus through `workflow-server run`, and counts its calls.

python launched_walk.py SHARED_DIR SERVER_BINARY
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from guided_walk import GuidedWalk

# Each worker's process hands its prompt over, and lives until this one has done its turns.
AGENT = 'cat >~/prompt; echo "$WORKFLOW_MCP_CONFIG" >~/ready; read _ <~/done'


class LaunchedWalk(GuidedWalk):
    def play(self, binary: str) -> str:
        self.calls: Counter[str] = Counter()
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as workers:
            self.home = Path(scratch)
            for pipe in ("ready", "done"):
                os.mkfifo(self.home / pipe)
            env = {
                "HOME": scratch,
                "PATH": "/usr/bin:/bin",
                "WORKFLOW_WORKSPACE": scratch,
                "WORKFLOW_DIR": str(self.corpus),
            }
            command = [binary, "run", self.walk["workflow"], "x", "--json", "--wait", "--max-minutes", "5"]
            shifts = []
            with subprocess.Popen([*command, "--agent-command", AGENT], env=env, stdout=subprocess.PIPE) as launcher:
                for event in map(json.loads, launcher.stdout or []):
                    if event["event"] == "worker_started":
                        self.resumes += event["resumed"]
                        shifts.append(workers.submit(self.stand_in, event["agent"]))
                    elif event["event"] == "worker_lost":
                        launcher.terminate()
                    elif event["event"] == "asked":
                        choice = self.choose([option["id"] for option in event["options"]])
                        answer = [binary, "runs", "answer", event["session"], choice]
                        subprocess.run(answer, env=env, check=True, capture_output=True)
            for shift in shifts:
                shift.result()
            return str(event["status"])

    def stand_in(self, agent: str) -> None:
        entry = json.loads(Path((self.home / "ready").read_text().strip()).read_text())["mcpServers"]["workflow-server"]
        try:
            prompt = (self.home / "prompt").read_text()
            self.prompts[agent] = prompt
            command = ["env", *map("=".join, entry["env"].items()), entry["command"], *entry["args"]]
            with self.client.Server(command, self.corpus) as self.server:
                turn = turn_in(prompt)
                self.work(turn["run"], agent, turn, prompt)
        finally:
            (self.home / "done").write_text("\n")

    def call(self, reader: str, tool: str, **arguments: Any) -> tuple[dict[str, Any], str]:
        self.calls["report" if "outputs" in arguments else tool] += 1
        return super().call(reader, tool, **arguments)


def turn_in(prompt: str) -> dict[str, Any]:
    """What `_meta.turn` would have said."""
    [(run, number)] = re.findall(r"^Run (\w+), turn (\d+): work$", prompt, re.MULTILINE)
    [activity] = re.findall(r"^# activity ([\w-]+)", prompt, re.MULTILINE)
    offers = "".join(re.findall(r"^material .* needs it:(.*)$", prompt, re.MULTILINE))
    return {
        "run": run,
        "number": int(number),
        "kind": "work",
        "activity": activity,
        "expects": re.findall(r'"(\w+)":<\w+>', prompt.splitlines()[-1]),
        "material": re.findall(r" (\S+) \(", offers),
    }


if __name__ == "__main__":
    played = LaunchedWalk(Path(sys.argv[1]).resolve(), str(Path(sys.argv[2]).resolve()))
    print(json.dumps(played.figures() | {"calls by purpose": played.calls}, indent=1))
