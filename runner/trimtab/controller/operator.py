"""The runner as a whole. Read `_start` to see how a change flows from a watch to a status."""

import asyncio
import time
from collections.abc import Sequence
from importlib.metadata import version

import structlog

from trimtab.config.settings import Settings
from trimtab.config.watches_file import load_watches
from trimtab.controller.assembly.base import connect
from trimtab.controller.assembly.display import Display
from trimtab.controller.assembly.running import new_reconciler, new_skipper, start_engine
from trimtab.controller.assembly.watching import new_queue, start_watching
from trimtab.controller.health import Health
from trimtab.controller.leadership.election import Election
from trimtab.controller.probes import Probes
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.observer import Observer
from trimtab.controller.reconcile.root import claim_root
from trimtab.controller.replicas import new_election, new_identity
from trimtab.controller.supervisor import Supervisor
from trimtab.controller.workers import Workers
from trimtab.kube.fence import LeaseFence
from trimtab.system import listeners

log = structlog.get_logger(logger_name="operator")

_CLOSING_TIME = 1.0
"""Kept free on each side of the shutdown timeout, to kill runs and release leases."""


class Operator:
    def __init__(self, settings: Settings, observers: Sequence[Observer] = ()) -> None:
        self._settings = settings
        watches_file = load_watches(settings)
        for warning in watches_file.warnings:
            log.warning(warning)
        self._watches = watches_file.watches
        self._observers = observers
        self._supervisor = Supervisor()
        self._workers: Workers | None = None
        self._election: Election | None = None

    async def serve(self, stop: asyncio.Event) -> None:
        """Work until stopped or cancelled. Raise what an essential part raised."""
        supervisor, reserved = self._supervisor, listeners.reserve(self._settings.addresses)
        starting = supervisor.once("start-up", self._start)
        waits = [asyncio.create_task(event.wait()) for event in (stop, supervisor.failed)]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (starting, *waits):
                task.cancel()
            allowed = self._settings.graceful_shutdown_timeout if stop.is_set() else _CLOSING_TIME
            if not supervisor.failure:
                log.info("Shutting down", timeout=allowed)
            grace = max(allowed - _CLOSING_TIME, 0)
            deadline = time.monotonic() + allowed + _CLOSING_TIME
            await supervisor.shut_down(lambda: self._drain(grace), deadline)
            for sock in reserved:
                sock.close()
        if supervisor.failure:
            raise supervisor.failure

    async def _drain(self, grace: float) -> None:
        if self._election:
            await self._election.resign(grace)
        elif self._workers:
            await self._workers.hand_over(0, grace)

    async def _start(self) -> None:
        settings, supervisor = self._settings, self._supervisor
        health = self._serve_probes()
        root = claim_root(settings.run_root)
        supervisor.on_shutdown("run directories", root.release)
        artifacts = Artifacts(root, settings.max_artifacts_size)
        supervisor.on_shutdown("artifacts", artifacts.close)
        supervisor.auxiliary("volume check", lambda: health.watch_volume(artifacts))
        engine = start_engine(settings, root.scratch, supervisor, health)
        base = await connect(settings, self._watches, new_identity(), supervisor)
        display = Display(base, self._observers)

        # watch -> trigger -> queue
        queue = new_queue(base)
        watching = start_watching(base, queue)
        primaries = watching.primaries
        display.record_rights(watching.dependents)

        # queue -> run -> verdict -> status
        skipper = new_skipper(base, queue, watching)
        reconciler = await new_reconciler(base, watching, engine, artifacts, display, skipper)
        workers = Workers(queue, reconciler, skipper, primaries, engine, display.metrics.reconciled)
        supervisor.essential("workers", workers.run)

        # The election opens the queue, for whichever shards this replica comes to hold.
        election = new_election(settings, base.client, base.identity, workers, health.unfitness)
        self._workers, self._election = workers, election
        health.election, health.primaries = election, primaries
        await display.serve(queue, primaries, election.locks if election else [], artifacts)
        if election:
            supervisor.essential("election", election.run)
        else:
            workers.take(0, LeaseFence())
        log.info(
            "Started",
            version=version("trimtab"),
            identity=base.identity,
            engine=settings.engine,
            workers={str(gvk): queue.schedule.limit(gvk) for gvk in base.kinds},
            run_root=str(root.path),
        )
        await primaries.synced()
        artifacts.remove_others(base.kinds, primaries.created)

    def _serve_probes(self) -> Health:
        probes, flag = Probes(), "--health-probe-bind-address"
        if sock := listeners.bind_optional(self._settings.health_probe_bind_address, ":6789", flag):
            probes.serve(sock)
            self._supervisor.on_shutdown("probes", probes.close)
        health = Health(probes, patience=self._settings.leader_elect_lease_duration)
        self._supervisor.essential("health check", health.report)
        return health
