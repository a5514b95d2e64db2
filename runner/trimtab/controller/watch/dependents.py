"""The objects that runs have made or read. A kind is followed from the first sign of it.

One informer serves every watch, and remembers only the objects that concern some resource.
"""

import asyncio
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from contextlib import suppress
from typing import Any

from trimtab.config.following import follows, possible_owners
from trimtab.config.watch import Watch
from trimtab.controller.trigger import rules
from trimtab.controller.trigger.attribution import Notice
from trimtab.controller.trigger.change import Change
from trimtab.controller.trigger.inputs import Inputs
from trimtab.controller.watch.informer import Cluster, Informer, Subscription
from trimtab.controller.watch.triggers import Triggers
from trimtab.kube.errors import ApiError, KubeError
from trimtab.model.cause import Cause, Reason
from trimtab.model.footprint import Place
from trimtab.model.objects import GVK, Key, labels
from trimtab.model.snapshot import Snapshot
from trimtab.model.versions import in_other_version, rank

Spawn = Callable[[str, Callable[[], Awaitable[None]]], None]

# Longer than the primaries' watches, which notice a frozen route on behalf of these.
_WATCH_SECONDS = 90
_SYNC_PATIENCE = 5
_LIST_PATIENCE = 120


class Dependents:
    def __init__(
        self,
        cluster: Cluster,
        watches: Sequence[Watch],
        namespaces: Sequence[str],
        triggers: Triggers,
        primaries: Container[Key],
        spawn: Spawn,
    ) -> None:
        self.inputs = Inputs()
        self._cluster = cluster
        self._watches, self._namespaces = watches, namespaces
        self._triggers, self._primaries, self._spawn = triggers, primaries, spawn
        self._echoing = {watch.gvk for watch in watches if watch.trigger_on_own_writes}
        self._subscription = Subscription(self._keeps, self._on_change, _WATCH_SECONDS)
        self._informers: dict[tuple[GVK, str], Informer] = {}
        kinds = sorted((watch.gvk for watch in watches), key=lambda gvk: rank(gvk.version))
        self._newest = {gvk.group_kind: gvk for gvk in kinds}.values()
        self._outdated: dict[str, set[Key]] = {}
        """By a resource's UID, the dependents that name it in another version than the newest."""

    async def follow(self, gvk: GVK, namespace: str) -> bool:
        """Have a kind followed in a namespace, and say if that had not been so until now.

        It waits a while for the first list, so that no later change is missed.
        """
        if (place := self.place(gvk, namespace)) is None:
            return False
        if place not in self._informers:
            informer = Informer(self._cluster, *place, self._subscription)
            self._informers[place] = informer
            self._spawn(f"watch of {informer}", informer.run)
        tried = self._informers[place].tried
        if tried.is_set():
            return False
        with suppress(TimeoutError):
            await asyncio.wait_for(tried.wait(), _SYNC_PATIENCE)
        tried.set()  # a slow list holds up one request, not each
        return True

    async def follow_fully(self, place: Place, *, new_inputs: bool) -> bool:
        """Wait out the first list, for resources that no run will now read the objects for.

        Say whether every later change will be seen, as far as the server lets the kind be watched.
        """
        was_followed = place in self._informers
        await self.follow(*place)
        informer = self._informers[place]
        try:
            async with asyncio.timeout(_LIST_PATIENCE):
                while not (informer.synced.is_set() or informer.trouble):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(informer.synced.wait(), _SYNC_PATIENCE)
                if informer.synced.is_set() and was_followed and new_inputs:
                    await informer.adopt()
        except (KubeError, TimeoutError):
            return False
        error = informer.trouble and informer.trouble.error
        return informer.synced.is_set() or (isinstance(error, ApiError) and error.status == 403)

    async def follow_recorded(self, watch: Watch, resource: Key, place: Key) -> None:
        """Follow a kind in which, by a resource's status, earlier runs have left dependents."""
        if self.knows(place.gvk, place.namespace):
            return
        try:
            served = await self._cluster.discovery.by_kind(place.gvk)
        except ApiError:  # the kind is gone, or its server is, and the role may not need it
            return
        place = place if served.namespaced else place._replace(namespace="")
        if served.watchable and follows(watch, resource, place):
            await self.follow(place.gvk, place.namespace)

    def followed(self) -> list[tuple[GVK, str]]:
        return list(self._informers)

    def outdated(self, owner_uid: str) -> list[Key]:
        return sorted(self._outdated.get(owner_uid, ()))

    def report_outdated(self, resource: Key) -> None:
        if resource in self._primaries:
            self._triggers.submit(resource, Cause(Reason.OWNER_OUTDATED))

    def knows(self, gvk: GVK, namespace: str) -> bool:
        """Say whether `follow` would have nothing to do."""
        place = self.place(gvk, namespace)
        return place is None or (place in self._informers and self._informers[place].tried.is_set())

    def known_in(self, namespace: str) -> list[Place]:
        """Name the kinds for which `follow` has nothing to do there. That stays so."""
        kinds = {gvk for gvk, _ in self._informers}
        return [(gvk, namespace) for gvk in kinds if self.knows(gvk, namespace)]

    def remember(self, key: Key, snapshot: Snapshot) -> None:
        """Note how an input looked when it was read: nothing was kept of it before that."""
        if (place := self.place(key.gvk, key.namespace)) in self._informers:
            self._informers[place].known.setdefault(key, snapshot)

    def created(self, key: Key, snapshot: Snapshot) -> None:
        """While its kind is not being watched, only this can show up a new dependent's drift."""
        place = self.place(key.gvk, key.namespace)
        informer = self._informers.get(place) if place else None
        if informer and not informer.is_up:
            self.remember(key, snapshot)

    def place(self, gvk: GVK, namespace: str) -> Place | None:
        """Name the informer that would follow a kind in a namespace, if any may."""
        if not namespace or "" in self._namespaces:
            return gvk, ""
        return (gvk, namespace) if namespace in self._namespaces else None

    def _keeps(self, key: Key, obj: Mapping[str, Any], _known: bool) -> bool:
        owners = possible_owners(self._watches, key, obj)
        return any(owners) or bool(self.inputs.readers(key, labels(obj)))

    def _note_versions(
        self, key: Key, before: Mapping[str, Any] | None, after: Mapping[str, Any] | None
    ) -> None:
        def owners(obj: Mapping[str, Any] | None) -> dict[str, Key]:
            return {
                each["uid"]: Key(gvk, key.namespace, each["name"])
                for gvk in self._newest
                for each in (in_other_version(obj, gvk) if obj else ())
            }

        present = owners(after)
        for uid in (owners(before).keys() - present.keys()) & self._outdated.keys():
            self._outdated[uid].discard(key)
            if not self._outdated[uid]:
                del self._outdated[uid]
        for uid, owner in present.items():
            if key not in (known := self._outdated.setdefault(uid, set())):
                known.add(key)
                for resource in {owner, owner._replace(namespace="")}:  # it may be cluster-scoped
                    self.report_outdated(resource)

    def _on_change(self, change: Change) -> None:
        if change.before == change.after:
            return
        key, owners, readers = change.key, set[Key](), set[Key]()
        before = change.before.content() if change.before else None
        self._note_versions(key, before, change.latest if change.after else None)
        for obj in filter(None, (change.latest, before)):
            owners.update(possible_owners(self._watches, key, obj))
            readers.update(self.inputs.readers(key, labels(obj)))
        disowned = owners - set(possible_owners(self._watches, key, change.latest))
        for_owners = rules.dependent_reason(change)
        for resource in filter(self._primaries.__contains__, owners | readers):
            reason = for_owners if resource in owners else None
            if resource in disowned:
                reason = Reason.DEPENDENT_CHANGED
            drifted = reason not in (None, Reason.DEPENDENT_PROGRESSED)
            echoes = drifted and resource.gvk in self._echoing
            if not reason and resource in readers:
                reason = rules.input_reason(change)
            self._triggers.notice(resource, Notice(change, reason, even_if_own=echoes))
