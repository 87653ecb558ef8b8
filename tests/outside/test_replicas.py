"""Replicas on PostgreSQL, with faults. These tests stop the cluster, so nothing else may use it meanwhile."""

import json
import os
import shlex
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from threading import Barrier, Event
from typing import Any

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitRequestParams, ElicitResult
from replica import PATIENCE_SECONDS, CallError, Replica, call, environment, request, until

RUNS = 100
MILESTONES = ["workflow_started", "activity_entered", "checkpoint_reached", "checkpoint_response", "workflow_completed"]


@contextmanager
def database_crashed() -> Iterator[None]:
    """Stops it with no checkpoint, so that it comes back through crash recovery."""
    control = shlex.split(os.environ["TEST_DATABASE_CONTROL"])
    subprocess.run([*control, "stop", "--mode", "immediate"], cwd="/", check=True)
    try:
        yield
    finally:
        subprocess.run([*control, "start"], cwd="/", check=True)


def is_ready(address: str) -> bool:
    return request(address, "/ready")[0] == 200


def turn(result: Any) -> Any:
    return result["_meta"]["turn"]


class Agent:
    """Sends each call to the next replica, and sends it again until one of them takes it."""

    def __init__(self, addresses: list[str], number: int) -> None:
        self.addresses, self.number, self.sent = addresses, number, number
        self.faults: Counter[str] = Counter()

    def call(self, tool: str, **arguments: object) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            self.sent += 1
            try:
                return turn(call(self.addresses[self.sent % len(self.addresses)], tool, **arguments))
            except (OSError, HTTPException):
                self.faults["replica"] += 1
            except CallError as error:
                if "cannot use the database" not in str(error):
                    raise
                self.faults["database"] += 1
            assert time.monotonic() < deadline, self.faults
            time.sleep(0.1)

    def run(self, all_started: Barrier, first_report: Event) -> str:
        now = self.call("start_run", workflow="notice", request=f"Notice {self.number}")
        run = str(now["run"])
        all_started.wait()
        now = self.call("advance", run=run, turn=now["number"], outputs={"notice_text": f"text {self.number}"})
        first_report.set()
        now = self.call("answer_checkpoint", run=run, turn=now["number"], option="approve", note=f"note {self.number}")
        assert self.call("advance", run=run, turn=now["number"])["status"] == "completed"
        return run


def test_runs_survive_a_killed_replica_and_a_database_crash(
    tmp_path: Path, start_replica: Callable[..., Replica], database: dict[str, str]
) -> None:
    doomed, survivor = start_replica(**database), start_replica(**database)
    addresses = [doomed.address, survivor.address]
    agents = [Agent(addresses, number) for number in range(RUNS)]
    all_started, first_report = Barrier(RUNS, timeout=PATIENCE_SECONDS), Event()
    with ThreadPoolExecutor(RUNS) as pool:
        running = [pool.submit(agent.run, all_started, first_report) for agent in agents]
        assert first_report.wait(PATIENCE_SECONDS)
        doomed.kill()
        with database_crashed():
            until(lambda: any(agent.faults["database"] for agent in agents))
            addresses[0] = start_replica(**database).address
        runs = [future.result() for future in running]
    assert any(agent.faults["replica"] for agent in agents)

    # A replica that saw none of it reads each run from the database.
    witness = start_replica(**database).address
    statuses = [json.loads(call(witness, "run_status", run=run)["content"][0]["text"]) for run in runs]
    saved = [json.loads(path.read_text()) for path in tmp_path.rglob("session.json")]
    histories = {session["sessionIndex"]: session["history"] for session in saved}
    assert sorted(histories) == sorted(runs)
    for number, status in enumerate(statuses):
        assert (status["status"], status["completed"]) == ("completed", ["draft", "post"])
        assert status["variables"]["notice_text"] == f"text {number}"
        assert [(one["option"], one["note"]) for one in status["decisions"]] == [("approve", f"note {number}")]
        milestones = [event["type"] for event in histories[status["run"]] if event["type"] in MILESTONES]
        assert milestones == [*MILESTONES[:4], "activity_entered", "workflow_completed"]


