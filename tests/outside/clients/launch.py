"""One use of `workflow-server run`, which starts the client itself."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any

from clients.client import Client
from clients.endpoint import serving
from clients.model import Model
from clients.script import REQUEST, Script


class Launch:
    def __init__(self, client: Client, script: Script, *flags: str, exit_code: int = 0) -> None:
        self.model = Model(client.program, script)
        sandbox = client.sandbox
        command = ["workflow-server", "run", str(script.workflow), REQUEST, "--json", *flags]
        output = sandbox.launch(
            command, client.program.variables, lambda listener: serving(self.model, listener, sandbox.log), exit_code
        )
        # pytest shows this if the test fails.
        print(output)
        self.events = [json.loads(line) for line in output.splitlines()]
        self.ending = self.events[-1]

    def of(self, kind: str) -> list[Any]:
        return [event for event in self.events if event["event"] == kind]


@contextmanager
def answering(client: Client, options: dict[str, str]) -> Iterator[None]:
    """Meanwhile the user answers each question, by its id, from another terminal."""
    is_over = Event()

    def answer() -> None:
        while not is_over.is_set():
            for run in client.runs():
                if run["waiting"]:
                    client.server("runs", "answer", run["run"], options[run["waiting"]])
            time.sleep(0.3)

    # Makes the journal, which two processes need not race to do.
    client.runs()
    with ThreadPoolExecutor() as pool:
        user = pool.submit(answer)
        try:
            yield
        finally:
            is_over.set()
            user.result()
