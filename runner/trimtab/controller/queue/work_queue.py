"""The queue: watches add to it and workers pull from it. It knows neither.

It joins the schedule to the clock, and takes only the resources of the shards that are open.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from trimtab.controller.queue.outcome import Result
from trimtab.controller.queue.schedule import Schedule, Ticket
from trimtab.model.cause import Cause
from trimtab.model.objects import Key
from trimtab.model.shards import shard_of


@dataclass(frozen=True)
class Gone:
    """A resource has left, and no run of it is in flight. What was kept of it may go."""

    key: Key


class WorkQueue:
    def __init__(self, schedule: Schedule, shard_count: int = 1) -> None:
        self.schedule = schedule
        self._shard_count = shard_count
        self._open: set[int] = set()
        self._gone: set[Key] = set()
        self._changed = asyncio.Event()

    def shard(self, key: Key) -> int:
        return shard_of(key, self._shard_count)

    def holds(self, key: Key) -> bool:
        return self.shard(key) in self._open

    def open(self, shard: int) -> None:
        self._open.add(shard)

    def close(self, shard: int) -> None:
        """Hand out no more of a shard's resources, and drop all plans for them."""
        self._open.discard(shard)
        for key in self.schedule.keys():  # noqa: SIM118 - not a dict
            if self.shard(key) == shard:
                self.schedule.forget(key)

    def add(self, key: Key, cause: Cause) -> None:
        if self.holds(key):
            self.schedule.add(key, cause, time.monotonic())
            self._changed.set()

    def forget(self, key: Key) -> None:
        self.schedule.forget(key)
        self._gone.add(key)
        self._changed.set()

    async def get(self) -> Ticket | Gone:
        """Wait until there is work, and room for it. A ticket must come back through `done`."""
        while True:
            self._changed.clear()
            # First, so that a namesake's run never meets what is left of its predecessor.
            if key := next(
                (each for each in self._gone if each not in self.schedule.running), None
            ):
                self._gone.remove(key)
                return Gone(key)
            if ticket := self.schedule.next(time.monotonic()):
                return ticket
            due = self.schedule.wakes_at()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if due is None else due - time.monotonic()):
                    await self._changed.wait()

    def done(self, ticket: Ticket, result: Result) -> None:
        self.schedule.finish(ticket, result, time.monotonic())
        self._changed.set()

    def plan(self, key: Key) -> tuple[float, Cause] | None:
        return self.schedule.plan(key, time.monotonic())
