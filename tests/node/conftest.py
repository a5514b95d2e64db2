"""One real node serves every test below this folder, and `cluster` and `namespace` are its own."""

import os
from pathlib import Path

import pytest

from support.node.host import why_no_node
from support.node.node import Node


@pytest.hookimpl(tryfirst=True)  # before -m and xdist read the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.xdist_group("node"))
            item.add_marker(pytest.mark.timeout(1200))  # whichever is first builds the images


@pytest.fixture(scope="session")
def node():
    if reason := why_no_node():
        in_ci = os.environ.get("CI", "").lower() in ("1", "true")
        (pytest.fail if in_ci else pytest.skip)(reason)
    with Node.running() as running:
        yield running


@pytest.fixture(scope="session")
def cluster(node):
    return node.cluster


@pytest.fixture
def namespace(cluster):
    """A namespace whose pods end with the test, so that they hold no host port or CPU."""
    name = cluster.new_namespace()
    yield name
    workloads = "deployments,daemonsets,statefulsets,replicasets,jobs"
    cluster.kubectl("delete", workloads, "--all", "--namespace", name, "--wait=false")
    cluster.kubectl("delete", "pods", "--all", "--namespace", name, "--now", "--wait=false")
    cluster.kubectl("delete", "namespace", name, "--wait=false")
