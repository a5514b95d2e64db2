"""Routers see each other across namespaces, so each test gets a pool of nodes to itself."""

import pytest

from support.cluster import unique
from support.collection import call_module
from support.router import IMAGE, node


@pytest.fixture
def pool(cluster):
    """A selector for two Node objects. No kubelet is behind them."""
    label = unique("pool")
    nodes = [cluster.apply(node(f"{label}-{index}", pool=label)) for index in (1, 2)]
    yield f"pool={label}"
    for each in nodes:
        cluster.delete(each)


@pytest.fixture
def deploy(cluster, namespace, pool):
    def call(*, fails=False, **options):
        defaults = {"namespace": namespace, "image": IMAGE, "selector": pool, "wait": False}
        result = call_module("router", cluster, **defaults | options)
        assert result.get("failed", False) == fails, result
        return result

    return call
