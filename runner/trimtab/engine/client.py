"""The engine as the runner's process sees it: one socket for each job, until its processes end."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import structlog

from trimtab.engine import wire
from trimtab.engine.channel import KILL_SECONDS, Channel
from trimtab.engine.fork_server import EngineDown, ForkServer
from trimtab.engine.interface import Companion, Event, Exit, Job
from trimtab.engine.server_manager import ServerManager

log = structlog.get_logger(__name__)

_Talk = Callable[[Channel], Awaitable[Exit | None]]


class ForkingEngine:
    """Both engines. They differ only in what the fork server loads and how a job runs Ansible."""

    def __init__(self, name: str, environment: Mapping[str, str], companion: str) -> None:
        self._servers = ServerManager(name, environment, companion, self._outlast_async_tasks)
        self._channels: set[Channel] = set()
        self._going_on: dict[asyncio.Task[None], tuple[Any, Channel]] = {}
        """The finished jobs whose `async` tasks still run, each with its label."""

    async def start(self) -> None:
        with self._servers.in_use():
            if fault := await self.fault():
                log.error("The engine cannot run jobs yet", cause=fault)

    async def run(self, job: Job, on_event: Callable[[Event], None]) -> Exit:
        with self._servers.in_use():
            return await self._run(lambda channel: channel.follow(job, on_event), job.label, ())

    async def run_with(self, companion: Companion) -> Exit:
        descriptors = (companion.deadline, *companion.descriptors)
        with self._servers.in_use():
            return await self._run(Channel.outcome, companion.label, descriptors)

    async def _run(self, talk: _Talk, label: Any, descriptors: Sequence[int]) -> Exit:
        # A server that dies with a job in its socket has not begun it, so a second try is safe.
        for _ in range(2):
            try:
                server = await self._servers.running()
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
            if not self._servers.is_resting:
                await self._servers.running()
        except EngineDown as error:
            return str(error)
        return None

    async def close(self) -> None:
        self._servers.refuse_jobs()
        for channel in self._channels:
            channel.cancel()
        await self.end_async_tasks(lambda _: True)
        await self._servers.stop(patience=KILL_SECONDS if self._channels else 1)

    async def _outlast_async_tasks(self) -> None:
        if self._going_on:
            await asyncio.wait(self._going_on)

    async def _open(self, server: ForkServer, descriptors: Sequence[int]) -> Channel | None:
        try:
            if not descriptors:
                return await Channel.over(server.open_channel(wire.ALONE))
            connection = self._servers.take_spare() or server.open_channel(wire.ACCOMPANIED)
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
            if outcome and outcome.goes_on and not self._servers.is_closed:
                self._keep_open(channel, label)
            else:
                channel.close()
        return outcome

    def _keep_open(self, channel: Channel, label: Any) -> None:
        """Closing the channel would kill the job's `async` tasks."""
        wait = asyncio.create_task(channel.wait_closed(), name="async tasks")
        self._going_on[wait] = label, channel
        wait.add_done_callback(lambda _: self._going_on.pop(wait)[1].close())
