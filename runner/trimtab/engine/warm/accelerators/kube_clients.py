"""Lets the tasks of one run share their API connections, and nothing else of `kubernetes`.

`kubernetes.core` pools clients by a digest of their server and credentials, so a process that
serves several tasks reuses a client only for a task that would have built the same one. That digest
is made stricter here, and a client is dropped once its view of the API is older than the one on
disk. The library's own globals are left to `shared_state`.
"""

import contextlib
import os
import ssl
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_POOL_OWNER = "ansible_collections.kubernetes.core.plugins.module_utils.k8s.client"
_MAX_CLIENTS = 8

_discovery_seen: object = None


def install() -> None:
    os.register_at_fork(after_in_child=_drop_clients)  # two processes cannot share a TLS stream
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # OpenSSL looks up its algorithms for the first one


def adopt_environment() -> None:
    """Redo the one reading of the environment that `kubernetes` does when it is imported."""
    for name in ("kubernetes.config", "kubernetes.config.kube_config"):
        if module := sys.modules.get(name):
            location = os.environ.get("KUBECONFIG", "~/.kube/config")
            module.KUBE_CONFIG_DEFAULT_LOCATION = location  # type: ignore[attr-defined]


@contextlib.contextmanager
def one_task() -> Iterator[None]:
    global _discovery_seen
    if _pool() and (len(_pool()) > _MAX_CLIENTS or _discovery_on_disk() != _discovery_seen):
        _drop_clients()
    adopt_environment()
    _forget_removed_files()
    try:
        yield
    finally:
        if _pool():
            _discovery_seen = _discovery_on_disk()
            _pool_by_every_setting(sys.modules[_POOL_OWNER])


def prepare_client() -> None:
    """Pool the client for the run's own kubeconfig, which loads its cached discovery.

    Only a task that would have built the same client gets it. If the client needs the API, that is
    left to the first task that wants it: a task for another cluster must not wait for this one.
    """
    owner = sys.modules.get(_POOL_OWNER)
    if owner and os.environ.get("K8S_AUTH_KUBECONFIG"):
        # A task will report any trouble.
        with contextlib.suppress(Exception, _Offline), one_task(), _offline():
            owner.get_api_client()


class _Offline(BaseException):
    """Not an `Exception`, which a client might catch and so be pooled half made."""


@contextlib.contextmanager
def _offline() -> Iterator[None]:
    def refuse(*_: Any, **__: Any) -> None:
        raise _Offline

    rest_client = sys.modules["kubernetes.client.rest"].RESTClientObject
    request, rest_client.request = rest_client.request, refuse
    try:
        yield
    finally:
        rest_client.request = request


def _pool_by_every_setting(owner: Any) -> None:
    """The digest leaves out the TLS server name, the paths of certificates, which a task may have
    removed since, and the hook that sets a kubeconfig's server again before each request."""
    plain = getattr(owner, "_configuration_digest", None)
    if plain is None or plain.__module__ == __name__:
        return

    def rest(configuration: Any) -> str:
        settings = vars(configuration).items()
        simple = sorted((name, value) for name, value in settings if isinstance(value, (str, int)))
        return f"{simple}{configuration.refresh_api_key_hook is None}"

    def digest(configuration: Any, **options: Any) -> str:
        return f"{plain(configuration, **options)}{rest(configuration)}"

    owner._configuration_digest = digest
    owner._pool = {key + rest(client.configuration): client for key, client in owner._pool.items()}


def _forget_removed_files() -> None:
    """The library writes each certificate of a kubeconfig to a file once, and counts on it."""
    files = getattr(sys.modules.get("kubernetes.config.kube_config"), "_temp_files", {})
    for content in [content for content, path in files.items() if not Path(path).exists()]:
        del files[content]


def _pool() -> dict[str, object]:
    return getattr(sys.modules.get(_POOL_OWNER), "_pool", {})


def _drop_clients() -> None:
    _pool().clear()


def _discovery_on_disk() -> object:
    with contextlib.suppress(OSError), os.scandir(tempfile.gettempdir()) as entries:
        return {e.name: e.stat().st_mtime_ns for e in entries if e.name.startswith("k8srcp-")}
    return None
