"""Takes the place of a run's client, and says which part of the dry API answers each request."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import cast

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.kube.route import Call
from trimtab.model.footprint import Right
from trimtab.run.messages import Order
from trimtab.run.proxy.client import RunClient
from trimtab.run.proxy.dry import definitions, deletions, reads, subresources, writes
from trimtab.run.proxy.dry.request import (
    JSON,
    RefusedError,
    Request,
    UnplannableError,
    answer_with,
    refused,
)
from trimtab.run.proxy.dry.server import READS, REVIEWS, Server
from trimtab.run.proxy.dry.store import Store
from trimtab.run.proxy.dry.watches import Watch
from trimtab.run.proxy.messages import Answer
from trimtab.run.proxy.target import Target
from trimtab.run.uplink import Uplink

_READABLE = ("", "status", "scale", "log")


class DryClient(RunClient):
    def __init__(
        self, order: Order, uplink: Uplink, on_request: Callable[[Right, float], None]
    ) -> None:
        super().__init__(order, uplink, on_request)
        self.store = Store(Server(super().exchange), order.owner.key.namespace or "default")
        self.on_call: Callable[[Call], None] = lambda call: None
        self._discovery, self._one_write = Discovery(self), asyncio.Lock()

    @asynccontextmanager
    async def exchange(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        self._note(call)
        self.on_call(call)
        async with AsyncExitStack() as stack:
            try:
                answer = await self._answer(call, stack)
            except RefusedError as error:
                answer = error.answer
            except UnplannableError as error:
                self.store.doubts[str(error)] = None
                yield _Response.of(refused(403, "Forbidden", f"trimtab plan: {error}").answer)
                return
            if isinstance(answer, Answer) and answer.status in (401, 403):
                self.store.doubts[f"The server refused: {answer.document.get('message')}"] = None
            yield _Response.of(answer) if isinstance(answer, Answer) else answer

    async def upgrade(self, call: Call) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        self._note(call)
        problem = f"A connection to {URL(call.target, encoded=True).path} was not opened"
        self.store.doubts[problem] = None
        raise ApiError(403, f"plan: {problem}")

    async def _answer(self, call: Call, stack: AsyncExitStack) -> Answer | aiohttp.ClientResponse:
        url, store = URL(call.target, encoded=True), self.store
        target, is_read = Target.parse(url.path, url.query), call.method in READS
        if {".", "..", ""} & set(url.path.strip("/").split("/")) and url.path != "/":
            raise refused(404, "NotFound", "the server could not find the requested resource")
        if is_read and not target:
            return await self._outside_resources(call, url.path.rstrip("/"))
        if not target or (is_read and target.subresource not in _READABLE):
            raise UnplannableError(f"{call.method} {url.path} has no dry run, and was not sent")
        request = await self._request(call, url, target)
        if not is_read:
            async with self._one_write:
                return await self._write(request)
        if target.watch:
            lines = await stack.enter_async_context(Watch(store, request).opened())
            return _Response(200, CIMultiDict({"Content-Type": JSON}), lines).as_aiohttp()
        if request.subresource == "log":
            return await self._log(call, request, stack)
        if not reads.is_affected(store, request):
            return await store.server.read(call)
        if request.subresource == "scale":
            return await subresources.scale(store, request)
        return await (reads.get if request.name else reads.page)(store, request)

    async def _request(self, call: Call, url: URL, target: Target) -> Request:
        resource = await self._discovery.by_plural(target.group, target.version, target.plural)
        if not resource or (target.namespace and not resource.namespaced):
            raise refused(404, "NotFound", "the server could not find the requested resource")
        return Request(
            "GET" if call.method in READS else call.method,
            resource,
            target.namespace,
            target.name,
            target.subresource,
            dict(url.query),
            CIMultiDict(call.headers),
            call.body or b"",
            target.right(call.method),
        )

    async def _write(self, request: Request) -> Answer:
        store, is_named = self.store, bool(request.name)
        if request.query.get("dryRun", "All") != "All":
            raise refused(422, "Invalid", 'dryRun: Unsupported value: supported values: "All"')
        match request.method, request.subresource:
            case "POST", "" if request.resource.gvk.group in REVIEWS:
                return await store.server.rehearse(request)
            case _ if not request.resource.watchable:
                pass
            case "POST", "" if not is_named:
                return await writes.create(store, request)
            case "PUT" | "PATCH", "" | "status" if is_named:
                return await writes.update(store, request)
            case "PUT" | "PATCH", "scale":
                return await subresources.scale(store, request)
            case "DELETE", "":
                return await (deletions.delete if is_named else deletions.delete_collection)(
                    store, request
                )
            case "POST", "eviction":
                return await deletions.evict(store, request)
            case "POST", "token":
                return await subresources.token(store, request)
        raise UnplannableError(f"{request.method} {request.path} has no dry run, and was not sent")

    async def _log(
        self, call: Call, request: Request, stack: AsyncExitStack
    ) -> Answer | aiohttp.ClientResponse:
        if (entry := self.store.overlay.entries.get(request.address)) and None in entry.states:
            raise UnplannableError(f"The log of {request} is not known until it has run")
        response = await stack.enter_async_context(self.store.server.open(call))
        if response.status == 200:
            return response
        return Answer(response.status, CIMultiDict({"Content-Type": JSON}), await response.read())

    async def _outside_resources(self, call: Call, path: str) -> Answer:
        planned = [each.current for each in self.store.overlay.definitions() if each.current]
        if not (planned and f"{path}/".startswith(("/api/", "/apis/"))):
            return await self.store.server.read(call)
        answer = await self.store.server.get(None, path)  # plain, and never aggregated
        document = definitions.discovered(path, answer.document if answer.ok else None, planned)
        return answer_with(document) if document else answer


class _Response:
    """As much of aiohttp's response, and of its `content`, as the proxy uses."""

    def __init__(
        self, status: int, headers: CIMultiDict[str], chunks: AsyncIterator[bytes]
    ) -> None:
        self.status, self.headers, self.content = status, headers, self
        self.content_type = headers.get("Content-Type", "").partition(";")[0]
        self._chunks, self._is_read = chunks, False

    @classmethod
    def of(cls, answer: Answer) -> aiohttp.ClientResponse:
        async def whole() -> AsyncIterator[bytes]:
            yield answer.body

        return cls(answer.status, answer.headers, whole()).as_aiohttp()

    def as_aiohttp(self) -> aiohttp.ClientResponse:
        return cast(aiohttp.ClientResponse, self)

    def iter_any(self) -> AsyncIterator[bytes]:
        return self._chunks

    async def read(self) -> bytes:
        self._is_read = True
        return b"".join([chunk async for chunk in self._chunks])

    readany = read

    def at_eof(self) -> bool:
        return self._is_read
