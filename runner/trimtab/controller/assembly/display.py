"""What only displays things: the console, metrics, Events and the relay."""

from collections.abc import Sequence
from pathlib import Path

from trimtab.controller.assembly.base import Base
from trimtab.controller.assembly.relay import Relay
from trimtab.controller.leadership.shard_lock import ShardLock
from trimtab.controller.queue.work_queue import WorkQueue
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.observer import Observer, Observers
from trimtab.controller.status.events import EventPublisher
from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.primaries import Primaries
from trimtab.kube.reviews import Reviewer
from trimtab.observe.console import Console
from trimtab.observe.gauges import Gauges
from trimtab.observe.metrics import Metrics
from trimtab.observe.rights import RightsRecorder
from trimtab.observe.run_events import RunEvents
from trimtab.observe.scrape import metrics_app, metrics_tls
from trimtab.system import listeners


class Display:
    def __init__(self, base: Base, observers: Sequence[Observer]) -> None:
        self._base = base
        self.metrics = Metrics(base.kinds)
        events = EventPublisher(base.client, base.identity, base.warnings)
        own = [Console(base.warnings), self.metrics, RunEvents(events)]
        self.observers = Observers([*own, *observers])
        base.supervisor.on_restart = lambda part: self.metrics.restarts.labels(part).inc()
        base.supervisor.auxiliary("Event publisher", events.run)

    def record_rights(self, dependents: Dependents) -> None:
        base = self._base
        if file := base.settings.record_rights:
            recorder = RightsRecorder(
                file,
                base.settings,
                base.watches,
                base.discovery,
                dependents.followed,
                base.warnings,
            )
            self.observers.append(recorder)
            base.supervisor.auxiliary("record of rights", recorder.run)
            base.supervisor.on_shutdown("record of rights", recorder.close)

    async def serve(
        self,
        queue: WorkQueue,
        primaries: Primaries,
        locks: Sequence[ShardLock],
        artifacts: Artifacts,
    ) -> None:
        base, metrics = self._base, self.metrics
        Relay(base, queue, primaries, locks, artifacts).start(self.observers, metrics.registry)
        gauges = Gauges(metrics.controllers, queue.schedule, primaries, base.client, locks)
        metrics.registry.register(gauges)
        await self._serve_metrics()

    async def _serve_metrics(self) -> None:
        base, settings, flag = self._base, self._base.settings, "--metrics-bind-address"
        temporary = Path(settings.environment.get("TMPDIR") or "/tmp")
        tls = metrics_tls(temporary) if settings.metrics_secure else None
        if sock := listeners.bind_optional(settings.metrics_bind_address, ":8443", flag):
            reviewer = Reviewer(base.client) if settings.metrics_require_rbac else None
            app = metrics_app(self.metrics.registry, reviewer, base.warnings)
            base.supervisor.on_shutdown("metrics", (await listeners.serve(app, sock, tls)).close)
