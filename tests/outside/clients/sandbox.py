"""A made-up user's machine: a fresh HOME, a project, no inherited variables, and no network but its own loopback."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

# Each sandbox has a loopback to itself, so the port is always free.
PORT = 8787
MODEL_URL = f"http://127.0.0.1:{PORT}"
LIMIT_SECONDS = 180
INIT = Path(__file__).with_name("sandbox_init.py")


class Sandbox:
    def __init__(self, root: Path, client: str) -> None:
        self.home, self.project, self.log = root / "home", root / "project", root / "log"
        programs, temporary = root / "bin", root / "tmp"
        for folder in (self.home, self.project, self.log, programs, temporary):
            folder.mkdir(parents=True)
        (programs / "workflow-server").symlink_to(Path(os.environ["WORKFLOW_SERVER_BINARY"]).resolve())
        # Never from PATH, where the developer's own client may be.
        (programs / client).symlink_to(Path(os.environ["TEST_CLIENTS"], client).resolve(strict=True))
        (programs / "node").symlink_to(installed("node"))
        self.environment = {
            "HOME": str(self.home),
            "TMPDIR": str(temporary),
            "PATH": f"{programs}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
        }

    def type(self, *command: str) -> str:
        """Runs git or `workflow-server` as the user would in a terminal, and returns what it printed."""
        return subprocess.check_output(
            command, cwd=self.project, env=self.environment, stdin=subprocess.DEVNULL, text=True, timeout=LIMIT_SECONDS
        )

    def launch(
        self,
        command: list[str],
        variables: dict[str, str],
        serve: Callable[[socket.socket], AbstractContextManager[None]],
        exit_code: int = 0,
    ) -> str:
        """Runs a client to its end while `serve` answers at `MODEL_URL`, and returns its standard output."""
        as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
        unshare = [installed("unshare"), *as_root, "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = subprocess.Popen(
                [*unshare, sys.executable, "-I", str(INIT), str(theirs.fileno()), str(PORT), *command],
                cwd=self.project,
                env=self.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                text=True,
            )
            theirs.close()
            _, listeners, _, _ = socket.recv_fds(ours, 64, 1)
        with process:
            try:
                assert listeners, "The sandbox needs root, or permission to make a user namespace"
                with serve(socket.socket(fileno=listeners[0])):
                    output, _ = process.communicate(timeout=LIMIT_SECONDS)
            finally:
                process.kill()
        assert process.returncode == exit_code, output
        return output


def installed(program: str) -> str:
    path = shutil.which(program)
    assert path, f"{program} is not on PATH"
    return path
