"""A run from its beginning to its end: its directory, its play, and the news of both."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from trimtab.config.watch import Watch
from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.deletion import Deletions
from trimtab.controller.watch.triggers import Triggers
from trimtab.model import objects
from trimtab.model.objects import Key, Object
from trimtab.run.observer import Observers, Report, Run
from trimtab.run.options import options_for
from trimtab.run.player import Player, refused
from trimtab.run.proxy.session import Session


@dataclass(frozen=True)
class Runs:
    player: Player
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

    async def play(self, run: Run, obj: Object, session: Session, path: str) -> Report:
        """Unless this raises, `finish` must follow."""
        self.observers.tell(lambda observer: observer.started(run))
        if run.options.error:
            return refused(run, run.options.error)
        try:
            async with self.deletions.stopping(session, path):
                report = await self.player.play(run, obj, session)
        except BaseException:
            self.observers.tell(lambda observer: observer.abandoned(run))
            self.artifacts.add(run.artifacts, keep=run.options.artifacts)
            raise
        self.artifacts.mark_latest(run.artifacts)
        return report

    def finish(self, run: Run, report: Report) -> None:
        self.observers.tell(lambda observer: observer.finished(run, report))
        self.artifacts.add(run.artifacts, keep=run.options.artifacts)

    def status_refused(self, key: Key, uid: str, message: str) -> None:
        self.observers.tell(lambda observer: observer.status_refused(key, uid, message))

    def forget(self, key: Key) -> None:
        self.artifacts.remove(key)
        self.observers.tell(lambda observer: observer.forgotten(key))
