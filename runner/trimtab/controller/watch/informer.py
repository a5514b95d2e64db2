"""Follows one kind in one namespace, or in all, and reports each change that it is asked to keep.

Whatever interrupts it, the changes that it reports add up to the cluster's state: after a gap it
resumes, and where it cannot, it lists again and reports the difference.
"""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import structlog

from trimtab.controller.trigger.change import Change
from trimtab.controller.watch import stream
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


@dataclass(frozen=True)
class Trouble:
    since: float
    error: KubeError


@dataclass(frozen=True)
class Subscription:
    keeps: Callable[[Key, Mapping[str, Any], bool], bool]
    """Whether to remember an object. The last argument says if it is remembered already."""
    on_change: Callable[[Change], None]
    watch_seconds: int
    """The longest that a silently frozen watch goes unnoticed."""
    label_selector: str = ""


class Informer:
    def __init__(
        self,
        client: Client,
        discovery: Discovery,
        gvk: GVK,
        namespace: str,
        subscription: Subscription,
    ) -> None:
        self.gvk, self.namespace = gvk, namespace
        self.known: dict[Key, Snapshot] = {}
        self.synced = asyncio.Event()
        self.trouble: Trouble | None = None
        self.tried = asyncio.Event()
        """Set once the first list has succeeded or failed."""
        self._client, self._discovery, self._subscription = client, discovery, subscription
        self._query = (
            {"labelSelector": subscription.label_selector} if subscription.label_selector else {}
        )
        self._version: str | None = None
        self._failures = 0
        self._reported = ""

    def __str__(self) -> str:
        return f"{self.gvk} in {self.namespace}" if self.namespace else str(self.gvk)

    @property
    def is_up(self) -> bool:
        return self._version is not None and not self.trouble

    def failure_since(self, moment: float) -> KubeError | None:
        """Return the last error, if there has been nothing but errors since before `moment`."""
        return self.trouble.error if self.trouble and self.trouble.since < moment else None

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except KubeError as error:
                await asyncio.sleep(self._recover_from(error))

    async def _follow(self) -> None:
        resource = await self._discovery.by_kind(self.gvk)
        if not resource.watchable:
            raise ApiError(404, f"the cluster serves {self.gvk}, but not for watching")
        path = resource.path(self.namespace)
        if self._version is None:
            await self._list(path)
        # After a failure, a short watch proves soon that watching works again.
        longest = self._subscription.watch_seconds
        seconds = _PROBE_SECONDS if self._failures else random.randint(longest * 2 // 3, longest)
        query = {**self._query, "resourceVersion": self._version or ""}
        started = time.monotonic()
        await stream.watch(self._client, path, query, seconds, self._on_event)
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
        self._failures += 1
        self.trouble = Trouble(self.trouble.since if self.trouble else time.monotonic(), error)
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
