"""Tells whether a task has installed or rewritten code since this process imported it."""

import contextlib
import itertools
import os
import sys
import time

_TICK_NS = 20_000_000  # files are stamped by a clock that lags a little


class Imports:
    """All that this process imports from now on, while it works in `directory`."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._since = time.time_ns() - _TICK_NS

    def hold_for(self, directory: str) -> bool:
        """Whether a new process, working in `directory`, would import the same."""
        # Installing a package changes a folder on the search path.
        places = filter(None, (*sys.path, *_collection_files()))
        return directory == self._directory and not any(map(self._has_changed, places))

    def _has_changed(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            return os.stat(path).st_ctime_ns >= self._since  # noqa: PTH116 (once for each task)
        return False


def _collection_files() -> list[str | None]:
    # A run's collections come after their package, and the fork server must load none of its own.
    # A look at the thousands of modules before it would copy their pages.
    recent = itertools.takewhile("ansible_collections".__ne__, reversed(sys.modules))
    return [
        getattr(sys.modules[name], "__file__", None)
        for name in list(recent)
        if name.startswith("ansible_collections.")
    ]
