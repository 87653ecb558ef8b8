"""A user's conversation with a client. Each message is one headless launch, which resumes the one before."""

import re

from clients.agent import CHOICE
from clients.endpoint import serving
from clients.model import MAIN, Model, Shown
from clients.programs.base import Program
from clients.sandbox import Sandbox
from clients.script import REQUEST, Script
from clients.turns import Turn


class Conversation:
    def __init__(self, sandbox: Sandbox, program: Program, script: Script) -> None:
        self.sandbox = sandbox
        self.program = program
        self.model = Model(program, script)
        self.id: str | None = None

    @property
    def shown(self) -> list[Shown]:
        """Every message and tool result that the model was sent, in order. System prompts are left out."""
        return self.model.shown

    @property
    def turn(self) -> Turn:
        """The latest turn that the main agent was shown."""
        turn = self.model.agents[MAIN].turn
        assert turn, "The agent was shown no turn"
        return turn

    def turns(self, reader: str = MAIN) -> list[Turn]:
        results = [shown.text for shown in self.shown if (shown.reader, shown.kind) == (reader, "result")]
        return [turn for text in results if (turn := Turn.find(text))]

    def count(self, words: str) -> int:
        """How many of the things shown hold these words."""
        return sum(words in shown.text for shown in self.shown)

    def say(self, prompt: str = f"Run the workflow: {REQUEST}") -> None:
        """Returns when the client hands the conversation back."""
        already_shown = len(self.shown)
        command = [self.program.executable, *self.program.arguments(prompt, self.id)]
        try:
            output = self.sandbox.launch(
                command, self.program.variables, lambda listener: serving(self.model, listener, self.sandbox.log)
            )
        finally:
            # pytest shows this if the test fails.
            for shown in self.shown[already_shown:]:
                print(f"--- {shown.reader}, {shown.kind}\n{shown.text[:600]}")
        named = re.search(rf'"{self.program.id_member}":\s*"([^"]+)"', output)
        assert named, output
        self.id = named[1]

    def answer(self, option: str) -> None:
        assert self.turn.kind == "ask", self.turn.text
        self.say(f"{CHOICE} {option}")
