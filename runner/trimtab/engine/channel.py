"""One job's socket, as whoever gives the job sees it."""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Callable
from typing import Any, Self

from trimtab.engine import wire
from trimtab.engine.interface import Event, Exit, Job

FORK_SECONDS = 30.0
KILL_SECONDS = 5.0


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
