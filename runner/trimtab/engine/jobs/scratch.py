"""A job's temporary folder, which goes away with the job however that ends.

One thing outlives it: the API discovery that `kubernetes` clients cache there, since asking again
costs dozens of requests. Each job works on a copy, so none reads a file that another is writing.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

_DISCOVERY_PREFIXES = ("k8srcp-", "osrcp-")
_LONGEST_PARENT = 60
"""Recent ansible-core opens a socket 45 characters further down, and such a path may have 107."""


def create() -> Path:
    if len(tempfile.gettempdir()) > _LONGEST_PARENT:
        with contextlib.suppress(OSError):
            return Path(tempfile.mkdtemp(prefix="run-", dir="/tmp"))
    return Path(tempfile.mkdtemp(prefix="run-"))


def borrow_discovery(scratch: Path) -> None:
    for cache in _discovery_caches(Path(tempfile.gettempdir())):
        with contextlib.suppress(OSError):
            shutil.copy2(cache, scratch)


def return_discovery(scratch: Path) -> None:
    for cache in _discovery_caches(scratch):
        shared = Path(tempfile.gettempdir(), cache.name)
        with contextlib.suppress(OSError, ValueError):
            if not shared.exists() or cache.stat().st_mtime_ns > shared.stat().st_mtime_ns:
                json.loads(cache.read_bytes())  # a killed task may have written half of it
                cache.replace(shared)


def remove(scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    if scratch.exists():  # a task left folders that their owner may not write to
        _open_up(scratch)
        shutil.rmtree(scratch, ignore_errors=True)


def _open_up(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.chmod(0o700)
        for entry in folder.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                _open_up(entry)


def _discovery_caches(folder: Path) -> list[Path]:
    # Not `glob`, which would compile its pattern anew in each fork.
    with contextlib.suppress(OSError):
        return [
            entry
            for entry in folder.iterdir()
            if entry.name.startswith(_DISCOVERY_PREFIXES) and entry.suffix == ".json"
        ]
    return []
