"""Sends requests to the API server, and moves on when a way to it stops answering.

When one connection fails or stalls, its neighbours are suspect too. So the whole route is given
up, and the next request takes fresh connections to the next endpoint. A connection that cannot be
opened is no such sign if others could be meanwhile, or if this process is short of descriptors.
"""

import asyncio
import errno
import json
import math
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Protocol
from urllib.parse import urlencode, urlsplit

import aiohttp
import structlog

from ansible_collections.trimtab.k8s.plugins.module_utils._credentials.access import Access
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.retry import (
    REQUEST_SECONDS,
    Retries,
    asked_delay,
)
from trimtab.kube.decoding import decode_answer
from trimtab.kube.errors import ApiError, UnreachableError
from trimtab.kube.route import CONNECT_TIMEOUT, Call, Fence, Route
from trimtab.model.objects import Object

log = structlog.get_logger(logger_name="client")

MERGE_PATCH = "application/merge-patch+json"
FIELD_MANAGER = "trimtab"

_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_RESET = (errno.ECONNRESET, errno.EPIPE)
_NO_DESCRIPTOR = (errno.EMFILE, errno.ENFILE)
_HUNG_UP = (ConnectionResetError, ssl.SSLEOFError, aiohttp.ServerDisconnectedError)


class Login(Protocol):
    access: Access

    def current(self) -> Access: ...

    async def renew(self, refused: Access) -> None: ...

    async def close(self) -> None: ...


