"""What a test tells the agent to do, beyond following the run."""

from dataclasses import dataclass, field
from typing import Any

from clients.moves import Move
from clients.turns import Turn

REQUEST = "Add a --quiet flag"


@dataclass
class Script:
    """Each list of moves is played once, before whatever the agent would have done there."""

    # None makes a conversation that starts no run.
    workflow: str | None = "implement"
    first: list[Move] = field(default_factory=list)
    # By the step's id.
    at_step: dict[str, list[Move]] = field(default_factory=dict)
    # The same, but played each time.
    at_each_pass: dict[str, list[Move]] = field(default_factory=dict)
    # By some words of the question.
    at_question: dict[str, list[Move]] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=lambda: {"tasks": ["Parse the flag"]})
    # The status and the message with which the provider turns every request away.
    refusal: tuple[int, str] | None = None

    def take_moves(self, turn: Turn) -> list[Move]:
        if turn.kind == "ask":
            asked = [words for words in self.at_question if words in turn.text]
            return [move for words in asked for move in self.at_question.pop(words)]
        return [move for step in turn.steps for move in self.at_step.pop(step, []) + self.at_each_pass.get(step, [])]
