"""A watch that shows the overlay's objects in place of the server's."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import aiohttp
from multidict import CIMultiDict

from trimtab.kube.decoding import Lines
from trimtab.kube.route import Call
from trimtab.model.objects import Object, uid
from trimtab.run.proxy.dry.overlay import Entry, is_planned
from trimtab.run.proxy.dry.reads import in_form, with_kind
from trimtab.run.proxy.dry.request import JSON, RefusedError, Request
from trimtab.run.proxy.dry.selecting import is_selected
from trimtab.run.proxy.dry.server import headers_of, with_query
from trimtab.run.proxy.dry.store import Store
from trimtab.run.proxy.messages import Answer, json_object

_END_OF_THE_START = {"k8s.io/initial-events-end": "true"}


class Watch:
    def __init__(self, store: Store, request: Request) -> None:
        self._store, self._request, self._query = store, request, dict(request.query)
        if request.name:
            self._query["fieldSelector"] = f"metadata.name={request.name}"
        self._events: asyncio.Queue[Object | None] = asyncio.Queue()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[AsyncIterator[bytes]]:
        overlay, request = self._store.overlay, self._request
        async with AsyncExitStack() as stack:
            upstream = await stack.enter_async_context(self._store.server.open(await self._call()))
            if upstream.status == 200:
                feeding = self._pass_on(upstream)
            elif upstream.status == 404 and overlay.definition(request.resource):
                feeding = self._stand_in()
            else:
                headers = CIMultiDict({"Content-Type": JSON})
                raise RefusedError(Answer(upstream.status, headers, await upstream.read()))
            self._catch_up()
            overlay.listeners.append(self._on_write)
            stack.callback(overlay.listeners.remove, self._on_write)
            feeder = asyncio.create_task(feeding)
            feeder.add_done_callback(lambda _: self._events.put_nowait(None))
            stack.callback(feeder.cancel)
            yield self._lines()

    async def _call(self) -> Call:
        request, query = self._request, self._query | {"watch": "true"}
        path = request.resource.path(request.namespace)
        if is_planned(query.get("resourceVersion")):
            latest = await self._store.server.get(request, path, {"limit": "1"})
            query["resourceVersion"] = latest.document["metadata"].get("resourceVersion", "")
        return Call("GET", with_query(path, query), timeout=None, headers=headers_of(request))

    async def _lines(self) -> AsyncIterator[bytes]:
        while event := await self._events.get():
            yield json.dumps(event).encode() + b"\n"

    def _catch_up(self) -> None:
        since = self._query.get("resourceVersion", "")
        is_from_nothing = since in ("", "0") or self._query.get("sendInitialEvents") == "true"
        for entry in self._store.overlay.of(self._request.resource, self._request.namespace):
            if is_from_nothing:
                self._tell(entry, None)
            elif not is_planned(since):
                self._tell(entry, entry.live)
            elif entry.version >= int(since):  # at that very version it has since become ready
                self._tell(
                    entry, entry.current if entry.version == int(since) else entry.states[-2]
                )

    def _on_write(self, entry: Entry) -> None:
        watched = self._store.overlay.of(self._request.resource, self._request.namespace)
        if any(entry is each for each in watched):
            self._tell(entry, entry.states[-2])

    def _tell(self, entry: Entry, before: Object | None) -> None:
        was, now = (
            obj if obj and is_selected(obj, self._query) else None
            for obj in (before, entry.current)
        )
        if was and not (now and uid(now) == uid(was)):
            self._put("DELETED", was)
            was = None
        if now:
            entry.was_read = True
            self._put("MODIFIED" if was else "ADDED", now)

    def _put(self, change: str, obj: Object) -> None:
        shown = obj if change == "ERROR" else in_form(self._request, obj)
        self._events.put_nowait({"type": change, "object": shown})

    async def _pass_on(self, upstream: aiohttp.ClientResponse) -> None:
        lines = Lines()
        with suppress(aiohttp.ClientError):  # the watch ends, and its client begins another
            async for chunk in upstream.content.iter_any():
                for event in filter(None, map(json_object, lines.feed(chunk))):
                    if event["type"] in ("ERROR", "BOOKMARK") or self._is_true(event["object"]):
                        self._put(event["type"], event["object"])

    def _is_true(self, obj: Object) -> bool:
        metadata, overlay = obj["metadata"], self._store.overlay
        place = {"namespace": metadata.get("namespace", ""), "name": metadata["name"]}
        return self._request.address._replace(**place) not in overlay.entries and overlay.shows(obj)

    async def _stand_in(self) -> None:
        """For a kind that the server does not have yet."""
        if self._query.get("sendInitialEvents") == "true":
            version = self._store.overlay.next_version()
            metadata = {"resourceVersion": version, "annotations": _END_OF_THE_START}
            self._put("BOOKMARK", with_kind(self._request, {"metadata": metadata}))
        seconds = self._query.get("timeoutSeconds", "")
        await asyncio.sleep(int(seconds) if seconds.isdecimal() else 1800)
