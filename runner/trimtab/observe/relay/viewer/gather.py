"""Asks every replica, since after a handover a resource's runs lie on several."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from trimtab.errors import TrimtabError
from trimtab.kube.errors import ApiError, KubeError
from trimtab.model.backoff import Backoff
from trimtab.model.objects import Key
from trimtab.observe.relay.viewer.streams import Identity, Miss, Opener, Stream, identity
from trimtab.observe.relay.viewer.timeline import Timeline
from trimtab.observe.relay.wire import MOST_RUNS, Message, RelayError

_ROUND = 2.0
_REDIAL = Backoff(first=1, longest=30)

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Answers:
    key: Key
    streams: list[Stream]
    misses: list[Miss]

    @property
    def history(self) -> list[Message]:
        return [message for stream in self.streams for message in stream.history]

    @property
    def holder(self) -> Stream | None:
        holders = [each for each in self.streams if each.outlook["holds"]]
        return max(holders, key=lambda each: each.outlook["watched"], default=None)

    def account_for_gaps(self, warn: Warn) -> None:
        """Warn of replicas that were not reached. Raise if the one that matters is among them."""
        lacking = [each for each in self.misses if not self.holder and each.replica.holds(self.key)]
        for miss in self.misses:
            if miss not in lacking[:1]:
                warn(f"Runs may be missing from {miss}")
        if lacking:
            raise TrimtabError(f"{self.key} runs on {lacking[0]}.")
        if not self.streams:
            raise TrimtabError(f"Reached no replica that watches {self.key}.")

    async def close(self) -> None:
        await asyncio.gather(*(stream.closing.aclose() for stream in self.streams))


async def ask_all(opener: Opener) -> Answers:
    everyone = await opener.target.replicas()
    return Answers(opener.target.key, *await opener.open(everyone, everyone))


class Follower:
    """Goes on through restarts and handovers, until the resource is gone."""

    def __init__(
        self, opener: Opener, timeline: Timeline, show: Callable[[Message], None], warn: Warn
    ) -> None:
        self._opener, self._timeline, self._show, self._warn = opener, timeline, show, warn
        self._listening: dict[Identity, asyncio.Task[bool]] = {}
        self._redials: dict[Identity, tuple[int, float]] = {}
        self._finished: set[Identity] = set()

    async def follow(self, first: Answers) -> None:
        self._opener.runs = MOST_RUNS  # so that a replica that comes back leaves no gap
        self._adopt(first.streams, first.misses)
        try:
            while await self._listen():
                try:
                    if not self._listening and not await self._opener.target.read():
                        return
                    await self._reconnect()
                except KubeError as error:  # anything but a refusal may pass
                    if isinstance(error, ApiError) and error.status in (401, 403):
                        raise
        finally:
            for task in self._listening.values():
                task.cancel()
            await asyncio.gather(*self._listening.values(), return_exceptions=True)

    async def _listen(self) -> bool:
        """Listen for one round, and say whether there is more to come."""
        if self._listening:
            await asyncio.wait(self._listening.values(), timeout=_ROUND)
        else:
            await asyncio.sleep(_ROUND)
        for who, task in list(self._listening.items()):
            if task.done() and self._listening.pop(who).result():
                self._finished.add(who)
        return bool(self._listening or not self._finished)

    async def _reconnect(self) -> None:
        everyone = await self._opener.target.replicas()
        due = [
            each
            for each in everyone
            if identity(each) not in {*self._listening, *self._finished}
            and self._redials.get(identity(each), (0, 0))[1] <= time.monotonic()
        ]
        if due and not self._finished:
            answers = Answers(self._opener.target.key, *await self._opener.open(due, everyone))
            for miss in answers.misses:
                if identity(miss.replica) not in self._redials:
                    self._warn(f"Runs may be missing from {miss}")
            self._adopt(answers.streams, answers.misses)
            for message in self._timeline.catch_up(answers.history, MOST_RUNS):
                self._show(message)

    def _adopt(self, streams: list[Stream], misses: list[Miss]) -> None:
        for stream in streams:
            self._redials.pop(identity(stream.replica), None)
            self._listening[identity(stream.replica)] = asyncio.create_task(self._hear(stream))
        for miss in misses:
            failures = self._redials.get(identity(miss.replica), (0, 0))[0] + 1
            due = time.monotonic() + _REDIAL.delay(failures)
            self._redials[identity(miss.replica)] = failures, due

    async def _hear(self, stream: Stream) -> bool:
        """Return True if the resource is gone, and False if the connection is."""
        async with stream.closing:
            try:
                while (message := await stream.line.receive())["type"] != "gone":
                    for news in self._timeline.sift(message):
                        self._show(news)
            except RelayError as error:
                self._warn(f"Lost replica {stream.replica.name}: {error}")
                return False
        return True
