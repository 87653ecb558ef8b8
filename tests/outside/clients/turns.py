"""Reads a turn from its text, as a model must: clients do not pass on `_meta`."""

import json
import re
from dataclasses import dataclass
from typing import Any

from clients.moves import Call

HEADING = re.compile(r"Run (\w+), turn (\d+): (work|ask|dispatch|stop|done)\b")
BLANK = re.compile(r'"([\w.-]+)":<(\w+)[^>]*>')
# Empty lists leave out the steps that only open questions and findings lead to.
BY_TYPE: dict[str, Any] = {"string": "Some text.", "array": [], "boolean": False, "number": 0, "object": {}}


@dataclass(frozen=True)
class Turn:
    run: str
    number: int
    kind: str
    text: str

    @staticmethod
    def find(text: str) -> "Turn | None":
        heading = HEADING.search(text)
        return Turn(heading[1], int(heading[2]), heading[3], text[heading.start() :]) if heading else None

    @property
    def steps(self) -> list[str]:
        return re.findall(r"^# ([a-z][\w-]*)$", self.text, re.MULTILINE)

    @property
    def documents(self) -> list[str]:
        lines = re.findall(r"^Write (\S+/.*)$", self.text, re.MULTILINE)
        return [path for line in lines for path in re.findall(r"\S+/[^\s,]+", line)]

    @property
    def worker_prompts(self) -> list[str]:
        return re.findall(r"with exactly this prompt:\n(.+)", self.text)


def quoted_call(text: str, tool: str, outputs: dict[str, Any]) -> Call:
    """The last call of `tool` that the text spells out, with its blanks filled in from `outputs` or by type."""

    def fill(blank: re.Match[str]) -> str:
        name, kind = blank.groups()
        return f'"{name}":{json.dumps(outputs[name] if name in outputs else BY_TYPE[kind])}'

    start = text.rindex(f"{tool} {{") + len(tool) + 1
    arguments, _ = json.JSONDecoder().raw_decode(BLANK.sub(fill, text[start:]))
    return Call(tool, arguments)
