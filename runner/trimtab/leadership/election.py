"""Leader election, on a Lease that ansible-operator and client-go honour too."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

import structlog

from trimtab.kube.errors import KubeError, UnreachableError
from trimtab.leadership.lease import Lease, Leases, now
from trimtab.leadership.seat import Seat, Work

log = structlog.get_logger(logger_name="leadership")

Unfitness = Callable[[], str | None]
"""Says why this replica cannot work at present."""


class Election(ABC):
    def __init__(self, leases: Leases, seats: list[Seat], unfitness: Unfitness) -> None:
        self.seats = seats
        self.trouble: str | None = None
        """Why the Leases cannot be read or written."""
        self.last_round = now()
        self._timing, self._unfitness = leases.timing, unfitness
        self._said = ""

    async def run(self) -> None:
        while True:
            self.last_round = started = now()
            unfit = self._unfitness()
            for seat in self.seats if unfit else ():
                seat.leave(f"this replica cannot work: {unfit}", grace=0)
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
        await asyncio.gather(*(seat.close(grace) for seat in self.seats))

    @abstractmethod
    async def _round(self, until: float, *, fit: bool) -> None: ...

    def _period(self, *, fit: bool) -> float:
        # A standby looks more often than a holder renews, for a quick take-over.
        if any(seat.is_held for seat in self.seats):
            return self._timing.retry_period
        return self._timing.retry_period / (2 if fit else 8)

    def _stand_by(self, lease: Lease) -> None:
        holder = "" if lease.is_ours else lease.sighting.holder
        if holder and holder != self._said:
            log.info("Standing by", lease=lease.name, holder=holder)
        self._said = holder


class LeaderElection(Election):
    def __init__(
        self, leases: Leases, name: str, identity: str, work: Work, unfitness: Unfitness
    ) -> None:
        super().__init__(leases, [Seat(Lease(leases, name, identity), 0, work)], unfitness)

    async def _round(self, until: float, *, fit: bool) -> None:
        [seat] = self.seats
        if seat.is_held:
            await seat.renew(until)
        elif fit:
            await seat.lease.refresh()
            await seat.take(until)
            self._stand_by(seat.lease)
