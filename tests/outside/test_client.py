"""The official Python client takes a workflow to its end over both transports, on both protocol revisions."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pytest
from jsonschema import Draft7Validator
from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestFormParams, ElicitRequestParams, ElicitResult
from replica import Replica, environment
from replies import call, text, turn

STATE_SCHEMA = Path(__file__).parents[2] / "crates/workflow-server/schemas/state.schema.json"
MODES = {"2026-07-28": "auto", "2025-11-25": "legacy"}
NOTE = "Use the big board"

pytestmark = pytest.mark.anyio


@dataclass
class User:
    """Meets every form in the same way."""

    action: Literal["accept", "decline"]
    forms: list[ElicitRequestFormParams] = field(default_factory=list)

    async def __call__(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        assert isinstance(params, ElicitRequestFormParams)
        self.forms.append(params)
        if self.action == "decline":
            return ElicitResult(action="decline")
        return ElicitResult(action="accept", content={"option": "approve", "note": NOTE})


async def run_classic(client: Client, *, is_relayed: bool) -> None:
    index = json.loads(text(await call(client, "start_session", workflow_id="notice")))["session_index"]

    async def say(tool: str, **arguments: object) -> str:
        return text(await call(client, tool, session_index=index, **arguments))

    assert "initialActivity: draft" in await say("get_workflow")
    await say("next_activity", activity_id="draft")
    assert "Keep it to one line." in await say("get_activity", context_tokens=200_000, agent_id="w1")
    yielded = json.loads(await say("yield_checkpoint", checkpoint_id="approval"))
    if is_relayed:
        assert yielded["status"] == "yielded"
        assert "Post the notice?" in await say("present_checkpoint")
        await say("respond_checkpoint", option_id="approve", note=NOTE)
        await say("resume_checkpoint")
    else:
        assert (yielded["status"], yielded["resolved_option"], yielded["note"]) == ("replayed", "approve", NOTE)
    await say("next_activity", activity_id="post")
    assert "Pin it to the board." in await say("get_activity", context_tokens=200_000, agent_id="w1")
    await say("next_activity", activity_id="__terminal__")


async def run_guided(client: Client, *, is_relayed: bool) -> None:
    reply = await call(client, "start_run", workflow="notice", request="Announce the picnic")
    assert "Keep it to one line." in text(reply)
    run = turn(reply)["run"]
    reply = await call(client, "advance", run=run, turn=turn(reply)["number"], outputs={"notice_text": "Picnic"})
    if is_relayed:
        assert (turn(reply)["kind"], turn(reply)["options"]) == ("ask", ["approve", "drop"])
        number = turn(reply)["number"]
        reply = await call(client, "answer_checkpoint", run=run, turn=number, option="approve", note=NOTE)
    assert (turn(reply)["kind"], turn(reply)["activity"]) == ("work", "post")
    assert NOTE in text(reply)
    reply = await call(client, "advance", run=run, turn=turn(reply)["number"])
    assert (turn(reply)["kind"], turn(reply)["status"]) == ("done", "completed")


@pytest.mark.parametrize("action", [None, "accept", "decline"], ids=["no-forms", "accepted", "declined"])
@pytest.mark.parametrize("tools", ["classic", "guided"])
@pytest.mark.parametrize("revision", MODES)
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_completes_a_workflow(
    tmp_path: Path,
    start_replica: Callable[..., Replica],
    transport: str,
    revision: str,
    tools: str,
    action: Literal["accept", "decline"] | None,
) -> None:
    server: StdioServerParameters | str
    if transport == "http":
        server = f"http://{start_replica(WORKFLOW_TOOLS=tools).address}/mcp"
    else:
        variables = environment(tmp_path, WORKFLOW_TOOLS=tools)
        server = StdioServerParameters(command=os.environ["WORKFLOW_SERVER_BINARY"], env=variables)
    user = User(action) if action else None
    has_forms = (transport, revision) != ("http", "2025-11-25")
    is_relayed = action != "accept" or not has_forms
    async with Client(server, mode=MODES[revision], elicitation_callback=user) as client:
        assert client.protocol_version == revision
        assert len((await client.list_tools()).tools) == {"classic": 18, "guided": 6}[tools]
        await (run_classic if tools == "classic" else run_guided)(client, is_relayed=is_relayed)

    if user and not has_forms:
        assert not user.forms
    elif user:
        [form] = user.forms
        assert "Post the notice?" in form.message
        assert form.requested_schema["properties"]["option"]["enum"] == ["approve", "drop"]
    [saved] = tmp_path.rglob("session.json")
    session = json.loads(saved.read_text())
    assert (session["status"], session["completedActivities"]) == ("completed", ["draft", "post"])
    answer = session["checkpointResponses"]["draft-approval"]
    assert (answer["optionId"], answer["note"]) == ("approve", NOTE)
    assert answer["decidedBy"] == ("relayed" if is_relayed else "user")
    Draft7Validator(json.loads(STATE_SCHEMA.read_text())).validate(session)
