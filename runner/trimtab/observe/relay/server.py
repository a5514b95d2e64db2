"""Answers callers: checks their proof, then streams this replica's runs or passes on a peer's.

A peer's stream is passed on message by message. A slow client thus slows the reading of it, and
events are dropped in one place only: the outbox of the replica that runs the resource.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web
from pydantic import ValidationError

from trimtab.kube.errors import KubeError
from trimtab.model.objects import Key, Object, uid
from trimtab.observe.relay import proofs, wire
from trimtab.observe.relay.journal import Journal
from trimtab.observe.relay.meters import Meters
from trimtab.observe.relay.outbox import Outbox
from trimtab.observe.relay.peers import Peers
from trimtab.observe.relay.roster import Replica
from trimtab.observe.relay.survey import Survey
from trimtab.observe.relay.wire import Message, Question, RelayError

_MOST_CLIENTS = 64
_LARGEST_QUESTION = 2**14
_QUESTION_TIMEOUT = 15
_STALL_TIMEOUT = 600
_GUESSING_DELAY = 0.2
_PING = json.dumps({"type": "ping"})


class _RefusedError(RelayError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass
class Server:
    me: Replica
    journal: Journal
    peers: Peers
    meters: Meters
    knows_passcode: Callable[[str], bool]
    fetch: Callable[[Key], Awaitable[Object | None]]
    outlook: Callable[[Key], Message]
    """Says whether this replica runs a resource, and when it next will."""
    survey: Survey
    _clients: int = 0
    _checking: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))

    def app(self) -> web.Application:
        app = web.Application()
        app.router.add_get(wire.PATH, self._serve)
        return app

    async def _serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=_LARGEST_QUESTION, compress=False, timeout=2)
        try:
            await socket.prepare(request)
            try:
                await self._converse(socket)
            except (RelayError, KubeError) as error:
                reason = error.reason if isinstance(error, _RefusedError) else "unavailable"
                self.meters.refusals.labels(reason).inc()
                await _send(socket, {"type": "refused", "reason": reason, "message": str(error)})
        except OSError:  # the caller has left, or stalled for too long
            if request.transport:
                request.transport.abort()
        return socket

    async def _converse(self, socket: web.WebSocketResponse) -> None:
        async with asyncio.timeout(_QUESTION_TIMEOUT):
            frame = await socket.receive()
        if frame.type is not WSMsgType.TEXT:
            return
        question, proof = await self._admit(frame.data)
        if self._clients >= _MOST_CLIENTS:
            raise _RefusedError("busy", f"{self.me.name} has {_MOST_CLIENTS} clients already")
        self._clients += 1
        try:
            with self.meters.clients.track_inprogress():
                await _send(socket, {"type": "admitted", "proof": proof})
                own = bool(question.peer) or question.replica == self.me.name
                if question.survey:
                    await self._survey(socket, question, own=own)
                else:
                    await (self._tell if own else self._relay)(socket, question)
        finally:
            self._clients -= 1

    async def _admit(self, text: str) -> tuple[Question, str]:
        """Return the question with a UID that can be trusted, and this replica's own proof."""
        try:
            question = Question.model_validate_json(text)
        except ValidationError:
            raise _RefusedError("malformed", "the question makes no sense") from None
        if not self.knows_passcode(question.passcode):
            raise _RefusedError("passcode", "the passcode is not the one in the replica's Lease")
        if question.peer:
            if not await self.peers.has_signed(question):
                raise _RefusedError("stranger", "the caller is no peer of this group")
            return question, ""
        if question.survey:  # each resource is proved by itself, later
            return question.model_copy(update={"name": "", "uid": ""}), ""
        context = (self.me.fingerprint, question.passcode)
        async with self._checking:
            resource = await self.fetch(question.key) if self.me.watches(question.key) else None
            if not resource or not proofs.same(
                question.proof, proofs.of_reading("viewer", resource, *context)
            ):
                await asyncio.sleep(_GUESSING_DELAY)
                raise _RefusedError("unproven", "the caller has not shown that it may get this")
        trusted = question.model_copy(update={"uid": uid(resource)})
        return trusted, proofs.of_reading("replica", resource, *context)

    async def _tell(self, socket: web.WebSocketResponse, question: Question) -> None:
        outbox = Outbox(self.meters.dropped.inc)
        with ExitStack() as stack:
            if question.follow:
                stack.enter_context(self.journal.following(question, outbox))
            async for message in self.journal.history(question):
                await _send(socket, message)
            outlook = self.outlook(question.key) | self.journal.skipping(question)
            await _send(socket, {"type": "synced", **outlook})
            while question.follow:
                text = _PING
                with suppress(TimeoutError):
                    async with asyncio.timeout(wire.PING_PERIOD):
                        text = await outbox.get()
                await _send(socket, text)

    async def _survey(
        self, socket: web.WebSocketResponse, question: Question, *, own: bool
    ) -> None:
        async with AsyncExitStack() as stack:
            peer = None if own else await stack.enter_async_context(self.peers.ask(question))
            answer = await self.survey.open(question, peer)
            while (frame := await socket.receive(_QUESTION_TIMEOUT)).type is WSMsgType.TEXT:
                await _send(socket, {"type": "rows", "rows": await answer(frame.data)})

    async def _relay(self, socket: web.WebSocketResponse, question: Question) -> None:
        async with self.peers.ask(question) as line:
            while True:
                await _send(socket, message := await line.receive())
                if message["type"] == "synced" and not question.follow:
                    return


async def _send(socket: web.WebSocketResponse, message: Message | str) -> None:
    async with asyncio.timeout(_STALL_TIMEOUT):
        await socket.send_str(message if isinstance(message, str) else json.dumps(message))
    await asyncio.sleep(0)  # sending to a fast client never waits, and runs come first
