"""Ties one shard's runs to one Lease. A plain leader is the holder of the only shard.

The order is what keeps two replicas apart: runs start only after the Lease is taken, their writes
are refused from the moment its renewal is overdue, and it is released only after they have ended.
"""

import asyncio
from typing import Protocol

import structlog

from trimtab.controller.leadership.lease import Lease
from trimtab.controller.leadership.rules import WriteDeadline
from trimtab.kube.errors import KubeError
from trimtab.kube.fence import LeaseFence
from trimtab.system.deadline import SharedDeadline, now

log = structlog.get_logger(logger_name="leadership")


class Work(Protocol):
    def take(self, shard: int, fence: LeaseFence) -> None: ...

    async def hand_over(self, shard: int, grace: float) -> None: ...


class ShardLock:
    def __init__(self, lease: Lease, shard: int, work: Work) -> None:
        self.lease = lease
        self._shard, self._work = shard, work
        self._deadline: WriteDeadline | None = None
        self._shared: SharedDeadline | None = None
        self._departures: set[asyncio.Task[None]] = set()
        self._alarm: asyncio.TimerHandle | None = None
        self._writing = asyncio.Lock()
        self._closed = False

    @property
    def is_held(self) -> bool:
        """True until the last run has ended, so that the Lease is renewed while they drain."""
        return self._deadline is not None

    @property
    def is_working(self) -> bool:
        return self.is_held and not self._departures

    async def take(self, until: float) -> None:
        """Take the Lease if it is free, and work until then unless it is renewed."""
        async with self._writing:
            if self._closed or self._departures or not await self.lease.claim():
                return
            if now() < until and not self._closed:
                self._deadline = deadline = WriteDeadline(until)
                self._shared = SharedDeadline.at(until)
                self._set_alarm(deadline)
                log.info("Acquired the lease", lease=self.lease.name)
                self._work.take(self._shard, LeaseFence(self.lease.name, self._shared))

    async def renew(self, until: float) -> None:
        async with self._writing:
            if not (deadline := self._deadline) or not deadline.is_valid(now()):
                return
            if not await self.lease.claim():
                self.lose(f"{self.lease.observed.holder} has taken it")
                return
            deadline.extend(until, now())
            self._share(deadline)
            self._set_alarm(deadline)

    def leave(self, why: str, grace: float) -> None:
        """Give the lock up in good order: runs get `grace` seconds to end."""
        if self.is_working:
            log.info("Giving up the lease", lease=self.lease.name, reason=why)
            self._depart(grace)

    def lose(self, why: str) -> None:
        """Stop at once."""
        if self._deadline and self._alarm:
            log.warning("Lost the lease; stopping its runs", lease=self.lease.name, reason=why)
            self._end(self._deadline)
            self._depart(0)

    async def close(self, grace: float) -> None:
        self._closed = True
        self._depart(grace)
        await asyncio.gather(*self._departures)

    def _share(self, deadline: WriteDeadline) -> None:
        if self._shared:
            self._shared.move(deadline.until)

    def _set_alarm(self, deadline: WriteDeadline) -> None:
        if not deadline.is_valid(now()):
            self.lose("it was not renewed in time")
            return
        if self._alarm:
            self._alarm.cancel()
        # The loop's clock stands still during a suspend, so look at ours every second.
        wait = min(deadline.until - now(), 1)
        self._alarm = asyncio.get_running_loop().call_later(wait, self._set_alarm, deadline)

    def _end(self, deadline: WriteDeadline) -> None:
        deadline.end()
        self._share(deadline)
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None

    def _depart(self, grace: float) -> None:
        task = asyncio.create_task(self._release(grace), name=f"release of {self.lease.name}")
        self._departures.add(task)
        task.add_done_callback(self._departures.discard)

    async def _release(self, grace: float) -> None:
        await self._work.hand_over(self._shard, grace)
        if self._deadline:
            self._end(self._deadline)
        async with self._writing:
            try:
                if self.lease.is_ours:
                    await self.lease.release()
                    log.info("Released the lease", lease=self.lease.name)
            except KubeError as error:
                log.warning("Leaving the lease to expire", lease=self.lease.name, error=str(error))
            self._deadline = None
