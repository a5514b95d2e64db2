"""From a ticket to a run, its verdict and the resource's status."""

from pathlib import Path

from trimtab.config.settings import Settings
from trimtab.controller.assembly.base import Base
from trimtab.controller.assembly.display import Display
from trimtab.controller.assembly.watching import Watching
from trimtab.controller.environment import ansible_environment
from trimtab.controller.health import Health
from trimtab.controller.reconcile.artifacts import Artifacts
from trimtab.controller.reconcile.reconciler import Reconciler
from trimtab.controller.reconcile.runs import Runs
from trimtab.controller.status.writer import Writers
from trimtab.controller.supervisor import Supervisor
from trimtab.engine import Engine, create_engine
from trimtab.kube.schemas import Schemas
from trimtab.observe.role_metrics import RoleMetrics
from trimtab.run.player import Player
from trimtab.run.proxy.server import Proxy
from trimtab.system import listeners


def start_engine(
    settings: Settings, scratch: Path, supervisor: Supervisor, health: Health
) -> Engine:
    engine = create_engine(settings.engine, ansible_environment(settings, scratch))
    supervisor.on_shutdown("engine", engine.close)

    async def keep() -> None:
        await engine.start()
        await health.watch_engine(engine)

    supervisor.essential("engine", keep)
    return engine


async def new_reconciler(
    base: Base, watching: Watching, engine: Engine, artifacts: Artifacts, display: Display
) -> Reconciler:
    proxy = Proxy(
        base.client,
        base.discovery,
        watching.dependents,
        watching.triggers,
        base.warnings,
        port=base.settings.proxy_port,
        inject_owner=base.settings.inject_owner_ref,
    )
    base.supervisor.on_shutdown("API proxy", (await proxy.start()).close)
    role_metrics = RoleMetrics(display.metrics.registry, proxy.sessions)
    environment = {"TRIMTAB_METRICS_URL": await _take_role_metrics(base, role_metrics)}
    observers = display.observers
    player = Player(engine, proxy, Schemas(base.client), observers, base.settings, environment)
    return Reconciler(
        base.watches,
        Writers(base.client, base.discovery, base.warnings),
        watching.dependents,
        Runs(player, watching.triggers, watching.deletions, artifacts, observers),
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
