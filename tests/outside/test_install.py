"""Installed from a git URL or from the packaged crates, the program takes an empty folder to a finished run."""

import json
import os
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from mcp import Client, StdioServerParameters
from replies import call, turn

CHECKOUT = Path(__file__).resolve().parents[2]
PACKAGE = "workflow-server"

pytestmark = pytest.mark.anyio


def output(*command: str | Path, cwd: Path, **variables: str) -> str:
    return subprocess.check_output(command, cwd=cwd, env=os.environ | variables, text=True)


def git_source(scratch: Path) -> list[str]:
    """A repository of the tracked files as they now stand."""
    repository = scratch / "repository"
    for name in output("git", "ls-files", "-z", cwd=CHECKOUT).split("\0")[:-1]:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, repository / name)
    output("git", "init", "--quiet", cwd=repository)
    output("git", "add", "--all", "--force", cwd=repository)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    output("git", *author, "commit", "--quiet", "--no-gpg-sign", "--message", "test", cwd=repository)
    return ["--git", repository.as_uri(), PACKAGE]


def packaged_source(scratch: Path) -> list[str]:
    """The crates as a registry would serve them, with each library standing in for its published self."""
    output("cargo", "package", "--workspace", "--no-verify", "--allow-dirty", "--target-dir", scratch, cwd=CHECKOUT)
    folders = {}
    for crate in scratch.glob("package/*.crate"):
        with tarfile.open(crate) as archive:
            archive.extractall(scratch / "unpacked", filter="data")
        folders[crate.stem.rpartition("-")[0]] = scratch / "unpacked" / crate.stem
    program = folders.pop(PACKAGE)
    patches = [f"--config=patch.crates-io.{name}.path={json.dumps(str(folder))}" for name, folder in folders.items()]
    # This points the lock file at the stand-ins, and leaves every other version in it as it is.
    output("cargo", "metadata", "--format-version", "1", *patches, cwd=program)
    return ["--path", str(program), *patches]


def install(scratch: Path, source: list[str]) -> Path:
    # The checkout's compiled dependencies are reused, and its own program is left alone.
    built = json.loads(output("cargo", "metadata", "--format-version", "1", "--no-deps", cwd=CHECKOUT))
    reuse = {"CARGO_BUILD_BUILD_DIR": built["build_directory"], "CARGO_PROFILE_DEV_DEBUG": "false"}
    places = ("--root", scratch / "installed", "--target-dir", scratch / "target")
    output("cargo", "install", "--debug", "--locked", *places, *source, cwd=scratch, **reuse)
    return scratch / "installed/bin" / PACKAGE


async def follow(client: Client, rehearsal: Any) -> Any:
    """Reports and answers as the simulation did, and returns the last turn."""
    now = turn(await call(client, "start_run", workflow=rehearsal["workflow"], request="Add a --quiet flag"))
    for planned in rehearsal["turns"][:-1]:
        assert now["kind"] == planned["kind"]
        receipt = {"run": now["run"], "turn": now["number"]}
        if now["kind"] == "ask":
            now = turn(await call(client, "answer_checkpoint", **receipt, option=planned["option"]))
        else:
            now = turn(await call(client, "advance", **receipt, outputs=planned["outputs"]))
    return now


@pytest.mark.parametrize("source", [git_source, packaged_source])
async def test_an_installed_program_finishes_a_run(tmp_path: Path, source: Callable[[Path], list[str]]) -> None:
    build, project = tmp_path / "build", tmp_path / "project"
    build.mkdir()
    project.mkdir()
    program = Path(shutil.move(install(build, source(build)), tmp_path))
    shutil.rmtree(build)
    user = {"HOME": str(tmp_path / "home"), "MIN_CHECKPOINT_RESPONSE_SECONDS": "0"}

    rehearsal = json.loads(output(program, "simulate", "feature", "--json", cwd=project, **user))
    assert rehearsal["status"] == "completed"

    output(program, "connect", "claude-code", cwd=project, **user)
    entry = json.loads((project / ".mcp.json").read_text())["mcpServers"][PACKAGE]
    async with Client(StdioServerParameters(command=entry["command"], args=entry["args"], env=user)) as client:
        last = await follow(client, rehearsal)
    assert (last["kind"], last["status"]) == ("done", "completed")

    [saved] = project.glob(".engineering/artifacts/planning/*/session.json")
    assert json.loads(saved.read_text())["status"] == "completed"
    assert last["run"] in output(program, "runs", "list", cwd=project, **user)
