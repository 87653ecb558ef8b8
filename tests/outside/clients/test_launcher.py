"""`workflow-server run` starts real clients, which nobody has connected."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from threading import Barrier

import pytest

from clients.agent import EDIT
from clients.client import Client
from clients.launch import Launch, answering
from clients.moves import FillContext, Meanwhile, Move, Shell, Write
from clients.notes import NOTES, RULE
from clients.programs import PROGRAMS
from clients.script import REQUEST, Script

CHECK = "touch checked && test -e checked"
TIDY = f"""
steps:
  - {{ id: look, do: Look round., edits: false, writes: notes.md }}
  - {{ id: tidy, do: Tidy up. }}
  - {{ id: check, check: {CHECK} }}
"""
SETTINGS = {
    "claude-code": [".claude/settings.json"],
    "codex": [".codex/config.toml"],
    "gemini": [".gemini/settings.json", ".gemini/trustedFolders.json"],
    "opencode": [],
}
# Codex and opencode have no lasting names of their own for the sizes.
MODELS = """
[models.codex]
medium = "gpt-6-luna"
large = "gpt-6-sol"
[models.opencode]
medium = "anthropic/claude-haiku-4-5"
large = "anthropic/claude-opus-4-5"
"""
SIZES = {
    "claude-code": ("sonnet", "opus"),
    "codex": ("luna", "sol"),
    "gemini": ("flash", "pro"),
    "opencode": ("haiku", "opus"),
}


def settings(client: Client, name: str) -> list[str | None]:
    paths = [client.sandbox.home / path for path in SETTINGS[name]]
    return [path.read_text() if path.exists() else None for path in paths]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_client_completes_implement(tmp_path: Path, name: str) -> None:
    client = Client(tmp_path, name)
    before = settings(client, name)

    with answering(client, {"allow-commands": "allow", "plan-approval": "approve", "handover": "keep"}):
        launch = Launch(client, Script(), "--wait")

    assert launch.ending["status"] == "completed"
    assert (client.project / EDIT.path).read_text() == EDIT.text
    assert any(f"`test -s {EDIT.path}` passed" in line for line in launch.ending["evidence"])
    assert launch.of("denied") == launch.of("worker_lost") == []
    # The planner may not edit, so the same conversation goes on in a new process to build.
    assert any(event["resumed"] for event in launch.of("worker_started") if event["agent"] == "w1")
    assert settings(client, name) == before
    assert client.sandbox.type("git", "status", "--porcelain").split() == ["??", ".engineering/", "??", EDIT.path]

    # The mock model claims the same for each request.
    report = json.loads(client.server("report", launch.ending["run"], "--json"))
    tokens = {worker["id"]: worker["usage"]["total_tokens"] for worker in report["workers"]}
    assert tokens == {worker: 1001 * requests for worker, requests in launch.model.requests.items()}
    assert all(worker["cost_usd"] for worker in report["workers"]) == (name in ("claude-code", "opencode"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_code_review_has_three_workers_at_once_on_the_model_that_it_asks_for(tmp_path: Path, name: str) -> None:
    client = Client(tmp_path, name)
    client.add_file("workflow-server.toml", '[commands]\nchecks = "true"\n' + MODELS)
    # No reviewer can go on until the other two hold their steps too.
    meet: list[Move] = [Meanwhile(Barrier(3, timeout=120).wait)]
    script = Script("code-review", at_each_pass={"find-defects": meet}, outputs={"areas": ["Parser", "Output", "Docs"]})

    launch = Launch(client, script, "--agent", name, "--unattended")

    assert launch.ending["status"] == "completed"
    medium, large = SIZES[name]
    names = launch.model.names
    assert all(medium in names[worker] for worker in ("w2", "w3", "w4")), names
    assert large in names["w5"], names


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_worker_of_a_connected_project_may_do_only_what_its_step_needs(
    connect: Callable[..., Client], name: str
) -> None:
    client = connect(name)
    client.add_file("workflows/tidy.yaml", TIDY)
    tried: list[bool] = []
    moves: dict[str, list[Move]] = {
        "look": [Write("early.txt")],
        "tidy": [
            Write("late.txt"),
            Shell(CHECK),
            Meanwhile(lambda: tried.append((client.project / "checked").exists())),
            Shell("git tag unasked"),
        ],
    }

    launch = Launch(client, Script("tidy", at_step=moves), "--allow-commands")

    assert launch.ending["status"] == "completed"
    assert [(client.project / file).exists() for file in ("early.txt", "late.txt")] == [False, True]
    assert tried == [True]
    denied = launch.of("denied")
    assert "early.txt" in denied[0]["tool"]
    assert denied[0]["flag"] == "--full-access"
    # opencode runs any command unless its user has said otherwise.
    assert client.sandbox.type("git", "tag") == ("unasked\n" if name == "opencode" else "")


@pytest.mark.parametrize("name", ["claude-code", "gemini"])
def test_the_flag_named_for_a_denied_command_allows_it(tmp_path: Path, name: str) -> None:
    client = Client(tmp_path, name)
    client.add_file("workflows/tag.yaml", "steps: [{ id: tag, do: Tag it. }]")

    def launch(*flags: str) -> Launch:
        return Launch(client, Script("tag", at_step={"tag": [Shell("git tag wanted")]}), *flags)

    [denied] = launch().of("denied")
    assert "git tag wanted" in denied["tool"]
    assert client.sandbox.type("git", "tag") == ""

    assert launch(*shlex.split(denied["flag"])).of("denied") == []
    assert client.sandbox.type("git", "tag") == "wanted\n"


@pytest.mark.parametrize("name", PROGRAMS)
def test_full_access_turns_the_checks_off(tmp_path: Path, name: str) -> None:
    client = Client(tmp_path, name)
    client.add_file("workflows/look.yaml", "steps: [{ id: look, do: Look round., edits: false }]")
    # Claude Code gives root full access only where it is told that it is in a sandbox, as it is here.
    client.sandbox.environment["IS_SANDBOX"] = "1"

    launch = Launch(
        client, Script("look", at_step={"look": [Write("stray.txt"), Shell("git tag free")]}), "--full-access"
    )

    assert client.sandbox.type("git", "tag") == "free\n"
    assert any("`look`" in line and "stray.txt" in line for line in launch.ending["evidence"])


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_client_that_is_not_signed_in_stops_the_run_with_its_own_words(tmp_path: Path, name: str) -> None:
    client = Client(tmp_path, name)

    launch = Launch(client, Script(refusal=(401, "That API key is not valid")), exit_code=4)

    assert len(launch.of("worker_started")) == 1
    assert "not to be signed in" in launch.ending["error"]
    assert "API key" in launch.ending["error"].partition("It seems")[0]
    assert launch.ending["resume"].startswith(f"workflow-server run --resume {launch.ending['run']}")


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_the_rules_are_sent_again_after_compaction_and_only_then(tmp_path: Path, name: str) -> None:
    client = Client(tmp_path, name)
    client.add_file("workflows/notes.yaml", NOTES)

    launch = Launch(client, Script("notes", at_step={"second": [FillContext()]}))

    shown = launch.model.shown
    assert [it.kind for it in shown].count("compaction") == 1
    assert REQUEST in next(it.text for it in shown if RULE in it.text and "# first" in it.text)
    assert ["# third" in it.text for it in shown if RULE in it.text and it.kind == "result"] == [True]


def test_a_step_that_may_not_edit_holds_against_the_users_own_codex_sandbox(tmp_path: Path) -> None:
    client = Client(tmp_path, "codex")
    client.add_file("workflows/tidy.yaml", TIDY)
    config = client.sandbox.home / ".codex/config.toml"
    config.write_text('sandbox_mode = "workspace-write"\n' + config.read_text())
    moves: dict[str, list[Move]] = {"look": [Write("early.txt")], "tidy": [Write("late.txt")]}

    Launch(client, Script("tidy", at_step=moves), "--allow-commands")

    assert [(client.project / file).exists() for file in ("early.txt", "late.txt")] == [False, True]
