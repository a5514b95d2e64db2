"""One way to the API server: an endpoint, the credentials for it, and its open connections."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from types import SimpleNamespace

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from trimtab.kube.credentials import Access

Guard = Callable[[], None]
"""Raises FencedError if a write may not be sent."""

CONNECT_TIMEOUT = 4
_USER_AGENT = f"trimtab/{version('trimtab')}"


@dataclass(frozen=True)
class Call:
    method: str
    target: str
    """The path and query, already percent-encoded."""
    timeout: float | None
    """For the whole exchange, the reading of the body included."""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    guard: Guard | None = None
    resumable: bool = False
    """True for a watch that can cheaply start over, and should when its route is given up."""


class Route:
    def __init__(self, endpoint: str, access: Access, server_name: str | None) -> None:
        self.endpoint, self.access = endpoint, access
        self._url = URL(endpoint)
        self._server_name = server_name if self._url.scheme == "https" else None
        self._proxy = access.proxies.get(endpoint)
        self._calls: dict[asyncio.Timeout, Call] = {}
        self._idle = asyncio.Event()
        self._idle.set()
        tracing = aiohttp.TraceConfig()
        tracing.on_request_headers_sent.append(_check_guard)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=access.tls),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["Content-Type"],
            trace_configs=[tracing],
        )

    @asynccontextmanager
    async def send(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        async with asyncio.timeout(call.timeout) as deadline:
            self._calls[deadline] = call
            self._idle.clear()
            try:
                async with self._session.request(
                    call.method,
                    URL(self.endpoint + call.target, encoded=True),
                    headers=self._headers(call),
                    data=call.body,
                    proxy=self._proxy,
                    server_hostname=self._server_name,
                    allow_redirects=False,
                    trace_request_ctx={"guard": call.guard},
                ) as response:
                    yield response
            finally:
                del self._calls[deadline]
                if not self._calls:
                    self._idle.set()

    async def send_upgrade(self, call: Call) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Send a request on a bare connection, which aiohttp would not hand over for SPDY."""
        first_hop = URL(self._proxy) if self._proxy else self._url
        reader, writer = await asyncio.open_connection(
            first_hop.host, first_hop.port, ssl=bool(self._proxy) and first_hop.scheme == "https"
        )
        try:
            if self._proxy:
                await self._connect_through(first_hop, reader, writer)
            if self._url.scheme == "https":
                name = self._server_name or self._url.host
                await writer.start_tls(self.access.tls, server_hostname=name)
            if call.guard:
                call.guard()
            target = self._url.raw_path.rstrip("/") + call.target
            headers = self._headers(call)
            headers["Host"] = self._url.raw_authority
            writer.write(_head(f"{call.method} {target}", headers))
        except BaseException:
            writer.transport.abort()
            raise
        return reader, writer

    def interrupt_watches(self) -> None:
        for deadline, call in self._calls.items():
            if call.resumable and not deadline.expired():
                deadline.reschedule(0)

    async def close_when_idle(self) -> None:
        await self._idle.wait()
        await self.close()

    async def close(self) -> None:
        await self._session.close()

    def _headers(self, call: Call) -> CIMultiDict[str]:
        headers = CIMultiDict(call.headers)
        headers.setdefault("User-Agent", _USER_AGENT)
        if self.access.authorization:
            headers["Authorization"] = self.access.authorization
        return headers

    async def _connect_through(
        self, proxy: URL, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        address = f"{self._url.host_subcomponent}:{self._url.port}"
        headers = {"Host": address}
        if login := aiohttp.BasicAuth.from_url(proxy):
            headers["Proxy-Authorization"] = login.encode()
        writer.write(_head(f"CONNECT {address}", headers))
        answer = await reader.readuntil(b"\r\n\r\n")
        if answer.split()[1] != b"200":
            raise ConnectionError(f"the HTTP proxy said {answer.splitlines()[0].decode('latin-1')}")


def _head(request: str, headers: Mapping[str, str]) -> bytes:
    lines = [f"{request} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


async def _check_guard(_session: object, context: SimpleNamespace, _params: object) -> None:
    # aiohttp calls this with the connection open and nothing written yet: the last moment.
    if guard := context.trace_request_ctx["guard"]:
        guard()
