"""Leads a job's Kubernetes clients to its API, and spares them the discovery of that API.

The kubeconfigs lie in the job's temporary folder, and so last as long as any of its processes.
Without one, kubectl in an `async` task would turn to the pod's own service account.

The Python clients cache discovery in that folder too, and asking again costs dozens of requests.
So the caches alone outlive the job. Each job works on copies, and reads none that another writes.
"""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path

from trimtab.engine.interface import Api

_CACHE_PREFIXES = ("k8srcp-", "osrcp-")
_CACHES_KEPT = 32
_LASTING_NAMES = ("k8srcp-own.json", "osrcp-own.json")
"""Clients name a cache after the URL, and each job's modules have another URL for the same API."""


def write_kubeconfigs(api: Api | None, scratch: Path) -> dict[str, str]:
    """Give the environment that points clients at them."""
    if api is None:
        return {}
    secure = {"server": api.url, "certificate-authority-data": api.authority}
    return {
        "KUBECONFIG": _write(scratch / "kubeconfig", secure, {"token": api.token}),
        "K8S_AUTH_KUBECONFIG": _write(
            scratch / "modules.kubeconfig", {"server": api.module_url}, {}
        ),
    }


def _write(path: Path, cluster: dict[str, str], user: dict[str, str]) -> str:
    name = "trimtab"
    content = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        # Without `proxy-url`, recent Python clients would send the run's URL to HTTP_PROXY.
        "clusters": [{"name": name, "cluster": cluster | {"proxy-url": ""}}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    path.write_text(json.dumps(content), encoding="utf-8")
    return str(path)


def borrow_discovery(api: Api | None, scratch: Path) -> None:
    own = {lasting: name for name, lasting in _lasting_names(api).items()}
    for cache in _caches(Path(tempfile.gettempdir())):
        with contextlib.suppress(OSError):
            shutil.copy2(cache, scratch / own.get(cache.name, cache.name))


def return_discovery(api: Api | None, scratch: Path) -> None:
    folder, lasting = Path(tempfile.gettempdir()), _lasting_names(api)
    for cache in _caches(scratch):
        shared = folder / lasting.get(cache.name, cache.name)
        with contextlib.suppress(OSError, ValueError):
            if not shared.exists() or _modified(cache) > _modified(shared):
                json.loads(cache.read_bytes())  # a killed task may have written half of it
                cache.replace(shared)
                _drop_oldest(folder)


def _lasting_names(api: Api | None) -> dict[str, str]:
    """By the names that kubernetes.core and `kubernetes` choose. A wrong guess only costs time."""
    if api is None:
        return {}
    url = api.module_url
    try:
        login = os.getlogin()
    except OSError:
        login = ""
    user = login or os.getuid() or os.environ.get("USERNAME")
    names = (
        f"k8srcp-{hashlib.sha256((f'{url}-{user}' if user else url).encode()).hexdigest()}.json",
        f"osrcp-{hashlib.md5(url.encode(), usedforsecurity=False).hexdigest()}.json",
    )
    return dict(zip(names, _LASTING_NAMES, strict=True))


def _drop_oldest(folder: Path) -> None:
    others = [cache for cache in _caches(folder) if cache.name not in _LASTING_NAMES]
    for cache in sorted(others, key=_modified)[:-_CACHES_KEPT]:
        cache.unlink()


def _modified(path: Path) -> int:
    return path.stat().st_mtime_ns


def _caches(folder: Path) -> list[Path]:
    # Not `glob`, which would compile its pattern anew in each fork.
    with contextlib.suppress(OSError):
        return [
            entry
            for entry in folder.iterdir()
            if entry.name.startswith(_CACHE_PREFIXES) and entry.suffix == ".json"
        ]
    return []
