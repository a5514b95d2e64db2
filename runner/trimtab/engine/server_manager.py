"""Has a fork server whenever a job needs one.

Between jobs the next one's processes stand ready. After a long pause the fork server ends, which
gives back most of the runner's memory, and the next job starts another.
"""

import asyncio
import contextlib
import select
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping

import structlog

from trimtab.engine import wire
from trimtab.engine.channel import KILL_SECONDS
from trimtab.engine.fork_server import EngineDown, ForkServer

log = structlog.get_logger(__name__)

REST_AFTER_SECONDS = 480.0
_SPARE_AFTER_SECONDS = 0.1
"""Forking at once would compete with the writing of the verdict."""


class ServerManager:
    def __init__(
        self,
        engine: str,
        environment: Mapping[str, str],
        companion: str,
        before_resting: Callable[[], Awaitable[None]],
    ) -> None:
        self._engine, self._environment, self._companion = engine, dict(environment), companion
        self._before_resting = before_resting
        self._server: ForkServer | None = None
        self._starting: asyncio.Task[ForkServer | str] | None = None
        self._users = 0
        self._idling: asyncio.Task[None] | None = None
        self._spare: socket.socket | None = None
        self.is_resting = self.is_closed = False

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        if self._idling:
            self._idling.cancel()
        try:
            yield
        finally:
            self._users -= 1
            if not self._users and not self.is_closed:
                self._idling = asyncio.create_task(self._idle(), name="idle engine")

    async def running(self) -> ForkServer:
        """Raises EngineDown."""
        if self.is_closed:
            raise EngineDown("The engine is closed")
        if self._server is not None and self._server.alive:
            return self._server
        if self._starting is None or self._starting.done():
            self._starting = asyncio.create_task(self._replace(), name="fork server")
        # Waited for and not awaited: an impatient caller must not undo the start for the others.
        starting = self._starting
        await asyncio.wait([starting])
        result = "The engine is closed" if starting.cancelled() else starting.result()
        if isinstance(result, str):
            raise EngineDown(result)
        return result

    def take_spare(self) -> socket.socket | None:
        """Give the channel to the processes that stand ready for a job with a companion."""
        if self._spare:
            hang_ups = select.poll()
            hang_ups.register(self._spare, select.POLLHUP)
            if hang_ups.poll(0):
                self._drop_spare()
        spare, self._spare = self._spare, None
        return spare

    def refuse_jobs(self) -> None:
        self.is_closed = True
        self._drop_spare()
        if self._idling:
            self._idling.cancel()

    async def stop(self, patience: float) -> None:
        if self._starting is not None:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        if self._server is not None:
            await self._server.stop(patience)

    async def _idle(self) -> None:
        await asyncio.sleep(_SPARE_AFTER_SECONDS)
        if self._companion and self._server and not self._spare:
            with contextlib.suppress(OSError):
                self._spare = self._server.open_channel(wire.ACCOMPANIED)
        await asyncio.sleep(REST_AFTER_SECONDS)
        await self._before_resting()
        if self._server and self._server.alive:
            self.is_resting = True
            self._drop_spare()
            await self._server.stop(patience=KILL_SECONDS)

    def _drop_spare(self) -> None:
        if self._spare:
            self._spare.close()
        self._spare = None

    async def _replace(self) -> ForkServer | str:
        """Give the new server, or the reason why there is none."""
        was_resting, self.is_resting = self.is_resting, False
        self._drop_spare()
        if self._server is not None:
            if not was_resting:
                log.warning("The fork server is gone; starting another", engine=self._engine)
            await self._server.stop(patience=0)
            self._server = None
        try:
            server = ForkServer(self._engine, self._environment, self._companion)
            try:
                await server.wait_until_ready()
            except BaseException:
                await server.stop(patience=0)
                raise
        except (EngineDown, OSError) as error:
            return f"The fork server did not start: {error}"
        self._server = server
        return server
