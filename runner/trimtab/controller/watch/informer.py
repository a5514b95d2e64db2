"""Follows one kind in one namespace, or in all, and reports each change that it is asked to keep.

Whatever interrupts it, the changes that it reports add up to the cluster's state: after a gap it
resumes, and where it cannot, it lists again and reports the difference.
"""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import structlog

from trimtab.controller.trigger.change import Change
from trimtab.controller.watch import stream
from trimtab.controller.watch.turns import Starts, Turns
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError, KubeError, UnreachableError
from trimtab.model.backoff import Backoff
from trimtab.model.objects import GVK, Key, Object
from trimtab.model.snapshot import Snapshot

log = structlog.get_logger(logger_name="watch")

_AFTER_OUTAGE = Backoff(first=0.2, longest=3)
_AFTER_REFUSAL = Backoff(first=1, longest=15)
_PROBE_SECONDS = 1
_REST_SECONDS = 15


@dataclass(frozen=True)
class Cluster:
    """What all informers share."""

    client: Client
    discovery: Discovery
    turns: Turns


@dataclass(frozen=True)
class Trouble:
    since: float
    latest: float
    error: KubeError


@dataclass(frozen=True)
class Subscription:
    keeps: Callable[[Key, Mapping[str, Any], bool], bool]
    """Whether to remember an object. The last argument says if it is remembered already."""
    on_change: Callable[[Change], None]
    watch_seconds: int
    """The longest that a silently frozen watch goes unnoticed."""
    label_selector: str = ""
    starts: Starts = field(default_factory=Starts)


