import socket

import pytest

from support.charts import Helm
from support.cluster import unique


@pytest.fixture
def group():
    """An API group that no other test uses."""
    return f"{unique('g')}.example.com"


@pytest.fixture
def helm(request, cluster, tmp_path):
    """Helm 4, or the major version that the test is parametrized with."""
    return Helm(getattr(request, "param", 4), cluster, tmp_path / "helm")


@pytest.fixture
def closed_port():
    """A loopback port that this test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
