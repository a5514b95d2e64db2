"""Watches the sandbox, and carries out the next step for each object that changes or falls due."""

import asyncio
import math
import time
from collections import Counter
from contextlib import suppress

import structlog

from trimtab.controller.trigger.change import Change
from trimtab.controller.watch.informer import Cluster, Informer, Subscription
from trimtab.controller.watch.turns import Turns
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError, KubeError, UnreachableError
from trimtab.model.backoff import Backoff
from trimtab.model.objects import GVK, Key, Object
from trimtab.system.limits import claim_descriptors
from trimtab.tools.sandbox.pods import NODE, kubelet, provisioner, scheduler
from trimtab.tools.sandbox.pods.fate import Fate, ordered_fate
from trimtab.tools.sandbox.pods.steps import Step, Wait, Write

log = structlog.get_logger(logger_name="simulator")

_KINDS = _POD, _CLAIM, _VOLUME, _SERVICE, _NAMESPACE, _NODE = [
    GVK("", "v1", kind)
    for kind in ("Pod", "PersistentVolumeClaim", "PersistentVolume", "Service", "Namespace", "Node")
]
_OWN_NODE = Key(_NODE, "", NODE)
_RETRY = Backoff(first=0.5, longest=30)
_WATCH_SECONDS = 300
_LONGEST_OUTAGE = 30


class Simulator:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._objects: dict[Key, Object] = {}
        self._due: dict[Key, float] = {_OWN_NODE: 0}
        self._failures: Counter[Key] = Counter()
        self._changed = asyncio.Event()
        subscription = Subscription(
            keeps=lambda *_: True, on_change=self._on_change, watch_seconds=_WATCH_SECONDS
        )
        cluster = Cluster(client, Discovery(client), Turns(claim_descriptors()))
        self._informers = [Informer(cluster, gvk, "", subscription) for gvk in _KINDS]

    async def run(self) -> None:
        """Return once the API server has been away for so long that the sandbox must be down."""
        async with asyncio.TaskGroup() as group:
            jobs = [self._work(), *(informer.run() for informer in self._informers)]
            tasks = [group.create_task(job) for job in jobs]
            while not self._sandbox_has_ended():  # noqa: ASYNC110 (no event marks an outage's age)
                await asyncio.sleep(_LONGEST_OUTAGE / 10)
            for task in tasks:
                task.cancel()

    def _sandbox_has_ended(self) -> bool:
        since = time.monotonic() - _LONGEST_OUTAGE
        return all(
            isinstance(informer.failure_since(since), UnreachableError)
            for informer in self._informers
        )

    def _on_change(self, change: Change) -> None:
        key = change.key
        if change.after:
            self._objects[key] = dict(change.latest)
        else:
            self._objects.pop(key, None)
        self._due[key] = 0
        if key.gvk in (_CLAIM, _NAMESPACE):  # pods depend on these
            namespace = key.namespace or key.name
            pods = (
                each for each in self._objects if (each.gvk, each.namespace) == (_POD, namespace)
            )
            self._due |= dict.fromkeys(pods, 0)
        self._changed.set()

    async def _work(self) -> None:
        for informer in self._informers:
            await informer.synced.wait()
        while True:
            self._changed.clear()
            for key in [key for key, due in self._due.items() if due <= time.time()]:
                del self._due[key]
                if (again := await self._attend(key)) < math.inf:
                    self._due.setdefault(key, again)  # unless it has changed meanwhile
            pause = min(self._due.values()) - time.time() if self._due else None
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), pause)

    async def _attend(self, key: Key) -> float:
        """Take one step, and return when to look again. A write's own event brings the next."""
        step = self._next_step(key, time.time())
        if isinstance(step, Write):
            try:
                await self._client.request(step.method, step.path, step.body)
            except KubeError as error:
                # After a 404 or a 409, the watch is about to show what has changed.
                if not (isinstance(error, ApiError) and error.status in (404, 409)):
                    log.warning("A write failed; retrying", object=str(key), error=str(error))
                self._failures[key] += 1
                return time.time() + _RETRY.delay(self._failures[key])
        del self._failures[key]
        return step.until if isinstance(step, Wait) else math.inf

    def _next_step(self, key: Key, now: float) -> Step:
        if not (obj := self._objects.get(key)):
            return scheduler.register_node(now) if key == _OWN_NODE else Wait()
        if key.gvk == _POD:
            return self._next_for_pod(key, obj, now)
        if key.gvk == _CLAIM:
            return provisioner.provision(obj, now)
        if key.gvk == _VOLUME:
            return provisioner.reclaim(obj)
        return provisioner.balance(obj) if key.gvk == _SERVICE else Wait()

    def _next_for_pod(self, key: Key, pod: Object, now: float) -> Step:
        is_placed = bool(pod["spec"].get("nodeName"))
        namespace = self._objects.get(Key(_NAMESPACE, "", key.namespace), {"metadata": {}})
        try:
            fate = ordered_fate(pod, namespace)
        except ValueError as error:
            if not is_placed:
                return scheduler.refuse(pod, str(error), now)
            log.warning("Holding a pod back", pod=str(key), error=str(error))
            fate = Fate.PENDING
        if is_placed:
            return kubelet.advance(pod, fate, now)
        return scheduler.schedule(
            pod, fate, lambda name: self._objects.get(Key(_CLAIM, key.namespace, name)), now
        )
