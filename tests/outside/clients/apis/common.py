"""A request and a reply, in no vendor's terms."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Json = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """A part of the conversation. A `message` is from the user, the client or a hook."""

    kind: Literal["message", "result", "model"]
    text: str = ""


@dataclass(frozen=True)
class Prompt:
    entries: list[Entry]
    has_tools: bool

    def split(self) -> tuple[list[Entry], list[Entry]]:
        """The history up to where the model last spoke, and the news since."""
        end = max((index + 1 for index, entry in enumerate(self.entries) if entry.kind == "model"), default=0)
        return self.entries[:end], self.entries[end:]


@dataclass(frozen=True)
class ToolUse:
    name: str
    # Text is the input of a free-form tool.
    arguments: Json | str


# Words for the user, or tools to use at once.
Reply = str | list[ToolUse]


class Api(Protocol):
    def read(self, body: Json) -> Prompt: ...

    def stream(self, body: Json, reply: Reply, tokens: int) -> Iterable[Json]: ...


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def text_of(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)
