"""Tells of each run in the log, and prints Ansible's own text to standard output."""

from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.reconcile.observer import Observer, Run, log
from trimtab.controller.skipping.receipt import LastRun
from trimtab.kube.discovery import Resource
from trimtab.model.durations import format_duration
from trimtab.model.objects import Key, Object
from trimtab.observe.log_stream import STDOUT
from trimtab.run.messages import Line, Logged, Report, Text
from trimtab.system.warnings import StandingWarnings


class Console(Observer):
    def __init__(self, warnings: StandingWarnings) -> None:
        self._warnings = warnings

    def started(self, run: Run) -> None:
        causes = [str(cause) for cause in run.ticket.causes]
        difference = {"difference": run.difference} if run.difference else {}
        run.log.info("Run started", causes=causes, finalizing=run.finalizing, **difference)
        for warning in run.options.warnings:
            run.log.warning(warning)

    def skipped(self, ticket: Ticket, obj: Object, last: LastRun) -> None:
        key, causes = ticket.key, [str(cause) for cause in ticket.causes]
        place = {"kind": key.gvk.kind, "namespace": key.namespace, "name": key.name}
        log.info("Run skipped: nothing has changed", causes=causes, since=last.id, **place)

    def output(self, run: Run, line: Line) -> None:
        match line:
            case Text(text):
                STDOUT.write(text)
            case Logged(once=True):
                self._warnings.warn_once(line.message, **line.fields)
            case Logged():
                getattr(run.log, line.level)(line.message, **line.fields)

    def silent(self, run: Run, task: str, seconds: float) -> None:
        run.log.warning("The run is silent", task=task, duration=format_duration(seconds))

    def finished(self, run: Run, report: Report) -> None:
        verdict = report.verdict
        facts = {"seconds": round(report.seconds, 3), "writes": report.write_count}
        if not verdict.succeeded:
            run.log.error("Run failed", error=verdict.message, **facts)
            return
        if rescued := [each.task for each in verdict.failures if each.handling == "rescued"]:
            run.log.info("Failures were rescued", tasks=rescued)
        # Existing test suites wait for these very words.
        run.log.info("Ansible-runner exited successfully", **facts)

    def switched(self, key: Key, uid: str, paused: bool) -> None:
        message = "Paused" if paused else "Resumed"
        log.info(message, kind=key.gvk.kind, namespace=key.namespace, name=key.name)

    def owner_updated(self, key: Key, dependent: Key, resource: Resource) -> None:
        facts = {"owner": str(key), "version": key.gvk.version}
        log.info("Updated an owner reference", dependent=str(dependent), **facts)

    def status_refused(self, key: Key, uid: str, message: str) -> None:
        log.error(message, kind=key.gvk.kind, namespace=key.namespace, name=key.name)

    def abandoned(self, run: Run) -> None:
        run.log.warning("Run stopped before its end")
