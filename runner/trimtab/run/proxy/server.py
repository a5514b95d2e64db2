"""Admits its own run alone, and forwards that run's requests with the runner's credentials."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace

from aiohttp import web

from trimtab.engine.interface import Event
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery, Resource
from trimtab.kube.errors import ApiError, FencedError, UnreachableError
from trimtab.kube.route import Call
from trimtab.model.answers import is_discovery
from trimtab.model.cause import Version
from trimtab.model.footprint import UNANSWERED
from trimtab.run.proxy import doubts, results
from trimtab.run.proxy.denials import lacks_behind
from trimtab.run.proxy.entrances import Entrances, credential_of
from trimtab.run.proxy.messages import Answer, asking_for_json, end_to_end
from trimtab.run.proxy.owners import Owners
from trimtab.run.proxy.publishing import masked_body
from trimtab.run.proxy.reading import Reading, read_of
from trimtab.run.proxy.reads import ForwardedRead
from trimtab.run.proxy.sending import fetch
from trimtab.run.proxy.session import Session
from trimtab.run.proxy.target import Target
from trimtab.run.proxy.tracker import RequestTracker
from trimtab.run.proxy.tunnel import tunnel
from trimtab.run.proxy.writes import Writer
from trimtab.run.refusal import not_a_live_run, refusal

_PATIENCE = 30  # after that a 429 is passed on, before the run's own client gives up waiting
_MAX_BODY = 16 * 2**20
_READS = ("GET", "HEAD", "OPTIONS")


class Proxy:
    def __init__(
        self, client: Client, discovery: Discovery, session: Session, *, inject_owner: bool
    ) -> None:
        self._client, self._discovery, self._session = client, discovery, session
        self._inject_owner = inject_owner
        self._live = False

    @asynccontextmanager
    async def serving(self, entrances: Entrances) -> AsyncIterator[None]:
        """The run's credential works until the block ends."""
        app = web.Application(client_max_size=_MAX_BODY)
        app.router.add_route("*", "/{path:.*}", self._handle)
        listener, self._live = await entrances.open(app), True
        try:
            yield
        finally:
            self._live = False
            listener.put_down(entrances.secure)
            listener.put_down(entrances.plain)
            await self._session.close()

    def observe(self, event: Event) -> None:
        """Act on what a task's result says that the role keeps. No task waits for that."""
        session, borrowed = self._session, self._session.borrowed
        borrowed.results_are_hidden |= results.hides_what_it_handled(event)
        for kind, metadata, applied, incidental_looks in results.handled_in(event):
            version = Version(str(metadata.get("uid")), metadata.get("resourceVersion"))
            session.footprint.note_overlooked(version, incidental_looks)
            if applied:
                borrowed.keep(kind, str(metadata.get("namespace") or ""), str(metadata.get("name")))
                if metadata.get("deletionTimestamp"):
                    session.footprint.note_wanted(version.uid, True)
        for loan in borrowed.take_kept():
            if owners := self._owners(loan.resource):
                session.sharing.append(asyncio.create_task(owners.share(loan.key, loan.latest)))

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        token, request = credential_of(request)
        session, connection = self._session, request.transport
        admitted = hmac.compare_digest(token.encode(errors="replace"), session.token.encode())
        if not (admitted and self._live and connection):
            return not_a_live_run()
        session.connections.add(connection)
        try:
            response = await self._forward(request, session)
            if response.status == 403:
                for lack in await lacks_behind(request, response, self._discovery):
                    session.on_lack(lack)
            return response
        except FencedError as error:
            return refusal(403, "Forbidden", str(error))
        except UnreachableError as error:
            session.footprint.note_doubt("could not reach the API")
            return refusal(503, "ServiceUnavailable", str(error))
        except ApiError as error:
            session.footprint.note_doubt("met an error of the API")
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
            session.fence()  # already here, or the write might first wait for a frozen controller
            call = replace(call, body=await request.read(), fence=session.fence)
        target = Target.parse(request.path, request.query)
        if request.method == "GET" and is_discovery(request.path):
            found = await doubts.discover(self._client, call, request.path, session.footprint)
            return found.response()
        tracker = await self._tracker(target) if target else None
        doubts.weigh(session.footprint, request.method, target, is_stored=bool(tracker))
        if target and target.streamed:
            watched = tracker if target.watch else None
            if watched:
                session.footprint.note_read(read_of(watched.key, request.query), UNANSWERED)
                call = replace(call, headers=asking_for_json(call.headers))
            return await ForwardedRead(self._client, request, call).stream(watched)
        if tracker:
            call = replace(call, headers=asking_for_json(call.headers))
        if request.method in _READS:
            applies = headers.get("Kubectl-Command") == "kubectl apply"
            reading = Reading(tracker, request.query, applies=applies) if tracker else None
            return await ForwardedRead(self._client, request, call).read(reading)
        if tracker and "cbor" in request.content_type:  # its senders then turn to JSON
            return refusal(415, "UnsupportedMediaType", "send JSON, YAML or protobuf")
        if target and call.body:
            manager = request.query.get("fieldManager", "")
            call = replace(call, body=masked_body(call.body, target, manager, session.mask))
        return (await self._to_the_end(self._write(call, tracker), session)).response()

    async def _tracker(self, target: Target) -> RequestTracker | None:
        """Return None unless the request is about stored objects."""
        resource = await self._discovery.by_plural(target.group, target.version, target.plural)
        if not (resource and resource.watchable):
            return None
        return RequestTracker(self._session, resource, target)

    def _owners(self, resource: Resource) -> Owners | None:
        if not self._inject_owner:
            return None
        return Owners(self._client, self._discovery, self._session, resource)

    async def _write(self, call: Call, tracker: RequestTracker | None) -> Answer:
        if not tracker:
            return await fetch(self._client, call)
        return await Writer(self._client, tracker, self._owners(tracker.resource)).write(call)

    @staticmethod
    async def _to_the_end(write: Coroutine[None, None, Answer], session: Session) -> Answer:
        """A client that hangs up must not leave an object half made, without its owner."""
        task = asyncio.create_task(write, name=f"write for {session.key}")
        session.writes_in_flight.add(task)
        task.add_done_callback(session.writes_in_flight.discard)
        return await asyncio.shield(task)
