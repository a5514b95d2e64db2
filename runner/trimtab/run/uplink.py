"""The controller, as a run's process sees it."""

import asyncio
import itertools
import socket
import time
from collections.abc import Callable, Mapping

from trimtab.model.footprint import Read
from trimtab.model.objects import GVK, Key
from trimtab.model.snapshot import Snapshot
from trimtab.run.link import Link
from trimtab.run.messages import (
    ApiAccess,
    Follow,
    Line,
    Order,
    Output,
    Renew,
    Replay,
    Reply,
    Report,
    Text,
    Writing,
    Wrote,
)

_BATCH_SECONDS = 0.05
_BATCH_BYTES = 2**18
_MOST_UNREAD = 4 * 2**20
# What a run may make the controller pass on. The artifacts keep all of it.
_BURST_BYTES, _BYTES_A_SECOND = 8 * 2**20, 2**19
_LEAST_LINE_BYTES = 2**9


class Uplink:
    def __init__(self) -> None:
        self.on_api: Callable[[ApiAccess], None] = lambda api: None
        self.on_replay: Callable[[], None] = lambda: None
        self._loop = asyncio.get_running_loop()
        self._order: asyncio.Future[Order] = self._loop.create_future()
        self._early: list[ApiAccess | Replay] | None = []
        self._numbers = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Reply]] = {}
        self._followed: set[tuple[GVK, str, Read | None]] = set()
        self._lines: list[Line] = []
        self._batched = self._dropped = 0
        self._allowance, self._reckoned = float(_BURST_BYTES), time.monotonic()

    async def connect(self, sock: socket.socket) -> Order:
        """Follow this with `listen`, once the two handlers are set."""
        self._link = await Link.over(sock, self._receive)
        order = await self._order
        self._followed.update((*place, None) for place in order.followed)
        return order

    def listen(self) -> None:
        early, self._early = self._early or [], None
        for message in early:
            self._receive(message)

    async def follow(self, gvk: GVK, namespace: str, read: Read | None = None) -> bool:
        """Return once the kind is followed, and say if that had not been so until now."""
        if (gvk, namespace, read) in self._followed:
            return False
        reply = await self._ask(Follow(next(self._numbers), gvk, namespace, read))
        self._followed.add((gvk, namespace, read))
        return reply.began

    def remember(self, gvk: GVK, namespace: str, inputs: Mapping[Key, Snapshot]) -> None:
        self._link.send(Follow(0, gvk, namespace, inputs=inputs))

    async def renew(self) -> None:
        await self._ask(Renew(next(self._numbers)))

    async def writing(self, target: Key) -> None:
        self._link.send(Writing(target))
        await self._link.sent.wait()

    def wrote(self, wrote: Wrote) -> None:
        self._link.send(wrote)

    def offer(self, line: Line, size: int) -> None:
        """Pass on a line, unless the run says too much or the controller does not read."""
        now, size = time.monotonic(), max(size, _LEAST_LINE_BYTES)
        earned, self._reckoned = (now - self._reckoned) * _BYTES_A_SECOND, now
        self._allowance = min(self._allowance + earned, _BURST_BYTES)
        if size > self._allowance or self._link.backlog > _MOST_UNREAD:
            self._dropped += 1
            return
        self._allowance -= size
        self._batched += size
        self.tell(line)

    def tell(self, line: Line) -> None:
        """For the few lines that must not be dropped."""
        if not self._lines:
            self._loop.call_later(_BATCH_SECONDS, self._flush)
        self._lines.append(line)
        if self._batched > _BATCH_BYTES:
            self._flush()

    async def report(self, report: Report) -> None:
        self._flush()
        self._link.send(report)
        await self._link.sent.wait()

    def _flush(self) -> None:
        if self._dropped:
            loss = f"[{self._dropped} lines of a run were left out here. Its artifacts have them]"
            self._lines.append(Text(loss))
        if self._lines:
            self._link.send(Output(self._lines))
        self._lines, self._batched, self._dropped = [], 0, 0

    async def _ask(self, question: Follow | Renew) -> Reply:
        """A controller that is gone never replies, but then the keeper ends the run."""
        reply: asyncio.Future[Reply] = self._loop.create_future()
        self._replies[question.number] = reply
        self._link.send(question)
        try:
            return await reply
        finally:
            del self._replies[question.number]

    def _receive(self, message: Order | Reply | ApiAccess | Replay) -> None:
        if isinstance(message, Order):
            self._order.set_result(message)
        elif isinstance(message, Reply):
            if (reply := self._replies.get(message.number)) and not reply.done():
                reply.set_result(message)
        elif self._early is not None:
            self._early.append(message)
        elif isinstance(message, ApiAccess):
            self.on_api(message)
        else:
            self.on_replay()