class Informer:
    def __init__(
        self,
        cluster: Cluster,
        gvk: GVK,
        namespace: str,
        subscription: Subscription,
        *,
        is_spare: bool = False,
    ) -> None:
        """A spare one rests while the kind is cluster-scoped: another namespace's sees it all."""
        self.gvk, self.namespace = gvk, namespace
        self.known: dict[Key, Snapshot] = {}
        self.synced = asyncio.Event()
        self.trouble: Trouble | None = None
        self.tried = asyncio.Event()
        """Set once the first list has succeeded or failed."""
        self.is_resting = False
        self._client, self._discovery = cluster.client, cluster.discovery
        self._turns, self._subscription, self._is_spare = cluster.turns, subscription, is_spare
        self._query = (
            {"labelSelector": subscription.label_selector} if subscription.label_selector else {}
        )
        self._version: str | None = None
        self._failures = 0
        self._is_retrying = False
        """It has failed, and has yet to learn how its next attempt ends."""
        self._reported = ""

    def __str__(self) -> str:
        return f"{self.gvk} in {self.namespace}" if self.namespace else str(self.gvk)

    @property
    def is_up(self) -> bool:
        return (self.is_resting or self._version is not None) and not self.trouble

    def failure_since(self, moment: float) -> KubeError | None:
        """Return the last error, if there has been nothing but errors since before `moment`."""
        if not self.trouble or self.trouble.since >= moment:
            return None
        # After an outage, those whose turn is yet to come go by what the first have found.
        is_outage = isinstance(self.trouble.error, UnreachableError)
        is_over = is_outage and self._is_retrying and self._turns.last_answer > self.trouble.latest
        return None if is_over else self.trouble.error

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except KubeError as error:
                await asyncio.sleep(self._recover_from(error))
                self._is_retrying = True

    async def adopt(self) -> None:
        """Remember, with no news of it, what has come to be wanted since it was last seen."""
        path = (await self._discovery.by_kind(self.gvk)).path(self.namespace)
        async for page in stream.list_pages(self._client, path, self._query):
            for obj in page["items"]:
                key = Key.of(self.gvk, obj)
                if key not in self.known and self._subscription.keeps(key, obj, False):
                    self.known[key] = Snapshot.of(self.gvk, obj)

    async def _follow(self) -> None:
        async with self._subscription.starts.place():
            resource = await self._discovery.by_kind(self.gvk)
            if not resource.watchable:
                raise ApiError(404, f"the cluster serves {self.gvk}, but not for watching")
            path = resource.path(self.namespace)
            self.is_resting = self._is_spare and not resource.namespaced
            if self._version is None and not self.is_resting:
                await self._list(path)
        await (self._rest() if self.is_resting else self._watch(path))

    async def _rest(self) -> None:
        """Not for ever: the kind may be removed, and come back with another scope."""
        for key in list(self.known):
            self._remove(key, None)
        self.trouble, self._version = None, None
        self.synced.set()
        await asyncio.sleep(_REST_SECONDS)

    async def _watch(self, path: str) -> None:
        query = {**self._query, "resourceVersion": self._version or ""}
        async with (
            self._turns.take(self._subscription.watch_seconds) as longest,
            self._subscription.starts.place() as give_up_place,
        ):

            def on_answer() -> None:
                give_up_place()
                self._turns.answered()

            started = time.monotonic()
            seconds = random.randint(longest * 2 // 3, longest)
            # After a failure, a short watch proves soon that watching works again.
            seconds = _PROBE_SECONDS if self._failures else seconds
            await stream.watch(self._client, path, query, seconds, on_answer, self._on_event)
        if self._reported:
            log.info("Watching again", watch=str(self))
        self.trouble, self._failures, self._reported = None, 0, ""
        await asyncio.sleep(started + 0.2 - time.monotonic())  # a server may end each watch at once

    async def _list(self, path: str) -> None:
        missing, version = set(self.known), None
        async for page in stream.list_pages(self._client, path, self._query):
            version = page["metadata"]["resourceVersion"]
            self.trouble = None  # a long list is no outage
            for obj in page["items"]:
                missing.discard(Key.of(self.gvk, obj))
                self._observe(obj, listed=True)
        for key in missing:
            self._remove(key, None)
        self._version = version
        self.synced.set()
        self.tried.set()

    def _on_event(self, kind: str, obj: Object) -> None:
        if kind == "DELETED":
            self._remove(Key.of(self.gvk, obj), obj)
        elif kind != "BOOKMARK":
            self._observe(obj, listed=False)
        self._version = obj["metadata"]["resourceVersion"]

    def _observe(self, obj: Object, *, listed: bool) -> None:
        key = Key.of(self.gvk, obj)
        if key in self.known and self.known[key].uid != obj["metadata"].get("uid", ""):
            self._remove(key, None)
        before = self.known.get(key)
        kept = self._subscription.keeps(key, obj, before is not None)
        if not (kept or before):
            return
        after = Snapshot.of(self.gvk, obj, before)
        if kept:
            self.known[key] = after
        else:
            del self.known[key]
        initial = not (self.synced.is_set() or before)
        self._subscription.on_change(Change(key, before, after, obj, listed, initial))

    def _remove(self, key: Key, last: Object | None) -> None:
        if before := self.known.pop(key, None):
            change = Change(key, before, None, last or before.content(), listed=last is None)
            self._subscription.on_change(change)

    def _recover_from(self, error: KubeError) -> float:
        """Note a failure, and return how long to wait."""
        status = error.status if isinstance(error, ApiError) else None
        if status in (404, 410) or "Too large resource version" in str(error):
            self._version = None
        if status == 404:
            self._discovery.forget(self.gvk)
        self._failures, self._is_retrying = self._failures + 1, False
        now = time.monotonic()
        self.trouble = Trouble(self.trouble.since if self.trouble else now, now, error)
        refused = status in (401, 403, 404)
        if refused:
            self.tried.set()
        # One dropped connection is routine, and one cause is worth one line.
        summary = "unreachable" if isinstance(error, UnreachableError) else str(status)
        if (refused or self._failures > 1) and summary != self._reported:
            self._reported = summary
            log.warning("Cannot watch; retrying", watch=str(self), error=str(error))
        delay = (_AFTER_REFUSAL if refused else _AFTER_OUTAGE).delay(self._failures)
        return max(delay, error.retry_after if isinstance(error, ApiError) else 0)
