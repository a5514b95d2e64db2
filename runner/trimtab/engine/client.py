"""The engine as the runner's process sees it: a fork server, and one socket for each job."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Self

import structlog

from trimtab.engine import wire
from trimtab.engine.interface import Companion, Event, Exit, Job

log = structlog.get_logger(__name__)

START_SECONDS = 120.0
"""Generous, because importing Ansible under a small CPU limit is slow."""
FORK_SECONDS = 30.0
KILL_SECONDS = 5.0


class EngineDown(Exception):
    """The fork server cannot take jobs."""


class ForkServer:
    """One fork server process. It ends when its control socket closes."""

    def __init__(self, engine: str, environment: Mapping[str, str], companion: str) -> None:
        self._control, theirs = socket.socketpair()
        self._control.setblocking(False)
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "trimtab.engine.jobs.server", engine, companion],
                    stdin=theirs.fileno(),
                    env=environment,
                    # A signal to the runner's process group must not end plays that may drain.
                    start_new_session=True,
                )
            except OSError:
                self._control.close()
                raise

    async def wait_until_ready(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                answer = await asyncio.get_running_loop().sock_recv(self._control, 4096)
        except TimeoutError:
            raise EngineDown(f"it was not ready after {START_SECONDS:.0f} s") from None
        if answer != wire.READY:
            raise EngineDown(answer.decode(errors="replace") or "it ended while starting")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def open_channel(self, descriptors: Sequence[int]) -> socket.socket:
        """Have a process forked for one job, and give the socket that leads to it."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._control, [b"j"], [theirs.fileno(), *descriptors])
            except OSError:
                ours.close()
                raise
        return ours

    async def stop(self, patience: float) -> None:
        self._control.close()
        try:
            await self._wait(patience)
        finally:
            self._process.kill()
        await self._wait(KILL_SECONDS)

    async def _wait(self, seconds: float) -> None:
        # Polling needs no child watcher, which a program that embeds the runner may own.
        for _ in range(int(seconds / 0.01)):
            if not self.alive:
                return
            await asyncio.sleep(0.01)


class Channel:
    """The conversation with one job."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self.keeper: int | None = None

    @classmethod
    async def over(cls, connection: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=connection, limit=wire.MAX_LINE_BYTES))

    async def follow(self, job: Job, on_event: Callable[[Event], None]) -> Exit | None:
        """Send the job and pass on its events. None means that its keeper vanished."""
        self._writer.write(wire.encode_job(job))
        return await self.outcome(on_event)

    async def outcome(self, on_event: Callable[[Event], None] = lambda event: None) -> Exit | None:
        try:
            async with asyncio.timeout(FORK_SECONDS):
                kind, body = await self._receive()
        except TimeoutError:
            return None
        while kind not in ("exit", "closed"):
            if kind == "keeper":
                self.keeper = body
            elif kind == "event":
                on_event(body)
            kind, body = await self._receive()
        return Exit(**body) if kind == "exit" else None

    async def wait_closed(self) -> None:
        """Return once the job's last process is gone."""
        with contextlib.suppress(ConnectionError):
            while await self._reader.read(2**16):
                pass

    def cancel(self) -> None:
        with contextlib.suppress(OSError):
            self._writer.write_eof()

    async def kill(self) -> None:
        """Cancel the job and wait until its processes are gone."""
        self.cancel()
        if not await self._drained():
            self.kill_keeper()
            await self._drained()

    def kill_keeper(self) -> None:
        """The fork server inherits what a dead keeper leaves, and kills it."""
        if self.keeper is not None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.keeper, signal.SIGKILL)

    def close(self) -> None:
        self._writer.transport.abort()

    async def _receive(self) -> tuple[str, Any]:
        try:
            line = await self._reader.readline()
        except ConnectionError:
            line = b""
        return wire.decode(line) if line else ("closed", None)

    async def _drained(self) -> bool:
        try:
            async with asyncio.timeout(KILL_SECONDS):
                await self.wait_closed()
        except TimeoutError:
            return False
        return True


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
        self._closed = False

    async def start(self) -> None:
        if fault := await self.fault():
            log.error("The engine cannot run jobs yet", cause=fault)

    async def run(self, job: Job, on_event: Callable[[Event], None]) -> Exit:
        return await self._run(lambda channel: channel.follow(job, on_event), job.label, ())

    async def run_with(self, companion: Companion) -> Exit:
        descriptors = (companion.deadline, *companion.descriptors)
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
            await self._running_server()
        except EngineDown as error:
            return str(error)
        return None

    async def close(self) -> None:
        self._closed = True
        for channel in self._channels:
            channel.cancel()
        await self.end_async_tasks(lambda _: True)
        if self._starting is not None:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        if self._server is not None:
            await self._server.stop(patience=KILL_SECONDS if self._channels else 1)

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
        if self._server is not None:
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
            connection = server.open_channel(descriptors)
        except ConnectionError:
            return None
        except OSError as error:
            raise EngineDown(f"The fork server cannot be reached: {error}") from None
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
