"""Decides whether a routine pass needs a play. When in doubt, it does.

A run that succeeded, changed nothing and went by the API alone leaves a receipt. While all that
the receipt names is as it was, another run would do the same.
"""

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import structlog

from trimtab.config.following import follows, follows_reads
from trimtab.config.watch import Watch
from trimtab.controller.queue.schedule import Priority, Ticket
from trimtab.controller.queue.work_queue import WorkQueue
from trimtab.controller.skipping import rules
from trimtab.controller.skipping.inputs import Inputs, Subject, UnsteadyError
from trimtab.controller.skipping.ledger import Ledger, UnkeptError
from trimtab.controller.skipping.present import Present
from trimtab.controller.skipping.receipt import LastRun
from trimtab.controller.skipping.store import Store
from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.primaries import Primaries
from trimtab.kube.errors import KubeError
from trimtab.kube.route import Fence
from trimtab.model import objects
from trimtab.model.footprint import ABSENT, Place, Read
from trimtab.model.objects import Key, Object
from trimtab.run.messages import Report
from trimtab.system.trees import TooMuchError
from trimtab.system.warnings import StandingWarnings

log = structlog.get_logger(logger_name="reconciler")

_BULK = 50
"""With this many passes in line, one list of a kind is taken to be cheaper than their requests."""
_BETWEEN_BREATHS = 100


class Decision(NamedTuple):
    stands_for_it: LastRun | None = None
    """The run that makes a play needless."""
    difference: str = ""
    """Why there is a play although the last run left a receipt."""


@dataclass
class _Shard:
    ledger: Ledger
    watching: asyncio.Lock = field(default_factory=asyncio.Lock)
    watched_since: float = 0
    """From then on, a change to what the loaded receipts name starts a run, if it ever would."""
    unwatched: set[Key] = field(default_factory=set)
    chores: set[asyncio.Task[None]] = field(default_factory=set)

    def spawn(self, chore: Coroutine[None, None, None]) -> None:
        self.chores.add(task := asyncio.create_task(chore, name="tidying of receipts"))
        task.add_done_callback(self.chores.discard)


