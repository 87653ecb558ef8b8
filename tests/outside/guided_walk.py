"""Plays a recorded walk of the reference corpus as a delegated guided run, and prices it.

python guided_walk.py SHARED_DIR SERVER_BINARY [TRANSCRIPT]
"""

import importlib
import json
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

PLACEHOLDERS: dict[str, Any] = {"string": "x", "number": 1, "array": [{"id": "one"}], "object": {}}
# What the recorded run's agents found, where the walk's own `variables_changed` does not say.
FINDINGS: dict[str, Any] = {"implementation_plan": {"tasks": [{"id": "one", "description": "x", "crate": "x"}]}}


class GuidedWalk:
    """One run: checkpoints are answered in forms, each loop has one item, and every resource on offer is read."""

    def __init__(self, shared: Path, binary: str, walk_name: str = "work-package-short") -> None:
        sys.path.insert(0, str(shared / "bench"))
        self.prose = importlib.import_module("prose")
        self.corpus = shared / "corpus"
        self.walk = json.loads((shared / "bench" / "walks" / f"{walk_name}.json").read_text())
        steps = [step for visit in self.walk["visits"] for step in visit["steps"]]
        self.choices = [step["option"] for step in steps if step["kind"] == "checkpoint"]
        self.received: dict[str, list[str]] = defaultdict(list)
        # First turns that came with no call.
        self.prompts: dict[str, str] = {}
        self.transcript: list[str] = []
        self.advance_seconds: list[float] = []
        self.workers_by_activity: dict[str, set[str]] = {}
        self.resumes = 0
        self.client = importlib.import_module("mcp_stdio")
        self.status = self.play(binary)

    def play(self, binary: str) -> str:
        with self.client.Server([binary, "--tools=guided"], self.corpus, on_elicit=self.answer) as self.server:
            return self.coordinate()

    def choose(self, options: list[str]) -> str:
        return next((choice for choice in self.choices if choice in options), options[0])

    def answer(self, form: dict[str, Any]) -> dict[str, Any]:
        options = form["requestedSchema"]["properties"]["option"]["enum"]
        return {"action": "accept", "content": {"option": self.choose(options)}}

    def call(self, reader: str, tool: str, **arguments: Any) -> tuple[dict[str, Any], str]:
        """The turn and the text of a call, with all its pages."""
        pages: list[Any] = []
        while not pages or "cursor" in arguments:
            reply = self.server.call(tool, **arguments)
            assert not reply.is_error, reply.text
            pages.append(reply)
            self.received[reader].append(reply.text)
            self.transcript.append(f"===== {reader} {tool}\n{reply.text}")
            if tool == "advance":
                self.advance_seconds.append(reply.seconds)
            arguments.pop("cursor", None)
            arguments |= {"cursor": reply.meta["next_cursor"]} if "next_cursor" in reply.meta else {}
        return pages[0].meta.get("turn", {}), pages[-1].text

    def coordinate(self) -> str:
        turn, _ = self.call("coordinator", "start_run", workflow=self.walk["workflow"], request="x", delegate=True)
        while turn["kind"] == "dispatch":
            self.resumes += turn["resume"]
            run, agent = turn["run"], turn["agent"]
            self.work(run, agent, *self.call(agent, "advance", run=run, agent=agent))
            turn, _ = self.call("coordinator", "advance", run=turn["run"], turn=turn["number"])
        return str(turn["status"])

    def work(self, run: str, agent: str, turn: dict[str, Any], text: str) -> None:
        while turn["kind"] == "work":
            self.workers_by_activity.setdefault(turn["activity"], set()).add(agent)
            if resources := [name for name in turn["material"] if self.is_resource(name)]:
                self.call(agent, "fetch_material", run=run, agent=agent, ids=resources, whole=True)
            outputs = {name: self.output(turn["activity"], name, text) for name in turn["expects"]}
            turn, text = self.call(agent, "advance", run=run, agent=agent, turn=turn["number"], outputs=outputs)

    def is_resource(self, name: str) -> bool:
        """The recorded run read every resource that its steps link to, and no technique but their own."""
        home, _, stem = name.partition("#")[0].rpartition("/")
        return any((self.corpus / (home or self.walk["workflow"])).glob(f"resources/{stem}.md"))

    def output(self, activity: str, name: str, text: str) -> Any:
        """What the recorded run had; else a placeholder, but a flag keeps its default."""
        visit = next(visit for visit in self.walk["visits"] if visit["activity"] == activity)
        declared = re.search(rf'"{name}":<(\w+)>', text)
        assert declared, text
        return visit["variables_changed"].get(name, FINDINGS.get(name, PLACEHOLDERS.get(declared[1])))

    def missing_lines(self) -> list[str]:
        """Lines of the techniques of the steps that ran, which the recorded run needed and their worker never got."""
        missing = []
        for visit in self.walk["visits"]:
            workers = self.workers_by_activity.get(visit["activity"], set())
            text = " ".join(
                reply for worker in workers for reply in [self.prompts.get(worker, ""), *self.received[worker]]
            )
            held = self.prose.letters(text)
            for path, numbers in visit["needs"].items():
                name = path.split("/techniques/")[-1].removesuffix(".md").removesuffix("/TECHNIQUE").replace("/", "::")
                if re.search(rf"· technique (\S+::)?{re.escape(name)}\n", text):
                    lines = self.prose.prose_lines(self.corpus / path)
                    missing += [f"{path}:{n}" for n in numbers if self.prose.letters(lines[n]) not in held]
        return missing

    def figures(self) -> dict[str, Any]:
        replies = [reply for replies in self.received.values() for reply in replies]
        chars = sum(map(len, [*replies, *self.prompts.values()]))
        reference = self.walk["reference"]["batch"]
        return {
            "status": self.status,
            "chars": chars,
            "calls": len(replies),
            "text_ratio": round(chars / reference["chars"], 3),
            "call_ratio": round(len(replies) / reference["calls"], 3),
            "workers": len(self.received.keys() - {"coordinator"}),
            "resumes": self.resumes,
            "missing": len(self.missing_lines()),
            "median_advance_ms": round(statistics.median(self.advance_seconds) * 1000, 2),
        }


if __name__ == "__main__":
    played = GuidedWalk(Path(sys.argv[1]).resolve(), sys.argv[2])
    for transcript in sys.argv[3:]:
        Path(transcript).write_text("\n".join(played.transcript))
    print(json.dumps(played.figures() | {"path": list(played.workers_by_activity)}, indent=1))
