"""From a ticket to a run, its verdict and the resource's status."""

from pathlib import Path

from trimtab.config.settings import Settings
from trimtab.controller.assembly.base import Base
from trimtab.controller.assembly.display import Display
from trimtab.controller.assembly.watching import Watching
from trimtab.controller.environment import ansible_environment
from trimtab.controller.health import Health
from trimtab.controller.queue.work_queue import WorkQueue
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.downlink import Recipients
from trimtab.controller.reconcile.launcher import RUN_PROCESS, Launcher
from trimtab.controller.reconcile.reconciler import Reconciler
from trimtab.controller.reconcile.runs import Runs
from trimtab.controller.reconcile.slots import Slots
from trimtab.controller.replicas import home_namespace
from trimtab.controller.skipping.inputs import Inputs
from trimtab.controller.skipping.present import Present
from trimtab.controller.skipping.skipper import Skipper
from trimtab.controller.skipping.store import Store
from trimtab.controller.status.writer import Writers
from trimtab.controller.supervisor import Supervisor
from trimtab.engine import Engine, create_engine
from trimtab.observe.role_metrics import RoleMetrics
from trimtab.system import listeners


def start_engine(
    settings: Settings, scratch: Path, supervisor: Supervisor, health: Health
) -> Engine:
    engine = create_engine(settings.engine, ansible_environment(settings, scratch), RUN_PROCESS)
    supervisor.on_shutdown("engine", engine.close)

    async def keep() -> None:
        await engine.start()
        await health.watch_engine(engine)

    supervisor.essential("engine", keep)
    return engine


def new_skipper(base: Base, queue: WorkQueue, watching: Watching) -> Skipper:
    settings, client = base.settings, base.client
    watches = [watch for watch in base.watches if watch.skip_unchanged]
    present = Present(client, base.discovery, settings.namespaces)
    skipper = Skipper(
        watches,
        Store(client, home_namespace(settings, client), settings.lease_name),
        Inputs(settings, watches, present),
        present,
        queue,
        watching.primaries,
        watching.dependents,
        base.warnings,
        always_plays=bool(settings.record_rights),  # a skip would use no rights
    )
    base.supervisor.on_shutdown("receipts", skipper.close)
    return skipper


async def new_reconciler(
    base: Base,
    watching: Watching,
    engine: Engine,
    artifacts: Artifacts,
    display: Display,
    skipper: Skipper,
) -> Reconciler:
    slots, live_tokens = Slots(base.settings.proxy_port), set[str]()
    await slots.open()
    base.supervisor.on_shutdown("API proxy", slots.close)
    role_metrics = RoleMetrics(display.metrics.registry, live_tokens)
    observers = display.observers
    launcher = Launcher(
        engine,
        slots,
        Recipients(base.client, watching.dependents, watching.triggers, observers),
        watching.deletions,
        base.discovery,
        base.settings,
        {"TRIMTAB_METRICS_URL": await _take_role_metrics(base, role_metrics)},
        live_tokens,
    )
    return Reconciler(
        base.watches,
        Writers(base.client, base.discovery, base.warnings),
        watching.dependents,
        Runs(launcher, watching.triggers, watching.deletions, artifacts, observers),
        skipper,
    )


async def _take_role_metrics(base: Base, metrics: RoleMetrics) -> str:
    """Listen where `osdk_metric` posts, and on a port of our own. Return the latter's URL."""
    port = base.settings.metrics_api_port
    asked = None if port is None else f"127.0.0.1:{port}" if port else "0"
    usual = listeners.bind_optional(asked, "127.0.0.1:5050", "--metrics-api-port")
    own = listeners.bind("127.0.0.1:0", "trimtab.k8s.metric")
    for sock in filter(None, [usual, own]):
        listener = await listeners.serve(metrics.app(needs_token=sock is own), sock)
        base.supervisor.on_shutdown("role metrics", listener.close)
    return f"http://127.0.0.1:{own.getsockname()[1]}/metrics"
