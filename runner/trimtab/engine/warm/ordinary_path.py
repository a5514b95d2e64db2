"""Counts the times that a run left the fast path, from whichever of its processes."""

import contextlib
import fcntl
import os
from collections import Counter

from trimtab.engine.warm.descriptors import anonymous_file, read_all

_tally = -1


def start_counting() -> None:
    global _tally
    _tally = anonymous_file("ordinary-path")
    fcntl.fcntl(_tally, fcntl.F_SETFL, os.O_APPEND)


def count(reason: str) -> None:
    """`reason` becomes a metric's label, so it comes from a short, fixed list."""
    with contextlib.suppress(OSError):
        os.write(_tally, f"{reason}\n".encode())


def totals() -> dict[str, int]:
    return dict(Counter(read_all(_tally).decode().split()))
