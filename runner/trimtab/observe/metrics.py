"""Counts what happens, under ansible-operator's metric names wherever it has one."""

import time
from collections import Counter as Tally
from collections.abc import Sequence
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from trimtab.controller.queue.outcome import Again, Done, Outcome, Unplayed
from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.reconcile.observer import Observer, Run
from trimtab.controller.skipping.receipt import LastRun
from trimtab.model.objects import GVK, Object
from trimtab.run.messages import Report

# Each set has ansible-operator's bounds from 1 ms up, for rules that name one, and more.
GO_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_RUN_BUCKETS = (*GO_BUCKETS, 20, 30, 60, 120, 300, 600, 1800)
_RECONCILE_BUCKETS = (
    *_RUN_BUCKETS,
    *(0.15, 0.2, 0.3, 0.35, 0.4, 0.45, 0.6, 0.7, 0.8, 0.9, 1.25, 1.5, 1.75),
    *(2, 3, 3.5, 4, 4.5, 6, 7, 8, 9, 15, 25, 40, 50),
)
_QUEUE_BUCKETS = (*_RUN_BUCKETS, 0.001, 100, 1000)
_RESULTS = ("success", "error", "requeue", "requeue_after")


def gvk_label(gvk: GVK) -> str:
    return f"{gvk.group}/{gvk.version}, Kind={gvk.kind}"


def controller_names(kinds: Sequence[GVK]) -> dict[GVK, str]:
    """The group is part of a name only where two watches would otherwise share one."""
    uses = Tally((gvk.kind, gvk.version) for gvk in kinds)
    return {
        gvk: "-".join(
            [gvk.kind, gvk.version, *[gvk.group] * (uses[gvk.kind, gvk.version] > 1), "controller"]
        ).lower()
        for gvk in kinds
    }


class Metrics(Observer):
    def __init__(self, kinds: Sequence[GVK]) -> None:
        self.registry = registry = CollectorRegistry(auto_describe=True)
        self.controllers = controller_names(kinds)
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, registry=registry)

        def seconds(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(name, meaning, labels, registry=registry, buckets=sorted(buckets))

        build = gauge("ansible_operator_build_info", "The runner's release", "commit", "version")
        build.labels("trimtab", f"v{version('trimtab')}").set(1)
        self._verdicts = gauge("ansible_operator_reconcile_result", "Verdicts", "GVK", "result")
        self._run_time = seconds(
            "ansible_operator_reconciles", "Time that runs took", _RUN_BUCKETS, "GVK"
        )

        prefix, label = "controller_runtime", "controller"
        self._reconciles = counter(f"{prefix}_reconcile_total", "Reconciles", label, "result")
        self._errors = counter(f"{prefix}_reconcile_errors_total", "Failed reconciles", label)
        self._panics = counter(f"{prefix}_reconcile_panics_total", "Faults in the runner", label)
        self._time = seconds(
            f"{prefix}_reconcile_time_seconds", "Time per reconcile", _RECONCILE_BUCKETS, label
        )
        terminal = counter(
            f"{prefix}_terminal_reconcile_errors_total", "Always 0: every error is retried", label
        )
        self._waited = seconds(
            "workqueue_queue_duration_seconds", "Time in line", _QUEUE_BUCKETS, "name", label
        )
        self._worked = seconds(
            "workqueue_work_duration_seconds", "Time at work", _QUEUE_BUCKETS, "name", label
        )

        self._causes = counter("trimtab_run_causes_total", "Why runs began", label, "reason")
        self._skips = counter("trimtab_skipped_runs_total", "Passes that needed no run", label)
        self._silences = counter("trimtab_silent_runs_total", "Warnings of silent runs", label)
        self._loops = counter("trimtab_looping_runs_total", "Runs in a slowed-down loop", label)
        self._ordinary = counter(
            "trimtab_engine_ordinary_path_total", "Times that the fast path stepped aside", "reason"
        )
        self.restarts = counter(
            "trimtab_auxiliary_restarts_total", "Restarts of parts that runs do not need", "part"
        )
        for name in self.controllers.values():  # so that rates exist before the first event
            for result in _RESULTS:
                self._reconciles.labels(name, result)
            for metric in (self._errors, self._panics, terminal, self._silences, self._loops):
                metric.labels(name)
            self._skips.labels(name)

    def started(self, run: Run) -> None:
        name = self.controllers[run.key.gvk]
        for reason in {cause.reason for cause in run.ticket.causes}:
            self._causes.labels(name, reason).inc()
        if run.ticket.loop:
            self._loops.labels(name).inc()

    def skipped(self, ticket: Ticket, obj: Object, last: LastRun) -> None:
        self._skips.labels(self.controllers[ticket.key.gvk]).inc()

    def silent(self, run: Run, task: str, seconds: float) -> None:
        self._silences.labels(self.controllers[run.key.gvk]).inc()

    def finished(self, run: Run, report: Report) -> None:
        kind = gvk_label(run.key.gvk)
        self._verdicts.labels(kind, "succeeded" if report.verdict.succeeded else "failed").inc()
        self._run_time.labels(kind).observe(report.seconds)
        for reason, count in report.ordinary_path.items():
            self._ordinary.labels(reason).inc(count)

    def reconciled(self, ticket: Ticket, outcome: Outcome | None) -> None:
        name, seconds = self.controllers[ticket.key.gvk], time.monotonic() - ticket.started
        match outcome:
            case Unplayed():
                return
            case Done(period=0):
                result = "success"
            case Done() | Again():
                result = "requeue_after"
            case _:
                result = "error"
                self._errors.labels(name).inc()
                self._panics.labels(name).inc(outcome is None)
        self._reconciles.labels(name, result).inc()
        self._time.labels(name).observe(seconds)
        self._worked.labels(name, name).observe(seconds)
        self._waited.labels(name, name).observe(ticket.waited)
