"""Brings the owner references of a resource's dependents up to the version that is watched.

The garbage collector cannot follow a reference whose version is no longer served, and then never
deletes the dependent. A reference moves up, or away from a version that is gone, so that runners
which watch different versions cannot take turns at it.
"""

import asyncio
from collections.abc import Mapping

import structlog

from trimtab.controller.reconcile.observer import Observers
from trimtab.controller.status.writer import Writers
from trimtab.controller.watch.dependents import Dependents
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.route import Fence
from trimtab.kube.updates import amend
from trimtab.model.objects import GVK, Key, Object
from trimtab.model.ownership import references
from trimtab.model.versions import in_other_version, rank

log = structlog.get_logger(logger_name="reconciler")

_RETRY_SECONDS = 30


class OwnerVersions:
    def __init__(self, writers: Writers, dependents: Dependents, observers: Observers) -> None:
        self._client, self._discovery = writers.client, writers.discovery
        self._dependents, self._observers, self._warnings = dependents, observers, writers.warnings
        self._met: dict[Key, dict[Key, bool]] = {}
        """By resource: what its runs have found, and is not yet dealt with."""

    def forget(self, key: Key) -> None:
        self._met.pop(key, None)

    async def update(
        self, key: Key, uid: str, fence: Fence, met: Mapping[Key, bool] | None = None
    ) -> None:
        """`met` is from a run's footprint. No verdict fails, or waits long, for an error here."""
        known = self._met.pop(key, {})
        for dependent, is_ours in (met or {}).items():  # a mere read does not undo the role's word
            known[dependent] = is_ours and known.get(dependent, True)
        watched = dict.fromkeys(self._dependents.outdated(uid), True)
        for dependent, is_ours in (watched | known).items():
            if not is_ours:
                self._warnings.warn_once(
                    f"The role of {key.gvk} writes owner references in another version. They are "
                    "left so, and nothing will be collected by them once that version is dropped",
                    dependent=dependent.gvk.kind,
                )
                continue
            try:
                await self._update(key, uid, dependent, fence)
                known.pop(dependent, None)
            except KubeError as error:
                if not (isinstance(error, ApiError) and error.status in (400, 403, 404, 422)):
                    log.warning("Cannot update an owner reference; retrying", error=str(error))
                    loop = asyncio.get_running_loop()
                    loop.call_later(_RETRY_SECONDS, self._dependents.report_outdated, key)
                    break
                self._warnings.warn_once(
                    f"A {dependent.gvk.kind} names its owner in an old version, and will not be "
                    "collected once that is dropped. The runner must be allowed to get, patch and "
                    "delete such objects",
                    error=str(error),
                )
        if known:
            self._met[key] = known

    async def _update(self, key: Key, uid: str, dependent: Key, fence: Fence) -> None:
        resource = await self._discovery.by_kind(dependent.gvk)
        path = resource.path_of(dependent)
        if not (live := await self._client.find(path)):
            return
        old = next((each for each in in_other_version(live, key.gvk) if each["uid"] == uid), None)
        if not old or not await self._is_behind(GVK.parse(old["apiVersion"], old["kind"]), key.gvk):
            return

        def moved(latest: Object) -> Object | None:
            new = old | {"apiVersion": key.gvk.api_version}
            owners = [new if each == old else each for each in references(latest)]
            return (
                None if owners == references(latest) else {"metadata": {"ownerReferences": owners}}
            )

        await amend(self._client, path, live, moved, fence=fence)
        self._observers.tell(lambda observer: observer.owner_updated(key, dependent, resource))

    async def _is_behind(self, named: GVK, watched: GVK) -> bool:
        if rank(named.version) < rank(watched.version):
            return True
        self._discovery.forget(named)
        try:
            await self._discovery.by_kind(named)
        except ApiError as error:
            if error.status != 404:
                raise
            return True
        return False
