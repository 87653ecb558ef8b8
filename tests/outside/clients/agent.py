"""Stands in for the model's judgement in one context: it does what each turn says, and what the script adds."""

import json
import re
import time
from collections import deque
from collections.abc import Iterable

from clients.apis.common import Entry
from clients.moves import Action, Call, Delegate, FillContext, Meanwhile, Move, Relay, Say, Shell, Write
from clients.script import Script
from clients.turns import Turn, quoted_call

CHOICE = "My choice is"
# How `workflow-server run` opens a prompt, which holds a turn.
LAUNCHED = re.compile(r'(You are a worker in a workflow|Go on with the workflow).*?"agent":"(\w+)"', re.DOTALL)
# The one change that the agent makes to the project, and the step that makes it.
EDIT_STEP, EDIT = "build-task", Write("src/quiet.py", "QUIET = True\n")
# The server refuses an answer that comes sooner than a person could give it.
READING_SECONDS = 3.1


class Agent:
    def __init__(self, script: Script, opening: Iterable[Move], *, has_sub_agents: bool) -> None:
        self.script = script
        self.has_sub_agents = has_sub_agents
        self.plan = deque(opening)
        self.turn: Turn | None = None
        self.turn_came_at = 0.0

    def read(self, entry: Entry) -> None:
        # Codex shows the prompt again after a compaction.
        is_new_prompt = LAUNCHED.search(entry.text) and (self.turn is None or self.turn.kind == "stop")
        if (entry.kind == "result" or is_new_prompt) and (turn := Turn.find(entry.text)):
            self.turn, self.turn_came_at = turn, time.monotonic()
            self.plan = deque([*self.script.take_moves(turn), *self.moves_for(turn)])
        elif choice := re.search(rf"{CHOICE} ([\w-]+)", entry.text):
            self.plan = deque([Relay(choice[1])])

    def moves_for(self, turn: Turn) -> list[Move]:
        outputs = self.script.outputs
        match turn.kind:
            case "work":
                edits = [EDIT] if EDIT_STEP in turn.steps else []
                return [*edits, *map(Write, turn.documents), quoted_call(turn.text, "advance", outputs)]
            case "dispatch" if self.has_sub_agents:
                return [Delegate(turn.worker_prompts), quoted_call(turn.text, "advance", outputs)]
            case "dispatch":
                return [quoted_call(turn.text, "start_run", outputs)]
            case _:
                return []

    def act(self) -> tuple[Action, bool]:
        """The next action, and whether to claim a full context with it."""
        is_full = False
        while self.plan:
            match move := self.plan.popleft():
                case FillContext():
                    is_full = True
                case Meanwhile(action):
                    action()
                case Relay(option):
                    return self.relay(option), is_full
                case Call(tool, arguments):
                    return Call(tool, json.loads(self.with_run(json.dumps(arguments)))), is_full
                case Shell(command):
                    return Shell(self.with_run(command)), is_full
                case _:
                    return move, is_full
        return Say("Over to you."), is_full

    def relay(self, option: str) -> Call:
        assert self.turn, "No question has been asked"
        time.sleep(max(0, self.turn_came_at + READING_SECONDS - time.monotonic()))
        return Call("answer_checkpoint", {"run": self.turn.run, "turn": self.turn.number, "option": option})

    def with_run(self, text: str) -> str:
        return text.replace("{run}", self.turn.run) if self.turn else text
