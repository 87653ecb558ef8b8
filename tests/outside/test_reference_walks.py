"""Recorded runs of the reference server's own workflows, which are not part of this repository."""

import json
import os
import subprocess
import sys
from pathlib import Path

from guided_walk import GuidedWalk
from launched_walk import LaunchedWalk

SHARED = Path(os.environ["SHARED_DIR"])
BINARY = os.environ["WORKFLOW_SERVER_BINARY"]


def test_classic_runs_get_every_line_in_less_text() -> None:
    command = [sys.executable, "-B", str(SHARED / "bench" / "walk.py"), "--json", "--", BINARY]
    runs = json.loads(subprocess.run(command, check=True, capture_output=True).stdout).values()
    assert len(runs) == 12
    for run in runs:
        assert run["missing"] == 0
        assert run["largest_bytes"] <= 32_000
        assert run["resume_chars"] <= 1000 * run["resumes"]
        assert run["tool_list_chars"] < 12_000
    assert sum(run["chars"] for run in runs) <= 0.72 * sum(run["reference"]["chars"] for run in runs)


def test_a_guided_run_takes_the_recorded_path_with_no_resume() -> None:
    played = GuidedWalk(SHARED, BINARY)
    figures = played.figures()
    assert list(played.workers_by_activity) == [visit["activity"] for visit in played.walk["visits"] if visit["steps"]]
    assert (figures["status"], figures["resumes"], played.missing_lines()) == ("completed", 0, [])
    assert figures["text_ratio"] <= 0.42
    assert figures["calls"] <= 48


def test_the_launcher_needs_no_coordinator_and_no_call_for_a_first_turn() -> None:
    played = LaunchedWalk(SHARED, BINARY)
    assert list(played.workers_by_activity) == [visit["activity"] for visit in played.walk["visits"] if visit["steps"]]
    assert (played.status, played.missing_lines()) == ("completed", [])
    assert played.calls.keys() == {"report", "fetch_material"}
