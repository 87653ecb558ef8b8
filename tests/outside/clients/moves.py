"""What the scripted agent can do. In a command or an argument, `{run}` stands for the run's id."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Say:
    """Speaks to the user, which ends the client's turn unless a hook objects."""

    text: str


@dataclass(frozen=True)
class Call:
    """Calls one of the server's tools."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Write:
    """Creates a file with the client's own tool. The path starts at the project."""

    path: str
    text: str = "Written by the agent.\n"


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Delegate:
    """Starts a sub-agent for each prompt, all at once."""

    prompts: list[str]


@dataclass(frozen=True)
class Relay:
    """Answers the open question, whether or not the user has spoken."""

    option: str


@dataclass(frozen=True)
class FillContext:
    """Makes the next move claim a full context, so that the client compacts after it."""


@dataclass(frozen=True)
class Meanwhile:
    """Runs some of the test's own code while the client waits for the model."""

    action: Callable[[], object]


# What a client sees the model do.
Action = Say | Call | Write | Shell | Delegate
Move = Action | Relay | FillContext | Meanwhile
