"""What is told of each run to the parts that only display things.

Observers are called on the event loop and must not block. One that raises is logged, and the run
goes on.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import structlog

from trimtab.config.watch import Watch
from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.skipping.receipt import LastRun
from trimtab.kube.discovery import Resource
from trimtab.model.objects import Key, Object
from trimtab.run.messages import Line, Printed, Report
from trimtab.run.options import Options

log = structlog.get_logger(logger_name="reconciler")


@dataclass(eq=False)
class Run:
    ident: str
    ticket: Ticket
    watch: Watch
    resource: Object
    """As it was read when the reconcile began."""
    options: Options
    directory: Path
    finalizing: bool
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    began: float = field(default_factory=time.monotonic)
    record: dict[str, Any] | None = None
    """An observer that wants a record kept sets its opening here, when told of the start."""
    replay: Callable[[], Awaitable[Printed | None]] | None = None
    """While the run's process is there, asks it for the transcript so far."""
    difference: str = ""
    """With `skipUnchanged`: the input for whose sake a routine pass is played."""
    hindrance: str = ""
    """With `skipUnchanged`, once the run has finished: why the next pass will be played too."""

    @property
    def key(self) -> Key:
        return self.ticket.key

    @property
    def artifacts(self) -> Path:
        return self.directory / "artifacts" / self.ident

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began

    @cached_property
    def log(self) -> Any:
        key = self.key
        return log.bind(job=self.ident, kind=key.gvk.kind, namespace=key.namespace, name=key.name)


class Observer:
    def started(self, run: Run) -> None:
        """Followed by `finished` or `abandoned`."""

    def output(self, run: Run, line: Line) -> None: ...

    def silent(self, run: Run, task: str, seconds: float) -> None: ...

    def finished(self, run: Run, report: Report) -> None: ...

    def abandoned(self, run: Run) -> None:
        """The run was stopped, by shutdown or by the loss of a lease, and has no verdict."""

    def skipped(self, ticket: Ticket, obj: Object, last: LastRun) -> None:
        """A routine pass needed no run, since all is as `last` found it."""

    def switched(self, key: Key, uid: str, paused: bool) -> None:
        """A pause has taken hold, with no run in flight, or has ended."""

    def owner_updated(self, key: Key, dependent: Key, resource: Resource) -> None:
        """A dependent now names its owner in the version that is watched."""

    def status_refused(self, key: Key, uid: str, message: str) -> None:
        """A verdict could not be stored, so the resource's conditions are out of date."""

    def forgotten(self, key: Key) -> None:
        """The resource is gone."""


class Observers(list[Observer]):
    def tell(self, news: Callable[[Observer], None]) -> None:
        for observer in self:
            try:
                news(observer)
            except Exception:
                log.exception("An observer of runs failed", observer=type(observer).__name__)
