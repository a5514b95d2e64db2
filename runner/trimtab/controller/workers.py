"""Pulls tickets from the queue and reconciles each, for the shards that this replica holds."""

import asyncio
from collections.abc import Callable
from functools import partial

import structlog

from trimtab.controller.queue.outcome import Done, Outcome, Result, Retry
from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.queue.work_queue import Gone, WorkQueue
from trimtab.controller.reconcile.reconciler import Reconciler
from trimtab.controller.skipping.skipper import Skipper
from trimtab.controller.watch.primaries import Primaries
from trimtab.engine import Engine
from trimtab.kube.fence import LeaseFence
from trimtab.model.objects import Key

log = structlog.get_logger(logger_name="queue")


class Workers:
    def __init__(
        self,
        queue: WorkQueue,
        reconciler: Reconciler,
        skipper: Skipper,
        primaries: Primaries,
        engine: Engine,
        on_finished: Callable[[Ticket, Outcome | None], None],
    ) -> None:
        """`on_finished` gets None for a reconcile that raised."""
        self._queue, self._reconciler, self._skipper = queue, reconciler, skipper
        self._primaries, self._engine, self._on_finished = primaries, engine, on_finished
        self._fences: dict[int, LeaseFence] = {}
        self._runs: dict[Key, asyncio.Task[Result]] = {}

    async def run(self) -> None:
        """Each ticket gets a worker of its own, since the queue knows how many there may be."""
        while True:
            match await self._queue.get():
                case Gone(key):
                    self._forget(key)
                case ticket:
                    self._start(ticket)

    def take(self, shard: int, fence: LeaseFence) -> None:
        """Start to run a shard's resources. Each gets a pass, as its history is unknown."""
        self._fences[shard] = fence
        self._skipper.take(shard, fence)
        self._queue.open(shard)
        for key, cause in self._primaries.first_pass():
            if self._queue.shard(key) == shard:
                self._queue.add(key, cause)

    async def hand_over(self, shard: int, grace: float) -> None:
        """Start no more of a shard's runs, and return once nothing of them is running."""
        self._queue.close(shard)
        self._fences.pop(shard, None)
        runs = {run: key for key, run in self._runs.items() if self._queue.shard(key) == shard}
        unfinished = (await asyncio.wait(runs, timeout=grace))[1] if runs else ()
        for run in unfinished:
            if not run.cancelling():
                log.warning("Abandoning a run", resource=str(runs[run]))
                run.cancel()
        await self._engine.end_async_tasks(lambda key: self._queue.shard(key) == shard)
        if runs:
            await asyncio.wait(runs)
        self._skipper.hand_over(shard)

    def _start(self, ticket: Ticket) -> None:
        key = ticket.key
        work = self._reconciler.reconcile(ticket, self._fences[self._queue.shard(key)])
        self._runs[key] = asyncio.create_task(work, name=f"run of {key}")
        # Not a `finally`: a task that is cancelled before its first step would skip that.
        self._runs[key].add_done_callback(partial(self._finish, ticket))

    def _finish(self, ticket: Ticket, run: asyncio.Task[Result]) -> None:
        del self._runs[ticket.key]
        if run.cancelled():
            self._queue.done(ticket, Result(Done()))
        elif fault := run.exception():
            self._queue.done(ticket, Result(Retry()))
            _log_fault(ticket.key, fault)
            self._on_finished(ticket, None)
        else:
            self._queue.done(ticket, run.result())
            self._on_finished(ticket, run.result().outcome)

    def _forget(self, key: Key) -> None:
        try:
            self._reconciler.forget(key)
        except Exception as fault:
            _log_fault(key, fault)


def _log_fault(key: Key, fault: BaseException) -> None:
    log.error("A reconcile met a fault in the runner", resource=str(key), exc_info=fault)
