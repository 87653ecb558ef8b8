"""After nothing but `connect`, real clients take workflows to their end."""

from collections.abc import Callable
from threading import Barrier

import pytest

from clients.agent import EDIT
from clients.client import Client
from clients.moves import FillContext, Meanwhile
from clients.notes import NOTES, RULE
from clients.programs import PROGRAMS
from clients.script import Script

SURVEY = """
title: Survey the project
steps:
  - id: look
    parallel:
      - { id: code, do: Describe the code., writes: code.md }
      - { id: docs, do: Describe the docs., writes: docs.md }
"""


def documents(client: Client) -> set[str]:
    return {path.name for path in client.project.glob(".engineering/artifacts/planning/*/*.md")}


def statuses(client: Client) -> list[str]:
    return [run["status"] for run in client.runs()]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_client_completes_implement(connect: Callable[..., Client], name: str) -> None:
    client = connect(name)
    conversation = client.conversation()

    conversation.say()
    assert "Build it?" in conversation.turn.text
    assert not (client.project / EDIT.path).exists()

    conversation.answer("approve")
    assert f"`test -s {EDIT.path}` passed" in conversation.turn.text

    conversation.answer("keep")
    assert conversation.turn.kind == "done"
    assert statuses(client) == ["completed"]
    assert documents(client) >= {"brief.md", "plan.md", "review.md", "handover.md"}
    assert (client.project / EDIT.path).read_text() == EDIT.text
    reviewer = "w1" if client.program.has_sub_agents else "main"
    assert any("review" in turn.steps for turn in conversation.turns(reviewer))


def test_claude_code_works_on_parallel_steps_at_once(connect: Callable[..., Client]) -> None:
    client = connect("claude-code")
    client.add_file("workflows/survey.yaml", SURVEY)
    # Neither worker can go on until the other holds its step too.
    meet = Meanwhile(Barrier(2, timeout=60).wait)
    conversation = client.conversation(Script("survey", at_step={"code": [meet], "docs": [meet]}))

    conversation.say()

    assert [conversation.turns(worker)[0].steps for worker in ("w1", "w2")] == [["code"], ["docs"]]
    assert [turn.kind for turn in conversation.turns()] == ["dispatch", "done"]
    assert documents(client) >= {"code.md", "docs.md"}
    assert statuses(client) == ["completed"]


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_the_rules_are_sent_again_after_compaction(connect: Callable[..., Client], name: str) -> None:
    client = connect(name)
    client.add_file("workflows/notes.yaml", NOTES)
    conversation = client.conversation(Script("notes", at_step={"second": [FillContext()]}))

    conversation.say()

    assert [shown.kind for shown in conversation.shown].count("compaction") == 1
    assert statuses(client) == ["completed"]
    assert [turn.steps for turn in conversation.turns() if RULE in turn.text] == [["first"], ["third"]]
