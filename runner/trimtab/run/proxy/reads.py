"""Passes on the answer to a read. A short one is held whole, and any other flows through."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import replace

import aiohttp
from aiohttp import web

from trimtab.kube.client import Client
from trimtab.kube.decoding import Items, Lines
from trimtab.kube.errors import UnreachableError
from trimtab.kube.route import Call
from trimtab.run.proxy.messages import Answer, end_to_end, named_objects
from trimtab.run.proxy.reading import Reading
from trimtab.run.proxy.tracker import RequestTracker

_BATCH_BYTES = 4 * 2**20


class ForwardedRead:
    """From the API server to one client. What is noted of an answer is noted before it passes."""

    def __init__(self, client: Client, request: web.Request, call: Call) -> None:
        self._client, self._request, self._call = client, request, call
        self._response = web.StreamResponse()

    async def stream(self, watched: RequestTracker | None) -> web.StreamResponse:
        """A watch or a log, which has no end of its own."""

        async def chunks(upstream: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
            lines = Lines()
            async for chunk in upstream.content.iter_any():
                if watched and upstream.content_type == "application/json":
                    for line in lines.feed(chunk):
                        watched.note_watched(line)
                yield chunk

        self._call = replace(self._call, timeout=None)
        return await self._pass(lambda upstream: self._flow(upstream, chunks(upstream)))

    async def read(self, reading: Reading | None) -> web.StreamResponse:
        if reading:
            await reading.begin()
        return await self._pass(lambda upstream: self._answer(upstream, reading))

    async def _pass(
        self, take: Callable[[aiohttp.ClientResponse], Awaitable[web.StreamResponse | None]]
    ) -> web.StreamResponse:
        """`take` returns None to have the request made again."""
        try:
            while True:
                async with self._client.exchange(self._call) as upstream:
                    if (response := await take(upstream)) is not None:
                        return response
        except UnreachableError:
            if not self._response.prepared:
                raise
            if self._request.transport:  # a clean end would pass a cut log off as whole
                self._request.transport.abort()
            return self._response

    async def _answer(
        self, upstream: aiohttp.ClientResponse, reading: Reading | None
    ) -> web.StreamResponse | None:
        of_one_object = reading and reading.tracker.target.name
        batch = await (upstream.read() if of_one_object else _batch(upstream))
        whole = Answer(upstream.status, end_to_end(upstream.headers), batch)
        items = None if upstream.content.at_eof() else Items()
        if reading and whole.ok:
            found = list(named_objects(items.feed(batch)) if items else whole.objects())
            if await reading.must_be_repeated(found):
                return None
            reading.note(found)
        if items:
            return await self._flow(upstream, _batches(upstream, batch, items, reading))
        if reading:
            reading.end(whole.status)
        return whole.response()

    async def _flow(
        self, upstream: aiohttp.ClientResponse, chunks: AsyncIterator[bytes]
    ) -> web.StreamResponse:
        response = self._response
        response.set_status(upstream.status)
        response.headers.extend(end_to_end(upstream.headers))
        if await _delivered(response.prepare(self._request)):
            async for chunk in chunks:
                if not await _delivered(response.write(chunk)):
                    break
        return response


async def _batches(
    upstream: aiohttp.ClientResponse, first: bytes, items: Items, reading: Reading | None
) -> AsyncIterator[bytes]:
    yield first
    while batch := await _batch(upstream):
        if reading:
            await reading.note_more(list(named_objects(items.feed(batch))))
        yield batch
    if reading:
        reading.end(upstream.status)


async def _batch(upstream: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    while size < _BATCH_BYTES and (chunk := await upstream.content.readany()):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)


async def _delivered(sending: Coroutine[None, None, object]) -> bool:
    # Caught here, or the client would blame the API server for a run that hung up.
    try:
        await sending
    except ConnectionError:
        return False
    return True