def test_a_replica_says_when_the_database_is_away_and_recovers(
    start_replica: Callable[..., Replica], database: dict[str, str]
) -> None:
    replica = start_replica(**database)
    now = turn(call(replica.address, "start_run", workflow="notice"))
    report = {"run": now["run"], "turn": now["number"], "outputs": {"notice_text": "Picnic"}}
    with database_crashed():
        latecomer = start_replica(**database)
        for address in [replica.address, latecomer.address]:
            with pytest.raises(CallError, match="cannot use the database"):
                call(address, "advance", **report)
            status, body = request(address, "/ready")
            assert (status, [name for name, passed in body["checks"].items() if not passed]) == (503, ["database"])
            assert request(address, "/health")[0] == 200
    assert is_ready(replica.address)
    assert is_ready(latecomer.address)
    assert turn(call(latecomer.address, "advance", **report))["kind"] == "ask"
    assert "cannot use the database" in replica.logged("not ready")[0]["reason"]


def test_a_replica_with_another_key_is_not_ready(
    tmp_path: Path, start_replica: Callable[..., Replica], database: dict[str, str]
) -> None:
    first = start_replica(**database).address
    run = turn(call(first, "start_run", workflow="notice"))["run"]
    (tmp_path / "secret").write_bytes(os.urandom(32))
    stranger = start_replica(**database, WORKFLOW_SERVER_KEY_DIR=str(tmp_path)).address
    status, body = request(stranger, "/ready")
    assert (status, body["checks"]["sessionKeyMatches"], body["checks"]["database"]) == (503, False, True)
    with pytest.raises(CallError, match="different signing key"):
        call(stranger, "run_status", run=run)
    assert is_ready(first)


def test_a_run_moves_from_sqlite_to_postgres_and_back(
    tmp_path: Path, start_replica: Callable[..., Replica], database: dict[str, str]
) -> None:
    def move(run: str, source: str, target: str) -> None:
        command = [os.environ["WORKFLOW_SERVER_BINARY"], "runs", "move", run, "--database", source, "--to", target]
        subprocess.run(command, env=environment(tmp_path), check=True)
        # Otherwise the run could come in through its folder.
        shutil.rmtree(tmp_path / ".engineering")

    [postgres], first, last = database.values(), str(tmp_path / "first.sqlite"), str(tmp_path / "last.sqlite")
    now = turn(call(start_replica(WORKFLOW_SERVER_DATABASE_URL=first).address, "start_run", workflow="notice"))
    run = now["run"]
    move(run, first, postgres)
    report = {"run": run, "turn": now["number"], "outputs": {"notice_text": "Picnic"}}
    now = turn(call(start_replica(**database).address, "advance", **report))
    move(run, postgres, last)
    back = start_replica(WORKFLOW_SERVER_DATABASE_URL=last).address
    assert turn(call(back, "answer_checkpoint", run=run, turn=now["number"], option="approve"))["activity"] == "post"
    assert json.loads(call(back, "run_status", run=run)["content"][0]["text"])["variables"]["notice_text"] == "Picnic"


@pytest.mark.anyio
async def test_an_answer_on_one_replica_wakes_a_call_waiting_on_another(
    tmp_path: Path, start_replica: Callable[..., Replica], database: dict[str, str]
) -> None:
    """Only on stdio does a call wait for its form. The user leaves that form open, and answers through HTTP."""
    other = start_replica(**database).address
    now = turn(call(other, "start_run", workflow="notice"))

    async def answer_elsewhere(context: object, params: ElicitRequestParams) -> ElicitResult:
        question = turn(call(other, "advance", run=now["run"]))
        call(other, "answer_checkpoint", run=now["run"], turn=question["number"], option="approve")
        await anyio.sleep_forever()
        raise AssertionError

    variables = environment(tmp_path, **database, CHECKPOINT_FORM_SECONDS=str(10 * PATIENCE_SECONDS))
    waiting = StdioServerParameters(command=os.environ["WORKFLOW_SERVER_BINARY"], env=variables)
    report = {"run": now["run"], "turn": now["number"], "outputs": {"notice_text": "Picnic"}}
    with anyio.fail_after(PATIENCE_SECONDS):
        async with Client(waiting, mode="legacy", elicitation_callback=answer_elsewhere) as client:
            result = await client.call_tool("advance", report)
    assert result.meta is not None
    assert (result.meta["turn"]["kind"], result.meta["turn"]["activity"]) == ("work", "post")
