"""The runner as a whole. Read `_start` to see how a change flows from a watch to a status."""

import asyncio
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import structlog

from trimtab.config.settings import Settings
from trimtab.config.watches_file import load_watches
from trimtab.controller.environment import ansible_environment
from trimtab.controller.health import Health
from trimtab.controller.leadership.election import Election
from trimtab.controller.probes import Probes
from trimtab.controller.queue.dispatcher import Dispatcher
from trimtab.controller.queue.schedule import Schedule
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.deletion import Deletions
from trimtab.controller.reconcile.reconciler import Reconciler
from trimtab.controller.reconcile.root import claim_root
from trimtab.controller.relay import Relay
from trimtab.controller.replicas import new_election, new_identity
from trimtab.controller.status.events import EventPublisher
from trimtab.controller.supervisor import Supervisor
from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.primaries import Primaries
from trimtab.controller.watch.triggers import Triggers
from trimtab.engine import Engine, create_engine
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.discovery import Discovery
from trimtab.kube.reviews import Reviewer
from trimtab.kube.schemas import Schemas
from trimtab.observe.console import Console
from trimtab.observe.gauges import Gauges
from trimtab.observe.metrics import Metrics
from trimtab.observe.role_metrics import RoleMetrics
from trimtab.observe.run_events import RunEvents
from trimtab.observe.scrape import metrics_app, metrics_tls
from trimtab.run.observer import Observer, Observers
from trimtab.run.player import Player
from trimtab.run.proxy.server import Proxy
from trimtab.system import listeners
from trimtab.system.limits import default_workers
from trimtab.system.warnings import StandingWarnings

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
        self._identity = new_identity()
        self._supervisor, self._warnings = Supervisor(), StandingWarnings()
        self._metrics = Metrics([watch.gvk for watch in self._watches])
        self._supervisor.on_restart = lambda part: self._metrics.restarts.labels(part).inc()
        self._observers = Observers([Console(settings), self._metrics, *observers])
        self._dispatcher: Dispatcher | None = None
        self._election: Election | None = None

    async def serve(self, stop: asyncio.Event) -> None:
        """Work until stopped or cancelled. Raise what an essential part raised."""
        supervisor = self._supervisor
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
        if supervisor.failure:
            raise supervisor.failure

    async def _drain(self, grace: float) -> None:
        if self._election:
            await self._election.resign(grace)
        elif self._dispatcher:
            await self._dispatcher.hand_over(0, grace)

    async def _start(self) -> None:
        settings, watches, supervisor = self._settings, self._watches, self._supervisor
        health = self._serve_probes()
        root = claim_root(settings.run_root)
        supervisor.on_shutdown("run directories", root.release)
        artifacts = Artifacts(root, settings.max_artifacts_size)
        supervisor.on_shutdown("artifacts", artifacts.close)
        engine = self._start_engine(root.scratch, health)
        client = await self._connect()
        discovery = Discovery(client)

        # watch -> trigger -> queue
        schedule = Schedule({watch.gvk: watch.workers for watch in watches}, default_workers())
        triggers = Triggers(lambda key, cause: dispatcher.submit(key, cause))
        scope = (client, discovery, watches, settings.namespaces, triggers)
        deletions = Deletions(client)
        primaries = Primaries(
            *scope, on_gone=lambda key: dispatcher.forget(key), on_deleting=deletions.suspect
        )
        dependents = Dependents(*scope, primaries.created, supervisor.auxiliary)

        # run -> verdict -> status
        proxy = Proxy(
            client,
            discovery,
            dependents,
            triggers,
            self._warnings,
            port=settings.proxy_port,
            inject_owner=settings.inject_owner_ref,
        )
        supervisor.on_shutdown("API proxy", (await proxy.start()).close)
        role_metrics = {"TRIMTAB_METRICS_URL": await self._take_role_metrics(proxy)}
        player = Player(engine, proxy, Schemas(client), self._observers, settings, role_metrics)
        reconciler = Reconciler(
            watches,
            client,
            discovery,
            dependents,
            triggers,
            deletions,
            player,
            artifacts,
            self._observers,
            self._warnings,
            schedule,
        )

        # queue -> run, for whichever shards this replica holds
        self._dispatcher = dispatcher = Dispatcher(
            schedule,
            settings.shards or 1,
            reconcile=reconciler.reconcile,
            first_pass=primaries.first_pass,
            on_finished=self._metrics.reconciled,
            on_forgotten=reconciler.forget,
            end_async_tasks=engine.end_async_tasks,
        )
        election = new_election(settings, client, self._identity, dispatcher, health.unfitness)
        self._election, health.election, health.primaries = election, election, primaries

        # What only displays things.
        events = EventPublisher(client, self._identity, self._warnings)
        self._observers.append(RunEvents(events))
        supervisor.auxiliary("Event publisher", events.run)
        locks = election.locks if election else []
        Relay(
            settings=settings,
            identity=self._identity,
            kinds=[watch.gvk for watch in watches],
            client=client,
            discovery=discovery,
            primaries=primaries,
            schedule=schedule,
            dispatcher=dispatcher,
            locks=locks,
            artifacts=artifacts,
            warnings=self._warnings,
        ).start(supervisor, self._observers, self._metrics.registry)
        await self._serve_metrics(
            Gauges(self._metrics.controllers, schedule, primaries, client, locks)
        )

        for informer in primaries.informers:
            supervisor.essential(f"watch of {informer}", informer.run)
        if election:
            supervisor.essential("election", election.run)
        else:
            dispatcher.take(0, fence=lambda: None)
        log.info(
            "Started",
            version=version("trimtab"),
            identity=self._identity,
            engine=settings.engine,
            workers={str(watch.gvk): schedule.limit(watch.gvk) for watch in watches},
            run_root=str(root.path),
        )
        await primaries.synced()
        artifacts.remove_others([watch.gvk for watch in watches], primaries.created)

    def _serve_probes(self) -> Health:
        probes, flag = Probes(), "--health-probe-bind-address"
        if sock := listeners.bind_optional(self._settings.health_probe_bind_address, ":6789", flag):
            probes.serve(sock)
            self._supervisor.on_shutdown("probes", probes.close)
        health = Health(probes, patience=self._settings.leader_elect_lease_duration)
        self._supervisor.essential("health check", health.report)
        return health

    def _start_engine(self, scratch: Path, health: Health) -> Engine:
        engine = create_engine(self._settings.engine, ansible_environment(self._settings, scratch))
        self._supervisor.on_shutdown("engine", engine.close)

        async def keep() -> None:
            await engine.start()
            await health.watch_engine(engine)

        self._supervisor.essential("engine", keep)
        return engine

    async def _connect(self) -> Client:
        endpoints = self._settings.api_server
        credentials = await Credentials.load(self._settings.environment, endpoints=endpoints)
        client = Client(credentials, endpoints)
        self._supervisor.on_shutdown("API client", client.close)
        return client

    async def _take_role_metrics(self, proxy: Proxy) -> str:
        """Listen where `osdk_metric` posts, and on a port of our own. Return the latter's URL."""
        metrics, flag = RoleMetrics(self._metrics.registry, proxy.sessions), "--metrics-api-port"
        port = self._settings.metrics_api_port
        asked = None if port is None else f"127.0.0.1:{port}" if port else "0"
        usual = listeners.bind_optional(asked, "127.0.0.1:5050", flag)
        own = listeners.bind("127.0.0.1:0", "trimtab.k8s.metric")
        for sock in filter(None, [usual, own]):
            listener = await listeners.serve(metrics.app(needs_token=sock is own), sock)
            self._supervisor.on_shutdown("role metrics", listener.close)
        return f"http://127.0.0.1:{own.getsockname()[1]}/metrics"

    async def _serve_metrics(self, gauges: Gauges) -> None:
        settings, flag = self._settings, "--metrics-bind-address"
        self._metrics.registry.register(gauges)
        temporary = Path(settings.environment.get("TMPDIR") or "/tmp")
        tls = metrics_tls(temporary) if settings.metrics_secure else None
        if sock := listeners.bind_optional(settings.metrics_bind_address, ":8443", flag):
            reviewer = Reviewer(gauges.client) if settings.metrics_require_rbac else None
            app = metrics_app(self._metrics.registry, reviewer, self._warnings)
            self._supervisor.on_shutdown("metrics", (await listeners.serve(app, sock, tls)).close)
