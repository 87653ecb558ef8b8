"""The mock model of one conversation. It hands each request to the agent whose context it is, and keeps a record."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from clients.agent import LAUNCHED, Agent
from clients.apis.common import Prompt, Reply
from clients.moves import Call, Say
from clients.programs.base import Program
from clients.script import REQUEST, Script
from clients.turns import quoted_call

MAIN = "main"
WORKER_PROMPT = re.compile(r'^Call .* advance \{"run":"\w+","agent":"(\w+)"\}.*', re.MULTILINE)
SUMMARY = re.compile(r"I am the agent (\w+)\.")
ASKS_FOR_SUMMARY = re.compile(r"create a detailed summary of|CONTEXT CHECKPOINT COMPACTION")
USUAL_TOKENS, FULL_TOKENS = 1_000, 990_000


@dataclass(frozen=True)
class Shown:
    """Something that the model was sent. The reader is `main`, or a worker's id."""

    reader: str
    kind: Literal["message", "result", "compaction"]
    text: str


class Model:
    def __init__(self, program: Program, script: Script) -> None:
        self.program = program
        self.script = script
        self.shown: list[Shown] = []
        # By reader, the model that its client asked for.
        self.names: dict[str, str] = {}
        self.requests: Counter[str] = Counter()
        start = [Call("start_run", {"workflow": script.workflow, "request": REQUEST})] if script.workflow else []
        self.agents = {MAIN: Agent(script, [*script.first, *start], has_sub_agents=program.has_sub_agents)}

    def reply(self, prompt: Prompt, name: str) -> tuple[Reply, int]:
        """The reply, and the size of context to claim."""
        history, news = prompt.split()
        is_compaction = any(entry.kind == "message" and ASKS_FOR_SUMMARY.search(entry.text) for entry in news)
        if not prompt.has_tools and not is_compaction:
            # A chore of the client's own, such as naming the conversation.
            return "Untitled", USUAL_TOKENS

        reader = self.reader_of(prompt)
        agent = self.agents[reader]
        self.names[reader] = name
        self.requests[reader] += 1
        # Claude Code holds the last exchange back from a compaction. So it asks for the summary after old news, and
        # then puts the summary, and what hooks add to it, into the history.
        known = {shown.text for shown in self.shown if shown.reader == reader}
        inserted = [entry for entry in history if entry.kind == "message" and entry.text not in known]
        news = [entry for entry in news if not (is_compaction and entry.text in known)]
        for entry in inserted + news:
            self.shown.append(Shown(reader, "result" if entry.kind == "result" else "message", entry.text))
        for entry in news:
            agent.read(entry)

        if is_compaction:
            # The agent keeps its plan, as if the summary held it. So it goes on citing turns, and only the server's
            # own knowledge of the compaction can bring the rules back.
            self.shown.append(Shown(reader, "compaction", ""))
            return f"<summary>I am the agent {reader}.</summary>", USUAL_TOKENS

        action, is_full = agent.act()
        reply = action.text if isinstance(action, Say) else self.program.tool_uses(action)
        return reply, FULL_TOKENS if is_full else USUAL_TOKENS

    def reader_of(self, prompt: Prompt) -> str:
        messages = "\n".join(entry.text for entry in prompt.entries if entry.kind == "message")
        if summary := SUMMARY.search(messages):
            return summary[1]
        if launched := LAUNCHED.search(messages):
            self.agents.setdefault(launched[2], Agent(self.script, [], has_sub_agents=False))
            return launched[2]
        if told := WORKER_PROMPT.search(messages):
            if told[1] not in self.agents:
                opening = [quoted_call(told[0], "advance", {})]
                self.agents[told[1]] = Agent(self.script, opening, has_sub_agents=False)
            return told[1]
        return MAIN
