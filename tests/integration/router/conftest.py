"""Routers see each other across namespaces, so each test gets a pool of nodes to itself."""

import pytest

from support.cluster import unique
from support.collection import call_module
from support.router import IMAGE, node
from support.waiting import eventually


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


@pytest.fixture
def make_available(cluster, namespace):
    """No kubelet makes the router's pod available here, so it is marked ready by hand."""

    def mark():
        (pod,) = eventually(lambda: cluster.list("v1", "Pod", namespace))
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        cluster.patch(pod, {"status": ready}, subresource="status")
        deployment = cluster.get("apps/v1", "Deployment", "router", namespace)
        eventually(lambda: cluster.refresh(deployment)["status"].get("availableReplicas"))
        return deployment

    return mark
