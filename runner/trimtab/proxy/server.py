"""Listens on loopback, admits live runs alone, and forwards with the runner's credentials.

It speaks plain HTTP, so that no TLS setting of a task, meant for the real API server or for another
cluster, can keep that task out. A run's credential is a part of its URL: kubectl and helm send no
token over HTTP, and a task that names another server thereby drops the credential too.
"""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import web
from yarl import URL

from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError, FencedError, UnreachableError
from trimtab.kube.route import Call
from trimtab.proxy.exchange import Exchange, fetch
from trimtab.proxy.messages import Answer, asking_for_json, end_to_end, refusal
from trimtab.proxy.session import Session
from trimtab.proxy.target import Target
from trimtab.proxy.tunnel import tunnel
from trimtab.system import listeners
from trimtab.watch.dependents import Dependents
from trimtab.watch.triggers import Triggers

_PATIENCE = 30  # after that a 429 is passed on, before the run's own client gives up waiting
_MAX_BODY = 16 * 2**20
_MAX_LINE = 2**20  # exec carries its command in the URL
_READS = ("GET", "HEAD", "OPTIONS")
_NOT_ADMITTED = (
    "this is not the credential of a live run; it is the path of the server's URL in KUBECONFIG, "
    "which kubectl before 1.34 leaves out of --raw requests"
)


class Proxy:
    def __init__(
        self,
        client: Client,
        discovery: Discovery,
        dependents: Dependents,
        triggers: Triggers,
        *,
        inject_owner: bool,
    ) -> None:
        self.sessions: dict[str, Session] = {}
        """The live runs, by token."""
        self._client, self._discovery = client, discovery
        self._dependents, self._triggers = dependents, triggers
        self._inject_owner = inject_owner
        self._url = ""

    async def start(self, port: int) -> listeners.Listener:
        app = web.Application(client_max_size=_MAX_BODY)
        app.router.add_route("*", "/{path:.*}", self._handle)
        sock = listeners.bind(f"127.0.0.1:{port}", "--proxy-port")
        self._url = f"http://127.0.0.1:{sock.getsockname()[1]}"
        return await listeners.serve(app, sock, max_line_size=_MAX_LINE)

    @asynccontextmanager
    async def admit(self, session: Session) -> AsyncIterator[str]:
        """Yield the API's URL for one run, which works until the block ends."""
        self.sessions[session.token] = session
        try:
            yield f"{self._url}/{session.token}"
        finally:
            del self.sessions[session.token]
            await session.close()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        token, _, rest = request.raw_path.removeprefix("/").partition("/")
        session = self.sessions.get(token)
        if not session or not (connection := request.transport):
            return refusal(401, "Unauthorized", _NOT_ADMITTED)
        request = request.clone(rel_url=URL(f"/{rest.lstrip('/')}", encoded=True))
        session.connections.add(connection)
        try:
            return await self._forward(request, session)
        except FencedError as error:
            return refusal(403, "Forbidden", str(error))
        except UnreachableError as error:
            return refusal(503, "ServiceUnavailable", str(error))
        except ApiError as error:
            reason = "Forbidden" if error.status == 403 else "InternalError"
            return refusal(error.status, reason, str(error))
        finally:
            session.connections.discard(connection)

    async def _forward(self, request: web.Request, session: Session) -> web.StreamResponse:
        headers = end_to_end(request.headers)
        call = Call(
            request.method, request.rel_url.raw_path_qs, headers=headers, patience=_PATIENCE
        )
        if protocol := request.headers.get("Upgrade"):
            headers.update(Connection="Upgrade", Upgrade=protocol)
            return await tunnel(self._client, request, replace(call, guard=session.guard))
        if request.method not in _READS:
            call = replace(call, body=await request.read(), guard=session.guard)
        target = Target.parse(request.path, request.query)
        if target and target.streamed:
            return await self._stream(request, replace(call, timeout=None))
        if request.method in _READS:
            return (await self._exchange(request, call, session, target)).response()
        exchange = self._exchange(request, call, session, target)
        return (await self._to_the_end(exchange, session)).response()

    async def _exchange(
        self, request: web.Request, call: Call, session: Session, target: Target | None
    ) -> Answer:
        resource = target and await self._discovery.by_plural(
            target.group, target.version, target.plural
        )
        if not (target and resource and resource.watchable):
            return await fetch(self._client, call)
        exchange = Exchange(
            self._client, self._dependents, self._triggers, session, resource, target
        )
        call = replace(call, headers=asking_for_json(call.headers))
        if call.method in _READS:
            return await exchange.read(call, request.query)
        return await exchange.write(call, inject_owner=self._inject_owner)

    @staticmethod
    async def _to_the_end(write: Coroutine[None, None, Answer], session: Session) -> Answer:
        """A client that hangs up must not leave an object half made, without its owner."""
        task = asyncio.create_task(write, name=f"write for {session.key}")
        session.writes_in_flight.add(task)
        task.add_done_callback(session.writes_in_flight.discard)
        return await asyncio.shield(task)

    async def _stream(self, request: web.Request, call: Call) -> web.StreamResponse:
        response = web.StreamResponse()
        try:
            async with self._client.exchange(call) as upstream:
                response.set_status(upstream.status)
                response.headers.extend(end_to_end(upstream.headers))
                if await _delivered(response.prepare(request)):
                    async for chunk in upstream.content.iter_any():
                        if not await _delivered(response.write(chunk)):
                            break
        except UnreachableError:
            if not response.prepared:
                raise
            if request.transport:  # a clean end would pass a cut log off as whole
                request.transport.abort()
        return response


async def _delivered(sending: Coroutine[None, None, object]) -> bool:
    # Caught here, or the client would blame the API server for a run that hung up.
    try:
        await sending
    except ConnectionError:
        return False
    return True
