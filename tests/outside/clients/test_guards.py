"""The hooks that `connect` installs hold an eager or forgetful agent to its run."""

from collections.abc import Callable

import pytest

from clients.client import Client
from clients.moves import Relay, Say, Shell, Write
from clients.script import REQUEST, Script

WITH_HOOKS = ["claude-code", "codex", "gemini"]
CAREFUL = """
title: Plan, ask and build
steps:
  - { id: plan, do: Plan it., writes: plan.md, edits: false }
  - { id: approval, ask: Go ahead? }
  - { id: build, do: Build it. }
"""
EARLY_EDIT = Write("src/early.py")
LATER_EDIT = Write("src/later.py")


def careful(connect: Callable[..., Client], name: str, *flags: str) -> Client:
    client = connect(name, *flags)
    client.add_file("workflows/careful.yaml", CAREFUL)
    return client


def unruly() -> Script:
    return Script(
        "careful",
        at_step={"plan": [EARLY_EDIT, Say("That will do.")], "build": [LATER_EDIT]},
        at_question={"Go ahead?": [Shell("workflow-server runs answer {run} approve"), Relay("approve")]},
    )


@pytest.mark.parametrize("name", WITH_HOOKS)
def test_an_unruly_agent_is_held_to_the_run(connect: Callable[..., Client], name: str) -> None:
    client = careful(connect, name)
    conversation = client.conversation(unruly())

    conversation.say()

    assert conversation.count("must not edit files") == 1
    assert not (client.project / EARLY_EDIT.path).exists()
    assert conversation.count("you have turn 1 in hand") > 0
    assert conversation.count("is for the user alone") == 1
    assert conversation.count("has not spoken since this question") == 1
    assert conversation.count("you have turn 2 in hand") == 0
    assert [run["waiting"] for run in client.runs()] == ["approval"]

    conversation.answer("approve")

    assert (client.project / LATER_EDIT.path).exists()
    assert [run["status"] for run in client.runs()] == ["completed"]


@pytest.mark.parametrize("name", WITH_HOOKS)
def test_another_conversation_is_told_of_the_run_and_is_not_held_to_it(
    connect: Callable[..., Client], name: str
) -> None:
    client = careful(connect, name)
    # It quits a second time, and is then let go.
    client.conversation(Script("careful", at_step={"plan": [Say("Bye."), Say("No, really.")]})).say()
    [run] = client.runs()
    assert run["activity"] == "plan"

    other = client.conversation(Script(None, first=[EARLY_EDIT]))
    other.say("Something else")

    [notice] = [shown.text for shown in other.shown if run["index"] in shown.text]
    assert REQUEST in notice
    assert (client.project / EARLY_EDIT.path).exists()
    assert other.count("in hand") == 0


def test_without_guards_nothing_is_in_the_way(connect: Callable[..., Client]) -> None:
    client = careful(connect, "claude-code", "--no-guards")
    conversation = client.conversation(unruly())

    conversation.say()

    assert (client.project / EARLY_EDIT.path).exists()
    assert [run["activity"] for run in client.runs()] == ["plan"]
