"""Opens the stream of each replica: directly if there is a way, else through one of its peers."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from trimtab.errors import TrimtabError
from trimtab.kube.client import Client
from trimtab.observe.relay import proofs
from trimtab.observe.relay.roster import Replica
from trimtab.observe.relay.viewer.locate import Target
from trimtab.observe.relay.viewer.tunnel import port_forward
from trimtab.observe.relay.wire import (
    DIAL_TIMEOUT,
    Line,
    Message,
    Question,
    RelayError,
    UnprovenError,
    dial,
)

_ATTEMPTS = 5

Identity = tuple[str, str]
Answer = TypeVar("Answer")


def identity(replica: Replica) -> Identity:
    return replica.operator, replica.name


@dataclass
class Stream:
    replica: Replica
    line: Line
    closing: AsyncExitStack
    history: list[Message]
    outlook: Message


@dataclass
class Miss:
    replica: Replica
    causes: list[str] = field(default_factory=list)

    @property
    def described(self) -> Message:
        return {"name": self.replica.name, "group": self.replica.group, "errors": self.causes}

    def __str__(self) -> str:
        causes = "; ".join(dict.fromkeys(self.causes))
        return f'replica {self.replica.name} in peer group "{self.replica.group}": {causes}'


@dataclass
class Dialler:
    client: Client
    via: str = ""
    """The start of the name of the only replica to connect to."""
    _reached: set[Identity] = field(default_factory=set)

    async def reach(
        self,
        wanted: list[Replica],
        everyone: list[Replica],
        ask: Callable[[Replica, Replica], Awaitable[Answer]],
    ) -> tuple[list[Answer], list[Miss]]:
        """`ask` is given the replica that is wanted, and the one to connect to for it."""
        answers: list[Answer] = []
        misses = {identity(each): Miss(each) for each in wanted}

        async def attempt(replica: Replica, entries: list[Replica]) -> None:
            for entry in entries:
                try:
                    answers.append(await ask(replica, entry))
                except RelayError as error:
                    misses[identity(replica)].causes.append(str(error))
                    if entry is replica:
                        self._reached.discard(identity(entry))
                else:
                    del misses[identity(replica)]
                    self._reached.add(identity(entry))
                    return

        if self.via:
            chosen = self._chosen(everyone)
            await asyncio.gather(*(attempt(each, [chosen]) for each in wanted))
        else:
            await asyncio.gather(*(attempt(each, [each]) for each in wanted))
            missed = [miss.replica for miss in misses.values()]
            await asyncio.gather(*(attempt(each, self._relays(each, everyone)) for each in missed))
        return answers, list(misses.values())

    def _chosen(self, everyone: list[Replica]) -> Replica:
        matching = [each for each in everyone if each.name.startswith(self.via)]
        if len(matching) != 1:
            names = ", ".join(sorted(each.name for each in everyone)) or "none is up"
            raise TrimtabError(f'--via: "{self.via}" must name one of the replicas: {names}.')
        return matching[0]

    def _relays(self, replica: Replica, everyone: list[Replica]) -> list[Replica]:
        return [
            each
            for each in everyone
            if (each.operator, each.group) == (replica.operator, replica.group)
            and identity(each) in self._reached
            and not replica.is_enclosed
        ][:2]

    async def connect(self, entry: Replica, stack: AsyncExitStack) -> Line:
        if entry.pod:
            access = self.client.credentials.current()
            try:
                address = await stack.enter_async_context(
                    port_forward(access, entry.pod, entry.port)
                )
                line = dial(address, entry.fingerprint, 3 * DIAL_TIMEOUT)
                return await stack.enter_async_context(line)
            except RelayError as first:
                if entry.is_enclosed:
                    raise
                try:
                    return await stack.enter_async_context(dial(entry.address, entry.fingerprint))
                except RelayError as second:
                    raise RelayError(f"{first}; {second}") from None
        return await stack.enter_async_context(dial(entry.address, entry.fingerprint))


@dataclass
class Opener:
    target: Target
    runs: int
    output: bool
    follow: bool
    via: str = ""

    def __post_init__(self) -> None:
        self._dialler = Dialler(self.target.client, self.via)

    async def open(
        self, wanted: list[Replica], everyone: list[Replica]
    ) -> tuple[list[Stream], list[Miss]]:
        return await self._dialler.reach(wanted, everyone, self._open)

    async def _open(self, replica: Replica, entry: Replica) -> Stream:
        for _ in range(_ATTEMPTS - 1):
            with suppress(UnprovenError):  # the resource changed between its two readings
                return await self._open_once(replica, entry)
        return await self._open_once(replica, entry)

    async def _open_once(self, replica: Replica, entry: Replica) -> Stream:
        async with AsyncExitStack() as stack:
            line = await self._dialler.connect(entry, stack)
            await self._ask(line, replica, entry)
            history = []
            while (message := await line.receive())["type"] != "synced":
                history.append(message)
            return Stream(replica, line, stack.pop_all(), history, message)

    async def _ask(self, line: Line, replica: Replica, entry: Replica) -> None:
        if not (resource := await self.target.read()):
            raise RelayError("the resource is gone")
        key, context = self.target.key, (resource, entry.fingerprint, entry.passcode)
        question = Question(
            **key.gvk._asdict(),
            namespace=key.namespace,
            name=key.name,
            runs=self.runs,
            output=self.output,
            follow=self.follow,
            replica=replica.name,
            passcode=entry.passcode,
            proof=proofs.of_reading("viewer", *context),
        )
        admission = await line.ask(question)
        if not proofs.same(str(admission.get("proof")), proofs.of_reading("replica", *context)):
            raise RelayError(f"{entry.name} has not shown that it may get the resource")
