import socket

import pytest

from support.cluster import unique


@pytest.fixture
def group():
    """An API group that no other test uses."""
    return f"{unique('g')}.example.com"


@pytest.fixture
def closed_port():
    """A loopback port that this test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
