"""One way to the API server: an endpoint, the credentials for it, and its open connections."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from types import SimpleNamespace

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from ansible_collections.trimtab.k8s.plugins.module_utils._credentials.access import Access
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.retry import REQUEST_SECONDS
from trimtab.kube.errors import ApiError

Fence = Callable[[], None]
"""Raises FencedError if a write may not be sent."""

CONNECT_TIMEOUT = 4
_USER_AGENT = f"trimtab/{version('trimtab')}"


@dataclass(frozen=True)
class Call:
    method: str
    target: str
    """The path and query, already percent-encoded."""
    timeout: float | None = REQUEST_SECONDS
    """For one attempt: its time in the server's queue, and the reading of the body."""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    fence: Fence | None = None
    patience: float = math.inf
    """How long after the first attempt a retry may still begin."""
    watch_timeout: float | None = None
    """For a watch that can cheaply start over. It replaces `timeout` once the answer begins."""


class Route:
    def __init__(self, endpoint: str, access: Access, server_name: str | None) -> None:
        self.endpoint, self.access = endpoint, access
        self._url = URL(endpoint)
        self._server_name = server_name if self._url.scheme == "https" else None
        self._proxy = access.proxies.for_url(endpoint)
        self._calls: dict[asyncio.Timeout, bool] = {}
        """Those under way, and whether each may be interrupted."""
        self.connections_made = 0
        self._idle = asyncio.Event()
        self._idle.set()
        tracing = aiohttp.TraceConfig()
        tracing.on_request_headers_sent.append(_before_writing)
        tracing.on_connection_create_end.append(self._count_connection)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=access.tls),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["Content-Type"],
            trace_configs=[tracing],
        )

    @asynccontextmanager
    async def send(self, call: Call, *, spare: bool) -> AsyncIterator[aiohttp.ClientResponse]:
        """A `spare` call may be interrupted while it waits for its answer."""
        async with asyncio.timeout(call.timeout) as deadline:
            self._calls[deadline] = spare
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
                    trace_request_ctx={"call": call},
                ) as response:
                    self._calls[deadline] = call.watch_timeout is not None
                    if call.watch_timeout is not None and not deadline.expired():
                        deadline.reschedule(asyncio.get_running_loop().time() + call.watch_timeout)
                    yield response
            finally:
                del self._calls[deadline]
                if not self._calls:
                    self._idle.set()

    async def send_upgrade(self, call: Call) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Send a request on a bare connection, which aiohttp would not hand over for SPDY."""
        headers = self._headers(call)
        first_hop = URL(self._proxy) if self._proxy else self._url
        proxy_tls = self.access.tls if self._proxy and first_hop.scheme == "https" else None
        reader, writer = await asyncio.open_connection(
            first_hop.host, first_hop.port, ssl=proxy_tls
        )
        try:
            if self._proxy:
                await self._connect_through(first_hop, reader, writer)
            if self._url.scheme == "https":
                name = self._server_name or self._url.host
                await writer.start_tls(self.access.tls, server_hostname=name)
            if call.fence:
                call.fence()
            target = self._url.raw_path.rstrip("/") + call.target
            headers["Host"] = self._url.raw_authority
            writer.write(_head(f"{call.method} {target}", headers))
        except BaseException:
            writer.transport.abort()
            raise
        return reader, writer

    def interrupt(self) -> None:
        for deadline, may_be_interrupted in self._calls.items():
            if may_be_interrupted and not deadline.expired():
                deadline.reschedule(0)

    async def close_when_idle(self) -> None:
        await self._idle.wait()
        await self.close()

    async def close(self) -> None:
        await self._session.close()

    async def _count_connection(self, *_: object) -> None:
        self.connections_made += 1

    def _headers(self, call: Call) -> CIMultiDict[str]:
        headers = CIMultiDict(call.headers)
        headers.setdefault("User-Agent", _USER_AGENT)
        if self.access.impersonation and any(n.lower().startswith("impersonate-") for n in headers):
            # The server would judge the wish by the rights of the login, which may be greater.
            user = dict(self.access.impersonation)["Impersonate-User"]
            raise ApiError(403, f"the runner impersonates {user}, so a run cannot impersonate")
        headers.extend(self.access.headers)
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


async def _before_writing(_session: object, context: SimpleNamespace, _params: object) -> None:
    # aiohttp calls this with the connection open and nothing written yet: the last moment.
    call = context.trace_request_ctx["call"]
    if getattr(context, "was_sent", False) and call.method in ("PUT", "DELETE"):
        # aiohttp repeats these by itself when a connection drops, though they may have worked.
        raise aiohttp.ServerDisconnectedError
    context.was_sent = True
    if call.fence:
        call.fence()
