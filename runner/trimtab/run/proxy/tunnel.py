"""Passes WebSocket and SPDY through, for exec, attach, cp and port-forward."""

import asyncio
import http.client
import io
from contextlib import suppress

from aiohttp import web

from trimtab.kube.client import Client
from trimtab.kube.errors import UnreachableError
from trimtab.kube.route import Call
from trimtab.run.proxy.messages import end_to_end

_ANSWER_TIMEOUT = 60
_CHUNK = 2**16


async def tunnel(client: Client, request: web.Request, call: Call) -> web.StreamResponse:
    upstream_reader, upstream = await client.upgrade(call)
    try:
        try:
            async with asyncio.timeout(_ANSWER_TIMEOUT):
                head = await upstream_reader.readuntil(b"\r\n\r\n")
                if head.split()[1] != b"101":
                    # Left open, the connection would take further requests that nobody checks.
                    return await _refusal(head, upstream_reader)
        except (OSError, EOFError) as error:
            raise UnreachableError(f"no answer to an upgrade: {error!r}", sent=True) from error
        reader, downstream = _take_over(request)
        downstream.write(head)
        outward = asyncio.create_task(_copy(reader, upstream))
        try:
            await _copy(upstream_reader, downstream)
        finally:
            outward.cancel()
        return web.Response()  # never sent: the connection is closed
    finally:
        upstream.transport.abort()


async def _refusal(head: bytes, reader: asyncio.StreamReader) -> web.Response:
    headers = http.client.parse_headers(io.BytesIO(head.partition(b"\r\n")[2]))
    if "chunked" in headers.get("Transfer-Encoding", ""):
        body = b""
        while size := int((await reader.readline()).split(b";")[0], 16):
            body += (await reader.readexactly(size + 2))[:-2]
    else:
        body = await reader.readexactly(int(headers.get("Content-Length", 0)))
    return web.Response(status=int(head.split()[1]), headers=end_to_end(dict(headers)), body=body)


def _take_over(request: web.Request) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Take a connection from aiohttp. Clients send nothing more until they have read the 101."""
    transport, http_protocol = request.transport, request.protocol
    if transport is None:
        raise asyncio.CancelledError

    class Bare(asyncio.StreamReaderProtocol):
        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            http_protocol.connection_lost(exc)

    reader = asyncio.StreamReader()
    transport.set_protocol(protocol := Bare(reader))
    protocol.connection_made(transport)
    return reader, asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await source.read(_CHUNK):
            sink.write(chunk)
            await sink.drain()
    sink.close()
