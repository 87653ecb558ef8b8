import os
import subprocess
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from replica import Replica


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
def database() -> dict[str, str]:
    """The variable that gives a server a new, empty database."""
    cluster, name = os.environ["TEST_DATABASE_URL"], f"replicas_{uuid.uuid4().hex}"
    subprocess.run(["psql", "--quiet", cluster, "--command", f"CREATE DATABASE {name}"], check=True)
    return {"WORKFLOW_SERVER_DATABASE_URL": f"{cluster.rpartition('/')[0]}/{name}"}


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
