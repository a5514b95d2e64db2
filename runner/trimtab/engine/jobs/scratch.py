"""A job's temporary folder, which goes away with the job however that ends."""

import contextlib
import shutil
import tempfile
from pathlib import Path

_LONGEST_PARENT = 60
"""Recent ansible-core opens a socket 45 characters further down, and such a path may have 107."""


def create() -> Path:
    if len(tempfile.gettempdir()) > _LONGEST_PARENT:
        with contextlib.suppress(OSError):
            return Path(tempfile.mkdtemp(prefix="run-", dir="/tmp"))
    return Path(tempfile.mkdtemp(prefix="run-"))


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
