"""Starts the runs that the schedule hands out, for the shards that this replica holds."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

import structlog

from trimtab.controller.queue.outcome import Done, Outcome, Retry
from trimtab.controller.queue.schedule import Schedule, Ticket
from trimtab.kube.route import Fence
from trimtab.model.cause import Cause
from trimtab.model.objects import Key
from trimtab.model.shards import shard_of

log = structlog.get_logger(logger_name="queue")


class Dispatcher:
    def __init__(
        self,
        schedule: Schedule,
        shard_count: int,
        *,
        reconcile: Callable[[Ticket, Fence], Awaitable[Outcome]],
        first_pass: Callable[[], Iterable[tuple[Key, Cause]]],
        on_finished: Callable[[Ticket, Outcome | None], None],
        on_forgotten: Callable[[Key], None],
        end_async_tasks: Callable[[Callable[[Key], bool]], Awaitable[None]],
    ) -> None:
        """`on_finished` gets None for a reconcile that raised. `on_forgotten` never meets a run."""
        self._schedule, self._shard_count = schedule, shard_count
        self._reconcile, self._first_pass = reconcile, first_pass
        self._on_finished, self._on_forgotten = on_finished, on_forgotten
        self._end_async_tasks = end_async_tasks
        self._fences: dict[int, Fence] = {}
        self._runs: dict[Key, asyncio.Task[Outcome]] = {}
        self._gone: set[Key] = set()
        self._alarm: asyncio.Handle | None = None
        self._loop = asyncio.get_running_loop()

    def holds(self, key: Key) -> bool:
        return self._shard(key) in self._fences

    def submit(self, key: Key, cause: Cause) -> None:
        if self.holds(key):
            self._schedule.add(key, cause, self._loop.time())
            self._wake()

    def forget(self, key: Key) -> None:
        self._schedule.forget(key)
        if key in self._runs:
            self._gone.add(key)
        else:
            self._on_forgotten(key)

    def take(self, shard: int, fence: Fence) -> None:
        """Start to run a shard's resources. Each is run once, as its history is unknown."""
        self._fences[shard] = fence
        for key, cause in self._first_pass():
            if self._shard(key) == shard:
                self.submit(key, cause)

    async def hand_over(self, shard: int, grace: float) -> None:
        """Start no more of a shard's runs, and return once nothing of them is running."""
        self._fences.pop(shard, None)
        for key in self._schedule.keys():  # noqa: SIM118 - not a dict
            if self._shard(key) == shard:
                self._schedule.forget(key)
        runs = {run: key for key, run in self._runs.items() if self._shard(key) == shard}
        unfinished = (await asyncio.wait(runs, timeout=grace))[1] if runs else ()
        for run in unfinished:
            if not run.cancelling():
                log.warning("Abandoning a run", resource=str(runs[run]))
                run.cancel()
        await self._end_async_tasks(lambda key: self._shard(key) == shard)
        if runs:
            await asyncio.wait(runs)

    def _shard(self, key: Key) -> int:
        return shard_of(key, self._shard_count)

    def _wake(self) -> None:
        # Not at once, so that a batch of causes is in before the most urgent is chosen.
        if isinstance(self._alarm, asyncio.TimerHandle):
            self._alarm.cancel()
        elif self._alarm:
            return
        self._alarm = self._loop.call_soon(self._start_runs)

    def _start_runs(self) -> None:
        while ticket := self._schedule.next(self._loop.time()):
            self._start(ticket)
        due = self._schedule.wakes_at() if self._fences else None
        self._alarm = None if due is None else self._loop.call_at(due, self._start_runs)

    def _start(self, ticket: Ticket) -> None:
        fence = self._fences[self._shard(ticket.key)]

        async def reconcile() -> Outcome:
            return await self._reconcile(ticket, fence)

        run = self._runs[ticket.key] = asyncio.create_task(reconcile(), name=f"run of {ticket.key}")
        run.add_done_callback(lambda _: self._finish(ticket))

    def _finish(self, ticket: Ticket) -> None:
        key, run = ticket.key, self._runs.pop(ticket.key)
        fault = None if run.cancelled() else run.exception()
        outcome = Done() if run.cancelled() else Retry() if fault else run.result()
        self._schedule.finish(ticket, outcome, self._loop.time())
        self._wake()
        if fault:
            log.error("A reconcile met a fault in the runner", resource=str(key), exc_info=fault)
        if not run.cancelled():
            self._on_finished(ticket, None if fault else outcome)
        if key in self._gone:
            self._gone.remove(key)
            self._on_forgotten(key)
