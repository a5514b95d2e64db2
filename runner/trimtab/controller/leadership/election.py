"""Leader election, on a Lease that ansible-operator and client-go honour too."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

import structlog

from trimtab.controller.leadership.lease import Lease, Leases
from trimtab.controller.leadership.shard_lock import ShardLock, Work
from trimtab.kube.errors import KubeError, UnreachableError
from trimtab.system.deadline import now

log = structlog.get_logger(logger_name="leadership")

Unfitness = Callable[[], str | None]
"""Says why this replica cannot work at present."""


class Election(ABC):
    def __init__(self, leases: Leases, locks: list[ShardLock], unfitness: Unfitness) -> None:
        self.locks = locks
        self.trouble: str | None = None
        """Why the Leases cannot be read or written."""
        self.last_round = now()
        self._timing, self._unfitness = leases.timing, unfitness
        self._said = ""

    async def run(self) -> None:
        while True:
            self.last_round = started = now()
            unfit = self._unfitness()
            for lock in self.locks if unfit else ():
                lock.leave(f"this replica cannot work: {unfit}", grace=0)
            try:
                await self._round(started + self._timing.renew_deadline, fit=not unfit)
                self.trouble = None
            except KubeError as error:
                if not self.trouble:
                    log.warning("Cannot use the lease; retrying", error=str(error))
                self.trouble = str(error)
                # The client has moved on to another endpoint, so that is worth a prompt try.
                if isinstance(error, UnreachableError):
                    await asyncio.sleep(self._timing.retry_period / 4)
                    continue
            await asyncio.sleep(started + self._period(fit=not unfit) - now())

    async def resign(self, grace: float) -> None:
        """Leave for good. `run` must go on meanwhile, to renew while the runs drain."""
        await asyncio.gather(*(lock.close(grace) for lock in self.locks))

    @abstractmethod
    async def _round(self, until: float, *, fit: bool) -> None: ...

    def _period(self, *, fit: bool) -> float:
        # A standby looks more often than a holder renews, for a quick take-over.
        if any(lock.is_held for lock in self.locks):
            return self._timing.retry_period
        return self._timing.retry_period / (2 if fit else 8)

    def _stand_by(self, lease: Lease) -> None:
        holder = "" if lease.is_ours else lease.observed.holder
        if holder and holder != self._said:
            log.info("Standing by", lease=lease.name, holder=holder)
        self._said = holder


class LeaderElection(Election):
    def __init__(
        self, leases: Leases, name: str, identity: str, work: Work, unfitness: Unfitness
    ) -> None:
        super().__init__(leases, [ShardLock(Lease(leases, name, identity), 0, work)], unfitness)

    async def _round(self, until: float, *, fit: bool) -> None:
        [lock] = self.locks
        if lock.is_held:
            await lock.renew(until)
        elif fit:
            await lock.lease.refresh()
            await lock.take(until)
            self._stand_by(lock.lease)
