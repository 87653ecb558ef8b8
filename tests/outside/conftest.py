from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from replica import Replica


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
def start_replica(tmp_path: Path) -> Iterator[Callable[..., Replica]]:
    """Takes environment variables. Every replica has `tmp_path` as its workspace."""
    replicas: list[Replica] = []

    def start(**variables: str) -> Replica:
        replicas.append(Replica(tmp_path, **variables))
        return replicas[-1]

    yield start
    for replica in replicas:
        replica.kill()
