"""Makes a plan's runs with the operator's own launcher. It has no watches, queue or status."""

import asyncio
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.controller.environment import ansible_environment
from trimtab.controller.queue.schedule import Ticket
from trimtab.controller.reconcile.deletion import Deletions
from trimtab.controller.reconcile.downlink import Recipients
from trimtab.controller.reconcile.launcher import RUN_PROCESS, Launcher
from trimtab.controller.reconcile.observer import Observer, Observers, Run
from trimtab.controller.reconcile.root import USUAL, RunRoot
from trimtab.controller.reconcile.slots import Slots
from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.informer import Cluster
from trimtab.controller.watch.triggers import Triggers
from trimtab.controller.watch.turns import Turns
from trimtab.engine import create_engine
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import KubeError
from trimtab.kube.fence import LeaseFence
from trimtab.model import objects
from trimtab.model.objects import Key, Object
from trimtab.model.ownership import Owner
from trimtab.model.plan import Forecast, Gap, Terms
from trimtab.run.options import options_for
from trimtab.run.variables import TOO_DEEP
from trimtab.system.limits import claim_descriptors
from trimtab.tools.plan.outcome import Planned, forecast_of


@dataclass(frozen=True)
class Player:
    launcher: Launcher
    watches: Sequence[Watch]
    root: Path

    async def plan_all(
        self, keys: Sequence[Key], workers: int, on_done: Callable[[], None]
    ) -> list[Planned]:
        turns = asyncio.Semaphore(workers)

        async def in_turn(key: Key) -> Planned:
            async with turns:
                planned = await self._plan(key)
            on_done()
            return planned

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(in_turn(key)) for key in keys]
        return [task.result() for task in tasks]

    async def _plan(self, key: Key) -> Planned:
        watch = next(each for each in self.watches if each.gvk == key.gvk)
        try:
            path = (await self.launcher.discovery.by_kind(key.gvk)).path_of(key)
            obj = await self.launcher.recipients.client.find(path)
        except KubeError as error:
            return Planned(key, Forecast(gaps=(Gap(str(error)),)))
        if not obj or not watch.has_work_for(obj):
            going = not obj or objects.is_deleting(obj)
            state = "is being deleted, with no finalizer to play" if going else "left the selector"
            return Planned(key, Forecast(notes=(f"No run is due: it {state}",)), going)
        run = Run(
            ident=str(secrets.randbits(63)),
            ticket=Ticket(key, (), 0, 0, None),
            # Nothing is followed: no later run could come of it.
            watch=replace(watch, watch_dependent_resources=False, watch_read_resources=False),
            resource=obj,
            options=options_for(watch, obj),
            directory=self.root.joinpath(*key.gvk, key.namespace, key.name),
            finalizing=objects.is_deleting(obj),
        )
        return Planned(key, await self._play(run, path), run.finalizing)

    async def _play(self, run: Run, path: str) -> Forecast:
        if problem := run.options.error or (objects.is_too_deep(run.resource) and TOO_DEEP):
            return Forecast(gaps=(Gap(problem),))
        owner = Owner(run.key, run.resource, {watch.gvk.group_kind for watch in self.watches})
        launcher, (obj, notes) = self.launcher, _with_finalizer(run)
        try:
            with launcher.deletions.heeding(run.key), launcher.recipients.triggers.running(run.key):
                async with launcher.playing(run, owner, obj, LeaseFence(), path) as report:
                    forecast = forecast_of(report)
        finally:
            await launcher.engine.end_async_tasks(lambda label: label == run.key)
            await asyncio.to_thread(shutil.rmtree, run.directory, ignore_errors=True)
        return replace(forecast, notes=(*notes, *forecast.notes))


def _with_finalizer(run: Run) -> tuple[Object, list[str]]:
    """Return the resource as the play would get it, and what the operator would do around that."""
    obj, finalizer = run.resource, run.watch.finalizer
    if finalizer and run.finalizing:
        return obj, [f"The operator then removes {finalizer.name}, and it goes with what it owns"]
    if not finalizer or run.watch.holds(obj):
        return obj, []
    metadata = obj["metadata"] | {"finalizers": [*objects.finalizers(obj), finalizer.name]}
    return obj | {"metadata": metadata}, [f"The operator would add the finalizer {finalizer.name}"]


@asynccontextmanager
async def player(
    client: Client, settings: Settings, watches: Sequence[Watch], terms: Terms, observer: Observer
) -> AsyncIterator[Player]:
    async with AsyncExitStack() as stack:
        # As deep as the usual root, since roles count the parts of its path.
        home = tempfile.TemporaryDirectory(None, "trimtab-plan-", USUAL.parents[1], True)
        root = RunRoot(Path(stack.enter_context(home), USUAL.name))
        stack.push_async_callback(root.release)
        slots = Slots(0)
        await slots.open()
        stack.push_async_callback(slots.close)
        environment = ansible_environment(settings, root.scratch)
        engine = create_engine(settings.engine, environment, RUN_PROCESS)
        stack.push_async_callback(engine.close)
        await engine.start()
        discovery, triggers = Discovery(client), Triggers(lambda key, cause: None)
        cluster = Cluster(client, discovery, Turns(claim_descriptors()))
        dependents = Dependents(cluster, (), (), triggers, (), lambda name, work: None)
        launcher = Launcher(
            engine,
            slots,
            Recipients(client, dependents, triggers, Observers([observer])),
            Deletions(client),
            discovery,
            settings,
            terms.environment,
            set(),
            plan=terms,
        )
        yield Player(launcher, watches, root.path)