@dataclass(frozen=True)
class Skipper:
    watches: Sequence[Watch]
    """Those with `skipUnchanged`."""
    store: Store
    inputs: Inputs
    present: Present
    queue: WorkQueue
    primaries: Primaries
    dependents: Dependents
    warnings: StandingWarnings
    always_plays: bool = False
    _shards: dict[int, _Shard] = field(default_factory=dict)

    def take(self, number: int, fence: Fence) -> None:
        """Start afresh, since another replica may have played the shard's resources meanwhile."""
        if kinds := [watch.gvk for watch in self.watches]:
            ledger = Ledger(
                self.store, kinds, lambda key: self.queue.shard(key) == number, fence, self.warnings
            )
            self._shards[number] = shard = _Shard(ledger)
            shard.spawn(self._sweep(shard.ledger))

    def hand_over(self, number: int) -> None:
        for chore in self._shards.pop(number).chores if number in self._shards else ():
            chore.cancel()

    async def close(self) -> None:
        for number in list(self._shards):
            self.hand_over(number)
        await self.present.close()

    def forget(self, key: Key) -> None:
        if shard := self._shard(key):
            shard.spawn(shard.ledger.withdraw(key))

    async def decide(self, ticket: Ticket, subject: Subject) -> Decision:
        """Unless a run stands for this pass, the resource has no receipt from here on."""
        if not (shard := self._shard(ticket.key)):
            return Decision()
        decision = Decision()
        try:
            await self.inputs.prepare(ticket.key.gvk)
            may_skip = rules.is_routine(ticket.causes) and not self.always_plays
            if may_skip and not objects.is_deleting(subject.resource):
                decision = await self._compare(shard, ticket, subject)
        except (KubeError, TooMuchError) as error:
            decision = Decision(difference=f"the inputs could not be compared: {error}")
        if not decision.stands_for_it:
            await shard.ledger.withdraw(ticket.key)
        return decision

    async def note(
        self, subject: Subject, left: Object | None, report: Report, ident: str, started: datetime
    ) -> str:
        """Keep a receipt, or say why the next pass will play.

        `left` is the resource with the run's verdict, if that could be written.
        """
        if not (shard := self._shard(subject.key)) or objects.is_deleting(subject.resource):
            return ""
        if hindrance := rules.hindrance(report):
            return hindrance
        if not left or rules.of_resource(left) != rules.of_resource(subject.resource):
            return "no run has yet seen the resource with its present status"
        ended = (started + timedelta(seconds=report.seconds)).isoformat("T", "milliseconds")
        run = LastRun(ident, ended, round(report.seconds, 3))
        try:
            receipt = await self.inputs.receipt(subject, report.footprint, run, started.timestamp())
            await shard.ledger.keep(subject.key, receipt)
        except (KubeError, TooMuchError, UnkeptError, UnsteadyError) as error:
            return str(error)
        shard.unwatched.discard(subject.key)
        return ""

    def _shard(self, key: Key) -> _Shard | None:
        is_wanted = any(watch.gvk == key.gvk for watch in self.watches)
        return self._shards.get(self.queue.shard(key)) if is_wanted else None

    async def _compare(self, shard: _Shard, ticket: Ticket, subject: Subject) -> Decision:
        if not (await shard.ledger.load() and (receipt := shard.ledger.find(ticket.key))):
            return Decision()
        async with shard.watching:
            if not shard.watched_since:
                await self._watch_all(shard)
        if ticket.key in shard.unwatched:
            return Decision(difference="not all that it depends on could be watched")
        # A look is as good as the run that could have begun when this pass fell due.
        since = max(ticket.started - ticket.waited, shard.watched_since)
        in_line = sum(self.queue.schedule.depth(ticket.key.gvk, each) for each in Priority)
        difference = await self.inputs.difference(subject, receipt, since, in_bulk=in_line >= _BULK)
        return Decision(None if difference else receipt.run, difference)

    async def _watch_all(self, shard: _Shard) -> None:
        """Follow what the runs would have had followed, before anything is compared."""
        watches = {watch.gvk: watch for watch in self.watches}
        needs: dict[Place, list[Key]] = {}
        with_inputs: set[Place] = set()
        for count, key in enumerate(shard.ledger):
            if not count % _BETWEEN_BREATHS:
                await asyncio.sleep(0)
            if not (receipt := shard.ledger.find(key)):
                continue
            watch = watches[key.gvk]
            reads = [read for read in receipt.reads if follows_reads(watch, read.gvk)]
            for read in reads:
                self.dependents.inputs.add(key, read)
            owned = [each for each in receipt.places if follows(watch, key, Key(*each, ""))]
            inputs = {self.dependents.place(read.gvk, read.namespace) for read in reads}
            with_inputs.update(filter(None, inputs))
            for place in filter(None, {*inputs, *(self.dependents.place(*each) for each in owned)}):
                needs.setdefault(place, []).append(key)
        for place, keys in needs.items():
            if not await self.dependents.follow_fully(place, new_inputs=place in with_inputs):
                shard.unwatched.update(keys)
        shard.watched_since = time.monotonic()

    async def _sweep(self, ledger: Ledger) -> None:
        """Remove the receipts of resources that went while nobody held the shard."""
        await ledger.load()
        for key in ledger:
            for informer in self.primaries.informers:
                if informer.gvk == key.gvk:
                    await informer.synced.wait()
            if key not in self.primaries.created:  # though it may be another operator's
                with suppress(KubeError):
                    now = time.monotonic()
                    if await self.present.answer(Read(*key), "", now, in_bulk=False) == ABSENT:
                        self.dependents.inputs.keep_only(key)
                        await ledger.withdraw(key)
