from collections.abc import Callable
from pathlib import Path

import pytest

from clients.client import Client


@pytest.fixture
def connect(tmp_path: Path) -> Callable[..., Client]:
    """Takes a client's name and any flags for `workflow-server connect`. The project's checks are allowed."""

    def connected(name: str, *flags: str) -> Client:
        client = Client(tmp_path / name, name)
        client.server("connect", name, *flags)
        client.server("allow")
        return client

    return connected
