"""Lends the tests' operator projects, on a sandbox of their own, to the benchmarks of faults."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from trimtab.tools.sandbox import Sandbox

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.chaos import Chaos
from support.cluster import Cluster
from support.gate import GATE_TASK, Gate
from support.operator import SUCCESS, Operator, Project, is_alive
from support.relay import following
from support.scaffold import Scaffold
from support.waiting import eventually

__all__ = [
    "GATE_TASK",
    "SUCCESS",
    "Chaos",
    "Gate",
    "Operator",
    "Project",
    "Scaffold",
    "eventually",
    "following",
    "is_alive",
    "new_cluster",
    "new_project",
]


@contextmanager
def new_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as folder, Sandbox(Path(folder, "s")).running() as sandbox:
        yield Cluster(sandbox.kubeconfig, sandbox.kubectl)


@contextmanager
def new_project(cluster: Cluster) -> Iterator[Project]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Project(cluster, Path(folder), show_logs=False)) as project,
    ):
        yield project
