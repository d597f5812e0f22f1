import os
import tempfile
import uuid
from pathlib import Path

import pytest

MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


@pytest.fixture
def folder():
    """In memory where there is such a place, as a disk takes milliseconds over each commit."""
    with tempfile.TemporaryDirectory(dir=MEMORY) as name:
        yield Path(name)


@pytest.fixture
def server():
    return os.environ.get("TUNERS_TEST_POSTGRES") or pytest.skip("run it under .ci/postgres")


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, folder):
    """`path` and `name` for a study that does not exist yet."""
    path = folder / "study.db" if request.param == "sqlite" else request.getfixturevalue("server")
    return {"path": path, "name": uuid.uuid4().hex}
