"""The official conformance suite. It fails on any failure that is not listed, and on a listed one that passes."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from replica import Replica

EXPECTED_FAILURES = Path(__file__).parent / "conformance"


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_conforms(tmp_path: Path, start_replica: Callable[..., Replica], revision: str) -> None:
    url = f"http://{start_replica(WORKFLOW_TOOLS='all').address}/mcp"
    command = ["conformance", "server", "--url", url, "--requirements", revision]
    subprocess.run([*command, "--expected-failures", EXPECTED_FAILURES / f"{revision}.yml"], cwd=tmp_path, check=True)
