"""Chooses which moments of a resource's life are worth a Kubernetes Event."""

from typing import Literal

from trimtab.controller.reconcile.observer import Observer, Run
from trimtab.controller.status.conditions import has_failed
from trimtab.controller.status.events import Event, EventPublisher
from trimtab.model import objects
from trimtab.model.cause import Reason
from trimtab.model.durations import format_duration
from trimtab.model.objects import Key
from trimtab.run.messages import Report


class RunEvents(Observer):
    def __init__(self, publisher: EventPublisher) -> None:
        self._publisher = publisher
        self._failing: set[Key] = set()

    def started(self, run: Run) -> None:
        if not (cause := run.ticket.loop):
            return
        what = f"{cause.fields[0]} of {cause.subject}" if cause.fields else str(cause.subject)
        if cause.reason == Reason.DEPENDENT_PROGRESSED:
            what = f"the status of {cause.subject}"
        writer = f" (last by {cause.manager})" if cause.manager else ""
        message = (
            f"Runs are being slowed down: each one changes something, and a change to {what}"
            f"{writer} then starts the next. Have one writer set each field, to a stable value."
        )
        self._publish(run, "Warning", "ReconcileLoop", message)

    def silent(self, run: Run, task: str, seconds: float) -> None:
        message = f"The run has been silent for {format_duration(seconds)}, in {task}"
        self._publish(run, "Warning", "RunSilent", message)

    def finished(self, run: Run, report: Report) -> None:
        if not report.verdict.succeeded:
            self._failing.add(run.key)
            self._publish(run, "Warning", "ReconcileFailed", report.verdict.message)
        elif run.key in self._failing or (run.watch.manage_status and has_failed(run.resource)):
            self._failing.discard(run.key)
            self._publish(run, "Normal", "ReconcileRecovered", "The run succeeded after a failure")

    def switched(self, key: Key, uid: str, paused: bool) -> None:
        news = (
            ("Paused", "No run starts until it is resumed")
            if paused
            else ("Resumed", "Runs start again")
        )
        self._publisher.publish(Event(key, uid, "Normal", *news))

    def status_refused(self, key: Key, uid: str, message: str) -> None:
        self._publisher.publish(Event(key, uid, "Warning", "StatusRefused", message))

    def forgotten(self, key: Key) -> None:
        self._failing.discard(key)

    def _publish(
        self, run: Run, type_: Literal["Normal", "Warning"], reason: str, message: str
    ) -> None:
        self._publisher.publish(Event(run.key, objects.uid(run.resource), type_, reason, message))
