"""Fixtures that every test shares, and a guard against touching the machine's own cluster."""

import os
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_configure():
    for name in list(os.environ):
        if name.startswith(("K8S_AUTH_", "KUBERNETES_SERVICE_", "WATCH_NAMESPACE")):
            del os.environ[name]
    os.environ["KUBECONFIG"] = os.devnull
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # A shell's background jobs ignore Ctrl-C, and so would every program that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def kustomize():
    """Put the sandbox's kubectl, which holds kustomize, ahead of the machine's."""
    from trimtab.tools.sandbox.binaries import find_programs

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(find_programs()["kubectl"].parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    from trimtab.tools.sandbox import Sandbox

    with ExitStack() as stack:
        # Each worker has one, on the cores that the tests need. This spares a sixth of its CPU.
        with mock.patch.dict(os.environ, GOGC="400", GOMAXPROCS="1", GOMEMLIMIT="1GiB"):
            running = stack.enter_context(Sandbox(tmp_path_factory.mktemp("sandbox")).running())
        yield running


@pytest.fixture(scope="session")
def cluster(sandbox):
    from support.cluster import Cluster

    return Cluster(sandbox.kubeconfig, sandbox.kubectl)


@pytest.fixture(scope="session")
def other_cluster(tmp_path_factory):
    """A second API server, with its own CA and credentials, to show which one a client reached."""
    from support.cluster import Cluster
    from trimtab.tools.sandbox import Sandbox

    with Sandbox(tmp_path_factory.mktemp("other-sandbox")).running() as running:
        yield Cluster(running.kubeconfig, running.kubectl)


@pytest.fixture
def namespace(cluster):
    return cluster.new_namespace()


@pytest.fixture
def project(cluster, tmp_path):
    from support.operator import Project

    with closing(Project(cluster, tmp_path)) as project:
        yield project


@pytest.fixture(scope="module")
def module_project(cluster, tmp_path_factory):
    """One project for all the tests of a file, which then share its runner."""
    from support.operator import Project

    with closing(Project(cluster, tmp_path_factory.mktemp("project"))) as project:
        yield project
