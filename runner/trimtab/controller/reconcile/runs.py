"""A run from its beginning to its end: its directory, its play, and the news of both."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from trimtab.config.watch import Watch
from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.deletion import Deletions
from trimtab.controller.reconcile.launcher import Launcher
from trimtab.controller.reconcile.observer import Observers, Run
from trimtab.controller.skipping.receipt import LastRun
from trimtab.controller.watch.triggers import Triggers
from trimtab.engine.interface import DISK_FULL
from trimtab.kube.fence import LeaseFence
from trimtab.model import objects
from trimtab.model.objects import Key, Object
from trimtab.model.ownership import Owner
from trimtab.run.messages import Report, failure
from trimtab.run.options import options_for
from trimtab.run.variables import TOO_DEEP


@dataclass(frozen=True)
class Runs:
    launcher: Launcher
    triggers: Triggers
    deletions: Deletions
    artifacts: Artifacts
    observers: Observers

    @contextmanager
    def attending(self, key: Key) -> Iterator[None]:
        """Enter before the resource is read, so that no change can slip in between."""
        with self.deletions.heeding(key), self.triggers.running(key):
            yield

    def new(self, ticket: Ticket, watch: Watch, obj: Object) -> Run:
        return Run(
            ident=str(secrets.randbits(63)),
            ticket=ticket,
            watch=watch,
            resource=obj,
            options=options_for(watch, obj),
            directory=self.artifacts.directory(ticket.key),
            finalizing=objects.is_deleting(obj),
        )

    @asynccontextmanager
    async def playing(
        self, run: Run, owner: Owner, obj: Object, fence: LeaseFence, path: str
    ) -> AsyncIterator[Report]:
        """Give the report. The run counts as finished when the block ends."""
        self.observers.tell(lambda observer: observer.started(run))
        async with AsyncExitStack() as stack:
            if problem := _why_unplayable(run, obj):
                report = failure(problem, run.elapsed)
            else:
                playing = self.launcher.playing(run, owner, obj, fence, path)
                report = await self._report(run, stack.enter_async_context(playing))
            stack.callback(self._finish, run, report)
            yield report

    async def _report(self, run: Run, coming: Awaitable[Report]) -> Report:
        try:
            report = await coming
        except BaseException:
            self.observers.tell(lambda observer: observer.abandoned(run))
            self.artifacts.add(run.artifacts, keep=run.options.artifacts)
            raise
        self.artifacts.mark_latest(run.artifacts)
        if report.verdict.message.startswith(DISK_FULL):
            self.artifacts.make_more_room()
        return report

    def _finish(self, run: Run, report: Report) -> None:
        self.observers.tell(lambda observer: observer.finished(run, report))
        self.artifacts.add(run.artifacts, keep=run.options.artifacts)

    def skipped(self, ticket: Ticket, obj: Object, last: LastRun) -> None:
        self.observers.tell(lambda observer: observer.skipped(ticket, obj, last))

    def switched(self, key: Key, uid: str, *, paused: bool) -> None:
        self.observers.tell(lambda observer: observer.switched(key, uid, paused))

    def status_refused(self, key: Key, uid: str, message: str) -> None:
        self.observers.tell(lambda observer: observer.status_refused(key, uid, message))

    def forget(self, key: Key) -> None:
        self.artifacts.remove(key)
        self.observers.tell(lambda observer: observer.forgotten(key))


def _why_unplayable(run: Run, obj: Object) -> str:
    is_too_deep = objects.is_too_deep(obj) or objects.is_too_deep(run.resource)  # even to be sent
    return run.options.error or (TOO_DEEP if is_too_deep else "")
