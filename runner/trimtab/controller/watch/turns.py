"""Shares out the CPU and the descriptors among informers, however many there are.

Each watch holds a connection, and opening one is costly. So only a few start at a time, and where
the descriptors do not suffice for all, the watches take turns: each resumes where it left off.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog

log = structlog.get_logger(logger_name="watch")

_STARTING_AT_ONCE = 16
_LONGEST_START = 5
_KEPT_FOR_OTHERS = 320  # descriptors for runs, lists, probes and viewers
_SHARED_SECONDS = 9


class Starts:
    """Lets a few informers at a time list, or open their watch."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_STARTING_AT_ONCE)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[Callable[[], None]]:
        """Yield the function that gives the place up early. A slow server cannot keep it."""
        await self._places.acquire()
        is_held = True

        def give_up() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                self._places.release()

        overdue = asyncio.get_running_loop().call_later(_LONGEST_START, give_up)
        try:
            yield give_up
        finally:
            overdue.cancel()
            give_up()


class Turns:
    """Lets as many watches be open as there are descriptors for."""

    def __init__(self, descriptors: int) -> None:
        self.last_answer = 0.0
        """When the server last accepted a watch."""
        self._most = max(descriptors - _KEPT_FOR_OTHERS, descriptors // 2)
        self._open = asyncio.Semaphore(self._most)
        self._has_warned = False

    @asynccontextmanager
    async def take(self, seconds: int) -> AsyncIterator[int]:
        """Wait for a turn, and yield the longest that it may last."""
        if self._open.locked() and not self._has_warned:
            self._has_warned = True
            log.warning(
                "Watches take turns, so changes are seen some seconds late. "
                "Raise the limit on open files, or watch fewer namespaces",
                at_once=self._most,
            )
        async with self._open:
            yield min(seconds, _SHARED_SECONDS) if self._open.locked() else seconds

    def answered(self) -> None:
        self.last_answer = time.monotonic()
