"""The engine as the runner's process sees it: a fork server, and one socket for each job.

Between jobs the next one's processes stand ready. After a long pause the fork server ends, which
gives back most of the runner's memory, and the next job starts another.
"""

import asyncio
import contextlib
import select
import signal
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

import structlog

from trimtab.engine import wire
from trimtab.engine.channel import KILL_SECONDS, Channel
from trimtab.engine.fork_server import EngineDown, ForkServer
from trimtab.engine.interface import Companion, Event, Exit, Job

log = structlog.get_logger(__name__)

REST_AFTER_SECONDS = 480.0
_SPARE_AFTER_SECONDS = 0.1
"""Forking at once would compete with the writing of the verdict."""

_Talk = Callable[[Channel], Awaitable[Exit | None]]


class ForkingEngine:
    """Both engines. They differ only in what the fork server loads and how a job runs Ansible."""

    def __init__(self, name: str, environment: Mapping[str, str], companion: str) -> None:
        self._name, self._companion = name, companion
        self._environment = dict(environment)
        self._server: ForkServer | None = None
        self._starting: asyncio.Task[ForkServer | str] | None = None
        self._channels: set[Channel] = set()
        self._going_on: dict[asyncio.Task[None], tuple[Any, Channel]] = {}
        """The finished jobs whose `async` tasks still run, each with its label."""
        self._jobs = 0
        self._idling: asyncio.Task[None] | None = None
        self._spare: socket.socket | None = None
        self._resting = self._closed = False

    async def start(self) -> None:
        with self._busy():
            if fault := await self.fault():
                log.error("The engine cannot run jobs yet", cause=fault)

    async def run(self, job: Job, on_event: Callable[[Event], None]) -> Exit:
        with self._busy():
            return await self._run(lambda channel: channel.follow(job, on_event), job.label, ())

    async def run_with(self, companion: Companion) -> Exit:
        descriptors = (companion.deadline, *companion.descriptors)
        with self._busy():
            return await self._run(Channel.outcome, companion.label, descriptors)

    async def _run(self, talk: _Talk, label: Any, descriptors: Sequence[int]) -> Exit:
        # A server that dies with a job in its socket has not begun it, so a second try is safe.
        for _ in range(2):
            try:
                server = await self._running_server()
                channel = await self._open(server, descriptors)
            except EngineDown as error:
                return Exit(wire.NOT_RUN, str(error))
            if channel is None:
                await server.stop(patience=0)
                continue
            if outcome := await self._follow(channel, talk, label):
                return outcome
            if channel.keeper is not None:
                return Exit(-signal.SIGKILL, "The process that watched over Ansible was killed")
            await server.stop(patience=0)
        return Exit(wire.NOT_RUN, "The engine could not start a process for the run")

    async def end_async_tasks(self, chosen: Callable[[Any], bool]) -> None:
        doomed = {
            wait: channel for wait, (label, channel) in self._going_on.items() if chosen(label)
        }
        if not doomed:
            return
        for channel in doomed.values():
            channel.cancel()
        _, stuck = await asyncio.wait(doomed, timeout=KILL_SECONDS)
        for wait in stuck:
            doomed[wait].kill_keeper()
        await asyncio.wait(doomed, timeout=KILL_SECONDS)

    async def fault(self) -> str | None:
        try:
            if not self._resting:
                await self._running_server()
        except EngineDown as error:
            return str(error)
        return None

    async def close(self) -> None:
        self._closed = True
        self._drop_spare()
        if self._idling:
            self._idling.cancel()
        for channel in self._channels:
            channel.cancel()
        await self.end_async_tasks(lambda _: True)
        if self._starting is not None:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        if self._server is not None:
            await self._server.stop(patience=KILL_SECONDS if self._channels else 1)

    @contextlib.contextmanager
    def _busy(self) -> Iterator[None]:
        self._jobs += 1
        if self._idling:
            self._idling.cancel()
        try:
            yield
        finally:
            self._jobs -= 1
            if not self._jobs and not self._closed:
                self._idling = asyncio.create_task(self._idle(), name="idle engine")

    async def _idle(self) -> None:
        await asyncio.sleep(_SPARE_AFTER_SECONDS)
        if self._companion and self._server and not self._spare:
            with contextlib.suppress(OSError):
                self._spare = self._server.open_channel(wire.ACCOMPANIED)
        await asyncio.sleep(REST_AFTER_SECONDS)
        if self._going_on:
            await asyncio.wait(self._going_on)
        if self._server and self._server.alive:
            self._resting = True
            self._drop_spare()
            await self._server.stop(patience=KILL_SECONDS)

    def _take_spare(self) -> socket.socket | None:
        if self._spare:
            hang_ups = select.poll()
            hang_ups.register(self._spare, select.POLLHUP)
            if hang_ups.poll(0):
                self._drop_spare()
        spare, self._spare = self._spare, None
        return spare

    def _drop_spare(self) -> None:
        if self._spare:
            self._spare.close()
        self._spare = None

    async def _running_server(self) -> ForkServer:
        if self._closed:
            raise EngineDown("The engine is closed")
        if self._server is not None and self._server.alive:
            return self._server
        if self._starting is None or self._starting.done():
            self._starting = asyncio.create_task(self._replace_server(), name="fork server")
        # Waited for and not awaited: an impatient caller must not undo the start for the others.
        starting = self._starting
        await asyncio.wait([starting])
        result = "The engine is closed" if starting.cancelled() else starting.result()
        if isinstance(result, str):
            raise EngineDown(result)
        return result

    async def _replace_server(self) -> ForkServer | str:
        """Give the new server, or the reason why there is none."""
        was_resting, self._resting = self._resting, False
        self._drop_spare()
        if self._server is not None:
            if not was_resting:
                log.warning("The fork server is gone; starting another", engine=self._name)
            await self._server.stop(patience=0)
            self._server = None
        try:
            server = ForkServer(self._name, self._environment, self._companion)
            try:
                await server.wait_until_ready()
            except BaseException:
                await server.stop(patience=0)
                raise
        except (EngineDown, OSError) as error:
            return f"The fork server did not start: {error}"
        self._server = server
        return server

    async def _open(self, server: ForkServer, descriptors: Sequence[int]) -> Channel | None:
        try:
            if not descriptors:
                return await Channel.over(server.open_channel(wire.ALONE))
            connection = self._take_spare() or server.open_channel(wire.ACCOMPANIED)
        except ConnectionError:
            return None
        except OSError as error:
            raise EngineDown(f"The fork server cannot be reached: {error}") from None
        with contextlib.suppress(ConnectionError):  # the keeper is gone, as the channel will say
            wire.send_descriptors(connection, descriptors)
        return await Channel.over(connection)

    async def _follow(self, channel: Channel, talk: _Talk, label: Any) -> Exit | None:
        self._channels.add(channel)
        outcome = None
        try:
            outcome = await talk(channel)
        except BaseException:
            await channel.kill()
            raise
        finally:
            self._channels.discard(channel)
            if outcome and outcome.goes_on and not self._closed:
                self._keep_open(channel, label)
            else:
                channel.close()
        return outcome

    def _keep_open(self, channel: Channel, label: Any) -> None:
        """Closing the channel would kill the job's `async` tasks."""
        wait = asyncio.create_task(channel.wait_closed(), name="async tasks")
        self._going_on[wait] = label, channel
        wait.add_done_callback(lambda _: self._going_on.pop(wait)[1].close())
