"""Active replicas: a Lease for each shard, shared out evenly among those that can work.

Replicas that disagree on the layout must never overlap. So all that agree on N hold the plain
leader's Lease together, under one name that states N, and each of them renews it before its own
shards. Any other replica finds that Lease taken, and stands by until it has expired.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Iterable
from contextlib import suppress

from trimtab.controller.leadership.election import Election, Unfitness
from trimtab.controller.leadership.lease import Lease, Leases
from trimtab.controller.leadership.rules import ObservedLease, fair_share
from trimtab.controller.leadership.shard_lock import ShardLock, Work
from trimtab.kube.errors import ApiError, KubeError
from trimtab.model.objects import Object
from trimtab.system.deadline import now

_LABEL = "trimtab/election"


class ShardElection(Election):
    def __init__(
        self,
        leases: Leases,
        name: str,
        identity: str,
        work: Work,
        unfitness: Unfitness,
        *,
        count: int,
        grace: float,
    ) -> None:
        labels = {_LABEL: _short_hash(name)}
        shards = [
            Lease(leases, f"{name}-shard-{i}-of-{count}", identity, labels) for i in range(count)
        ]
        super().__init__(leases, [ShardLock(s, i, work) for i, s in enumerate(shards)], unfitness)
        self._leases, self._grace = leases, grace
        self._selector = f"{_LABEL}={labels[_LABEL]}"
        self._layout = Lease(leases, name, f"trimtab-{count}-shards")
        self._member_prefix = f"{name}-member-"
        self._membership = Lease(
            leases, self._member_prefix + _short_hash(identity), identity, labels
        )
        self._members: dict[str, ObservedLease] = {}
        self._joined = self._resigned = False
        self._joining = asyncio.Lock()

    async def resign(self, grace: float) -> None:
        self._resigned = True
        await asyncio.gather(self._withdraw(), super().resign(grace))

    async def _round(self, until: float, *, fit: bool) -> None:
        willing = fit and not self._resigned
        if willing or any(lock.is_held for lock in self.locks):
            await self._layout.refresh()
            if await self._layout.claim():
                await _all(lock.renew(until) for lock in self.locks)
            else:
                willing = False
                for lock in self.locks:
                    lock.lose(f"{self._layout.observed.holder} has taken {self._layout.name}")
            self._stand_by(self._layout)
        if not willing:
            await self._withdraw()
            return
        async with self._joining:
            if self._resigned:
                return
            self._joined = True
            await self._membership.claim()
        await self._even_out(await self._survey(), until)

    async def _survey(self) -> list[str]:
        """Read every shard's Lease, and return the live members."""
        listing = await self._leases.request("GET", labelSelector=self._selector)
        stored = {each["metadata"]["name"]: each for each in listing["items"]}
        for lock in self.locks:
            lock.lease.observe(stored.get(lock.lease.name))
        names = [name for name in stored if name.startswith(self._member_prefix)]
        self._members = {name: self._members.get(name) or ObservedLease() for name in names}
        live = {self._membership.name}
        for name, observed in self._members.items():
            observed.observe(stored[name]["spec"], now())
            if observed.is_vacant(now()):
                await self._sweep(stored[name])
            else:
                live.add(name)
        return list(live)

    async def _even_out(self, members: list[str], until: float) -> None:
        share = fair_share(len(self.locks), members, self._membership.name)
        working = [lock for lock in self.locks if lock.is_working]
        for lock in working[share:]:
            lock.leave("another replica has fewer shards", self._grace)
        free = [lock for lock in self.locks if not lock.is_held and lock.lease.is_claimable]
        # Members start at different places, so that they seldom reach for the same shard.
        start = sorted(members).index(self._membership.name) * len(free) // len(members)
        wanted = (free[start:] + free[:start])[: max(share - len(working), 0)]
        await _all(lock.take(until) for lock in wanted)

    async def _sweep(self, member: Object) -> None:
        unchanged = {"resourceVersion": member["metadata"]["resourceVersion"]}
        with suppress(ApiError):
            await self._leases.request(
                "DELETE", member["metadata"]["name"], {"preconditions": unchanged}
            )

    async def _withdraw(self) -> None:
        async with self._joining:
            if self._joined:
                self._joined = False
                with suppress(KubeError):  # it expires anyway
                    await self._leases.request("DELETE", self._membership.name)


async def _all(steps: Iterable[Awaitable[None]]) -> None:
    """Let every step finish before the first failure is raised."""
    for result in await asyncio.gather(*steps, return_exceptions=True):
        if result:
            raise result


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
