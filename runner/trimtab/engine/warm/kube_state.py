"""Keeps one task's Kubernetes clients from the next, wherever the two share a process.

`kubernetes.core` pools its clients, and `kubernetes` remembers the environment and the files that
it has written. The library's other globals are left to `shared_state`.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_POOL_OWNER = "ansible_collections.kubernetes.core.plugins.module_utils.k8s.client"


def adopt_environment() -> None:
    """Redo the one reading of the environment that `kubernetes` does when it is imported."""
    for name in ("kubernetes.config", "kubernetes.config.kube_config"):
        if module := sys.modules.get(name):
            location = os.environ.get("KUBECONFIG", "~/.kube/config")
            module.KUBE_CONFIG_DEFAULT_LOCATION = location  # type: ignore[attr-defined]


@contextlib.contextmanager
def one_task() -> Iterator[None]:
    adopt_environment()
    _forget_removed_files()
    try:
        yield
    finally:
        drop_clients()


def drop_clients() -> None:
    getattr(sys.modules.get(_POOL_OWNER), "_pool", {}).clear()


def can_drop_clients() -> bool:
    """False for a `kubernetes.core` that keeps its clients somewhere else."""
    return _POOL_OWNER not in sys.modules or hasattr(sys.modules[_POOL_OWNER], "_pool")


def _forget_removed_files() -> None:
    """The library writes each certificate of a kubeconfig to a file once, and counts on it."""
    files = getattr(sys.modules.get("kubernetes.config.kube_config"), "_temp_files", {})
    for content in [content for content, path in files.items() if not Path(path).exists()]:
        del files[content]
