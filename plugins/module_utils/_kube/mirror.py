# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keep copies of some objects up to date by watching them, for as long as a wait lasts.

A watch that breaks is renewed. An account that may get objects but not watch them is served by
polling.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from .._rules.errors import ApiError, Error
from .._rules.objects import Object, Ref
from .client import Client

_WATCH_SECONDS = 30  # Less than the client's read deadline, which then detects a dead connection.
_RETRY_SECONDS = 1


class Mirror:
    """`objects` holds the latest state of each object, or None while it does not exist."""

    def __init__(self, client: Client, objects: Mapping[Ref, Object | None]) -> None:
        self.objects = dict(objects)
        self.last_seen = {ref: obj for ref, obj in objects.items() if obj}
        self.error: Error | None = None
        self._client = client
        self._changed = threading.Event()
        self._closed = threading.Event()
        self._responses: list[Any] = []

    def __enter__(self) -> Self:
        groups: dict[tuple[str, str, str], dict[str, Ref]] = {}
        for ref in self.objects:
            groups.setdefault((ref.api_version, ref.kind, ref.namespace), {})[ref.name] = ref
        for refs in groups.values():
            threading.Thread(target=self._follow, args=(refs,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        for response in list(self._responses):
            # Before urllib3 2.3 there is no shutdown, and the thread ends with its watch.
            with suppress(AttributeError, OSError, RuntimeError, ValueError):
                response.shutdown()

    def wait_for_change(self, seconds: float) -> None:
        self._changed.wait(seconds)
        self._changed.clear()

    def _follow(self, refs: Mapping[str, Ref]) -> None:
        may_watch = True
        while not self._closed.is_set():
            try:
                if may_watch:
                    self._list_and_watch(refs)
                else:
                    for ref in refs.values():
                        self._store(ref, self._client.get(ref))
            except Error as error:
                if may_watch and isinstance(error, ApiError) and error.status in (403, 405):
                    may_watch = False
                    continue
                if isinstance(error, ApiError) and error.status == 404:  # The kind itself is gone.
                    for ref in refs.values():
                        self._store(ref, None)
                else:
                    self.error = error
            self._closed.wait(_RETRY_SECONDS)

    def _list_and_watch(self, refs: Mapping[str, Ref]) -> None:
        first = next(iter(refs.values()))
        path = self._client.resource(first.api_version, first.kind).path(first.namespace)
        name = "".join(f"\\{c}" if c in "\\,=" else c for c in first.name)
        query: Object = {"fieldSelector": f"metadata.name={name}"} if len(refs) == 1 else {}
        listing = self._client.request("GET", path, query=query)
        listed = {item["metadata"]["name"]: item for item in listing["items"] or ()}
        for ref in refs.values():
            self._store(ref, listed.get(ref.name))
        version = listing["metadata"].get("resourceVersion")
        query |= {"watch": True, "resourceVersion": version, "timeoutSeconds": _WATCH_SECONDS}
        with self._client.stream(path, query) as response:
            self._responses.append(response)
            with suppress(ValueError):  # A connection that breaks leaves half a line.
                for event in map(json.loads, () if self._closed.is_set() else response):
                    if event["type"] == "ERROR":
                        return
                    if changed := refs.get(event["object"]["metadata"].get("name")):
                        self._store(changed, event["object"], gone=event["type"] == "DELETED")

    def _store(self, ref: Ref, obj: Object | None, *, gone: bool = False) -> None:
        if obj:
            obj = self.last_seen[ref] = {"apiVersion": ref.api_version, "kind": ref.kind, **obj}
        self.objects[ref] = None if gone else obj
        self.error = None
        self._changed.set()
