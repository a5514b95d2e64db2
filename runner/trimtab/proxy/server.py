"""Listens on loopback, admits live runs alone, and forwards with the runner's credentials.

It speaks TLS because kubectl sends no token over plain HTTP. The other way, a credential in the
URL, would make each run look like a new cluster to clients that cache discovery.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from aiohttp import web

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
from trimtab.system.certificates import issue, new_authority
from trimtab.system.files import write_private
from trimtab.watch.dependents import Dependents
from trimtab.watch.triggers import Triggers

_TIMEOUT = 65  # the API server gives up on a request after 60 s
_MAX_BODY = 16 * 2**20
_MAX_LINE = 2**20  # exec carries its command in the URL
_READS = ("GET", "HEAD", "OPTIONS")


class Proxy:
    def __init__(
        self,
        client: Client,
        discovery: Discovery,
        dependents: Dependents,
        triggers: Triggers,
        scratch: Path,
        *,
        inject_owner: bool,
    ) -> None:
        self.sessions: dict[str, Session] = {}
        """The live runs, by token."""
        self._client, self._discovery = client, discovery
        self._dependents, self._triggers = dependents, triggers
        self._scratch, self._inject_owner = scratch, inject_owner
        self._cluster: dict[str, str] = {}

    async def start(self, port: int) -> listeners.Listener:
        authority = new_authority("trimtab-proxy")
        tls = issue(authority, "trimtab-proxy", hosts=["127.0.0.1"]).server_context()
        app = web.Application(client_max_size=_MAX_BODY)
        app.router.add_route("*", "/{path:.*}", self._handle)
        sock = listeners.bind(f"127.0.0.1:{port}", "--proxy-port")
        self._cluster = {
            "server": f"https://127.0.0.1:{sock.getsockname()[1]}",
            "certificate-authority": str(
                write_private(self._scratch / "proxy-ca.crt", authority.certificate_pem)
            ),
        }
        return await listeners.serve(app, sock, tls, max_line_size=_MAX_LINE)

    @asynccontextmanager
    async def admit(self, session: Session, ident: str) -> AsyncIterator[Path]:
        """Yield a kubeconfig that works until the block ends."""
        name, kubeconfig = "trimtab", self._scratch / f"kubeconfig-{ident}"
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": self._cluster}],
            "users": [{"name": name, "user": {"token": session.token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
        self.sessions[session.token] = session
        try:
            yield write_private(kubeconfig, json.dumps(content))
        finally:
            del self.sessions[session.token]
            with suppress(OSError):
                kubeconfig.unlink()
            await session.close()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        session = self.sessions.get(listeners.bearer_token(request))
        if not session or not (connection := request.transport):
            return refusal(401, "Unauthorized", "this is not the credential of a live run")
        session.connections.add(connection)
        try:
            return await self._forward(request, session)
        except FencedError as error:
            return refusal(403, "Forbidden", str(error))
        except UnreachableError as error:
            return refusal(503, "ServiceUnavailable", str(error))
        except ApiError as error:
            return refusal(error.status, "InternalError", str(error))
        finally:
            session.connections.discard(connection)

    async def _forward(self, request: web.Request, session: Session) -> web.StreamResponse:
        headers = end_to_end(request.headers)
        call = Call(request.method, request.rel_url.raw_path_qs, _TIMEOUT, headers)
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
