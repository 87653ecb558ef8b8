"""Installed from the wheel, with no Rust at hand, the program takes an empty folder to a finished run."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from test_install import CHECKOUT, PACKAGE, follow, output

pytestmark = pytest.mark.anyio


def build_wheel(scratch: Path) -> Path:
    # The checkout's compiled dependencies are reused, and its own program is left alone.
    built = json.loads(output("cargo", "metadata", "--format-version", "1", "--no-deps", cwd=CHECKOUT))
    reuse = {"CARGO_BUILD_BUILD_DIR": built["build_directory"]}
    places = ("--out", scratch, "--target-dir", scratch / "target")
    # This wheel is for this machine only, so it need not be portable or small.
    quick = ("--profile", "dev", "--compatibility", "linux", "--compression-method", "stored")
    output("maturin", "build", *places, *quick, cwd=CHECKOUT, **reuse)
    [wheel] = scratch.glob("*.whl")
    return wheel


async def test_the_program_in_the_wheel_finishes_a_run(tmp_path: Path) -> None:
    build, venv, project = tmp_path / "build", tmp_path / "venv", tmp_path / "project"
    project.mkdir()
    wheel = build_wheel(build)
    output(sys.executable, "-m", "venv", venv, cwd=tmp_path)
    output(venv / "bin/pip", "install", "--no-index", wheel, cwd=tmp_path)
    shutil.rmtree(build)
    user = {"HOME": str(tmp_path / "home"), "PATH": f"{venv}/bin:/usr/bin:/bin", "MIN_CHECKPOINT_RESPONSE_SECONDS": "0"}
    program = venv / "bin" / PACKAGE

    version = wheel.name.split("-")[1]
    assert output(program, "--version", cwd=project, **user).split() == [PACKAGE, version]

    rehearsal = json.loads(output(program, "simulate", "feature", "--json", cwd=project, **user))
    async with Client(StdioServerParameters(command=str(program), env=user, cwd=project)) as client:
        last = await follow(client, rehearsal)
    assert (last["kind"], last["status"]) == ("done", "completed")
    assert last["run"] in output(program, "runs", "list", "--status", "completed", cwd=project, **user)
