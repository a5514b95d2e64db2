"""A run's process, as the controller sees it: does what each of its messages calls for."""

import asyncio
import socket
from collections import Counter
from collections.abc import Coroutine
from dataclasses import dataclass, replace

from trimtab.controller.reconcile.observer import Observers, Run
from trimtab.controller.watch.dependents import Dependents
from trimtab.controller.watch.triggers import Triggers
from trimtab.kube.client import Client
from trimtab.model.objects import Key
from trimtab.run.link import Link
from trimtab.run.messages import (
    ApiAccess,
    Follow,
    Line,
    Order,
    Output,
    Printed,
    Renew,
    Replay,
    Replayed,
    Reply,
    Report,
    Silent,
    Writing,
    Wrote,
)

_API_PERIOD = 1
_REPLAY_PATIENCE = 5


@dataclass(frozen=True)
class Recipients:
    """Those that a run's messages concern."""

    client: Client
    dependents: Dependents
    triggers: Triggers
    observers: Observers


class Downlink:
    def __init__(self, run: Run, recipients: Recipients) -> None:
        self.report: Report | None = None
        self.lets_go = False
        """The run itself has deleted its resource, or has removed the finalizer."""
        self.no_writes = asyncio.Event()
        self.no_writes.set()
        self._run, self._recipients = run, recipients
        self._in_flight: Counter[Key] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self._ended = asyncio.Event()
        self._replay: asyncio.Future[Printed | None] | None = None
        self._given = ApiAccess(recipients.client.credentials.current(), recipients.client.turn)

    @property
    def api(self) -> ApiAccess:
        return self._given._replace(access=replace(self._given.access))  # without its TLS context

    async def open(self, sock: socket.socket, order: Order) -> None:
        self._link = await Link.over(sock, self._receive)
        self._link.send(order)
        self._run.replay = self._ask_for_replay
        self._spawn(self._keep_api_current())
        self._spawn(self._notice_the_end())

    async def wait_for_the_end(self) -> None:
        """That is the report, or the end of a process that gave none."""
        await self._ended.wait()

    def close(self) -> None:
        self._link.close()
        self._run.replay = None
        self._answer_replay(None)
        for task in self._tasks:
            task.cancel()
        for target in list(self._in_flight.elements()):
            self._wrote(Wrote(target, (), {}, self.lets_go))

    def _receive(self, message: Follow | Renew | Writing | Wrote | Output | Report) -> None:
        match message:
            case Follow(number=0):
                for key, snapshot in message.inputs.items():
                    self._recipients.dependents.remember(key, snapshot)
            case Follow():
                self._spawn(self._follow(message))
            case Renew():
                self._spawn(self._renew(message))
            case Writing(target):
                self._in_flight[target] += 1
                self.no_writes.clear()
                self._recipients.triggers.write_started(self._run.key, target)
            case Wrote():
                self._wrote(message)
            case Output(lines):
                for line in lines:
                    self._show(line)
            case Report():
                self.report = message
                self._ended.set()

    async def _follow(self, follow: Follow) -> None:
        dependents = self._recipients.dependents
        began = await dependents.follow(follow.gvk, follow.namespace)
        if follow.read:
            dependents.inputs.add(self._run.key, follow.read)
        self._link.send(Reply(follow.number, began))

    async def _renew(self, renew: Renew) -> None:
        await self._recipients.client.credentials.renew(self._given.access)
        self._send_api()
        self._link.send(Reply(renew.number))

    def _wrote(self, wrote: Wrote) -> None:
        self.lets_go |= wrote.lets_go
        for key, snapshot in wrote.created.items():
            self._recipients.dependents.created(key, snapshot)
        self._recipients.triggers.write_ended(self._run.key, wrote.target, wrote.versions)
        self._in_flight -= Counter([wrote.target])
        if not self._in_flight:
            self.no_writes.set()

    def _show(self, line: Line) -> None:
        run, observers = self._run, self._recipients.observers
        if isinstance(line, Replayed):
            self._answer_replay(line.printed)
        elif isinstance(line, Silent):
            observers.tell(lambda observer: observer.silent(run, line.task, line.seconds))
        else:
            observers.tell(lambda observer: observer.output(run, line))

    async def _ask_for_replay(self) -> Printed | None:
        """Viewers that come together share one answer."""
        if not self._replay:
            self._replay = asyncio.get_running_loop().create_future()
            self._link.send(Replay())
        answered, _ = await asyncio.wait([self._replay], timeout=_REPLAY_PATIENCE)
        return answered.pop().result() if answered else None

    def _answer_replay(self, printed: Printed | None) -> None:
        if self._replay:
            self._replay.set_result(printed)
            self._replay = None

    async def _keep_api_current(self) -> None:
        while True:
            await asyncio.sleep(_API_PERIOD)
            self._send_api()

    def _send_api(self) -> None:
        client = self._recipients.client
        if (api := ApiAccess(client.credentials.current(), client.turn)) != self._given:
            self._given = api
            self._link.send(self.api)

    async def _notice_the_end(self) -> None:
        await self._link.closed.wait()
        self._ended.set()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work, name=f"link to {self._run.key}"))
        task.add_done_callback(self._tasks.discard)
