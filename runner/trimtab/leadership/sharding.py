"""Active replicas: a Lease for each shard, shared out evenly among those that can work.

Replicas that disagree on the layout must never overlap. So all that agree on N hold the plain
leader's Lease together, under one name that states N, and each of them renews it before its own
shards. Any other replica finds that Lease taken, and stands by until it has expired.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Iterable
from contextlib import suppress

from trimtab.kube.errors import ApiError, KubeError
from trimtab.leadership.election import Election, Unfitness
from trimtab.leadership.lease import Lease, Leases, now
from trimtab.leadership.rules import Sighting, fair_share
from trimtab.leadership.seat import Seat, Work
from trimtab.model.objects import Object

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
        super().__init__(leases, [Seat(s, i, work) for i, s in enumerate(shards)], unfitness)
        self._leases, self._grace = leases, grace
        self._selector = f"{_LABEL}={labels[_LABEL]}"
        self._layout = Lease(leases, name, f"trimtab-{count}-shards")
        self._member_prefix = f"{name}-member-"
        self._membership = Lease(
            leases, self._member_prefix + _short_hash(identity), identity, labels
        )
        self._members: dict[str, Sighting] = {}
        self._joined = self._resigned = False
        self._joining = asyncio.Lock()

    async def resign(self, grace: float) -> None:
        self._resigned = True
        await asyncio.gather(self._withdraw(), super().resign(grace))

    async def _round(self, until: float, *, fit: bool) -> None:
        willing = fit and not self._resigned
        if willing or any(seat.is_held for seat in self.seats):
            await self._layout.refresh()
            if await self._layout.claim():
                await _all(seat.renew(until) for seat in self.seats)
            else:
                willing = False
                for seat in self.seats:
                    seat.lose(f"{self._layout.sighting.holder} has taken {self._layout.name}")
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
        for seat in self.seats:
            seat.lease.observe(stored.get(seat.lease.name))
        names = [name for name in stored if name.startswith(self._member_prefix)]
        self._members = {name: self._members.get(name) or Sighting() for name in names}
        live = {self._membership.name}
        for name, sighting in self._members.items():
            sighting.observe(stored[name]["spec"], now())
            if sighting.is_vacant(now()):
                await self._sweep(stored[name])
            else:
                live.add(name)
        return list(live)

    async def _even_out(self, members: list[str], until: float) -> None:
        share = fair_share(len(self.seats), members, self._membership.name)
        working = [seat for seat in self.seats if seat.is_working]
        for seat in working[share:]:
            seat.leave("another replica has fewer shards", self._grace)
        free = [seat for seat in self.seats if not seat.is_held and seat.lease.is_claimable]
        # Members start at different places, so that they seldom reach for the same shard.
        start = sorted(members).index(self._membership.name) * len(free) // len(members)
        wanted = (free[start:] + free[:start])[: max(share - len(working), 0)]
        await _all(seat.take(until) for seat in wanted)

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
