"""Lets the checks of many resources share one look at a thing, where that is recent enough."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 10
_MOST_KEPT = 20_000


class SharedLooks:
    def __init__(self) -> None:
        self._looks: dict[Hashable, tuple[float, asyncio.Task[Any]]] = {}
        self._used = 0.0
        self._tidying: asyncio.TimerHandle | None = None

    def has(self, thing: Hashable, since: float) -> bool:
        return thing in self._looks and self._looks[thing][0] >= since

    async def at(
        self, thing: Hashable, since: float, look: Callable[[], Coroutine[None, None, T]]
    ) -> T:
        """Give the outcome of a look that began no earlier than `since`, on the monotonic clock."""
        self._used = time.monotonic()
        if not self.has(thing, since):
            if len(self._looks) >= _MOST_KEPT:
                del self._looks[next(iter(self._looks))]
            self._looks[thing] = self._used, asyncio.create_task(look(), name="look at an input")
            self._looks[thing][1].add_done_callback(lambda task: self._ended(thing, task))
            self._tidy_later()
        task: asyncio.Task[T] = self._looks[thing][1]
        return task.result() if task.done() else await asyncio.shield(task)

    async def close(self) -> None:
        if self._tidying:
            self._tidying.cancel()
        tasks = [task for _, task in self._looks.values() if task.cancel()]
        await asyncio.gather(*tasks, return_exceptions=True)

    def _ended(self, thing: Hashable, task: asyncio.Task[Any]) -> None:
        """One failure must not have a whole fleet played."""
        has_failed = task.cancelled() or task.exception()
        if has_failed and thing in self._looks and self._looks[thing][1] is task:
            del self._looks[thing]

    def _tidy_later(self) -> None:
        if not self._tidying:
            self._tidying = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._tidy)

    def _tidy(self) -> None:
        self._tidying = None
        if time.monotonic() - self._used > _IDLE_SECONDS:
            self._looks = {thing: each for thing, each in self._looks.items() if not each[1].done()}
        if self._looks:
            self._tidy_later()
