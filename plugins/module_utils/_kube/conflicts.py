# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Optimistic concurrency: write what was read, and start again if another wrote first."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import TypeVar

from .._rules.errors import ApiError

T = TypeVar("T")

_CONFLICT_SECONDS = 30


def retrying_conflicts(read_and_write: Callable[[], T]) -> T:
    """Repeat a read and a write for as long as somebody else writes between the two."""
    deadline, pause = time.monotonic() + _CONFLICT_SECONDS, 0.02
    while True:
        try:
            return read_and_write()
        except ApiError as error:
            if error.status != 409 or time.monotonic() > deadline:
                raise
        time.sleep(random.uniform(0, pause))
        pause = min(2 * pause, 0.5)
