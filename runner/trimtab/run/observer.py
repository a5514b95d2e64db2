"""What is told of each run to the parts that only display things.

Observers are called on the event loop and must not block. One that raises is logged, and the run
goes on.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import structlog

from trimtab.config.watch import Watch
from trimtab.controller.queue.schedule import Ticket
from trimtab.engine import Event
from trimtab.model.objects import Key, Object
from trimtab.run.masking import Masker
from trimtab.run.options import Options
from trimtab.run.progress import TaskTime
from trimtab.run.proxy.session import Write
from trimtab.run.verdict import Verdict

log = structlog.get_logger(logger_name="reconciler")


@dataclass(frozen=True, eq=False)
class Run:
    ident: str
    ticket: Ticket
    watch: Watch
    resource: Object
    """As it was read when the reconcile began."""
    options: Options
    directory: Path
    finalizing: bool
    mask: Masker = field(default_factory=Masker)
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    _clock: float = field(default_factory=time.monotonic)

    @property
    def key(self) -> Key:
        return self.ticket.key

    @property
    def artifacts(self) -> Path:
        return self.directory / "artifacts" / self.ident

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._clock

    @cached_property
    def log(self) -> Any:
        key = self.key
        return log.bind(job=self.ident, kind=key.gvk.kind, namespace=key.namespace, name=key.name)


class Output:
    """One Ansible event, with the Secret values that the run has touched masked."""

    def __init__(self, event: Event, mask: Masker) -> None:
        self._event, self._mask = event, mask
        self._data = event.get("event_data") or {}
        self.kind = str(event.get("event", ""))
        self.action = str(self._data.get("task_action", "")).removeprefix("ansible.builtin.")

    @cached_property
    def task(self) -> str:
        return self._mask(str(self._data.get("task", "")))

    @cached_property
    def text(self) -> str:
        """What `ansible-playbook` printed for the event."""
        return self._mask(str(self._event.get("stdout") or "").replace("\r\n", "\n"))

    @cached_property
    def data(self) -> Mapping[str, Any]:
        data: Mapping[str, Any] = self._mask.within(self._data)
        return data


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    seconds: float
    requeue_after: float | None = None
    writes: tuple[Write, ...] = ()
    slowest: tuple[TaskTime, ...] = ()
    ordinary_path: Mapping[str, int] = field(default_factory=dict)


class Observer:
    def started(self, run: Run) -> None:
        """Followed by `finished` or `abandoned`."""

    def output(self, run: Run, output: Output) -> None: ...

    def silent(self, run: Run, task: str, seconds: float) -> None: ...

    def finished(self, run: Run, report: Report) -> None: ...

    def abandoned(self, run: Run) -> None:
        """The run was stopped, by shutdown or by the loss of a lease, and has no verdict."""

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
