"""Admits live runs alone, and forwards their requests with the runner's credentials."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import web

from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.triggers import Triggers
from trimtab.engine.interface import Api, Event
from trimtab.kube.client import Client
from trimtab.kube.decoding import Lines
from trimtab.kube.discovery import Discovery, Resource
from trimtab.kube.errors import ApiError, FencedError, UnreachableError
from trimtab.kube.route import Call
from trimtab.model.cause import Version
from trimtab.run.proxy import results
from trimtab.run.proxy.entrances import Entrances, credential_of
from trimtab.run.proxy.exchange import Exchange, fetch
from trimtab.run.proxy.messages import Answer, asking_for_json, end_to_end, refusal
from trimtab.run.proxy.owners import Owners
from trimtab.run.proxy.session import Session
from trimtab.run.proxy.target import Target
from trimtab.run.proxy.tracker import RequestTracker
from trimtab.run.proxy.tunnel import tunnel
from trimtab.system import listeners
from trimtab.system.warnings import StandingWarnings

_PATIENCE = 30  # after that a 429 is passed on, before the run's own client gives up waiting
_MAX_BODY = 16 * 2**20
_READS = ("GET", "HEAD", "OPTIONS")


class Proxy:
    def __init__(
        self,
        client: Client,
        discovery: Discovery,
        dependents: Dependents,
        triggers: Triggers,
        warnings: StandingWarnings,
        *,
        port: int,
        inject_owner: bool,
    ) -> None:
        self.sessions: dict[str, Session] = {}
        """The live runs, by token."""
        self._client, self._discovery = client, discovery
        self._dependents, self._triggers = dependents, triggers
        self._warnings, self._inject_owner = warnings, inject_owner
        self._changing_owners = asyncio.Lock()
        self._entrances = Entrances(port)

    async def start(self) -> listeners.Listener:
        app = web.Application(client_max_size=_MAX_BODY)
        app.router.add_route("*", "/{path:.*}", self._handle)
        return await self._entrances.open(app)

    @asynccontextmanager
    async def admit(self, session: Session) -> AsyncIterator[Api]:
        """Yield one run's way to the API, which works until the block ends."""
        self.sessions[session.token] = session
        try:
            yield self._entrances.for_run(session.token)
        finally:
            del self.sessions[session.token]
            await session.close()

    def observe(self, session: Session, event: Event) -> None:
        """Act on what a task's result says that the role keeps. No task waits for that."""
        borrowed = session.borrowed
        borrowed.results_are_hidden |= results.hides_what_it_handled(event)
        for kind, metadata, applied, incidental_looks in results.handled_in(event):
            version = Version(str(metadata.get("uid")), metadata.get("resourceVersion"))
            self._triggers.overlooked(session.key, version, incidental_looks)
            if applied:
                borrowed.keep(kind, str(metadata.get("namespace") or ""), str(metadata.get("name")))
                if metadata.get("deletionTimestamp"):
                    self._triggers.wants_back(session.key, version.uid)
        for loan in borrowed.take_kept():
            if owners := self._owners(session, loan.resource):
                session.sharing.append(asyncio.create_task(owners.share(loan.key, loan.latest)))

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        token, request = credential_of(request)
        session = self.sessions.get(token)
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
            return await tunnel(self._client, request, replace(call, fence=session.fence))
        if request.method not in _READS:
            call = replace(call, body=await request.read(), fence=session.fence)
        target = Target.parse(request.path, request.query)
        tracker = await self._tracker(session, target) if target else None
        if target and target.streamed:
            on_line = tracker.note_watched if tracker and target.watch else None
            return await self._stream(request, replace(call, timeout=None), on_line)
        if request.method in _READS:
            return (await self._exchange(request, call, tracker)).response()
        if tracker and "cbor" in request.content_type:  # its senders then turn to JSON
            return refusal(415, "UnsupportedMediaType", "send JSON, YAML or protobuf")
        return (await self._to_the_end(self._exchange(request, call, tracker), session)).response()

    async def _tracker(self, session: Session, target: Target) -> RequestTracker | None:
        """Return None unless the request is about stored objects."""
        resource = await self._discovery.by_plural(target.group, target.version, target.plural)
        if not (resource and resource.watchable):
            return None
        return RequestTracker(self._dependents, self._triggers, session, resource, target)

    def _owners(self, session: Session, resource: Resource) -> Owners | None:
        if not self._inject_owner:
            return None
        return Owners(
            self._client, self._discovery, self._warnings, self._changing_owners, session, resource
        )

    async def _exchange(
        self, request: web.Request, call: Call, tracker: RequestTracker | None
    ) -> Answer:
        if not tracker:
            return await fetch(self._client, call)
        owners = self._owners(tracker.session, tracker.resource)
        exchange = Exchange(self._client, tracker, owners)
        call = replace(call, headers=asking_for_json(call.headers))
        if call.method in _READS:
            return await exchange.read(call, request.query)
        return await exchange.write(call)

    @staticmethod
    async def _to_the_end(write: Coroutine[None, None, Answer], session: Session) -> Answer:
        """A client that hangs up must not leave an object half made, without its owner."""
        task = asyncio.create_task(write, name=f"write for {session.key}")
        session.writes_in_flight.add(task)
        task.add_done_callback(session.writes_in_flight.discard)
        return await asyncio.shield(task)

    async def _stream(
        self, request: web.Request, call: Call, on_line: Callable[[bytes], None] | None
    ) -> web.StreamResponse:
        response, lines = web.StreamResponse(), Lines()
        try:
            async with self._client.exchange(call) as upstream:
                response.set_status(upstream.status)
                response.headers.extend(end_to_end(upstream.headers))
                if await _delivered(response.prepare(request)):
                    async for chunk in upstream.content.iter_any():
                        if not await _delivered(response.write(chunk)):
                            break
                        if on_line and upstream.content_type == "application/json":
                            for line in lines.feed(chunk):
                                on_line(line)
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
