"""Every long-lived part runs under one supervisor, and one deadline covers their shutdown.

An essential part that ends takes the runner with it. An auxiliary one is started again.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

import structlog

from trimtab.model.backoff import Backoff

log = structlog.get_logger(logger_name="operator")

Work = Callable[[], Awaitable[None]]

_RESTART = Backoff(first=1, longest=60)
_STABLE_AFTER = 60
_LEAST_STEP = 0.05


class Supervisor:
    def __init__(self) -> None:
        self.failure: BaseException | None = None
        self.failed = asyncio.Event()
        self.on_restart: Callable[[str], None] = lambda _name: None
        self._tasks: set[asyncio.Task[None]] = set()
        self._closers: list[tuple[str, Work]] = []

    def essential(self, name: str, work: Work) -> None:
        async def forever() -> None:
            await work()
            raise RuntimeError(f"the {name} ended")

        self.once(name, forever)

    def once(self, name: str, work: Work) -> asyncio.Task[None]:
        """Run work that may end, but must not fail."""

        async def guarded() -> None:
            try:
                await work()
            except Exception as error:
                error.add_note(f"in the {name}")
                self.failure = self.failure or error
                self.failed.set()

        task = asyncio.create_task(guarded(), name=name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def auxiliary(self, name: str, work: Work) -> None:
        """Run work again whenever it fails. It may end."""

        async def persist() -> None:
            failures = 0
            while True:
                started = time.monotonic()
                try:
                    return await work()
                except Exception:
                    log.exception("A part that runs do not need failed; restarting it", part=name)
                failures = 1 if time.monotonic() - started > _STABLE_AFTER else failures + 1
                self.on_restart(name)
                await asyncio.sleep(_RESTART.delay(failures))

        self.once(name, persist)

    def on_shutdown(self, name: str, close: Work) -> None:
        """Closers run after all parts have been cancelled, the latest first."""
        self._closers.append((name, close))

    async def shut_down(self, drain: Work, deadline: float) -> None:
        """Take each step in turn. One that is late is named and left behind."""
        steps = [("runs and leases", drain), ("background work", self._cancel_all)]
        for name, step in [*steps, *reversed(self._closers)]:
            task = asyncio.ensure_future(step())
            await asyncio.wait([task], timeout=max(deadline - time.monotonic(), _LEAST_STEP))
            if not task.done():
                log.warning("Abandoned at shutdown", part=name)
                task.cancel()
            elif not task.cancelled() and task.exception():
                log.error("Failed to close", part=name, exc_info=task.exception())

    async def _cancel_all(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