class Client:
    def __init__(self, credentials: Login, more_endpoints: Sequence[str] = ()) -> None:
        self.credentials = credentials
        self.responses: Counter[tuple[str, str, str]] = Counter()
        """Requests so far, by status code, method and host."""
        self._endpoints = list(dict.fromkeys([credentials.access.server, *more_endpoints]))
        self.turn = 0
        """How many routes have been given up, which also tells the endpoint in use."""
        self._route: Route | None = None
        self._answering = self._endpoints[0]
        self._retiring: dict[asyncio.Task[None], Route] = {}

    async def connect_ahead(self) -> None:
        """Leave an open connection for the first request. If that fails, the request will tell."""
        with suppress(aiohttp.ClientError, OSError):
            call = Call("GET", "/version", CONNECT_TIMEOUT)
            async with self._current_route().send(call, spare=True) as response:
                await response.read()

    async def get(self, path: str, **query: str) -> Object:
        return await self.request("GET", path, query=query)

    async def find(self, path: str, *, timeout: float | None = None) -> Object | None:
        try:
            return await self.request("GET", path, timeout=timeout)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str | None = None,
        accept: str = "application/json",
        timeout: float | None = None,
        fence: Fence | None = None,
    ) -> Object:
        """Exchange JSON. A PATCH is a merge patch unless `content_type` says otherwise.

        A `timeout` is for callers in a hurry. It also ends the retries.
        """
        content_type = content_type or (MERGE_PATCH if method == "PATCH" else "application/json")
        if method in ("POST", "PUT", "PATCH"):
            query = {"fieldManager": FIELD_MANAGER, **(query or {})}
        call = Call(
            method,
            f"{path}?{urlencode(query)}" if query else path,
            timeout or REQUEST_SECONDS,
            {"Accept": accept, "Content-Type": content_type},
            None if body is None else json.dumps(body).encode(),
            fence,
            patience=timeout or math.inf,
        )
        async with self.exchange(call) as response:
            await raise_for_refusal(response)
            return decode_answer(await response.read())

    @asynccontextmanager
    async def exchange(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield the last answer, whatever its status, after the retries that client-go makes."""
        retries, last_start = Retries(), time.monotonic() + call.patience
        while True:
            async with AsyncExitStack() as stack:
                try:
                    response = await stack.enter_async_context(self._reach(call))
                except UnreachableError as error:
                    delay = retries.after_drop(call.method) if error.dropped else None
                    if delay is None or time.monotonic() + delay > last_start:
                        raise
                else:
                    retry_after = response.headers.get("Retry-After")
                    delay = retries.after_answer(response.status, retry_after)
                    if delay is None or time.monotonic() + delay > last_start:
                        yield response
                        return
            await asyncio.sleep(delay)

    async def upgrade(self, call: Call) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        route = self._current_route()
        try:
            async with asyncio.timeout(2 * CONNECT_TIMEOUT):
                return await route.send_upgrade(call)
        except (OSError, EOFError) as error:
            raise self._give_up(route, error) from error

    def take_turn(self, turn: int) -> None:
        """Go where another client of the same endpoints has gone, and give up the present route."""
        self.turn, self._answering = turn, self._endpoints[turn % len(self._endpoints)]
        if self._route:
            self._retire(self._route, interrupt=True)

    async def close(self) -> None:
        routes = [*self._retiring.values(), *([self._route] if self._route else [])]
        self._route = None
        for task in self._retiring:
            task.cancel()
        await asyncio.gather(self.credentials.close(), *(route.close() for route in routes))

    @asynccontextmanager
    async def _reach(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        """Try each endpoint, and renewed credentials. A write that may have worked is final."""
        for attempt in range(len(self._endpoints) + 1):
            route, is_last = self._current_route(), attempt == len(self._endpoints)
            # A read need not wait on a route that has failed. But it may only be waiting in the
            # server's queue, so it loses its place no more than once.
            spare = call.method == "GET" and not attempt
            async with AsyncExitStack() as stack:
                try:
                    response = await stack.enter_async_context(self._attempt(route, call, spare))
                except UnreachableError as error:
                    if is_last or (error.sent and call.method != "GET"):
                        raise
                    continue
                if response.status != 401 or is_last:
                    yield response
                    return
            await self.credentials.renew(route.access)

    @asynccontextmanager
    async def _attempt(
        self, route: Route, call: Call, spare: bool
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        host, connections_made = urlsplit(route.endpoint).netloc, route.connections_made
        try:
            async with route.send(call, spare=spare) as response:
                self.responses[str(response.status), call.method, host] += 1
                if _from_load_balancer(response, call):
                    if asked_delay(response.status, response.headers.get("Retry-After")) is None:
                        raise aiohttp.ClientError(f"a gateway answered {response.status}")
                    if len(self._endpoints) > 1:
                        self._move_on(route)
                elif route is self._route and route.endpoint != self._answering:
                    self._answering = route.endpoint
                    log.warning("Moved to another API endpoint", endpoint=route.endpoint)
                yield response
        except (TimeoutError, aiohttp.ClientError) as error:
            self.responses["<error>", call.method, host] += 1
            others_got_through = route.connections_made > connections_made
            is_our_own = getattr(error, "errno", None) in _NO_DESCRIPTOR
            if isinstance(error, _NEVER_SENT) and (others_got_through or is_our_own):
                raise _unreachable(route, error) from error
            raise self._give_up(route, error) from error

    def _current_route(self) -> Route:
        access = self.credentials.current()
        if self._route and self._route.access is not access:
            self._retire(self._route, interrupt=False)
        if not self._route:
            # Every API server presents the cluster's name, but perhaps not its own address.
            name = access.server_name or urlsplit(self._endpoints[0]).hostname
            self._route = Route(self._endpoints[self.turn % len(self._endpoints)], access, name)
        return self._route

    def _give_up(self, route: Route, error: Exception) -> UnreachableError:
        self._move_on(route)
        return _unreachable(route, error)

    def _move_on(self, route: Route) -> None:
        if route is self._route:
            self.turn += 1
            self._retire(route, interrupt=True)

    def _retire(self, route: Route, *, interrupt: bool) -> None:
        self._route = None
        task = asyncio.create_task(route.close_when_idle(), name="retired route")
        self._retiring[task] = route
        task.add_done_callback(self._retiring.pop)
        if interrupt:
            for suspect in self._retiring.values():
                suspect.interrupt()


def _unreachable(route: Route, error: Exception) -> UnreachableError:
    return UnreachableError(
        f"cannot reach {route.endpoint}: {str(error) or 'no answer in time'}",
        sent=not isinstance(error, _NEVER_SENT),
        dropped=getattr(error, "errno", None) in _RESET
        or isinstance(getattr(error, "os_error", error), _HUNG_UP),
    )


def _from_load_balancer(response: aiohttp.ClientResponse, call: Call) -> bool:
    # The API server stamps its own answers, and those that it passes on for an extension.
    stamped = "Audit-Id" in response.headers
    return response.status in (502, 503, 504) and not stamped and call.target.startswith("/api")


async def raise_for_refusal(response: aiohttp.ClientResponse) -> None:
    if response.status >= 300:
        retry_after = response.headers.get("Retry-After", "")
        raise ApiError.from_response(response.status, await response.read(), retry_after)
